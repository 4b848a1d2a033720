"""Results to stdout or a file; notices, errors and progress to stderr."""

import io
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import msgspec

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.sources.output import write_chunks
from runlane.sources.storage import STDOUT, os_errors
from runlane.views.style import Style, is_terminal, printable, printable_json

if TYPE_CHECKING:
    from runlane.views.view import View

_LINES_PER_WRITE = 2000


class Progress:
    """A bar on a terminal once a job has taken a second. A timer draws it, as a thread would rule out forking."""

    def __init__(self) -> None:
        self._done, self._total = 0, cast("int | None", None)
        self._began: float | None = None
        self._drawn = False

    def start(self) -> None:
        if self._began is None and sys.stderr.isatty() and hasattr(signal, "setitimer"):
            self._began = time.monotonic()
            signal.signal(signal.SIGALRM, self._draw)
            signal.setitimer(signal.ITIMER_REAL, 1, 0.1)

    def update(self, done: int, total: int | None) -> None:
        self._done, self._total = done, total

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            os.write(sys.stderr.fileno(), b"\r\x1b[K")

    def stop(self) -> None:
        if self._began is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._began = None
        self.clear()

    def _draw(self, *_: object) -> None:
        told = f"{self._done / 1e6:,.0f} MB"
        if self._total:
            filled = 24 * self._done // self._total
            told = f"[{'#' * filled:.<24}] {told} of {self._total / 1e6:,.0f}"
        self._drawn = True
        os.write(sys.stderr.fileno(), f"\r{told}, {time.monotonic() - (self._began or 0):.0f} s\x1b[K".encode())


PROGRESS = Progress()


class _Stdout(io.RawIOBase):
    def __init__(self, is_json: bool) -> None:
        self._is_terminal, self._is_json = is_terminal(sys.stdout), is_json
        # What reads a pipe, such as a pager, is likely to draw on the terminal too.
        self._is_seen = not sys.stdout.seekable() or self._is_terminal

    def write(self, data: Any) -> int:
        if self._is_seen and data:
            PROGRESS.stop()
        if self._is_terminal and self._is_json:
            data = printable_json(bytes(data))
        try:
            with os_errors(STDOUT, "write"):
                # Under `python -u` a write is raw, and may take only a part.
                rest = memoryview(data)
                while rest:
                    rest = rest[sys.stdout.buffer.write(rest) :]
                sys.stdout.buffer.flush()
        except RunlaneError:
            abandon_stdout()
            raise
        return len(data)


def target(args: Namespace, is_json: bool = False) -> str | BinaryIO:
    """Where the result goes."""
    return args.output or cast(BinaryIO, _Stdout(is_json))


def style(args: Namespace) -> Style:
    return Style.of(None if args.output else sys.stdout, getattr(args, "ascii", False))


def emit(view: "View", args: Namespace) -> None:
    """Write a result as text, or as JSON under `--json`."""
    if args.json:
        write_chunks(target(args, is_json=True), [msgspec.json.format(jsontext.encode(view.data()), indent=2), b"\n"])
    else:
        emit_lines(view.lines(style(args)), args)


def emit_lines(lines: Iterable[str], args: Namespace) -> None:
    encoding, rest = "utf-8" if args.output else sys.stdout.encoding, iter(lines)
    batches = iter(lambda: list(islice(rest, _LINES_PER_WRITE)), [])
    write_chunks(target(args), ("\n".join([*batch, ""]).encode(encoding, "backslashreplace") for batch in batches))


def notify(message: str) -> None:
    PROGRESS.clear()
    print(Style.of(sys.stderr).paint("runlane:", "yellow"), printable(message), file=sys.stderr)


def complain(error: RunlaneError) -> None:
    PROGRESS.stop()
    # Only our own line breaks are followed by an indent. One that came from a log is shown as an escape.
    message = "\n  ".join(map(printable, str(error).split("\n  ")))
    print(Style.of(sys.stderr).paint("runlane:", "bold red"), message, file=sys.stderr)


def abandon_stdout() -> None:
    """Keep Python from failing once more as it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
