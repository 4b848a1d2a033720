"""A short name for a run, which lasts while the run grows and other runs come and go."""

import os

from xxhash import xxh3_64_hexdigest

from runlane.diagnose.diagnosis import Run
from runlane.run.sessions import Session
from runlane.run.table import RunTable

_DIGITS = 12


def run_ids(run: Run) -> list[str]:
    """An id for each session of a run, the run's own first.

    A step is logged as it ends, so a session that began earlier can still turn up. The id that it displaces stays here.
    """
    sessions = sorted(run.sessions, key=lambda each: (each in run.table.first_called_rows, each.start))
    return [_session_id(run.table, session) for session in sessions]


def _session_id(table: RunTable, session: Session) -> str:
    log = table.text.log(session.rows[0])
    # A lane that is named after its file changes when another file has the same name.
    lane = None if session.lane == log.lane else session.lane
    name = table.text.line(session.rows[0]) if session.id is None else session.id
    place = os.path.abspath(log.name), lane, name, table.run_keys.get(session)
    return xxh3_64_hexdigest(ascii(place).encode())[:_DIGITS]
