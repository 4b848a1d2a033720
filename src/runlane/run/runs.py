"""Which sessions make one run."""

import os
from collections.abc import Iterator

from runlane.run.sessions import Session
from runlane.run.table import RunTable


def earlier_attempts(table: RunTable) -> dict[Session, Session]:
    """For each session that a resumed job wrote, the one that it went on from."""
    resumed = [session for session in table.sessions if session.resumed_from]
    named = {(session.lane, session.id): session for session in table.sessions} if resumed else {}
    pairs = ((session, named.get((session.lane, session.resumed_from))) for session in resumed)
    return {session: earlier for session, earlier in pairs if earlier and earlier is not session}


def runs_of(table: RunTable, running: set[Session]) -> list[list[Session]]:
    """The sessions that parents link, that overlap in time within one folder, or that are attempts at one job."""
    leaders = {session: session for session in table.sessions}

    def leader(session: Session) -> Session:
        while leaders[session] is not session:
            leaders[session] = leaders[leaders[session]]
            session = leaders[session]
        return session

    owner = table.session_of
    linked = {(owner[table.parents[row]], owner[row]) for row in table.called_rows}
    for one, other in (*linked, *earlier_attempts(table).items(), *_overlapping(table, running)):
        leaders[leader(one)] = leader(other)
    runs: dict[Session, list[Session]] = {}
    for session in table.sessions:
        runs.setdefault(leader(session), []).append(session)
    return list(runs.values())


def _overlapping(table: RunTable, running: set[Session]) -> Iterator[tuple[Session, Session]]:
    # Each running session ends at the moment when its file was read, and those moments differ a little.
    now = max((session.end for session in running), default=0)
    reaching: dict[str, tuple[Session, int]] = {}
    for session in sorted((each for each in table.sessions if each.has_time), key=lambda each: each.start):
        folder = os.path.dirname(table.text.file(session.rows[0]))
        end = now if session in running else session.end
        last, reached = reaching.setdefault(folder, (session, end))
        if session.start < reached or (session.start == reached and session.lane != last.lane):
            yield session, last
        if end >= reached:
            reaching[folder] = session, end
