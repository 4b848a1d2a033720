"""OpenCode's `opencode.db`: tables of sessions, messages and parts, with each one's fields as JSON."""

from collections import defaultdict
from collections.abc import Iterator

from runlane.formats.database import Database
from runlane.formats.opencode import session_rows
from runlane.formats.rows import Row
from runlane.formats.values import Record, mapping, parsed


def translate(database: Database) -> Iterator[Row]:
    sessions = database.select("SELECT id, parent_id, title FROM session ORDER BY time_created")
    ids = {session["id"] for session in sessions}
    for session in sessions:
        parts: dict[str, list[Record]] = defaultdict(list)
        for part in database.select(
            "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", session["id"]
        ):
            parts[part["message_id"]].append(mapping(parsed(part["data"])))
        query = "SELECT rowid, id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        messages = [
            (message["rowid"], mapping(parsed(message["data"])), parts[message["id"]])
            for message in database.select(query, session["id"])
        ]
        yield from session_rows(session | {"parentID": session["parent_id"] in ids}, messages)
