"""Run a small multi-agent job that goes wrong, and explain it. It takes a few seconds, and needs no network or key."""

import os
import sys
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.cli.summary import rows_in_sight
from runlane.sources.usual import DEMO_FOLDER
from runlane.trace import load
from runlane.views.style import printable

EXAMPLES = ("runlane demo", "runlane demo /tmp/first-try")

_TOUR = (
    ("serve", "", "all of it in your browser"),
    ("tree", "", "every step, under its parent"),
    ("gantt", " --steps", "a bar for each step"),
    ("merge", "", "every row, in time order"),
    ("report", " -o demo.html", "a page to share"),
)


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [options]"
    help = "where to write its logs: a new or empty folder, or an earlier demo's (default: %(default)s)"
    arguments.completes_files(parser.add_argument("folder", nargs="?", default=DEMO_FOLDER, metavar="DIR", help=help))
    arguments.add_output(parser)


def run(args: Namespace) -> None:
    from runlane.demo import LOGS, run_demo
    from runlane.model.shell import command_line
    from runlane.views.summary import parts

    print("Running a supervisor and three workers. Their model and its costs are scripted.", file=sys.stderr)
    folder = os.path.expanduser(args.folder)
    folder = os.path.join(".", folder) if folder.startswith("-") else folder
    logs = run_demo(folder)
    # Files that the user has put beside the logs since an earlier demo are no part of this run.
    is_alone = {name for name in os.listdir(folder) if not name.startswith(".")} == set(LOGS)
    paths = [folder] if is_alone else logs
    summary = load(paths, notify=console.notify, output=args.output).summary()
    if args.json:
        console.emit(summary, args)
        return
    style = console.style(args)
    commands = [printable(f"runlane {name} {command_line(paths)}{flags}") for name, flags, _ in _TOUR]
    width = max(map(len, commands))
    tour = (f"  {command:{width}}  {style.paint(f'# {what}', 'dim')}" for command, (*_, what) in zip(commands, _TOUR))
    height = rows_in_sight(args)
    lines = summary.lines(style, height)
    for line in tour:
        if height is None or parts.height([*lines, line], style.width) <= height:
            lines.append(line)
    console.emit_lines(["", *lines], args)
