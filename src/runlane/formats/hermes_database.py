"""Hermes Agent's `state.db`."""

from collections.abc import Iterator

from runlane.formats.database import Database
from runlane.formats.hermes_sessions import Session, translate_sessions
from runlane.formats.rows import Row
from runlane.formats.values import Record, parsed

# Marks content that is a list of parts, such as text and an image.
_PARTS = "\0json:"


def translate(database: Database) -> Iterator[Row]:
    return translate_sessions(_sessions(database))


def _sessions(database: Database) -> Iterator[Session]:
    by_model = database.has("session_model_usage", "session_id")
    for key in database.select("SELECT id FROM sessions ORDER BY started_at"):
        for session in database.select("SELECT * FROM sessions WHERE id = ?", key["id"]):
            messages = database.select("SELECT * FROM messages WHERE session_id = ? ORDER BY id", key["id"])
            for message in messages:
                message["tool_calls"] = parsed(message["tool_calls"])
                if isinstance(content := message.get("content"), str) and content.startswith(_PARTS):
                    message["content"] = parsed(content.removeprefix(_PARTS))
            if by_model:
                usage = database.select("SELECT * FROM session_model_usage WHERE session_id = ?", key["id"])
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
