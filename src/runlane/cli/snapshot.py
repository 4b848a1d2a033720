"""A baseline to keep in git: one step on each line, secrets masked, no ids, times or costs."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.cli.diff import add_options

EXAMPLES = ("runlane snapshot runs/ -o baseline.jsonl", "runlane snapshot runs/ --ignore workdir -o baseline.jsonl")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser, json_help="changes nothing: a snapshot is always JSON lines")
    add_options(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    target = console.target(args, is_json=True)
    arguments.open_trace(args).write_snapshot(target, ignore=args.ignore, outputs=args.outputs)
