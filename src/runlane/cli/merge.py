"""Every row in time order, with its lane. Ties keep the order in which the files were given."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console, rows
from runlane.model.errors import RunlaneError

EXAMPLES = ("runlane merge runs/", "runlane merge sup.jsonl w1.jsonl --lane-names sup,w1 -o all.jsonl")


def configure(parser: ArgumentParser) -> None:
    rows.add_row_flags(parser)
    parser.add_argument("--summary", action="store_true", help="print a line for each lane instead of the rows")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    if args.summary and args.follow:
        raise RunlaneError("--summary cannot follow the logs", hint="`runlane watch` gives a live summary")
    if args.summary:
        console.emit(arguments.open_trace(args).lanes(), args)
    else:
        rows.write_rows(args, merge=True)
