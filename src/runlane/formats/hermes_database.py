"""Hermes Agent's `state.db`, opened read-only so that Hermes can go on writing to it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from runlane.formats.hermes_sessions import Session, translate_sessions
from runlane.formats.rows import Row
from runlane.formats.values import Record, parsed
from runlane.model.errors import RunlaneError

# Marks content that is a list of parts, such as text and an image.
_PARTS = "\0json:"
# The 19th byte of a SQLite file.
_WAL_MODE = b"\x02"


def translate(path: str) -> Iterator[Row]:
    file = Path(path).resolve()
    # Even a reader creates a write-ahead log beside the database, unless it is told that nobody is writing.
    with file.open("rb") as stream:
        frozen = stream.read(19).endswith(_WAL_MODE) and not os.path.exists(f"{file}-wal")
    written_at = file.stat().st_mtime_ns
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&immutable={frozen:d}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            if not (_has(database, "sessions", "end_reason") and _has(database, "messages", "tool_calls")):
                hint = "the one database that runlane reads is Hermes Agent's, usually ~/.hermes/state.db"
                raise RunlaneError("this SQLite database is not Hermes Agent's", path, hint=hint)
            yield from translate_sessions(_sessions(database))
    except sqlite3.Error as error:
        hint = "try `hermes sessions export sessions.jsonl`, and read that file"
        raise RunlaneError(f"cannot read this database: {error}", path, hint=hint) from error
    if frozen and file.stat().st_mtime_ns != written_at:
        raise RunlaneError("Hermes started and wrote to this database while it was being read", path, hint="try again")


def _has(database: sqlite3.Connection, table: str, column: str) -> bool:
    return bool(_select(database, "SELECT name FROM pragma_table_info(?) WHERE name = ?", table, column))


def _select(database: sqlite3.Connection, query: str, *values: object) -> list[Record]:
    # Fetched at once: a query left open would hold its lock for as long as our reader takes.
    return [dict(row) for row in database.execute(query, values)]


def _sessions(database: sqlite3.Connection) -> Iterator[Session]:
    by_model = _has(database, "session_model_usage", "session_id")
    for key in _select(database, "SELECT id FROM sessions ORDER BY started_at"):
        for session in _select(database, "SELECT * FROM sessions WHERE id = ?", key["id"]):
            messages = _select(database, "SELECT * FROM messages WHERE session_id = ? ORDER BY id", key["id"])
            for message in messages:
                message["tool_calls"] = parsed(message["tool_calls"])
                if isinstance(content := message.get("content"), str) and content.startswith(_PARTS):
                    message["content"] = parsed(content.removeprefix(_PARTS))
            if by_model:
                usage = _select(database, "SELECT * FROM session_model_usage WHERE session_id = ?", key["id"])
                session["model_usage"] = [*usage, _not_itemised(session, usage)]
            yield messages[0]["id"] if messages else 0, session, [(message["id"], message) for message in messages]


def _not_itemised(session: Record, usage: list[Record]) -> Record:
    """What a session's totals hold beyond its figures by model, which older versions did not keep."""
    main = [entry for entry in usage if not entry.get("task")]
    rest = {
        column: round(total - sum(entry.get(column) or 0 for entry in main), 9)
        for column, total in session.items()
        if column.endswith(("_tokens", "_cost_usd")) and isinstance(total, int | float)
    }
    return session | rest
