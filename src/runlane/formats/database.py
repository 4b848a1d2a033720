"""An agent's SQLite database, opened read-only so that the agent can go on writing to it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from runlane.formats.values import Record
from runlane.model.errors import RunlaneError

# The 19th byte of a SQLite file.
_WAL_MODE = b"\x02"


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")

    def has(self, table: str, column: str) -> bool:
        return bool(self.select("SELECT name FROM pragma_table_info(?) WHERE name = ?", table, column))

    def select(self, query: str, *values: object) -> list[Record]:
        # Fetched at once: a query left open would hold its lock for as long as our reader takes.
        return [dict(row) for row in self._connection.execute(query, values)]


@contextmanager
def open_database(path: str) -> Iterator[Database]:
    file = Path(path).resolve()
    # Even a reader creates a write-ahead log beside the database, unless it is told that nobody is writing.
    with file.open("rb") as stream:
        frozen = stream.read(19).endswith(_WAL_MODE) and not os.path.exists(f"{file}-wal")
    written_at = file.stat().st_mtime_ns
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&immutable={frozen:d}", uri=True)) as connection:
            yield Database(connection)
    except sqlite3.Error as error:
        hint = "try `hermes sessions export sessions.jsonl` or `opencode export`, and read that file"
        raise RunlaneError(f"cannot read this database: {error}", path, hint=hint) from error
    if frozen and file.stat().st_mtime_ns != written_at:
        raise RunlaneError(
            "its agent started and wrote to this database while it was being read", path, hint="try again"
        )
