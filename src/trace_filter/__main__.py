"""Print the rows of a JSONL log that meet every condition."""

import sys
from collections.abc import Sequence

from runlane.cli import filter
from runlane.cli.main import Parser, as_program


def main(argv: Sequence[str]) -> None:
    parser = Parser("trace-filter", description=__doc__)
    parser.add_argument("--after", dest="since", metavar="TIME", help="the same as --since")
    parser.add_argument("--before", dest="until", metavar="TIME", help="the same as --until")
    filter.configure(parser)
    parser.perform(filter.run, argv)


def run() -> None:
    sys.exit(as_program(main))


if __name__ == "__main__":
    run()
