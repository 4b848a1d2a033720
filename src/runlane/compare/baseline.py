"""An outline as the rows of a snapshot, and back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from runlane.compare.content import FACTS, Terms, is_telling
from runlane.compare.ordered_tree import MAIN, Item, by_content, groups
from runlane.compare.snapshots import MARK
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.model.event import Event

_VERSION = 1
_SESSION = "session"
_REWRITE = "write it again with `runlane snapshot`"


class Header(msgspec.Struct):
    runlane_snapshot: int
    ignore: list[str] = []
    outputs: bool = False
    #: How many lines of the logs could not be read.
    damaged_lines: int = 0


class _Place(msgspec.Struct):
    lane: str
    tool: str | None = None
    name: str | None = None
    depth: int = 0
    #: It overlapped the sibling above it.
    parallel: bool = False
    #: How many of the siblings after its group ran while it did.
    spans: int = 0


def snapshot_rows(run: Item, terms: Terms, damaged_lines: int) -> Iterator[dict[str, Any]]:
    """A header, then each step before those under it. The run must be masked and digested."""
    header: dict[str, Any] = {"lane": min((lane.name for lane in run.lanes), default=MAIN), "kind": "snapshot"}
    header |= {MARK: _VERSION, "ignore": terms.ignore, "outputs": terms.outputs}
    yield header | ({"damaged_lines": damaged_lines} if damaged_lines else {})
    waiting = list(_below(run, "", -1))[::-1]
    while waiting:
        step, lane, depth, marks = waiting.pop()
        if step.event is not None:
            yield {"lane": lane} | ({"depth": depth} if depth else {}) | _described(step) | marks
        elif marks.pop("one_of_several"):
            yield {"lane": lane, "kind": _SESSION} | marks
        waiting += reversed(list(_below(step, lane, depth)))


def _below(step: Item, lane: str, depth: int) -> Iterator[tuple[Item, str, int, dict[str, Any]]]:
    sequences, seen = [(lane, step.children)], Counter([lane])
    for other in sorted(step.lanes, key=by_content):
        name = other.name
        while seen[name]:
            seen[other.name] += 1
            name = f"{other.name} #{seen[other.name]}"
        seen[name] += 1
        sequences.append((name, other.children))
    for name, siblings in sequences:
        for group, spans in groups(siblings):
            for index, child in enumerate(group):
                marks: dict[str, Any] = ({"parallel": True} if index else {}) | ({"spans": spans} if spans else {})
                if child.event is None:
                    yield child, name, -1, marks | {"one_of_several": len(siblings) > 1}
                else:
                    yield child, name, depth + 1, marks


def _described(step: Item) -> dict[str, Any]:
    """The step in the words of an ordinary log, so that selections and counts of calls work on a snapshot."""
    assert step.event is not None
    facts = jsontext.parse(step.content)
    kind = step.event.kind or step.name
    if not step.is_selected or ("kind" not in facts and is_telling(kind, step.name)):
        kind = "span"
    row = {} if kind in (step.event.tool, "row") else {"kind": kind}
    row["tool" if step.event.tool else "name"] = step.name
    return row | {key: facts[key] for key in FACTS if key in facts}


def header_of(first: Event) -> Header:
    """The header of the snapshot whose `first` row this is."""
    try:
        header = msgspec.convert(first.row, Header)
    except msgspec.ValidationError as error:
        raise RunlaneError(f"a damaged snapshot: {error}", first.file, first.line, _REWRITE) from None
    if header.runlane_snapshot != _VERSION:
        raise RunlaneError("a snapshot from another version of runlane", first.file, hint=_REWRITE)
    return header


def restore(events: Sequence[Event], terms: Terms) -> Item:
    """The outline that a snapshot's rows, header first, were written from."""
    run = Item()
    # The open session, then the open step at each depth, with their lanes.
    path: list[tuple[Item, str]] = []
    lanes: dict[tuple[Item, str], Item] = {}
    siblings: dict[Item, list[tuple[Item, _Place]]] = {}

    def hang(step: Item, place: _Place, parent: Item, parents_lane: str | None) -> None:
        if place.lane != parents_lane:
            if (parent, place.lane) not in lanes:
                name, _, number = place.lane.rpartition(" #")
                lanes[parent, place.lane] = Item(name if name and number.isdecimal() else place.lane)
                parent.lanes = [*parent.lanes, lanes[parent, place.lane]]
            parent = lanes[parent, place.lane]
        siblings.setdefault(parent, []).append((step, place))
        path.append((step, place.lane))

    for event in events[1:]:
        row = event.row
        place = _place_of(event, row, deepest=max(0, len(path) - 1))
        name = place.tool or place.name
        if name is None or not path or (place.depth == 0 and place.lane != path[0][1]):
            path.clear()
            hang(Item(), place if name is None else _Place(place.lane), run, None)
        if name is not None:
            del path[place.depth + 1 :]
            facts = {key: row[key] for key in FACTS if key in row and (key != "output" or terms.outputs)}
            if "kind" in facts and not is_telling(facts["kind"], name):
                del facts["kind"]
            hang(Item(name, terms.content(facts), event), place, *path[-1])
    for parent, found in siblings.items():
        parent.children = [step for step, _ in found]
        group_end = len(found) - 1
        for index, (step, place) in reversed(list(enumerate(found))):
            step.place, step.reach = index, group_end + max(0, place.spans)
            group_end = group_end if place.parallel else index - 1
    return run


def timed_rows(run: Item) -> Iterator[tuple[Event, dict[str, Any]]]:
    """A restored run as the rows of an ordinary log, with made-up ids and times that keep its shape."""
    rows: dict[Item, dict[str, Any]] = {}
    starts: dict[Item, int] = {}
    ends: dict[Item, int] = {}
    waiting = [(run, run, run)]
    while waiting:
        step, parent, session = waiting[-1]
        if step in starts:
            ends[waiting.pop()[0]] = len(starts) + len(ends)
            continue
        starts[step] = len(starts) + len(ends)
        if step.event is not None:
            row = step.event.row
            fields = row.pop("fields", None)
            rows[step] = (fields if isinstance(fields, dict) else {}) | row
            rows[step] |= {"run_id": starts[session], "span_id": starts[step]}
            rows[step] |= {"parent_span_id": starts[parent]} if parent.event else {}
        elif not step.name:
            session = step
        holder = parent if step.name and step.event is None else step
        waiting += [(child, holder, session) for child in reversed((*step.children, *step.lanes))]
    for holder in run.walk():
        for step in holder.children:
            if step.event is not None:
                end = ends[holder.children[min(step.reach, len(holder.children) - 1)]]
                rows[step] |= {"name": step.name, "started_at": starts[step]}
                rows[step] |= {"duration_ms": 1000 * (end - starts[step])} if step.event.tool else {}
    return ((step.event, row) for step, row in rows.items() if step.event)


def _place_of(event: Event, row: dict[str, Any], deepest: int) -> _Place:
    try:
        place = msgspec.convert(row, _Place)
    except msgspec.ValidationError as error:
        raise RunlaneError(f"not a row of a snapshot: {error}", event.file, event.line, _REWRITE) from None
    if not 0 <= place.depth <= deepest or not (place.tool or place.name or event.kind == _SESSION):
        raise RunlaneError("this row has no place in the snapshot", event.file, event.line, _REWRITE)
    return place
