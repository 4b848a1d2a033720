"""Who was busy when: a bar for each lane, with a mark wherever something failed, or a bar for each step."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.model.errors import RunlaneError

EXAMPLES = ("runlane gantt runs/", "runlane gantt runs/ --steps --max-depth 2")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    parser.add_argument("--steps", action="store_true", help="a bar for each step, with the critical path marked")
    parser.add_argument("--max-depth", type=arguments.whole_number, metavar="N", help="show N levels of steps")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    if args.max_depth is not None and not args.steps:
        raise RunlaneError("--max-depth is about steps, and this draws lanes", hint="add --steps")
    console.emit(arguments.open_trace(args).gantt(args.steps, max_depth=args.max_depth), args)
