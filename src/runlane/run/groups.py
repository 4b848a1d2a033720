"""Which sessions a table must hold together to say of each what the whole table would.

The rules that decide parents, threads and runs need the rows. These need only the catalogue, and so join more than
those do, but never less.
"""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from runlane.engine.scan.blocks import Log
from runlane.model.times import SECOND
from runlane.run.catalogue import Catalogue, Excerpt
from runlane.run.compact import AFTER_ID
from runlane.run.joining import Joined, alike
from runlane.run.sessions import SessionKey
from runlane.run.writers import is_unsettled, standing_marks

#: Two things that belong together. Each is a session's key, a writer's name, or a `Log` for all of that log's sessions.
Ties = Iterator[tuple[Hashable, Hashable]]


class SessionGroup(NamedTuple):
    """Sessions that no run, thread, writer or dispute reaches out of."""

    sessions: list[SessionKey]
    #: Those that hold one of their rows, or a mark of one of their writers.
    logs: list[Log]


class SessionGroups:
    """A catalogue's sessions, joined as `ties` says."""

    def __init__(self, catalogue: Catalogue, ties: Iterable[tuple[Hashable, Hashable]]) -> None:
        self.catalogue, listed = catalogue, list(ties)
        if whole := {thing for pair in listed for thing in pair if isinstance(thing, Log)}:
            listed += ((part.key, log) for log, part in catalogue.in_logs() if log in whole)
        self._joined = Joined(listed)

    def __iter__(self) -> Iterator[SessionGroup]:
        """In the order of their first rows."""
        catalogue, leader = self.catalogue, self._joined.leader
        sets = self._joined.sets(dict.fromkeys(catalogue.keys))
        leaders = {key: leader(keys[0]) for keys in sets for key in keys}
        homes: dict[Hashable, set[int]] = defaultdict(set)
        for key, home in zip(catalogue.keys, catalogue.homes):
            homes[leaders[key]].add(home)
        for home, each in catalogue.marks:
            homes[leader(each.mark.writer)].add(home)
        for keys in sets:
            logs = (catalogue.entries[home].log for home in sorted(homes[leaders[keys[0]]]))
            yield SessionGroup(keys, list(dict.fromkeys(logs)))

    def around(self, sessions: Iterable[SessionKey]) -> Excerpt:
        """Some sessions, with all that are joined to them. Every excerpt has the writers that wrote no row at all."""
        found = self._joined.with_fellows(sessions)
        writers = {thing for thing in found if isinstance(thing, str)} | self._rowless_writers
        return Excerpt(self.catalogue, {thing for thing in found if isinstance(thing, tuple)}, writers)

    @cached_property
    def _rowless_writers(self) -> set[str]:
        writers, leader = {each.mark.writer for _, each in self.catalogue.marks}, self._joined.leader
        with_rows = set(map(leader, self.catalogue.keys)) if writers else set()
        return {writer for writer in writers if leader(writer) not in with_rows}


def families(catalogue: Catalogue) -> SessionGroups:
    """Enough for each step's parents, children and figures, and for each session's totals and writers."""
    return SessionGroups(catalogue, _family_ties(catalogue))


def conversations(catalogue: Catalogue) -> SessionGroups:
    """Enough for threads and their warnings, too."""
    return SessionGroups(catalogue, chain(_family_ties(catalogue), _thread_ties(catalogue)))


def run_groups(catalogue: Catalogue) -> SessionGroups:
    """Enough for whole runs and their verdicts, too."""
    return SessionGroups(catalogue, chain(_family_ties(catalogue), _thread_ties(catalogue), _run_ties(catalogue)))


def _family_ties(catalogue: Catalogue) -> Ties:
    # What a session reports may cover the other lanes that have its id.
    yield from alike((key, key[1]) for key in catalogue.keys if key[1] is not None)
    yield from _id_ties(catalogue)
    yield from _writer_ties(catalogue)


def _id_ties(catalogue: Catalogue) -> Ties:
    """A row goes with every row that its parent id may mean, and a writer with those that its cause may."""
    seekers: list[tuple[Hashable, str]] = [(part.key, id) for part in catalogue.parts for id in part.parents]
    seekers += [(each.mark.writer, each.mark.cause) for _, each in catalogue.marks if each.mark.cause]
    # An id that holds the separator itself is known by its first piece.
    wanted = {id.partition(AFTER_ID)[0] for _, id in seekers}
    holders: dict[str, set[SessionKey]] = defaultdict(set)
    for part in catalogue.parts if wanted else ():
        for id in wanted.intersection(part.ids.split(AFTER_ID)):
            holders[id].add(part.key)
    followed = {}
    for seeker, id in seekers:
        found = holders.get(id.partition(AFTER_ID)[0], ())
        is_own = seeker in found and isinstance(seeker, tuple) and seeker[1] is not None and AFTER_ID not in id
        if found and not is_own:  # a parent is first sought in the row's own session
            followed[id] = found
            yield seeker, next(iter(found))
    yield from alike((key, id) for id, found in followed.items() for key in found)


def _writer_ties(catalogue: Catalogue) -> Ties:
    marks, keys = catalogue.marks, set(catalogue.keys if catalogue.marks else ())
    standing = standing_marks(each for _, each in marks).items()
    unsettled = {name for name, each in standing if is_unsettled(each.mark, (each.lane, each.session_id) in keys)}
    open_logs = {catalogue.entries[home].log for home, each in marks if each.mark.writer in unsettled}
    for home, each in marks:
        if (each.lane, each.session_id) in keys:
            yield each.mark.writer, (each.lane, each.session_id)
        if (log := catalogue.entries[home].log) in open_logs:
            yield each.mark.writer, log


def _thread_ties(catalogue: Catalogue) -> Ties:
    talks = [(log, part.key, part.talk) for log, part in catalogue.in_logs() if part.talk]
    # The rows that ran a reply's tools, and the calls that drove a loop, are sought anywhere in the same file.
    yield from ((key, log) for log, key, _ in talks)
    # Keys that no call seeks join nothing: every night's run may begin with the same request.
    sought = {link for _, _, talk in talks for link in talk.links}
    yield from alike(
        (log, digest) for log, _, talk in talks for digest in chain(talk.links, sought.intersection(talk.keys))
    )


def _run_ties(catalogue: Catalogue) -> Ties:
    inputs, keys = catalogue.inputs, set(catalogue.keys)
    for part in catalogue.parts:
        if part.resumed_from and (earlier := (part.key[0], part.resumed_from)) in keys:
            yield part.key, earlier
    # Which session lost a damaged line is told from the rows around it.
    yield from ((log, log) for log in inputs.logs if log.name in inputs.notices.damaged)
    if (run_key := inputs.options.run_key) == "file":
        yield from ((log, log) for log in inputs.logs)
    elif run_key:
        from runlane.run.keys import key_digests

        yield from alike(key_digests(inputs, run_key))
    else:
        yield from alike((part.key, trace) for part in catalogue.parts for trace in part.traces)
        yield from ((log, log) for log, part in catalogue.in_logs() if part.key[1] is None and log.content.format)
        yield from _time_ties(catalogue)


def _time_ties(catalogue: Catalogue) -> Ties:
    """The sessions of one folder that may overlap in time."""
    from runlane.run.runs import goes_by_time

    folders = {log: os.path.dirname(log.name) for log in catalogue.inputs.logs if goes_by_time(log.content.format)}
    by_folder: dict[str, set[SessionKey]] = defaultdict(set)
    for log, part in catalogue.in_logs():
        if log in folders:
            by_folder[folders[log]].add(part.key)
    spans, running = _spans(catalogue), {part.key for part in catalogue.parts if part.has_running}
    # Every running session is taken to end when the last of them does.
    if any(running & keys for keys in by_folder.values()):
        yield from alike((key, None) for key in running)
    for keys in by_folder.values():
        last, reached = None, -math.inf
        for key in sorted(keys & spans.keys(), key=spans.__getitem__):
            if spans[key][0] <= reached:
                yield key, last
            last, reached = key, max(reached, math.inf if key in running else spans[key][1])


def _spans(catalogue: Catalogue) -> dict[SessionKey, tuple[float, float]]:
    """From when each session's writer or first row began, to the end of its last row."""
    spans: dict[SessionKey, tuple[float, float]] = {}
    for part in catalogue.parts:
        if span := part.span:
            start, end = spans.get(part.key, span)
            spans[part.key] = min(start, span[0]), max(end, span[1])
    for _, each in catalogue.marks:
        if each.mark.since and (known := spans.get((each.lane, each.session_id))):
            spans[each.lane, each.session_id] = min(known[0], each.mark.since * SECOND), known[1]
    return spans
