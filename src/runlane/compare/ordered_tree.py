"""A run as a comparison sees it: lanes, their sessions, and nested steps whose order is known only in part."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, repeat
from operator import attrgetter, eq
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.compare.content import Described, Terms
from runlane.engine.order import NEVER
from runlane.model.event import Event, Rows
from runlane.model.times import MS
from runlane.run.forest import Forest, Node, self_time_ns

#: The lane of a run that has only one, or that is named for the only file.
MAIN = "main"
NO_FACTS = b"{}"

_GENERATED = (
    r"(?i)(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d(?:[T_-]\d\d[-:]\d\d[-:]\d\d)?"
    r"|(?=[a-f]*\d)[0-9a-f]{4,}|(?=[a-z]*\d+[a-z]+\d)[0-9a-z]{5,})(?![^\W_])"
)
_TRANSLATORS_TAG = r"(?<=-)[0-9a-f]{4,6}$"


class Item(msgspec.Struct, eq=False, gc=False):
    """A row or, with no `event`, a lane, a session or the whole run."""

    name: str = ""
    content: bytes = NO_FACTS
    event: Event | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    children: "Sequence[Item]" = ()
    #: The other lanes that work under it. They run side by side, so they have no order.
    lanes: "Sequence[Item]" = ()
    #: Its index among its siblings, and that of the last sibling to start before it ended.
    place: int = 0
    reach: int = 0
    #: Digests of it and everything under it: whatever the order, and in the order of `settled`.
    whole: int = 0
    arranged: int = 0
    #: How many rows it stands for, with those under it.
    size: int = 1
    #: What alignment takes it for: `whole`, or that of a step in the other run which it is clearly a version of.
    identity: int = 0
    #: The part of its duration that its children cover.
    covered_ms: float = 0.0
    #: False for a step that is here only because a selected one lies under it.
    is_selected: bool = True

    def walk(self) -> "list[Item]":
        """This step and all below it, level by level."""
        found = [self]
        for step in found:
            if step.children or step.lanes:
                found += step.children
                found += step.lanes
        return found


@lru_cache(maxsize=4096)
def stable_name(lane: str, translated: bool = False) -> str:
    """A lane's name with `*` for the ids, process numbers and dates in it."""
    name = re.sub(_GENERATED, "*", lane)
    return re.sub(_TRANSLATORS_TAG, "*", name) if translated else name


def outline(events: Sequence[Event], blocks: dict[Rows, Described], terms: Terms, translated: set[str]) -> Item:
    """The run that `events` tell of. `translated` names the files that another tool wrote."""
    steps = {
        rows: list(map(Item, *terms.items(described), repeat(None), rows.start_ns, rows.end_ns))
        for rows, described in blocks.items()
    }
    name_of = _lane_namer(list(blocks), translated)
    mask = cache(terms.masker.mask_text)
    sessions: dict[str, list[Item]] = {}
    waiting: list[tuple[Item, str, list[Node]]] = []
    for root in Forest(events).roots:
        session, lane = Item(), root.session.lane
        sessions.setdefault(lane, []).append(session)
        waiting.append((session, lane, root.children))
    for parent, lane, nodes in waiting:
        by_lane: dict[str, list[Item]] = {lane: []}
        for node in _without_stand_ins(nodes):
            event = node.event
            assert event is not None
            if event.index in blocks[event.rows].silent and not node.children:
                continue
            step = steps[event.rows][event.index]
            step.event = event
            own_lane = node.session.lane
            if own_lane not in by_lane:
                by_lane[own_lane] = []
            by_lane[own_lane].append(step)
            if node.children:
                waiting.append((step, own_lane, node.children))
                if (own_ns := self_time_ns(node)) is not None:
                    step.covered_ms = (event.duration_ms or 0) - own_ns / MS
        nodes.clear()  # with no cycle left, they are freed at once and their memory serves the other run
        parent.children = _placed(by_lane.pop(lane))
        if by_lane:
            parent.lanes = [Item(mask(name_of(name)), children=_placed(own)) for name, own in by_lane.items()]
        if parent.event is None:
            parent.start_ns = parent.children[0].start_ns if parent.children else None
            parent.end_ns = max(filter(None, map(attrgetter("end_ns"), parent.children)), default=None)
    busy = {lane: [each for each in found if each.children or each.lanes] for lane, found in sessions.items()}
    return Item(lanes=[Item(mask(name_of(lane)), children=_placed(found)) for lane, found in busy.items() if found])


def _without_stand_ins(nodes: list[Node]) -> list[Node]:
    """A missing parent is only an id, such as one that a CI job passed down."""
    if all(map(attrgetter("event"), nodes)):
        return nodes
    lifted = [each for node in nodes for each in ([node] if node.event else node.children)]
    starts = {node: node.event.start_ns if node.event else None for node in lifted}
    return lifted if None in starts.values() else sorted(lifted, key=lambda node: starts[node] or 0)


def _lane_namer(blocks: list[Rows], translated: set[str]) -> Callable[[str], str]:
    files: dict[str, str] = {lane: rows.origin.file for rows in blocks for lane in set(rows.lane)}
    origin = blocks[0].origin if len({rows.origin.file for rows in blocks}) == 1 else None

    def name_of(lane: str) -> str:
        if len(files) == 1 or (origin and lane == origin.lane):
            return MAIN
        return stable_name(lane, files[lane] in translated)

    return name_of


def _placed(steps: list[Item]) -> list[Item]:
    """Note which of some siblings overlap. One with no time overlaps nothing that follows it."""
    starts: list[Any] = list(map(attrgetter("start_ns"), steps))
    if None in starts:
        starts = list(accumulate((-NEVER if start is None else start for start in starts), max))
    for place, (step, following) in enumerate(zip(steps, [*starts[1:], NEVER])):
        step.place = step.reach = place
        if step.start_ns is not None and step.end_ns is not None and step.end_ns > following:
            # A rounded duration can reach a little way into the step that came next.
            rounding = 2000 if (step.end_ns - step.start_ns) % MS else MS // 2
            step.reach = bisect_left(starts, step.end_ns - rounding, place + 1) - 1
    return steps


def keep_only(run: Item, selected: Sequence[Event]) -> None:
    """Drop the other rows. Those that hold a selected one stay, as bare names."""
    wanted, kept = set(selected), set()
    for step in reversed(run.walk()):
        places = [child.place for child in step.children if child in kept]
        step.children = [child for child in step.children if child in kept]
        for place, child in enumerate(step.children):
            child.place, child.reach = place, bisect_left(places, child.reach + 1) - 1
        step.lanes = [lane for lane in step.lanes if lane in kept]
        if step.event in wanted or step.children or step.lanes:
            kept.add(step)
        if step.event not in wanted:
            step.content, step.is_selected = NO_FACTS, False


def digest(steps: list[Item]) -> None:
    """Fill in the digests of a run's `walk`."""
    seeds = {name: xxh3_64_intdigest(name.encode(errors="replace")) for name in set(map(attrgetter("name"), steps))}
    for step in reversed(steps):
        step.whole = step.identity = step.arranged = own = xxh3_64_intdigest(step.content, seeds[step.name])
        if step.children or step.lanes:
            below = (*step.children, *step.lanes)
            step.whole = step.identity = xxh3_64_intdigest(b"%d" % sum(map(attrgetter("whole"), below)), own)
            step.size = (step.event is not None) + sum(map(attrgetter("size"), below))
            order = [each.arranged for each in (*settled(step.children), *sorted(step.lanes, key=by_content))]
            step.arranged = xxh3_64_intdigest(msgspec.json.encode(order), own)


by_content = attrgetter("name", "content", "whole", "arranged")


def settled(siblings: Sequence[Item]) -> Sequence[Item]:
    """Siblings in an order that does not depend on which of two parallel steps happened to start first."""
    return siblings if in_series(siblings) else [step for group, _ in groups(siblings) for step in group]


def in_series(siblings: Sequence[Item]) -> bool:
    """Whether none of them overlaps another."""
    return all(map(eq, map(attrgetter("place"), siblings), map(attrgetter("reach"), siblings)))


def groups(siblings: Sequence[Item], may_span: bool = True) -> Iterator[tuple[list[Item], int]]:
    """Runs of siblings that overlap one another, each sorted, and how many later siblings run behind the group.

    A step that lasts through a series of others, such as a server, would otherwise hide their order.
    """
    for chain in _chains(siblings):
        if len(chain) > 2 and may_span:
            first_end, last = min(step.reach for step in chain), chain[-1].place
            names = {step.name for step in chain if step.place > first_end or step.reach < last}
            spanning = [step for step in chain if step.name not in names]
            if spanning and names:
                rest = [step for step in chain if step.name in names]
                yield sorted(spanning, key=by_content), len(rest)
                yield from groups(rest, may_span=False)
                continue
        yield sorted(chain, key=by_content), 0


def _chains(siblings: Sequence[Item]) -> Iterator[list[Item]]:
    chain: list[Item] = []
    reach = -1
    for step in siblings:
        if chain and step.place > reach:
            yield chain
            chain = []
        chain.append(step)
        reach = max(reach, step.reach)
    if chain:
        yield chain
