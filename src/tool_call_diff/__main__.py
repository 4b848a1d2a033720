"""Compare the calls of two runs. The exit status is 1 for a change only under --exit-on-change."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from runlane.cli import arguments, console, diff
from runlane.cli.main import Parser, as_program


def main(argv: Sequence[str]) -> int | None:
    parser = Parser("tool-call-diff", description=__doc__)
    arguments.add_paths(parser, "BASE CAND", "the baseline and the candidate")
    arguments.add_output(parser)
    parser.add_argument("--no-summary", action="store_true", help="leave out the totals")
    parser.add_argument("--exit-on-change", action="store_true", help="exit with 1 if the runs differ")
    diff.add_options(parser)
    arguments.add_reading(parser)
    parser.set_defaults(all=True)
    return parser.perform(_compare, argv)


def _compare(args: Namespace) -> int:
    if args.session_key in ("", "session_id"):
        args.session_key = None
    found = diff.compared(args)
    with diff.keeping_status():
        if args.no_summary and not args.json:
            console.emit_lines(found.change_lines(console.style(args)), args)
        else:
            console.emit(found, args)
    return diff.status(found) if args.exit_on_change else 0


def run() -> None:
    sys.exit(as_program(main))


if __name__ == "__main__":
    run()
