"""The matching rows, in input order and as they were written. Rows from several files gain their lane."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, rows

EXAMPLES = (
    "runlane filter runs/ --lane worker2 --since +1.2s --until +3.8s --errors",
    "runlane filter runs/ --where 'duration_ms > 500 and not tool = search'",
    "tail -f run.jsonl | runlane filter - --errors",
)


def configure(parser: ArgumentParser) -> None:
    rows.add_row_flags(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    rows.write_rows(args, merge=False)
