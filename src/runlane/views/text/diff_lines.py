"""A diff as lines of text."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from runlane.compare.comparison import RunComparison
from runlane.compare.content import Facts
from runlane.compare.expense import Contribution, Expense
from runlane.compare.listing import Entry
from runlane.compare.words import FieldChange
from runlane.model import figures
from runlane.model.values import as_text, one_line
from runlane.views.style import Style, cells, pad, printable

_SIGNS = {"equal": " ", "added": "+", "removed": "-", "moved": "^", "changed": "~"}
_LOOKS = {"equal": "dim", "added": "green", "removed": "red", "moved": "cyan", "changed": "yellow"}
_MOST_CHANGES, _MOST_FIELDS, _MOST_EDITS = 200, 12, 12
_CONTEXT, _LONGEST_EDIT = 30, 300
_DEEPEST_INDENT = 12
_UNKNOWN = "unknown"


class Figure(NamedTuple):
    label: str
    old: str
    new: str
    change: str
    steps: str


def headline(comparison: RunComparison) -> str:
    counts = comparison.counts
    if not (comparison.same or comparison.changes):
        gaps = (f"the {side} run has {run.gaps}" for side, run in zip(("old", "new"), comparison.runs) if run.gaps)
        return f"Cannot tell: {'; '.join(gaps)}"
    told = [f"{counts[op]:,} {op}" for op in ("changed", "added", "removed", "moved") if counts[op]]
    if not told:
        return f"Same: {figures.count(counts['equal'], 'step')} compared"
    denials = f"; {figures.count(counts['new_denials'], 'new denial')}" if counts["new_denials"] else ""
    return f"Different: {', '.join(told)}, {counts['equal']:,} equal{denials}"


def figure_rows(old: Expense, new: Expense, shares: dict[str, list[Contribution]]) -> list[Figure]:
    spellings: list[tuple[str, str, Callable[[float], str]]] = [
        ("cost", "cost_usd", figures.usd),
        ("estimated", "estimated_usd", lambda usd: f"~{figures.usd(usd)}"),
        ("unpriced", "unpriced_calls", lambda calls: figures.count(int(calls), "call")),
        ("tokens", "tokens", "{:,.0f}".format),
        ("calls", "calls", "{:,.0f}".format),
        ("wall time", "time_ms", figures.duration),
    ]
    rows = []
    for label, measure, spell in spellings:
        before, after = getattr(old, measure), getattr(new, measure)
        if (before, after) == (None, None) or (measure == "unpriced_calls" and not (before or after)):
            continue
        change = "" if before is None or after is None else _signed(round(after - before, 10), spell)
        steps = ", ".join(f"{share.name} {_signed(share.change, spell)}" for share in shares.get(measure, [])[:3])
        told = (_UNKNOWN if value is None else spell(value) for value in (before, after))
        rows.append(Figure(label, next(told), next(told), change, steps.replace(" USD", "")))
    return rows


def _signed(change: float, spell: Callable[[float], str]) -> str:
    return f"{'+' if change > 0 else '-'}{spell(abs(change))}" if change else "same"


def summary(facts: Facts) -> str:
    """A step's facts on one line, the outcome first."""
    kind = None if "status" in facts or facts.get("kind") == "message" else facts.get("kind")
    args = facts.get("args", {})
    named = [("error", facts["error"])] if "error" in facts else []
    named += args.items() if isinstance(args, dict) else [("args", args)]
    named += [(key, facts[key]) for key in ("url", "msg") if key in facts]
    fields = facts.get("fields", {})
    named += fields.items() if isinstance(fields, dict) else [("fields", fields)]
    words = map(as_text, filter(None, (facts.get("status"), kind, facts.get("model"))))
    return " ".join([*words, *(f"{key}={_quoted(value)}" for key, value in named)])


def _unchanged(entry: Entry) -> Facts:
    """The facts that tell a changed call from its neighbours, as its changes have lines of their own."""
    facts = entry.facts
    for change in entry.fields:
        top, _, rest = change.field.partition(".")
        if top == "args" and rest and isinstance(facts.get(top), dict):
            facts[top].pop(rest.partition(".")[0], None)
        elif top in facts:
            del facts[top]
        elif isinstance(facts.get("fields"), dict):
            facts["fields"].pop(top, None)
        if top == "status":
            facts.pop("kind", None)
    return facts


def _quoted(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else as_text(value)


class DiffText:
    def __init__(self, style: Style, all: bool) -> None:
        self._style, self._all = style, all
        self._more = style.sign("…", "...")

    def heading(self, comparison: RunComparison) -> Iterator[str]:
        paint, (old, new) = self._style.paint, comparison.runs
        yield paint(f"--- {printable(old.name)}", "dim")
        yield paint(f"+++ {printable(new.name)}", "dim")
        yield paint(headline(comparison), "bold green" if comparison.same else "bold yellow")
        if first := comparison.first:
            step = first.new_step or first.old_step
            where = f" at {new.mask(step.file)}:{step.line}" if step else ""
            path = " > ".join(self._style.cut(name, 40) for name in first.path(4))
            yield f"First divergence: {path} {first.op}{printable(where)}"

    def listing(self, entries: Sequence[Entry]) -> Iterator[str]:
        changes = [index for index, entry in enumerate(entries) if entry.op != "equal"]
        shown = changes if self._all else changes[:_MOST_CHANGES]
        with_lanes = len({entry.lane for entry in entries}) > 1
        holders: set[Entry] = set()
        for index in shown:
            entry: Entry | None = entries[index]
            while entry is not None and entry not in holders:
                holders.add(entry)
                entry = entry.parent
        end = len(entries) if len(shown) == len(changes) else shown[-1] + 1
        folded: list[Entry] = []
        for entry in entries[:end]:
            if self._all or entry in holders:
                yield from self._fold(folded, with_lanes)
                yield from self._entry(entry, with_lanes)
                folded = []
            else:
                folded.append(entry)
        yield from self._fold(folded, with_lanes)
        if hidden := len(changes) - len(shown):
            yield f"{self._more} and {figures.count(hidden, 'more change')}; --all or --json lists them"

    def footer(self, rows: Sequence[Figure]) -> Iterator[str]:
        widths = [max(map(cells, column)) for column in zip(*rows)]
        for row in rows:
            label = pad(row.label, widths[0])
            old, new, change = (pad(text, width, right=True) for text, width in zip(row[1:4], widths[1:]))
            line = f"{label}  {old} {self._style.sign('→', '->')} {new}  {change}"
            steps = self._style.cut(row.steps, max(24, self._style.width - len(line) - 2))
            yield f"{line}  {self._style.paint(steps, 'dim')}".rstrip()

    def _fold(self, entries: list[Entry], with_lanes: bool) -> Iterator[str]:
        if len(entries) == 1:
            yield from self._entry(entries[0], with_lanes)
        elif entries:
            indent = _indent(min(entry.depth for entry in entries))
            yield self._style.paint(f"  {indent}{self._more} {len(entries):,} equal steps", "dim")

    def _entry(self, entry: Entry, with_lanes: bool) -> Iterator[str]:
        style, indent = self._style, _indent(entry.depth)
        lane = f"[{style.cut_name(entry.lane, 30)}] " if with_lanes else ""
        head = f"{_SIGNS[entry.op]} {indent}{lane}{self._cut(entry.name, 60)}"
        notes = ["new denial"] * entry.is_new_denial
        if entry.moved and entry.before and entry.after:
            places = entry.before.place + 1, entry.after.place + 1
            notes.append("moved" if places[0] == places[1] else "moved from place {:,} to {:,}".format(*places))
        head += f" ({', '.join(notes)})" if notes else ""
        room = max(24, style.width - cells(head) - 2)
        told = self._cut(one_line(summary(_unchanged(entry)), None if self._all else room), room)
        look = _LOOKS[entry.op]
        yield f"{style.paint(head, look)}  {style.paint(told, 'dim' if entry.fields else look)}".rstrip()
        fields = entry.fields if self._all else entry.fields[:_MOST_FIELDS]
        for change in fields:
            yield f"  {indent}    {self._cut(change.field, 60)}: {self._words(change)}"
        if hidden := len(entry.fields) - len(fields):
            yield f"  {indent}    {self._more} and {figures.count(hidden, 'more field')}"

    def _words(self, change: FieldChange) -> str:
        words, parts, edits = change.words, [], 0
        for index, (op, text) in enumerate(words):
            if op == "equal":
                parts.append(self._context(text, keep_start=index > 0, keep_end=index < len(words) - 1))
                continue
            edits += 1
            if edits > 2 * _MOST_EDITS and not self._all:
                return "".join(parts) + f"{self._more} (--all shows the rest)"
            marked = "[-{}-]" if op == "removed" else "{{+{}+}}"
            parts.append(self._style.paint(marked.format(self._cut(text, _LONGEST_EDIT)), _LOOKS[op]))
        return "".join(parts)

    def _context(self, text: str, keep_start: bool, keep_end: bool) -> str:
        if self._all or len(text) <= 2 * _CONTEXT + 3:
            return printable(text)
        return printable(f"{text[:_CONTEXT] * keep_start}{self._more}{text[-_CONTEXT:] * keep_end}")

    def _cut(self, text: str, room: int) -> str:
        return printable(text) if self._all else self._style.cut(text, room)


def _indent(depth: int) -> str:
    return "  " * min(depth, _DEEPEST_INDENT)
