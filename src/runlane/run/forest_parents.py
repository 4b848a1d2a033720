"""Which row a parent id means. Rows are indices into columns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Protocol


class InLane(Protocol):
    lane: str


def parents_of(
    ids: Sequence[str | None], parent_ids: Sequence[str | None], sessions: Sequence[InLane], starts: Sequence[int]
) -> tuple[dict[int, int], set[int]]:
    """The parent of each row whose parent is there, and the rows whose link was cut as it led back to them.

    A parent is sought in the row's session, then its lane, then in the one other lane that has the id.
    """
    rows = range(len(ids))
    holders = dict(zip(ids, rows))
    holders.pop(None, None)
    parents = {row: holders[wanted] for row, wanted in zip(rows, parent_ids) if wanted in holders}
    if len(holders) + ids.count(None) < len(ids):
        repeated = {id for id, times in Counter(ids).items() if times > 1 and id is not None}
        scopes = _scopes(sorted(compress(rows, map(repeated.__contains__, ids)), key=starts.__getitem__), ids, sessions)
        for row in compress(rows, map(repeated.__contains__, parent_ids)):
            within, session = scopes[parent_ids[row]], sessions[row]
            if nearest := within.get(session) or within.get(session.lane) or within.get(None):
                parents[row] = _latest_before(row, nearest, starts)
            else:
                del parents[row]
    return parents, _cut_cycles(parents)


def _scopes(
    rows: list[int], ids: Sequence[str | None], sessions: Sequence[InLane]
) -> dict[str | None, dict[object, list[int]]]:
    """For each id, its holders by session, by lane and, if they are all in one lane, under None."""
    scopes: dict[str | None, dict[object, list[int]]] = {}
    for row in rows:
        within = scopes.setdefault(ids[row], {})
        for scope in (None, sessions[row], sessions[row].lane):
            within.setdefault(scope, []).append(row)
    for within in scopes.values():
        if len(within[sessions[within[None][0]].lane]) < len(within[None]):
            del within[None]
    return scopes


def _latest_before(child: int, holders: list[int], starts: Sequence[int]) -> int:
    """Of several rows with one id, the last to have started when the child did."""
    index = max(0, bisect_right(holders, starts[child], key=starts.__getitem__) - 1)
    return holders[index - 1] if holders[index] == child and index else holders[index]


def _cut_cycles(parents: dict[int, int]) -> set[int]:
    reached_from: dict[int, int] = {}
    cut = set()
    # Only a row that is both a parent and a child can be on a cycle.
    for first in sorted(parents.keys() & parents.values()):
        row = first
        while row in parents and row not in reached_from:
            reached_from[row] = first
            row = parents[row]
        if row in parents and reached_from[row] == first:
            del parents[row]
            cut.add(row)
    return cut
