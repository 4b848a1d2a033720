"""Sessions and their nested steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import msgspec

from runlane.model import figures, rules
from runlane.model.aliases import are_tags
from runlane.model.calls import holds_history
from runlane.model.disputes import Dispute
from runlane.model.event import Event
from runlane.model.names import step_title
from runlane.model.values import as_text, one_line, pick
from runlane.run import timing, tree
from runlane.run.sessions import Session
from runlane.run.table import RunTable
from runlane.run.totals import disputes, reported, totals
from runlane.run.tree import Node
from runlane.views.style import STATUS_COLOURS, Style, cells, printable
from runlane.views.text.folding import Fold, folded
from runlane.views.view import View, event_data

_LEAST_ROOM = 24
_DEEPEST_JSON = 200


class TreeOptions(msgspec.Struct, frozen=True, kw_only=True):
    max_depth: int | None = None
    timing: bool = True
    show_args: bool = False
    #: Fold nothing.
    all: bool = False
    #: Cut nothing.
    full: bool = False


class TreeView(View):
    """A table's sessions and steps. With a selection, only the selected rows and their ancestors."""

    def __init__(self, table: RunTable, options: TreeOptions) -> None:
        self.table, self.options = table, options
        self._kept = tree.selected_with_ancestors(table)
        #: One for each session that is shown.
        self.roots = tree.roots(table, self._kept)

    def lines(self, style: Style) -> Iterator[str]:
        if not self.roots:
            yield "no rows to draw"
        yield from _TreeDrawing(self, style).lines()

    def shown_under(self, place: int | Node) -> Sequence[int | Node]:
        return tree.among(tree.members(self.table, place), self._kept)

    def data(self) -> dict[str, Any]:
        sessions = list(map(self._session_data, self.roots))
        rows: dict[int, dict[str, Any]] = {}
        for root, session in zip(self.roots, sessions):
            waiting = [(child, session, 1) for child in reversed(self.shown_under(root))]
            while waiting:
                place, parent, depth = waiting.pop()
                if self.options.max_depth is None or depth <= self.options.max_depth:
                    own: dict[str, Any] = {"depth": depth, "children": []}
                    if isinstance(place, int):
                        rows[place] = own
                    else:
                        own |= {"id": place.missing_id, "missing": True}
                    parent["children"].append(own)
                    # JSON parsers refuse deep nesting, so far down `depth` alone tells the shape.
                    holder = own if depth < _DEEPEST_JSON else parent
                    waiting += [(child, holder, depth + 1) for child in reversed(self.shown_under(place))]
        for (row, own), event in zip(rows.items(), self.table.text.events(rows)):
            own |= event_data(event) | {"self_ms": timing.self_ms(self.table, row), "children": own.pop("children")}
        table = self.table
        shown = set(table.sessions if self._kept is None else map(table.session_of.__getitem__, self._kept))
        disputed = [each for row, each in disputes(table, table.sessions).items() if table.session_of[row] in shown]
        return {"sessions": sessions, "disputes": [each.data() for each in disputed]}

    def _session_data(self, root: Node) -> dict[str, Any]:
        table, session = self.table, root.session
        added = msgspec.structs.asdict(totals(table, tree.rows_in(table, [root])))
        return {
            "name": session.name,
            "lane": session.lane,
            "session": session.id,
            "duration_ms": timing.session_ms(table, session),
            **{name: value for name, value in added.items() if value is not None},
            "closing_usd": reported(table, session).get("cost_usd"),
            "children": [],
        }


class _CutOff(NamedTuple):
    """What lies deeper than the tree is drawn."""

    places: Sequence[int | Node]


_Item = int | Node | Fold | _CutOff
#: An item, its depth (0 for a session's root), its indent, whether it is the last there, and whether it has children.
_Line = tuple[_Item, int, str, bool, bool]


class _TreeDrawing:
    def __init__(self, shown: TreeView, style: Style) -> None:
        self._tree, self._table, self._options, self._style = shown, shown.table, shown.options, style
        self._tee, self._elbow = style.sign("├─ ", "|- "), style.sign("└─ ", "`- ")
        self._rail = style.sign("│  ", "|  ")
        self._longest_indent = max(30, style.width // 2) // 3 * 3
        lanes = list(self._table.extent.lanes)
        self._with_lanes = len(lanes) > 1
        self._lane_names = {} if self._options.full else dict(zip(lanes, style.cut_names(lanes, _LEAST_ROOM)))
        self._troubled = None if shown.options.all else tree.with_ancestors(self._table, self._table.troubled)
        self._has_folds = False
        self._tags: dict[str, tuple[str, int]] = {}
        self._writers_notes = _writers_notes(self._table)

    def lines(self) -> Iterator[str]:
        for lines in self._table.text.spread(lambda layout: list(self._drawn(layout)), self._layout()):
            yield from lines
        if self._has_folds:
            yield self._style.paint("Routine steps are folded; --all shows every row.", "dim")

    def _drawn(self, layout: list[_Line]) -> Iterator[str]:
        events = self._table.text.events(line[0] for line in layout if isinstance(line[0], int))
        paint, width = self._style.paint, self._style.width
        for item, depth, indent, is_last, has_children in layout:
            lead = self._lead(indent, depth, is_last)
            if not isinstance(item, int):
                yield paint(lead, "dim") + self._rowless_line(item, width - len(lead))
                continue
            event = next(events)
            yield paint(lead, "dim") + self._row_line(item, event, width - len(lead))
            details = list(self._details(event))
            for number, (text, look) in enumerate(details, 1):
                lead = self._lead(self._deeper(indent, is_last), depth + 1, number == len(details) and not has_children)
                yield paint(lead, "dim") + self._detail(text, look, width - len(lead))

    def _layout(self) -> Iterator[_Line]:
        """What each line shows, which takes no text to work out."""
        children = self._table.children
        for root in self._tree.roots:
            yield root, 0, "", True, True
            # Each level: what is left to draw there, last first, and its indent.
            levels = [(self._items_under(root, 0), "")]
            while levels:
                items, indent = levels[-1]
                if not items:
                    levels.pop()
                    continue
                item, depth = items.pop(), len(levels)
                self._has_folds |= isinstance(item, Fold)
                is_parent = item in children if isinstance(item, int) else isinstance(item, Node)
                below = self._items_under(cast(int | Node, item), depth) if is_parent else []
                yield item, depth, indent, not items, bool(below)
                if below:
                    levels.append((below, self._deeper(indent, not items)))

    def _items_under(self, place: int | Node, depth: int) -> list[_Item]:
        """Last first."""
        if not (children := self._tree.shown_under(place)):
            return []
        if self._options.max_depth is not None and depth >= self._options.max_depth:
            return [_CutOff(children)]
        items: list[_Item] = list(children if self._troubled is None else folded(self._table, children, self._troubled))
        return items[::-1]

    def _deeper(self, indent: str, is_last: bool) -> str:
        return (indent + ("   " if is_last else self._rail))[: self._longest_indent]

    def _lead(self, indent: str, depth: int, is_last: bool) -> str:
        if not depth:
            return ""
        lead = indent + (self._elbow if is_last else self._tee)
        return f"{lead}(depth {depth}) " if 3 * depth > self._longest_indent + 3 else lead

    def _rowless_line(self, item: Node | Fold | _CutOff, room: int) -> str:
        if isinstance(item, Fold):
            return self._fold_line(item, room)
        if isinstance(item, _CutOff):
            return self._cut_off_line(item, room)
        if item.missing_id is not None:
            return self._line(item.session.lane, f"(missing parent {item.missing_id})", "yellow", [], None, room)
        return self._root_line(item)

    def _details(self, event: Event) -> Iterator[tuple[str, str | None]]:
        status = event.status
        if event.args_hash is not None:
            yield f"args_hash={as_text(event.args_hash)}", "dim"
        if self._options.show_args or status != rules.OK:
            if event.args is not None and event.args != event.args_hash:
                yield f"args={self._quoted(event.args)}", None
            if event.is_step:
                yield from (
                    (f"{key}={self._quoted(value)}", None)
                    for key, value in event.fields.items()
                    if key != "url" and not are_tags(key, value)
                )
        if event.url:
            yield f"url={event.url}", None
        if event.error:
            yield f"error={self._quoted(event.error)}", STATUS_COLOURS[status if event.failed else rules.ERROR]

    def _quoted(self, value: object) -> str:
        if holds_history(value) and not self._options.full:
            from runlane.views.text.messages import history_gist

            return history_gist(value) or as_text(value)
        return f'"{value}"' if isinstance(value, str) else as_text(value)

    def _detail(self, text: str, look: str | None, room: int) -> str:
        return self._style.paint(self._fit(text, room), look)

    def _cut_off_line(self, cut_off: _CutOff, room: int) -> str:
        hidden = totals(self._table, tree.rows_in(self._table, cut_off.places))
        told = f"{self._style.sign('…', '...')} {figures.count(hidden.events, 'more row')}"
        return self._detail(*((f"{told}, {hidden.errors:,} failed", "red") if hidden.errors else (told, "dim")), room)

    @cached_property
    def _disputes(self) -> dict[Session, Dispute]:
        table = self._table
        return {table.session_of[row]: each for row, each in disputes(table, table.sessions).items()}

    def _root_line(self, root: Node) -> str:
        table, session = self._table, root.session
        added = totals(table, tree.rows_in(table, [root]))
        notes = figures.spending(added)
        if disputed := self._disputes.get(session):
            when = " at close" * session.has_kind(rules.CLOSING)
            sides = [f"{ours} in rows, {theirs} reported{when}" for theirs, ours in disputed.sides()]
            is_restated = "cost_usd" in disputed.differing and figures.spending(disputed.totals) == notes
            notes = sides if is_restated else notes + sides
        notes.append(figures.count(added.calls, "call"))
        if self._options.timing and (ms := timing.session_ms(table, session)) is not None:
            notes.append(figures.duration(ms))
        notes += dict.fromkeys(self._writers_notes.get(session, ()))
        return self._line(session.lane, session.name, "bold", notes, None, self._style.width)

    def _row_line(self, row: int, event: Event, room: int) -> str:
        shape, error, text = self._table.shapes[row], event.error, event.text
        kind, status, is_timed = shape.kind, shape.status, self._options.timing
        notes = figures.event_money(event) if shape.has_money or shape.is_reused else []
        if shape.has_tokens:
            notes += figures.tokens(event)
        if is_timed and (ms := event.duration_ms) is not None:
            notes.append(figures.duration(ms))
        # A kind such as tool_denied, or an error below, says it already.
        if status not in (rules.OK, rules.kind_status(kind)) and not (status == rules.ERROR and error):
            notes.insert(0, status)
        if row in self._table.in_cycle:
            notes.append("its parents form a cycle")
        text = text if text != error else None
        if text is None and kind == "tool_call" and status == rules.OK and not self._options.show_args:
            text = _gist(event.args)
        if text is None and row in self._table.conversations.exchanges:
            text = _reply_gist(event)
        if is_timed and not (notes or text or event.args_hash or event.url or error) and event.time_ns is not None:
            notes.append(f"ts={figures.epoch(event.time_ns, 6)}")
        look = None if status == rules.OK else f"bold {STATUS_COLOURS[status]}"
        return self._line(shape.lane, step_title(kind, shape.name), look, notes, text, room)

    def _fold_line(self, fold: Fold, room: int) -> str:
        table, shapes = self._table, pick(self._table.shapes, fold.rows)
        added = totals(table, tree.rows_in(table, fold.rows))
        notes = figures.spending(added)
        if added.events > len(shapes):
            notes.append(figures.count(added.events, "row"))
        if self._options.timing and any(shape.has_duration for shape in shapes):
            notes.append(f"{figures.duration(sum(pick(table.figures['duration_ms'], fold.rows)))} in all")
        first, times = shapes[0], self._style.sign("×", "x")
        names = Counter(shape.name for shape in shapes)
        if len(names) == 1:
            label, told = step_title(first.kind, first.name), None
        else:
            label = (first.kind if all(shape.kind == first.kind for shape in shapes) else None) or "ok"
            told = ", ".join(f"{name} {times}{number:,}" for name, number in names.most_common())
        return self._line(first.lane, f"{len(shapes):,} {times} {label}", "green", notes, told, room)

    def _line(self, lane: str, label: str, look: str | None, notes: list[str], text: object, room: int) -> str:
        """Figures are never cut. The label gives way to them, and the row's text to both."""
        paint = self._style.paint
        tag, tag_cells = self._tags.get(lane) or self._tags.setdefault(lane, self._tag(lane))
        noted = f" [{', '.join(notes)}]" if notes else ""
        room -= tag_cells + len(noted)
        label = self._fit(label, room)
        line = f"{tag}{paint(label, look)}{paint(noted, 'dim')}"
        room -= cells(label) + 2
        if text and self._options.full:
            return f"{line}: {printable(one_line(text))}"
        return f"{line}: {self._style.cut(one_line(text, room), room)}" if text and room >= 8 else line

    def _tag(self, lane: str) -> tuple[str, int]:
        """What a lane's lines begin with, and how many cells that takes."""
        tag = f"[{self._lane_names.get(lane) or printable(lane)}] " if self._with_lanes else ""
        return self._style.paint(tag, "cyan"), cells(tag)

    def _fit(self, text: str, room: int) -> str:
        return printable(text) if self._options.full else self._style.cut(text, max(room, _LEAST_ROOM))


def _writers_notes(table: RunTable) -> dict[Session, list[str]]:
    """What the end of each session's process says, and none of its rows."""
    notes: dict[Session, list[str]] = {}
    for writer in table.writers:
        mark = writer.mark
        said = ["its end is missing"] * (mark.ending is None)
        said += [f"exit status {mark.exit_status}"] * bool(mark.exit_status)
        said += [f"{figures.count(mark.lost_rows, 'row')} lost"] * bool(mark.lost_rows)
        for session in writer.sessions:
            notes.setdefault(session, []).extend(said)
    return notes


def _reply_gist(event: Event) -> str:
    from runlane.run.said import answer_of
    from runlane.views.text.messages import gist

    return gist(answer_of(event).message)


def _gist(args: object) -> str | None:
    """What tells one call of a coding agent's tool from the next: its command, path or query."""
    if isinstance(args, dict):
        args = next((value for value in args.values() if isinstance(value, (str, list))), None)
    return " ".join(map(as_text, args)) if isinstance(args, list) else args if isinstance(args, str) else None
