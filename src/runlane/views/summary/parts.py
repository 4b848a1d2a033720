"""The phrases and the layout that the parts of a summary share."""

import re
from collections.abc import Iterator, Sequence

from runlane.diagnose.briefs import Failure
from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED
from runlane.diagnose.warnings import WARNINGS
from runlane.model import figures
from runlane.model.calls import holds_history
from runlane.model.names import UNNAMED
from runlane.model.times import MS
from runlane.model.totals import Totals
from runlane.model.values import COLOUR_CODE, one_line, spelled_arguments
from runlane.run.step import Step
from runlane.views.style import STATUS_COLOURS, Style, cells, printable, wrap

COLOURS = {**STATUS_COLOURS, FAILED: "red", HANDLED: "blue", RECOVERED: "green", **dict.fromkeys(WARNINGS, "yellow")}
#: Lines any longer are hard to read across.
WIDEST = 110
_LABEL_WIDTH = 11


def lasted(ns: int) -> str:
    return figures.duration(ns / MS)


def times(number: int) -> str:
    return f" x{number:,}" if number > 1 else ""


def money(totals: Totals) -> list[str]:
    attempted = [f"{figures.usd(totals.attempted_usd)} attempted"] if totals.attempted_usd else []
    return [*figures.spending(totals), *attempted]


def place(step: Step | Failure) -> str:
    return printable(f"{step.file}:{step.line}")


def route(step: Step, style: Style, width: int, with_lane: bool = True) -> str:
    """`w3: analyse > crunch > run_sql`. Where room is short, the outer parents go first."""
    names = step.path
    if with_lane:
        return lane_route(step.lane, names, style, width)
    if names == [UNNAMED]:
        return style.cut(step.lane if step.error else one_line(step.event.text or "a row", width), width)
    return _fitted("", names, style, width)


def lane_route(lane: str, names: list[str], style: Style, width: int) -> str:
    if names == [UNNAMED]:
        return style.cut_name(lane, width)
    return _fitted(f"{style.cut_name(lane, max(12, width // 2))}: ", names, style, width)


def _fitted(lead: str, names: list[str], style: Style, width: int) -> str:
    while len(names) > 2 and cells(lead + " > ".join(names)) > width:
        names = ["...", *names[2:]]
    return style.cut(lead + " > ".join(names), width)


def arguments(args: object) -> str:
    """Of a history of messages, the end."""
    if not holds_history(args):
        return spelled_arguments(args)
    from runlane.views.text.messages import history_gist

    return history_gist(args) or spelled_arguments(args)


def labelled(label: str, text: str, style: Style, most: int = 1, look: str | None = "dim") -> Iterator[str]:
    """A label, and beside it at most `most` lines of `text`."""
    room = room_beside_label(style)
    lines = wrap(text[: 4 * room * most], room) if most > 1 else [text]
    for at, line in enumerate([*lines[: most - 1], " ".join(lines[most - 1 :])]):
        if line:
            yield beside(label if at == 0 else "", style.cut(line, room), style, look)


def beside(label: str, text: str, style: Style, look: str | None = "dim") -> str:
    return f"  {style.paint(label, look)}{' ' * max(1, _LABEL_WIDTH - len(label))}{text}"


def room_beside_label(style: Style, label: str = "") -> int:
    return max(8, style.width - 2 - max(_LABEL_WIDTH, len(label) + 1))


def cited(
    label: str, text: str, step: Step | Failure, style: Style, look: str | None, tone: str | None = None
) -> Iterator[str]:
    """A line that ends with the step's file and line. Those are never cut, so they may get a line of their own."""
    where = place(step)
    gap = room_beside_label(style, label) - cells(text) - cells(where)
    if gap >= 2:
        yield beside(label, style.paint(text, tone) + " " * gap + style.paint(where, "dim"), style, look)
    else:
        yield beside(label, style.paint(text, tone), style, look)
        yield beside("", style.paint(where, "dim"), style)


def as_many_as_fit(items: Sequence[str], width: int, style: Style) -> str:
    def joined(count: int) -> str:
        return ", ".join([*items[:count], *([f"{len(items) - count:,} more"] if count < len(items) else [])])

    fitting = (count for count in range(min(len(items), 12), 0, -1) if cells(printable(joined(count))) <= width)
    return style.cut(joined(next(fitting, 1)), width)


def height(lines: Sequence[str], columns: int) -> int:
    """How many rows of a terminal some lines take. Those with a long file name in them wrap."""
    return sum(1 + max(0, cells(re.sub(COLOUR_CODE, "", line)) - 1) // columns for line in lines)
