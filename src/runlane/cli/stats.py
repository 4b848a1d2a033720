"""Totals: events, calls, errors, money, tokens, and exact percentiles of the calls' durations."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = ("runlane stats runs/ --by tool", "runlane stats runs/ --by day --by model --json")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    help = "group by lane, session, kind, tool, model, status, day or any.field; can repeat"
    parser.add_argument("--by", action="append", metavar="NAME", help=help)
    arguments.add_cluster(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args).stats([name for each in args.by or () for name in each.split(",")]), args)
