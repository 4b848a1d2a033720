"""A line for each run, newest first. A selection picks runs, and each is shown whole."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = (
    "runlane list                    # ./runs, and your agents' own logs",
    "runlane list runs/ --sort cost | head",
    "runlane list runs/ --since 7d --grep refund",
    "runlane list nightly/ --run-key file --json",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_optional_paths(parser)
    arguments.add_output(parser)
    help = "start, verdict, title, length, calls, tokens, cost, a tag, or a field of the root step"
    parser.add_argument("--sort", default="start", metavar="FIELD", help=help)
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args, arguments.given_or_usual(args)).runs(sort=args.sort), args)
