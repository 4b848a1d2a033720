"""The conversations as a transcript: each message once, tool calls beside their results, subagents under their call."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = (
    "runlane chat runs/",
    "runlane chat session.jsonl --full | less",
    "runlane chat runs/ --errors",
    "runlane chat runs/ --at 7",
    "runlane chat runs/ --at w1.jsonl:12",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    help = "all that the model was given at a call: its number, FILE:LINE or the start of its span id"
    parser.add_argument("--at", metavar="STEP", help=help)
    parser.add_argument("--full", action="store_true", help="do not cut long text")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args).chat(at=args.at, full=args.full), args)
