"""One step in full, with its parents. ID is FILE:LINE, or the start of a span id."""

import os
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.model.errors import RunlaneError
from runlane.sources.urls import is_url

EXAMPLES = ("runlane show runs/ w1.jsonl:4", "runlane show runs/ 9f3c", "runlane show runs/w1.jsonl:4")


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser, "PATH... ID", "files, folders, globs or URLs, and then the step")
    arguments.add_output(parser)
    parser.add_argument("--full", action="store_true", help="give messages as they were logged, with nothing cut")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    *paths, step = arguments.positionals(args) or [""]
    paths = paths or [file for file in [step.rpartition(":")[0]] if os.path.isfile(file) or is_url(file)]
    if not paths:
        raise RunlaneError("name the logs and then the step", hint=f"for example: {EXAMPLES[0]}")
    console.emit(arguments.open_trace(args, paths).show(step, args.full), args)
