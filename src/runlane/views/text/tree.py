"""Sessions and their nested steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from runlane.model import rules
from runlane.model.event import Event
from runlane.model.totals import Totals
from runlane.model.values import as_text
from runlane.run.tree import NESTED, Forest, Node, with_ancestors
from runlane.views import figures
from runlane.views.style import STATUS_COLOURS, Style, cells, one_line, printable
from runlane.views.text.folding import Fold, folded
from runlane.views.view import View, event_data, event_label

#: The concepts that drawing a tree reads.
DRAWN = (*NESTED, "tool", "model", "name", "duration_ms", "error", "text", "url", "args_hash", "spend", "reused")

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


class Tree(View):
    """A forest, drawn. With `matches`, only those events and their ancestors."""

    def __init__(self, forest: Forest, options: TreeOptions, matches: Sequence[Event] | None = None) -> None:
        self.forest, self.options = forest, options
        wanted = set(matches or ())
        self._kept = None if matches is None else with_ancestors(n for n in forest.nodes if n.event in wanted)
        self.roots = self._shown(forest.roots)

    def lines(self, style: Style) -> Iterator[str]:
        if not self.roots:
            yield "no rows to draw"
        yield from _Drawing(self, style).lines()

    def children(self, node: Node) -> list[Node]:
        return self._shown(node.children)

    def _shown(self, nodes: list[Node]) -> list[Node]:
        return nodes if self._kept is None else [node for node in nodes if node in self._kept]

    def data(self) -> dict[str, Any]:
        return {"sessions": list(map(self._session_data, self.roots))}

    def _session_data(self, root: Node) -> dict[str, Any]:
        session, totals = root.session, msgspec.structs.asdict(Totals.of(root.events()))
        data: dict[str, Any] = {
            "name": session.name,
            "lane": session.lane,
            "session": session.id,
            "duration_ms": session.duration_ms,
        }
        data |= {name: value for name, value in totals.items() if value is not None}
        data |= {"closing_usd": session.closing and session.closing.amount_usd, "children": []}
        waiting: list[tuple[Node, Any, int]] = [(child, data, 1) for child in reversed(self.children(root))]
        while waiting:
            node, parent, depth = waiting.pop()
            if self.options.max_depth is None or depth <= self.options.max_depth:
                own = event_data(node.event) if node.event else {"id": node.missing_id, "missing": True}
                own |= {"depth": depth, "children": []}
                parent["children"].append(own)
                # JSON parsers refuse deep nesting, so far down `depth` alone tells the shape.
                holder = own if depth < _DEEPEST_JSON else parent
                waiting += [(child, holder, depth + 1) for child in reversed(self.children(node))]
        return data


class _Drawing:
    def __init__(self, tree: Tree, style: Style) -> None:
        self._tree, self._options, self._style = tree, tree.options, style
        self._tee, self._elbow = style.sign("├─ ", "|- "), style.sign("└─ ", "`- ")
        self._rail = style.sign("│  ", "|  ")
        self._longest_indent = max(30, style.width // 2) // 3 * 3
        self._with_lanes = len({session.lane for session in tree.forest.sessions}) > 1
        unusual = (node for node in tree.forest.nodes if node.event and node.event.status != rules.OK)
        self._troubled = None if tree.options.all else with_ancestors(unusual)
        self._has_folds = False

    def lines(self) -> Iterator[str]:
        for root in self._tree.roots:
            yield self._root_line(root)
            yield from self._below(root)
        if self._has_folds:
            yield self._style.paint("Routine steps are folded; --all shows every row.", "dim")

    def _below(self, root: Node) -> Iterator[str]:
        # Each level: what is left to draw there, last first, and its indent.
        levels = [(self._items(root, 0), "")]
        while levels:
            items, indent = levels[-1]
            if not items:
                levels.pop()
                continue
            item = items.pop()
            lead = indent + (self._tee if items else self._elbow)
            too_deep = 3 * len(levels) > self._longest_indent + 3
            depth = f"(depth {len(levels)}) " if too_deep else ""
            room = self._style.width - len(lead) - len(depth)
            if isinstance(item, Node):
                text = self._node_line(item, room)
                if below := self._items(item, len(levels)):
                    levels.append((below, (indent + (self._rail if items else "   "))[: self._longest_indent]))
            else:
                text = self._fold_line(item, room) if isinstance(item, Fold) else self._detail(*item, room)
            yield f"{self._style.paint(lead + depth, 'dim')}{text}"

    def _items(self, node: Node, depth: int) -> list[Node | Fold | tuple[str, str | None]]:
        """What hangs from a node, last first: details as (text, look), then children."""
        items: list[Node | Fold | tuple[str, str | None]] = list(self._details(node.event)) if node.event else []
        if node.children and (children := self._tree.children(node)):
            if self._options.max_depth is not None and depth >= self._options.max_depth:
                items.append(self._cut_off(children))
            else:
                items += children if self._troubled is None else folded(children, self._troubled)
        items.reverse()
        return items

    def _details(self, event: Event) -> Iterator[tuple[str, str | None]]:
        status = event.status
        if event.args_hash is not None:
            yield f"args_hash={as_text(event.args_hash)}", "dim"
        if self._options.show_args or status != rules.OK:
            if event.args is not None and event.args != event.args_hash:
                yield f"args={self._quoted(event.args)}", None
            if event.is_step:
                yield from (
                    (f"{key}={self._quoted(value)}", None) for key, value in event.fields.items() if key != "url"
                )
        if event.url:
            yield f"url={event.url}", None
        if event.error:
            yield f"error={self._quoted(event.error)}", STATUS_COLOURS[status if event.failed else rules.ERROR]

    def _quoted(self, value: object) -> str:
        return f'"{value}"' if isinstance(value, str) else as_text(value)

    def _detail(self, text: str, look: str | None, room: int) -> str:
        return self._style.paint(self._fit(text, room), look)

    def _cut_off(self, children: list[Node]) -> tuple[str, str | None]:
        hidden = [event for child in children for event in child.events()]
        failed = sum(event.failed for event in hidden)
        told = f"{self._style.sign('…', '...')} {figures.count(len(hidden), 'more row')}"
        return (f"{told}, {failed:,} failed", "red") if failed else (told, "dim")

    def _root_line(self, root: Node) -> str:
        session, events = root.session, root.events()
        totals = session.totals if len(events) == len(session.events) and not self._with_lanes else Totals.of(events)
        notes = figures.spending(totals)
        if (disputed := session.disputed_usd) is not None:
            first = notes.pop(0) if totals.cost_usd else figures.usd(0)
            notes.insert(0, f"{first} in rows, {figures.usd(disputed)} reported at close")
        notes.append(figures.count(totals.calls, "call"))
        if self._options.timing and session.duration_ms is not None:
            notes.append(figures.duration(session.duration_ms))
        return self._line(session.lane, session.name, "bold", notes, None, self._style.width)

    def _node_line(self, node: Node, room: int) -> str:
        event = node.event
        if event is None:
            return self._line(node.session.lane, f"(missing parent {node.missing_id})", "yellow", [], None, room)
        status, timing = event.status, self._options.timing
        notes = figures.event_money(event)
        if event.input_tokens or event.output_tokens:
            notes.append(f"{event.input_tokens or 0:,} in, {event.output_tokens or 0:,} out")
        if timing and event.duration_ms is not None:
            notes.append(figures.duration(event.duration_ms))
        # A kind such as tool_denied, or an error below, says it already.
        if status not in (rules.OK, rules.kind_status(event.kind)) and not (status == rules.ERROR and event.error):
            notes.insert(0, status)
        if node.in_cycle:
            notes.append("its parents form a cycle")
        text = event.text if event.text != event.error else None
        if text is None and event.kind == "tool_call" and status == rules.OK and not self._options.show_args:
            text = _gist(event.args)
        if timing and not (notes or text or event.args_hash or event.url or event.error) and event.time_ns is not None:
            notes.append(f"ts={figures.epoch(event.time_ns, 6)}")
        look = None if status == rules.OK else f"bold {STATUS_COLOURS[status]}"
        return self._line(event.lane, event_label(event), look, notes, text, room)

    def _fold_line(self, fold: Fold, room: int) -> str:
        self._has_folds = True
        own = [node.event for node in fold.nodes if node.event]
        totals = Totals.of([event for node in fold.nodes for event in node.events()])
        notes = figures.spending(totals)
        if totals.events > len(own):
            notes.append(figures.count(totals.events, "row"))
        if self._options.timing and (timed := [event.duration_ms for event in own if event.duration_ms is not None]):
            notes.append(f"{figures.duration(sum(timed))} in all")
        times = self._style.sign("×", "x")
        subjects = Counter(event.tool or event.model or event.kind or "row" for event in own)
        if len(subjects) == 1:
            return self._line(own[0].lane, f"{len(own):,} {times} {event_label(own[0])}", "green", notes, None, room)
        told = ", ".join(f"{subject} {times}{number:,}" for subject, number in subjects.most_common())
        kind = own[0].kind if all(event.kind == own[0].kind for event in own) else None
        return self._line(own[0].lane, f"{len(own):,} {times} {kind or 'ok'}", "green", notes, told, room)

    def _line(self, lane: str, label: str, look: str | None, notes: list[str], text: object, room: int) -> str:
        """Figures are never cut. The label gives way to them, and the row's text to both."""
        paint = self._style.paint
        tag = f"[{self._fit(lane, 0)}] " if self._with_lanes else ""
        noted = f" [{', '.join(notes)}]" if notes else ""
        room -= cells(tag) + len(noted)
        label = self._fit(label, room)
        line = f"{paint(tag, 'cyan')}{paint(label, look)}{paint(noted, 'dim')}"
        room -= cells(label) + 2
        if text and self._options.full:
            return f"{line}: {printable(one_line(text))}"
        return f"{line}: {self._style.cut(one_line(text, room), room)}" if text and room >= 8 else line

    def _fit(self, text: str, room: int) -> str:
        return printable(text) if self._options.full else self._style.cut(text, max(room, _LEAST_ROOM))


def _gist(args: object) -> str | None:
    """What tells one call of a coding agent's tool from the next: its command, path or query."""
    if isinstance(args, dict):
        args = next((value for value in args.values() if isinstance(value, (str, list))), None)
    return " ".join(map(as_text, args)) if isinstance(args, list) else args if isinstance(args, str) else None
