"""A line for each run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

from runlane.diagnose.measures import Measure
from runlane.model import figures
from runlane.model.aliases import REPLAY_OF
from runlane.model.times import SECOND
from runlane.model.values import as_text
from runlane.trends.entries import RunEntry
from runlane.views.style import Style, cells, pad, printable, wrap
from runlane.views.summary import parts
from runlane.views.summary.data import finding_data
from runlane.views.view import View

#: What the marks on a figure mean.
MARKS = {"~": "estimated from tokens", "+": "at least: the log does not show it all", "?": "unknown"}

_GAP = "  "
#: What `runlane run` notes of a command. These say nothing of which run it was, so they get room last.
_MEASURED = ("exit_status", "peak_memory_mb")
#: In cells. A title gives up its room down to the first, and a cause shares the line only if it gets the second.
_LEAST_TITLE, _LEAST_CAUSE, _WIDEST_LABEL = 17, 30, 24


class _Column(NamedTuple):
    heading: str
    texts: list[str]
    is_figure: bool = False

    @property
    def width(self) -> int:
        return max(map(cells, (self.heading, *self.texts)))


class RunList(View):
    def __init__(self, runs: Sequence[RunEntry], zone: tzinfo | None) -> None:
        self.runs, self._zone = runs, zone

    def lines(self, style: Style) -> Iterator[str]:
        if not self.runs:
            yield "no rows are selected"
            return
        columns = self._columns(style)
        widths = [column.width for column in columns]
        room = style.width - sum(widths) - len(_GAP) * len(widths)
        causes = [entry.trouble for entry in self.runs]

        def line(texts: Sequence[str], look: str | None = None) -> str:
            padded = [pad(text, width, column.is_figure) for text, width, column in zip(texts, widths, columns)]
            padded[1] = style.paint(padded[1], look)
            return _GAP.join(padded)

        heading = line([column.heading for column in columns]) + f"{_GAP}cause" * (room >= _LEAST_CAUSE and any(causes))
        yield style.paint(heading.rstrip(), "bold")
        for entry, cause, *texts in zip(self.runs, causes, *(column.texts for column in columns)):
            look = parts.COLOURS[entry.verdict]
            if cause and room >= _LEAST_CAUSE:
                yield line(texts, look) + _GAP + style.paint(style.cut(cause, room), look)
                continue
            yield line(texts, look).rstrip()
            if cause:
                yield _GAP + style.paint(style.cut(cause, style.width - len(_GAP)), look)
        yield ""
        yield from self._foot_lines(style)

    def _columns(self, style: Style) -> list[_Column]:
        """Start, verdict, title and the figures, and then as many labels as there is room for."""
        runs = self.runs
        starts = [minute(entry.start_ns, self._zone) for entry in runs]
        if style.width < 100 and len({start[:5] for start in starts if start}) == 1:
            starts = [start[5:] for start in starts]
        fixed = [_Column("start", starts), _Column("verdict", [entry.verdict for entry in runs])]
        for name, heading in (("wall_ms", "length"), ("calls", "calls"), ("tokens", "tokens"), ("cost_usd", "USD")):
            if any(entry.measures[name].seen for entry in runs) or name != "tokens":
                fixed.append(_Column(heading, [spelled_measure(entry, name) for entry in runs], is_figure=True))
        titles = [printable(entry.title) for entry in runs]
        most = max(_LEAST_TITLE, style.width // 5)
        wanted = min(most, _Column("title", [title[: 2 * most] for title in titles]).width)
        room = style.width - sum(column.width + len(_GAP) for column in fixed)
        # A wide terminal keeps a run's cause on its line.
        if room >= 2 * _LEAST_CAUSE and any(entry.trouble for entry in runs):
            room -= _LEAST_CAUSE + len(_GAP)
        labels = []
        for column in self._label_columns(style):
            if room - column.width - len(_GAP) >= wanted:
                labels.append(column)
                room -= column.width + len(_GAP)
        title = _Column("title", [style.cut(each, max(room, len("title"))) for each in titles])
        return [*fixed[:2], title, *fixed[2:], *labels]

    def _label_columns(self, style: Style) -> Iterator[_Column]:
        """Tags, then root steps' fields, then lanes: each of them that tells some runs apart."""
        runs, labels = self.runs, [entry.labels for entry in self.runs]
        tags = dict.fromkeys(name for entry in runs for name in entry.tags)
        fields = Counter(name for entry in runs for name in entry.fields)
        common = (name for name, count in fields.items() if 2 * count >= len(runs) or name == REPLAY_OF)
        candidates = [(name, [as_text(each.get(name, "")) for each in labels]) for name in tags | dict.fromkeys(common)]
        candidates.append(("lane", [entry.lanes[0] for entry in runs]))
        for name, texts in sorted(candidates, key=lambda each: each[0] in _MEASURED):
            if len(set(texts)) > 1 and texts != [entry.title for entry in runs]:
                yield _Column(style.cut(name, _WIDEST_LABEL), [style.cut_name(text, _WIDEST_LABEL) for text in texts])

    def _foot_lines(self, style: Style) -> Iterator[str]:
        runs = self.runs
        verdicts = Counter(entry.verdict for entry in runs).most_common()
        said = f"{figures.count(len(runs), 'run')}: " + ", ".join(f"{count:,} {word}" for word, count in verdicts)
        if shared := [tag for tag in runs[0].tags.items() if all(tag in entry.tags.items() for entry in runs)]:
            said += "; all tagged " + printable(" ".join(f"{name}={value}" for name, value in shared))
        yield from wrap(said, style.width)
        marks = "".join(spelled_measure(entry, name) for entry in runs for name in ("wall_ms", "calls", "cost_usd"))
        marks += "".join(spelled_measure(entry, "tokens") for entry in runs if entry.measures["tokens"].seen)
        if legend := "   ".join(f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in marks):
            yield from (style.paint(line, "dim") for line in wrap(legend, style.width))

    def data(self) -> dict[str, Any]:
        return {"runs": list(map(_entry_data, self.runs))}


def minute(time_ns: int | None, zone: tzinfo | None) -> str:
    return "" if time_ns is None else figures.moment(time_ns, zone)[:16]


def seconds(time_ns: int | None) -> float | None:
    return None if time_ns is None else time_ns / SECOND


def _rounded_count(count: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{unit}" if count < 999.5 * size else f"{count / size:,.0f}{unit}"
    return f"{count:.3g}"


#: How each measure is written.
SPELLINGS: dict[str, Callable[[float], str]] = {
    "cost_usd": figures.amount,
    "tokens": _rounded_count,
    "calls": lambda count: f"{count:,.1f}".removesuffix(".0"),
    "wall_ms": figures.duration,
}


def spelled_measure(entry: RunEntry, name: str) -> str:
    measure: Measure = entry.measures[name]
    if measure.gap and not measure.seen:
        return "?"
    return "~" * measure.is_estimate + SPELLINGS[name](measure.seen) + "+" * bool(measure.gap)


def _entry_data(entry: RunEntry) -> dict[str, Any]:
    partial = {name: measure for name, measure in entry.measures.items() if measure.gap}
    return {
        "id": entry.id,
        "verdict": entry.verdict,
        "title": entry.title,
        "start": seconds(entry.start_ns),
        **{name: measure.whole for name, measure in entry.measures.items()},
        "cost_is_estimate": entry.measures["cost_usd"].is_estimate,
        "unknown": {name: {"at_least": measure.seen, "reason": measure.gap} for name, measure in partial.items()},
        "cause": entry.cause and finding_data(entry.cause),
        "warnings": entry.warnings,
        "score": entry.score,
        "tags": entry.tags,
        "fields": entry.fields,
        "lanes": entry.lanes,
        "sessions": entry.session_ids,
        "files": entry.files,
    }
