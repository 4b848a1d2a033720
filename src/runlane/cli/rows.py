"""What `merge` and `filter` share."""

import sys
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.views.style import is_terminal


def add_row_flags(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser, "print JSON lines, as to a pipe or a file")
    parser.add_argument("--text", action="store_true", help="print a line of text for each row, as on a terminal")
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing rows as the logs grow")
    parser.add_argument("--full", action="store_true", help="do not cut text lines to the terminal's width")
    arguments.add_cluster(parser)


def write_rows(args: Namespace, merge: bool) -> None:
    trace = arguments.open_trace(args)
    if args.follow or (args.paths == ["-"] and not merge):
        console.PROGRESS.stop()
    if args.text or (not args.json and not args.output and is_terminal(sys.stdout)):
        trace.write_text(console.target(args), merge, args.follow, args.full, console.style(args))
    else:
        trace.write_jsonl(console.target(args, is_json=True), merge, args.follow)
