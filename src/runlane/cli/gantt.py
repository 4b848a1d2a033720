"""Who was busy when: a bar for each lane, with a mark wherever something failed."""

from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console

EXAMPLES = ("runlane gantt runs/",)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    console.emit(arguments.open_trace(args).gantt(), args)
