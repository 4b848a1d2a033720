"""Each model call's number among all those of the input, even where a table holds only some sessions."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import repeat

from runlane.engine.query import Query
from runlane.run.catalogue import Catalogue
from runlane.run.groups import conversations
from runlane.run.sessions import SessionKey
from runlane.run.table import RunTable

#: Orders calls as the whole table does: a start, the place of a log, a block's number and a row in it.
_Moment = tuple[int, int, int, int]


def numbers(table: RunTable, calls: Sequence[int], calls_of: Callable[[RunTable], Sequence[int]]) -> dict[int, int]:
    """For the model `calls` of a table, which are in order. `calls_of` gives those of any other table."""
    if table.excerpt is None or not calls:
        return {row: number for number, row in enumerate(calls, 1)}
    catalogue, loaded = table.excerpt.catalogue, set(table.excerpt.sessions)
    own = list(_moments(table, calls))
    others: list[_Moment] = []
    # The catalogue cannot list these sessions' calls, so their columns are loaded, though none of their text.
    if unlisted := {part.key for part in catalogue.parts if part.talk and part.talk.needs_threads} - loaded:
        excerpt = conversations(catalogue).around(unlisted)
        rest = RunTable(Query(table.inputs), only=excerpt)
        others += _moments(rest, calls_of(rest))
        loaded.update(excerpt.sessions)
    earlier, meanwhile = _listed_calls(catalogue, loaded, own[0][0], own[-1][0])
    others = sorted(others + meanwhile)
    numbered = enumerate(zip(calls, own), earlier + 1)
    return {row: number + bisect_left(others, moment) for number, (row, moment) in numbered}


def _moments(table: RunTable, rows: Sequence[int]) -> Iterator[_Moment]:
    places = {log: place for place, log in enumerate(table.inputs.logs)}
    for row in rows:
        log, block, index = table.text.origin(row)
        yield table.starts[row], places[log], block, index


def _listed_calls(
    catalogue: Catalogue, loaded: Container[SessionKey], since: int, until: int
) -> tuple[int, list[_Moment]]:
    """The calls of sessions that are not `loaded`: a count of most that began before a time, and the rest up to
    another."""
    places = {log: place for place, log in enumerate(catalogue.inputs.logs)}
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
