"""What happened: the verdict, what broke first, and where the time and the money went."""

import os
import sys
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.views.style import is_terminal

EXAMPLES = ("runlane runs/", "runlane runs/ --json", "runlane runs/ --session 5f0c2a")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    summary = arguments.open_trace(args).summary()
    if args.json:
        console.emit(summary, args)
    else:
        console.emit_lines(summary.lines(console.style(args), rows_in_sight(args)), args)


def rows_in_sight(args: Namespace) -> int | None:
    """The terminal's rows above the next prompt, if the result goes to one that tells its size."""
    if args.output or not is_terminal(sys.stdout):
        return None
    rows = os.get_terminal_size(sys.stdout.fileno()).lines
    return rows - 1 if rows else None
