"""The summary, redrawn as the logs grow, with the steps that are open now. Ctrl-C ends it."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from runlane.cli import arguments, console
from runlane.model import jsontext
from runlane.sources.output import write_chunks
from runlane.views.text import Style

if TYPE_CHECKING:
    from runlane.views.summary import Summary

EXAMPLES = ("runlane watch runs/",)

_WAITING = "Waiting for the first row."


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser, help="a file, folder or glob; new files join")
    parser.add_argument("--json", action="store_true", help="print each new summary as one line of JSON")
    parser.set_defaults(output=None)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    on_screen = sys.stdout.isatty() and not args.json
    notices: list[str] = []
    summaries = arguments.open_trace(args, notify=notices.append if on_screen else console.notify).watch()
    console.PROGRESS.stop()
    if on_screen:
        _redraw(summaries, notices, args)
        return
    for summary in filter(None, summaries):
        if args.json:
            write_chunks(console.target(args, is_json=True), [jsontext.encode(summary.data()) + b"\n"])
        else:
            console.emit_lines([*summary.lines(console.style(args)), ""], args)


def _redraw(summaries: "Iterable[Summary | None]", notices: list[str], args: Namespace) -> None:
    from rich.live import Live
    from rich.text import Text

    summary = None
    try:
        with Live(screen=True, auto_refresh=False) as live:
            for summary in summaries:
                style = Style.of(sys.stdout)
                lines = summary.lines(style) if summary else [_WAITING]
                told = [style.paint(style.cut(notice, style.width), "yellow") for notice in notices[-2:]]
                shown = [*lines[: live.console.height - len(told)], *told]
                live.update(Text.from_ansi("\n".join(shown), no_wrap=True), refresh=True)
    finally:
        # The live screen is gone when it closes, so leave the last state behind, uncut.
        for notice in notices:
            console.notify(notice)
        if summary:
            console.emit(summary, args)
