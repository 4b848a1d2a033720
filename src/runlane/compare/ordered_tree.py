"""A run as a comparison sees it: lanes, their sessions, and nested steps whose order is known only in part."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from itertools import accumulate
from operator import attrgetter, eq

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.engine.order import NEVER
from runlane.model.times import ROUNDING_NS
from runlane.run.table import RunTable
from runlane.run.tree import Node, roots
from runlane.sources.lanes import lane_names

#: The lane of a run that has only one, or that is named for the only file.
MAIN = "main"
NO_FACTS = b"{}"

_GENERATED = (
    r"(?i)(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d(?:[T_-]\d\d[-:]\d\d[-:]\d\d)?"
    r"|(?=[a-f]*\d)[0-9a-f]{4,}|(?=[a-z]*\d+[a-z]+\d)[0-9a-z]{5,})(?![^\W_])"
)
_TRANSLATORS_TAG = r"(?<=-)[0-9a-f]{4,6}$"
# Seconds since 1970, as a float, are exact to less than this.
_FLOAT_ERROR_NS = 2000

#: A start and an end, or None for a step that has no time.
_Span = tuple[int, int] | None


class Branch(msgspec.Struct, eq=False, gc=False):
    """A step with all that lies under it or, with no `row`, a lane, a session or a run. Its text is masked."""

    #: Only branches with one key are versions of each other. A session has neither a key nor a name.
    key: str = ""
    name: str = ""
    content: bytes = NO_FACTS
    row: int | None = None
    children: "Sequence[Branch]" = ()
    #: The other lanes that work under this branch. They run side by side, so they have no order.
    lanes: "Sequence[Branch]" = ()
    #: Its index among its siblings, and that of the last sibling to start before it ended.
    place: int = 0
    last_overlap: int = 0
    #: Of its key and content and of all under it: in any order, and `in_stable_order`.
    digest: int = 0
    ordered_digest: int = 0
    #: How many steps it holds, itself included.
    size: int = 1

    def walk(self) -> "list[Branch]":
        """This branch and all below it, level by level."""
        found = [self]
        for branch in found:
            if branch.children or branch.lanes:
                found += branch.children
                found += branch.lanes
        return found


by_content = attrgetter("key", "content", "digest", "ordered_digest")


def tree_of(table: RunTable, steps: Sequence[Branch], silent: Container[int], mask: Callable[[str], str]) -> Branch:
    """Join `steps`, one for each row of `table`, into a run. A `silent` row is left out unless it has children."""
    keys, children, shapes = _lane_keys(table), table.children, table.shapes

    def hang(parent: Branch, lane: str, rows: Sequence[int]) -> list[_Span]:
        """Put `rows` under `parent`, and give the times of those that are in its own `lane`."""
        by_lane: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            if row not in silent or row in children:
                by_lane[shapes[row].lane].append(row)
        own = by_lane.pop(lane, [])
        spans = _spans(table, own)
        parent.children = _placed([steps[row] for row in own], spans)
        parent.lanes = [Branch(mask(keys[other]), mask(other)) for other in by_lane]
        for branch, (other, members) in zip(parent.lanes, by_lane.items()):
            hang(branch, other, members)
        return spans

    for row, below in children.items():
        hang(steps[row], shapes[row].lane, below)
    sessions: dict[str, dict[Branch, _Span]] = defaultdict(dict)
    for root in roots(table):
        session, of_lane = Branch(), sessions[root.session.lane]
        if spans := hang(session, root.session.lane, _top_rows(root)):
            of_lane[session] = spans[0] and (spans[0][0], max(end for _, end in filter(None, spans)))
    busy = {lane: _placed(list(found), list(found.values())) for lane, found in sessions.items() if found}
    return Branch(lanes=[Branch(mask(keys[lane]), mask(lane), children=found) for lane, found in busy.items()])


def _spans(table: RunTable, rows: list[int]) -> list[_Span]:
    """The times of `rows`, on the clock that orders them."""
    shapes, times, starts, ends = table.shapes, table.times, table.starts, table.ends
    if all(shapes[row].is_recorded for row in rows):
        return [(times[row], times[row] + ends[row] - starts[row]) for row in rows]
    return [(starts[row], ends[row]) if shapes[row].has_time else None for row in rows]


def _top_rows(root: Node) -> list[int]:
    """A session's rows with no parent. A parent that is in no log is only an id, such as a CI job passes down."""
    rows = [member for member in root.members if isinstance(member, int)]
    if len(rows) == len(root.members):
        return rows
    rows = [row for each in root.members for row in ([each] if isinstance(each, int) else _top_rows(each))]
    if all(root.table.shapes[row].has_time for row in rows):
        rows.sort(key=root.table.times.__getitem__)
    return rows


def _lane_keys(table: RunTable) -> dict[str, str]:
    """For each lane, its name with `*` for the ids, process numbers and dates in it, or `MAIN`."""
    logs = {log.name: log for log in table.inputs.logs}
    log_of = {session.lane: logs[table.text.file(session.rows[-1])] for session in table.sessions}
    # A run that was taken from among others has its folder in its lanes' names, to tell its files from theirs.
    alone = zip(logs.values(), lane_names(list(logs)))
    plain = {log.lane: name for log, name in alone if not log.renamed and log.lane.endswith(f"/{name}")}
    keys = {}
    for lane, log in log_of.items():
        key = re.sub(_GENERATED, "*", plain.get(lane, lane))
        keys[lane] = re.sub(_TRANSLATORS_TAG, "*", key) if log.content.format else key
    if len(keys) == 1:
        return dict.fromkeys(keys, MAIN)
    [file, *others] = table.text.files()
    return keys if others else keys | {logs[file].lane: MAIN}


def _placed(siblings: list[Branch], spans: Sequence[_Span]) -> list[Branch]:
    """Number `siblings`, and note which overlap. One with no time overlaps nothing that follows it."""
    starts = [span[0] if span else -NEVER for span in spans]
    if None in spans:
        starts = list(accumulate(starts, max))
    for place, (branch, span, following) in enumerate(zip(siblings, spans, [*starts[1:], NEVER])):
        branch.place = branch.last_overlap = place
        if span and span[1] > following:
            # A rounded duration can run a little way into the step that came next.
            slack = _FLOAT_ERROR_NS if (span[1] - span[0]) % ROUNDING_NS else ROUNDING_NS // 2
            branch.last_overlap = bisect_left(starts, span[1] - slack, place + 1) - 1
    return siblings


def keep_selected(run: Branch, selected: Sequence[int]) -> None:
    """Drop the steps whose rows are not `selected`. Those that hold a selected one stay, as bare names."""
    kept = set()
    for branch in reversed(run.walk()):
        branch.children = [child for child in branch.children if child in kept]
        places = [child.place for child in branch.children]
        for place, child in enumerate(branch.children):
            child.place, child.last_overlap = place, bisect_left(places, child.last_overlap + 1) - 1
        branch.lanes = [lane for lane in branch.lanes if lane in kept]
        if branch.row is not None and selected[branch.row]:
            kept.add(branch)
        elif branch.children or branch.lanes:
            kept.add(branch)
            branch.content = NO_FACTS


def fill_digests(run: Branch) -> None:
    seed = cache(lambda key: xxh3_64_intdigest(key.encode(errors="replace")))
    for branch in reversed(run.walk()):
        branch.digest = branch.ordered_digest = own = xxh3_64_intdigest(branch.content, seed(branch.key))
        if branch.children or branch.lanes:
            below = (*in_stable_order(branch.children), *sorted(branch.lanes, key=by_content))
            branch.digest = xxh3_64_intdigest(b"%d" % sum(each.digest for each in below), own)
            branch.ordered_digest = xxh3_64_intdigest(msgspec.json.encode([each.ordered_digest for each in below]), own)
            branch.size = (branch.row is not None) + sum(each.size for each in below)


def in_stable_order(siblings: Sequence[Branch]) -> Sequence[Branch]:
    """Siblings in an order that does not depend on which of two parallel steps happened to start first."""
    return siblings if in_series(siblings) else [step for group, _ in parallel_groups(siblings) for step in group]


def in_series(siblings: Sequence[Branch]) -> bool:
    """Whether none of them overlaps another."""
    return all(map(eq, map(attrgetter("place"), siblings), map(attrgetter("last_overlap"), siblings)))


def parallel_groups(siblings: Sequence[Branch], may_span: bool = True) -> Iterator[tuple[list[Branch], int]]:
    """Runs of siblings that overlap one another, each sorted, and how many later siblings run behind the group.

    A step that lasts through a series of others, such as a server, would otherwise hide their order.
    """
    for chain in _chains(siblings):
        if len(chain) > 2 and may_span:
            first_end, last = min(step.last_overlap for step in chain), chain[-1].place
            keys = {step.key for step in chain if step.place > first_end or step.last_overlap < last}
            spanning = [step for step in chain if step.key not in keys]
            if spanning and keys:
                rest = [step for step in chain if step.key in keys]
                yield sorted(spanning, key=by_content), len(rest)
                yield from parallel_groups(rest, may_span=False)
                continue
        yield sorted(chain, key=by_content) if len(chain) > 1 else chain, 0


def _chains(siblings: Sequence[Branch]) -> Iterator[list[Branch]]:
    chain: list[Branch] = []
    last = -1
    for step in siblings:
        if chain and step.place > last:
            yield chain
            chain = []
        chain.append(step)
        if step.last_overlap > last:
            last = step.last_overlap
    if chain:
        yield chain
