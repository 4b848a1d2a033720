"""Totals as a table."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from runlane.model import figures
from runlane.model.columns import Reading
from runlane.model.disputes import Dispute
from runlane.model.times import zone_name
from runlane.model.totals import Group, Totals
from runlane.model.values import one_line
from runlane.views.style import Style, cells, table, wrap
from runlane.views.view import View

if TYPE_CHECKING:
    from runlane.engine.open.understanding import NotUnderstood


def _whole(name: str) -> Callable[[Totals], str]:
    return lambda totals: f"{getattr(totals, name):,}"


def _time(name: str) -> Callable[[Totals], str]:
    return lambda totals: "-" if getattr(totals, name) is None else figures.duration(getattr(totals, name))


def _cost(totals: Totals) -> str:
    # A cost that is not known must not read as 0.
    unknown = not totals.cost_usd and (totals.unpriced_calls or totals.estimated_usd)
    return ("?" if totals.unpriced_calls else "-") if unknown else figures.amount(totals.cost_usd)


#: Heading, the total that must be set for the column to show, and its cell.
_COLUMNS: tuple[tuple[str, str | None, Callable[[Totals], str]], ...] = (
    ("events", None, _whole("events")),
    ("calls", None, _whole("calls")),
    ("errors", None, _whole("errors")),
    ("denied", "denied", _whole("denied")),
    ("USD", None, _cost),
    ("attempted", "attempted_usd", lambda totals: figures.amount(totals.attempted_usd)),
    ("estimated", "estimated_usd", lambda t: f"~{figures.amount(t.estimated_usd)}" if t.estimated_usd else "-"),
    ("unpriced", "unpriced_calls", _whole("unpriced_calls")),
    ("tokens in", "input_tokens", _whole("input_tokens")),
    ("tokens out", "output_tokens", _whole("output_tokens")),
    ("cache read", "cache_read_tokens", _whole("cache_read_tokens")),
    ("cache write", "cache_write_tokens", _whole("cache_write_tokens")),
    ("p50", "max_ms", _time("p50_ms")),
    ("p95", "max_ms", _time("p95_ms")),
    ("max", "max_ms", _time("max_ms")),
)
_LONGEST_LABEL = 32
_MOST_DISPUTES = 3


class Stats(View):
    """`total`, and one of `groups` for each value of `by`. They are `incomplete` if some log was not understood."""

    def __init__(
        self,
        total: Totals,
        groups: Sequence[Group],
        by: Sequence[str],
        reading: Reading,
        not_understood: Sequence["NotUnderstood"] = (),
        disputes: Sequence[Dispute] = (),
    ) -> None:
        #: The sessions that report other totals than their rows add up to.
        self.disputes = disputes
        self.total, self.groups, self.by, self._reading = total, groups, by, reading
        self.not_understood, self.incomplete = not_understood, bool(not_understood)

    def lines(self, style: Style) -> Iterator[str]:
        names = list(self.by) or [""]
        labels = [[_label(group.key[name]) for name in self.by] for group in self.groups]
        labels.append(["total (incomplete)" if self.incomplete else "total", *[""] * (len(names) - 1)])
        columns = [
            [heading, *map(cell, [*self.groups, self.total])]
            for heading, needed, cell in _COLUMNS
            if needed is None or getattr(self.total, needed)
        ]
        label_width = sum(min(_LONGEST_LABEL, max(map(cells, column))) + 2 for column in zip(names, *labels))
        for number, part in enumerate(_fitting(columns, style.width - label_width)):
            header, *rows = zip(*part)
            *body, total = table([*names, *header], [[*a, *b] for a, b in zip(labels, rows)], style, len(names))
            yield from [""] * bool(number)
            yield from body
            yield style.paint(total, "bold")
        for note in self._notes():
            yield from (style.paint(line, "dim") for line in wrap(note, style.width))

    def _notes(self) -> Iterator[str]:
        if self.incomplete:
            first, *rest = (one_line(log.file, 200) for log in self.not_understood)
            others = f" and {len(rest):,} more" if rest else ""
            yield f"These totals are incomplete: runlane did not understand {first}{others}."
        for dispute in self.disputes[:_MOST_DISPUTES]:
            name = one_line(dispute.session or dispute.lane, 200)
            for theirs, ours in dispute.sides():
                yield f"Session {name} reports {theirs}; its rows add up to {ours}."
        if (more := len(self.disputes) - _MOST_DISPUTES) > 0:
            yield f"The reported totals of {figures.count(more, 'more session')} differ too; --json lists them all."
        if "day" in self.by:
            yield f"Days are in {zone_name(self._reading.zone)}; --tz sets another zone."
        if self.total.estimated_usd:
            yield "~ is estimated from tokens and list prices, where a call logged no cost."
        if self.total.unpriced_calls:
            yield "The cost of unpriced calls is unknown, and is in no sum; --prices gives your own prices."

    def data(self) -> dict[str, Any]:
        groups = [{"key": group.key} | msgspec.structs.asdict(group) for group in self.groups]
        gaps = {"incomplete": self.incomplete, "not_understood": list(map(msgspec.structs.asdict, self.not_understood))}
        disputes = [each.data() for each in self.disputes]
        return {"total": msgspec.structs.asdict(self.total), "groups": groups, **gaps, "disputes": disputes}


def _label(value: object) -> str:
    return "(none)" if value is None else one_line(value, 200)


def _fitting(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    """The columns in as few tables as fit the terminal. Figures are never cut."""
    part: list[list[str]] = []
    for column in columns:
        if part and sum(max(map(len, each)) + 2 for each in (*part, column)) - 2 > room:
            yield part
            part = []
        part.append(column)
    yield part
