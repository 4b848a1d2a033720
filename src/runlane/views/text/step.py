"""One step in full."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

from runlane.model import aliases, figures
from runlane.model.calls import holds_history
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Event
from runlane.model.names import event_title, step_title
from runlane.model.values import as_text
from runlane.run.step import Step
from runlane.views.style import STATUS_COLOURS, Style, cells, pad, printable, wrap
from runlane.views.view import View, event_data

_MOST_PARENTS = 12
_DEEPEST_INDENT = 40
_MOST_MESSAGES, _MOST_MESSAGE_LINES = 6, 3
_CONTENT = (*aliases.TEXT, *aliases.ARGS, *aliases.OUTPUT, *aliases.ERROR)


class StepDetails(View):
    """The rows that an ID names. A line of another tool's log can hold several."""

    def __init__(self, steps: Sequence[Step], zone: tzinfo | None, full: bool = False) -> None:
        self.steps, self._zone, self._full = steps, zone, full
        self.events = list(steps[0].table.text.events(step.row for step in steps))

    def lines(self, style: Style) -> Iterator[str]:
        for number, (step, event) in enumerate(zip(self.steps, self.events)):
            yield from [""] * bool(number)
            title = style.paint(style.cut(event_title(event), style.width - 14), "bold")
            yield f"{title}  {style.paint(event.status, STATUS_COLOURS[event.status])}"
            facts = dict(self._facts(step, event))
            for name, fact in facts.items():
                for at, line in enumerate(wrap(fact, style.width - 12) if name != "source" else [printable(fact)]):
                    yield f"  {style.paint(pad('' if at else name, 9), 'dim')} {line}"
            rest = _rest(event)
            # A span's attributes spell its messages out once more, part by part.
            if (
                step.row in step.table.conversations.exchanges
                and not self._full
                and isinstance(rest.get("attributes"), dict)
            ):
                rest["attributes"] = f"{len(rest['attributes']):,} of them; --full shows them."
            for key, value in rest.items():
                yield ""
                yield style.paint(printable(key), "bold")
                drawn = None if self._full else _message_lines(key, value, style)
                yield from drawn or _value_lines(value, 2, style.width)

    def _facts(self, step: Step, event: Event) -> Iterator[tuple[str, str]]:
        yield "source", f"{event.file}:{event.line}"
        yield "lane", event.lane
        path = _path_above(step)
        if len(path) > _MOST_PARENTS:
            path[2 : 2 - _MOST_PARENTS] = [f"({len(path) - _MOST_PARENTS:,} more)"]
        yield "under", " > ".join(path)
        if event.id:
            yield "id", event.id
        if event.model:
            yield "model", event.model
        if event.time_ns is not None:
            yield "time", figures.moment(event.time_ns, self._zone)
        if event.duration_ms is not None:
            own = step.self_ms if step.children and event.time_ns is not None else None
            outside = "" if own is None else f" ({figures.duration(own)} outside its children)"
            yield "took", figures.duration(event.duration_ms) + outside
        if money := figures.event_money(event) or (["unknown"] if event.unpriced else []):
            yield "cost", money[0]
        counts = {name.removesuffix("_tokens").replace("_", " "): getattr(event, name) for name in TOKEN_COUNTS}
        if any(counts.values()):
            yield "tokens", ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)

    def data(self) -> dict[str, Any] | list[dict[str, Any]]:
        found = []
        for step, event in zip(self.steps, self.events):
            above = step.table.text.events(reversed([each.row for each in step.ancestors()]))
            facts = {"self_ms": step.self_ms, "parents": list(map(event_data, above)), "row": event.row}
            found.append(event_data(event) | facts)
        return found[0] if len(found) == 1 else found


def _path_above(step: Step) -> list[str]:
    """The titles of what a step lies under, from its tree's session down."""
    ancestors = list(step.ancestors())[::-1]
    table, top = step.table, (ancestors[0] if ancestors else step).row
    stand_in = [f"(missing parent {table.missing_parents[top]})"] if top in table.missing_parents else []
    return [table.session_of[top].name, *stand_in, *(step_title(each.shape.kind, each.name) for each in ancestors)]


def _rest(event: Event) -> dict[str, Any]:
    """The fields that the facts above do not already give."""
    said = {
        "lane": event.lane,
        "status": event.status,
        "name": event.name if event.name and event.name in event_title(event) else None,
        **dict.fromkeys(aliases.KIND[:-1], event.kind),
        **dict.fromkeys(aliases.TOOL, event.tool),
        **dict.fromkeys(aliases.MODEL, event.model),
        **dict.fromkeys(aliases.SESSION, event.session),
        **dict.fromkeys(aliases.ID, event.id),
        **dict.fromkeys(aliases.PARENT, event.parent),
        **dict.fromkeys(aliases.COST, event.amount_usd),
        **dict.fromkeys(aliases.DURATION, event.duration_ms),
        **{name: getattr(event, name) for name in TOKEN_COUNTS},
    }
    row = event.row
    times = [key for key in aliases.TIME if key in row and event.time_ns is not None]
    hidden = {*aliases.INTERNAL, *(["started_at"] if event.is_step else times[:1])}
    rest = {key: value for key, value in row.items() if key not in hidden and value not in (None, {}, said.get(key))}
    return dict(sorted(rest.items(), key=lambda field: _CONTENT.index(field[0]) if field[0] in _CONTENT else -1))


def _message_lines(key: str, value: Any, style: Style) -> list[str] | None:
    """A request or a reply, drawn as messages. None for any other value."""
    if not isinstance(value, (dict, list)) or key not in (*aliases.ARGS, *aliases.OUTPUT, "messages"):
        return None
    from runlane.messages.read import read_reply, split_request
    from runlane.views.text.messages import MessageDrawing

    settings: dict[str, Any]
    if reply := read_reply(value):
        messages, settings = [reply.message], {"finish": reply.finish} if reply.finish else {}
    elif holds_history(value) and (found := split_request(value)):
        messages, settings = found[0].messages, found[1]
        if found[0].tools:
            settings = {"tools": ", ".join(tool.name for tool in found[0].tools)} | settings
    else:
        return None
    parts, earlier = MessageDrawing(style, most_lines=_MOST_MESSAGE_LINES), len(messages) - _MOST_MESSAGES
    lines = [style.paint(f"  ({figures.count(earlier, 'earlier message')})", "dim")] if earlier > 0 else []
    lines += (f"  {line}" for each in messages[-_MOST_MESSAGES:] for line in parts.labelled(each, style.width - 2))
    lines += _value_lines(settings, 2, style.width) if settings else ()
    if earlier > 0 or parts.has_cut:
        lines.append(style.paint("  --full shows all of this, as it was logged.", "dim"))
    return lines


def _value_lines(value: Any, indent: int, width: int) -> Iterator[str]:
    """A value as an outline, so that the text within it reads as text."""
    waiting = [("", value, indent)]
    while waiting:
        head, value, indent = waiting.pop()
        margin = " " * min(indent, _DEEPEST_INDENT, width // 2)
        inner = indent + 2 * bool(head)
        if isinstance(value, (dict, list)) and value:
            yield from [margin + head] * bool(head)
            heads = [f"{printable(key)}:" for key in value] if isinstance(value, dict) else ["-"] * len(value)
            members = zip(heads, value.values() if isinstance(value, dict) else value)
            waiting += reversed([(name, member, inner) for name, member in members])
            continue
        lines = wrap(as_text(value), max(10, width - len(margin) - inner + indent))
        if head and len(lines) == 1 and cells(f"{margin}{head} {lines[0]}") <= width:
            yield f"{margin}{head} {lines[0]}".rstrip()
        else:
            yield from [margin + head] * bool(head)
            yield from (f"{margin}{'  ' * bool(head)}{line}".rstrip() for line in lines)
