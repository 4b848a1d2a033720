"""Putting logged text on a terminal: safely, and in the room there is."""

import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any

import msgspec

from runlane.model import rules
from runlane.model.values import COLOUR_CODE

# Control characters, the marks that reverse a line's direction, and halves of characters.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_PIPE_WIDTH = 120

STATUS_COLOURS = {
    rules.OK: "green",
    rules.ERROR: "red",
    rules.INTERRUPTED: "magenta",
    rules.DENIED: "yellow",
    rules.CANCELLED: "dim",
    rules.RUNNING: "cyan",
    rules.UNKNOWN: "yellow",
}


class Style(msgspec.Struct, frozen=True):
    width: int = _PIPE_WIDTH
    colour: bool = False
    ascii: bool = False

    @classmethod
    def of(cls, stream: IO[Any] | None = None, ascii: bool = False) -> "Style":
        """What suits `stream`, or else a file."""
        terminal = stream is not None and is_terminal(stream)
        columns = os.environ.get("COLUMNS", "")
        if columns.isdecimal() and int(columns):
            width = int(columns)
        else:
            width = os.get_terminal_size(stream.fileno()).columns or 80 if stream and terminal else _PIPE_WIDTH
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        encoding = getattr(stream, "encoding", None) or "utf-8"
        return cls(max(width, 20), colour, ascii or not encoding.lower().startswith("utf"))

    def paint(self, text: str, look: str | None) -> str:
        """`text` in a look such as `red` or `bold red`."""
        if not (self.colour and look and text):
            return text
        return f"\x1b[{';'.join(str(_CODES[word]) for word in look.split())}m{text}\x1b[0m"

    def unpainted(self, text: str) -> str:
        return re.sub(COLOUR_CODE, "", text) if self.colour else text

    def sign(self, fancy: str, plain: str) -> str:
        return plain if self.ascii else fancy

    def cut(self, text: str, width: int) -> str:
        """`text`, made printable, in at most `width` cells."""
        if len(text) <= width and text.isascii() and text.isprintable():
            return text
        text = printable(text[: 4 * max(width, 0) + 4])
        if cells(text) <= width:
            return text
        mark = self.sign("…", "...")
        room = max(0, width - len(mark))
        if text.isascii():
            return text[:room] + mark
        from rich.cells import set_cell_size

        return set_cell_size(text, room).rstrip() + mark

    def cut_name(self, name: str, width: int) -> str:
        """Like `cut`, but keeps the end too, which is where the names of workers differ."""
        if cells(name := printable(name)) <= width:
            return name
        end = name[len(name) - width // 2 :]
        while cells(end) > width // 2:
            end = end[1:]
        return self.cut(name[: len(name) - len(end)], width - cells(end)) + end

    def cut_names(self, names: Sequence[str], width: int) -> list[str]:
        """`cut_name` for each, except that names which would then read alike stay whole."""
        short = {name: self.cut_name(name, width) for name in names}
        uses = Counter(short.values())
        return [short[name] if uses[short[name]] == 1 else printable(name) for name in names]


def is_terminal(stream: IO[Any]) -> bool:
    """Whether `stream` is a terminal. A console of Windows's has to be asked to act as one, and NUL only claims to."""
    if sys.platform == "win32" and stream.isatty():
        import ctypes
        import msvcrt

        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_ulong()
        kernel, virtual_terminal = ctypes.WinDLL("kernel32"), 4
        is_console = kernel.GetConsoleMode(console, ctypes.byref(mode))
        return bool(is_console and kernel.SetConsoleMode(console, mode.value | virtual_terminal))
    return stream.isatty()


def printable(text: str) -> str:
    """`text` with everything that a terminal would obey, or that would break a line, spelled as an escape."""
    return text if text.isprintable() else re.sub(_UNSAFE, _escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _SHORT_ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")


def printable_json(data: bytes) -> bytes:
    """The same JSON lines, safe for a terminal."""

    def escape(match: re.Match[str]) -> str:
        return match[0] if match[0] == "\n" else " " if match[0] in "\t\r" else f"\\u{ord(match[0]):04x}"

    return re.sub(_UNSAFE, escape, data.decode(errors="replace")).encode()


def cells(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def pad(text: str, width: int, right: bool = False) -> str:
    gap = " " * (width - cells(text))
    return gap + text if right else text + gap


def wrap(text: str, width: int) -> list[str]:
    """`text` as printable lines of at most `width` cells. Its own line breaks and indents are kept."""
    import textwrap

    lines = []
    for given in text.replace("\r\n", "\n").split("\n"):
        line = printable(given.expandtabs(4))
        if cells(line) <= width:
            lines.append(line)
        elif cells(line) == len(line):
            # textwrap is quadratic in the length of an unbroken word.
            for start in range(0, len(line), 1 << 16):
                lines += textwrap.wrap(line[start : start + (1 << 16)], width, break_on_hyphens=False)
        else:
            from rich.console import Console
            from rich.text import Text

            lines += [part.plain.rstrip() for part in Text(line).wrap(Console(), width)]
    return lines


def table(header: Sequence[str], rows: Sequence[Sequence[str]], style: Style, labels: int = 1) -> list[str]:
    """Aligned lines. The first `labels` columns are text, cut if room is short; the others are figures."""
    texts = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cells, column)) for column in zip(*texts)]
    while labels and sum(widths) + 2 * (len(widths) - 1) > style.width and max(widths[:labels]) > 16:
        longest = widths.index(max(widths[:labels]))
        widths[longest] = max(16, widths[longest] - max(1, (sum(widths) - style.width) // 2))

    def line(row: Sequence[str]) -> str:
        parts = [pad(style.cut(cell, width), width, at >= labels) for at, (cell, width) in enumerate(zip(row, widths))]
        return "  ".join(parts).rstrip()

    return [style.paint(line(texts[0]), "bold"), *map(line, texts[1:])]
