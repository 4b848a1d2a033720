"""Each model call's number among all those of the input, even where a table holds only some sessions."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import repeat

from runlane.engine.query import Query
from runlane.engine.scan.blocks import Log
from runlane.run.catalogue import Catalogue
from runlane.run.groups import SessionGroup, SessionGroups, conversations
from runlane.run.sessions import SessionKey
from runlane.run.table import RunTable

#: Orders calls as the whole table does: a start, the place of a log, a block's number and a row in it.
_Moment = tuple[int, int, int, int]
_CallsOf = Callable[[RunTable], Sequence[int]]


def numbers(table: RunTable, calls: Sequence[int], calls_of: _CallsOf) -> dict[int, int]:
    """For the model `calls` of a table, which are in order. `calls_of` gives those of any other table."""
    if table.excerpt is None or not calls:
        return {row: number for number, row in enumerate(calls, 1)}
    catalogue, loaded = table.excerpt.catalogue, set(table.excerpt.sessions)
    own = list(_moments(table, calls, _places(table.inputs.logs)))
    others: list[_Moment] = []
    if unlisted := {part.key for part in catalogue.parts if part.talk and part.talk.needs_threads} - loaded:
        joined = conversations(catalogue)
        groups = [group for group in joined if not unlisted.isdisjoint(group.sessions)]
        others += _unlisted_calls(joined, groups, calls_of)
        loaded.update(*(group.sessions for group in groups))
    earlier, meanwhile = _listed_calls(catalogue, loaded, own[0][0], own[-1][0])
    others = sorted(others + meanwhile)
    numbered = enumerate(zip(calls, own), earlier + 1)
    return {row: number + bisect_left(others, moment) for number, (row, moment) in numbered}


def _unlisted_calls(joined: SessionGroups, groups: Sequence[SessionGroup], calls_of: _CallsOf) -> Iterator[_Moment]:
    """The calls of groups for which only their threads tell what counts as one. The index remembers each group's."""
    inputs = joined.catalogue.inputs
    assert inputs.index
    places, versions = _places(inputs.logs), {log: inputs.version(log) for group in groups for log in group.logs}
    entries = [(("calls", group.sessions), [versions[log] for log in group.logs]) for group in groups]
    # In these, a log's place is that in its group, which stays the same as other logs come and go.
    found = [inputs.index.recall(key, list[_Moment], version) for key, version in entries]
    if missing := {key: at for at, group in enumerate(groups) if found[at] is None for key in group.sessions}:
        table, rows = RunTable(Query(inputs), only=joined.around(missing)), defaultdict(list)
        for row in calls_of(table):
            session = table.session_of[row]
            rows[missing[session.lane, session.id]].append(row)
        for at in set(missing.values()):
            found[at] = list(_moments(table, rows[at], _places(groups[at].logs)))
            inputs.index.remember(entries[at][0], found[at], entries[at][1])
    for group, moments in zip(groups, found):
        yield from ((start, places[group.logs[log]], block, row) for start, log, block, row in moments or ())


def _places(logs: Sequence[Log]) -> dict[Log, int]:
    return {log: place for place, log in enumerate(logs)}


def _moments(table: RunTable, rows: Sequence[int], places: Mapping[Log, int]) -> Iterator[_Moment]:
    for row in rows:
        log, block, index = table.text.origin(row)
        yield table.starts[row], places[log], block, index


def _listed_calls(
    catalogue: Catalogue, loaded: Container[SessionKey], since: int, until: int
) -> tuple[int, list[_Moment]]:
    """The calls that the catalogue lists for sessions that are not `loaded`.

    Gives how many lie in sessions that were over by `since`, and the calls of those that began by `until`.
    """
    places = _places(catalogue.inputs.logs)
    earlier = 0
    meanwhile: list[_Moment] = []
    for log, block, synopsis in catalogue.entries:
        for part in synopsis.sessions:
            if part.talk is None or part.span is None or part.key in loaded or part.span[0] > until:
                continue
            if part.span[1] < since:
                earlier += len(part.talk.rows)
            else:
                meanwhile += zip(part.talk.starts, repeat(places[log]), repeat(block.number), part.talk.rows)
    return earlier, meanwhile
