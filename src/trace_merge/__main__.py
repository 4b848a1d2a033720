"""Merge JSONL logs by time, with a lane on each row."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from runlane.cli import arguments, console, merge
from runlane.cli.main import Parser, as_program
from runlane.views.text.gantt import Gantt


def main(argv: Sequence[str]) -> None:
    parser = Parser("trace-merge", description=__doc__)
    parser.add_argument("--gantt", action="store_true", help="draw a bar for each lane instead of the rows")
    merge.configure(parser)
    parser.perform(_merge, argv)


def _merge(args: Namespace) -> None:
    if args.gantt:
        console.emit(Gantt(arguments.open_trace(args).lanes().lanes, bare=True), args)
    else:
        merge.run(args)


def run() -> None:
    sys.exit(as_program(main))


if __name__ == "__main__":
    run()
