"""What happened: the verdict, what broke first, and where the time and the money went."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = ("runlane runs/", "runlane runs/ --json", "runlane runs/ --session 5f0c2a")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args).summary(), args)
