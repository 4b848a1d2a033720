"""The summary, redrawn as the logs grow, with the steps that are open now. Ctrl-C ends it.

With --until-done or --stalled it ends by itself: with 0 if the run is ok, and 1 on any other end or a stall.
"""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from threading import Lock
from typing import TYPE_CHECKING

from runlane.cli import arguments, console
from runlane.model import jsontext
from runlane.sources.output import write_chunks
from runlane.views.style import is_terminal

if TYPE_CHECKING:
    from runlane.views.summary.summary import Summary

EXAMPLES = ("runlane watch runs/", "runlane watch runs/ --until-done --stalled 2m || notify-me")

_WAITING = "Waiting for the first row."


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser, help="a file, folder or glob; new files join")
    parser.add_argument("--until-done", action="store_true", help="end when the run does")
    parser.add_argument("--stalled", metavar="TIME", help="end when a step or lane is silent this long, such as 2m")
    parser.add_argument("--json", action="store_true", help="print each new summary as one line of JSON")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    parser.set_defaults(output=None)
    arguments.add_reading(parser)


def run(args: Namespace) -> int:
    from runlane.cli.diff import keeping_status
    from runlane.views.summary.concluded import Concluded

    on_screen = is_terminal(sys.stdout) and not args.json
    notices: list[str] = []
    trace = arguments.open_trace(args, notify=notices.append if on_screen else console.notify)
    summaries = trace.watch(args.until_done, args.stalled)
    console.PROGRESS.stop()
    last = None
    if on_screen:
        last = _redraw(summaries, notices, args)
    elif args.until_done or args.stalled:
        for last in filter(None, summaries):
            # A script's log gets the outcome, and not a summary for each second before it.
            if args.json or isinstance(last, Concluded):
                with keeping_status():
                    _print(last, args)
    else:
        for summary in filter(None, summaries):
            _print(summary, args)
    return 0 if isinstance(last, Concluded) and last.passed else 1


def _print(summary: "Summary", args: Namespace) -> None:
    if args.json:
        write_chunks(console.target(args, is_json=True), [jsontext.encode(summary.data()) + b"\n"])
    else:
        console.emit_lines([*summary.lines(console.style(args)), ""], args)


def _redraw(summaries: "Iterable[Summary | None]", notices: list[str], args: Namespace) -> "Summary | None":
    """Draw each summary over the one before, and give the last."""
    from rich.live import Live
    from rich.text import Text

    live, drawing = Live(screen=True, auto_refresh=False), Lock()
    summary: Summary | None = None

    def draw(*_: object) -> None:
        # A resize can interrupt a drawing, which then starts again at the new size.
        size = None
        while live.is_started and size != live.console.size and drawing.acquire(blocking=False):
            size, style = live.console.size, console.style(args)
            told = [style.paint(style.cut(notice, style.width), "yellow") for notice in notices[-2:]]
            lines = [*(summary.lines(style, size.height - len(told)) if summary else [_WAITING]), *told]
            live.update(Text.from_ansi("\n".join(lines), no_wrap=True), refresh=True)
            drawing.release()

    try:
        with live:
            if hasattr(signal, "SIGWINCH"):
                args.resources.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, draw))
            for summary in summaries:  # noqa: B007
                draw()
    finally:
        # The live screen is gone when it closes, so leave the last state behind, uncut.
        for notice in notices:
            console.notify(notice)
        if summary:
            console.emit(summary, args)
    return summary
