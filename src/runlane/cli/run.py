"""Run any command unchanged, record how it ends and each model request of its Python processes, and explain it."""

from argparse import REMAINDER, ArgumentParser, Namespace

from runlane.cli import launch

EXAMPLES = (
    "runlane run python agent.py",
    "runlane run -o runs/nightly --tag version=3 --max-usd 2 -- python agent.py --verbose",
)


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [--] COMMAND..."
    launch.add_flags(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND", help="the program and its arguments")


def run(args: Namespace) -> int:
    return launch.launch(args, args.command)
