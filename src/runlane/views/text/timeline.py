"""A row as one line of text, for `merge` and `filter`."""

from collections.abc import Sequence

import msgspec

from runlane.model import figures, rules
from runlane.model.event import Event, Rows
from runlane.model.values import one_line
from runlane.views.style import STATUS_COLOURS, Style, cells, pad, printable

_KIND_WIDTH = len(rules.CLOSING)
_TIME_WIDTH = len("t=1779638601.000")
_LANE_LOOKS = ("cyan", "blue", "green", "magenta", "yellow")


class TextLines(msgspec.Struct):
    style: Style
    #: The lanes to be expected, which decide their column's width and their colours.
    lanes: Sequence[str]
    #: Leave long text whole, instead of cutting it to the line.
    full: bool = False

    def __call__(self, rows: Rows) -> list[bytes]:
        lane_width = min(24, max(map(cells, self.lanes), default=0)) + 2
        tags = {}
        for lane in set(rows.lane):
            tag = pad(f"[{printable(lane)}]", lane_width)
            place = self.lanes.index(lane) if lane in self.lanes else sum(lane.encode(errors="replace"))
            tags[lane] = self.style.paint(tag, _LANE_LOOKS[place % len(_LANE_LOOKS)]), cells(tag)
        return [self._line(event, *tags[event.lane]).encode() for event in rows.events()]

    def _line(self, event: Event, tag: str, tag_width: int) -> str:
        style, time, status = self.style, event.time_ns, event.status
        stamp = pad("t=?", _TIME_WIDTH) if time is None else f"t={figures.epoch(time, 3)}"
        kind = printable(event.kind or "-") if self.full else style.cut(event.kind or "-", 40)
        kind, look = pad(kind, _KIND_WIDTH), None if status == rules.OK else STATUS_COLOURS[status]
        room = max(20, style.width - len(stamp) - tag_width - cells(kind) - 3)
        told = _told(event, None if self.full else room)
        told = printable(told) if self.full else style.cut(told, room)
        return (
            f"{style.paint(stamp, 'dim')} {tag} {style.paint(kind if told else kind.rstrip(), look)} {told}".rstrip()
            + "\n"
        )


def _told(event: Event, room: int | None) -> str:
    """The row's own words if it has any, and else what it did."""
    text, error, status = event.text, event.error, event.status
    state = status if status in (rules.RUNNING, rules.INTERRUPTED, rules.CANCELLED, rules.UNKNOWN) else None
    if text or error:
        said = [one_line(part, room) for part in (state, text, error if error != text else None) if part]
        return ": ".join(said)
    subject = event.tool if event.tool != event.kind else None
    timing = [figures.duration(event.duration_ms)] if event.duration_ms is not None else []
    noted = ", ".join([*([status] if status != rules.OK else []), *figures.event_money(event), *timing])
    parts = (subject or event.model or event.url, f"[{noted}]" if noted else None, event.args)
    return " ".join(one_line(part, room) for part in parts if part and part != event.args_hash)
