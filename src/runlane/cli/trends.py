"""What got worse over many runs, since when and with what; and their failures, grouped by what they have in common."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = (
    "runlane trends nightly/",
    "runlane trends nightly/ --by task --since 30d",
    "runlane trends nightly/ --run-key file --json",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_optional_paths(parser)
    arguments.add_output(parser)
    help = "compare runs that share this tag or field of the root step, or title, file or none; repeats"
    parser.add_argument("--by", action="append", default=[], metavar="FIELD", help=f"{help} (default: a recurring one)")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args, arguments.given_or_usual(args)).trends(by=args.by), args)
