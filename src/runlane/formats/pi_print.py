"""What pi prints with `--mode json`: events, of which `message_end` holds what a session's record would."""

from collections.abc import Callable, Iterator

from runlane.formats.outcomes import Ending
from runlane.formats.rows import Records, Row, known
from runlane.formats.values import Record, mapping, string
from runlane.model import rules

_PASSING = (
    "agent_",
    "turn_",
    "message_",
    "tool_execution_",
    "auto_",
    "compaction_",
    "queue_",
    "session_",
    "entry_",
    "thinking_",
)


def translate_events(events: Records, translate_session: Callable[[Records], Iterator[Row]]) -> Iterator[Row]:
    """The rows for a stream. `translate_session` reads the records that its events stand for."""
    run = _Run()
    for line, event in events:
        if event.get("type") == "session" and run.records:
            yield from run.finish(translate_session)
            run = _Run()
        run.read(event, line)
    yield from run.finish(translate_session)


class _Run:
    def __init__(self) -> None:
        self.records: list[tuple[int, Record]] = []
        self._ending, self._line = Ending("`agent_end`"), 0
        self._outcome: Row = {}
        self._time: object = None

    def read(self, event: Record, line: int) -> None:
        kind, message, self._line = str(event.get("type")), mapping(event, "message"), line
        if kind == "message_end":
            self._time = message.get("timestamp")
            self.records.append((line, {"type": "message", "timestamp": self._time, "message": message}))
            if message.get("role") == "assistant":
                self._outcome = _outcome(message)
        elif kind in ("compaction_end", "auto_compaction_end") and mapping(event, "result"):
            self.records.append((line, event["result"] | {"type": "compaction", "timestamp": self._time}))
        elif kind in ("agent_start", "auto_retry_start"):
            self._ending.closing = None  # a failed response has its own row
        elif kind in ("agent_end", "auto_retry_end") and not event.get("success"):
            self._ending.state(line, None, **self._outcome)
        elif not kind.startswith(_PASSING):
            self.records.append((line, event))

    def finish(self, translate_session: Callable[[Records], Iterator[Row]]) -> list[Row]:
        rows = list(translate_session(self.records))
        for row in rows:
            # A response is stamped with when it was asked for, and nothing says when it came.
            row.pop("duration_ms", None)
        shared = known(**{key: rows[0].get(key) for key in ("run_id", "lane")}) if rows else {}
        return self._ending.close_stream(rows, self._line, shared)


def _outcome(response: Record) -> Row:
    """As pi's own exit status, which goes by the last response."""
    if response.get("stopReason") == "error":
        return {"error": string(response.get("errorMessage")) or "the request failed"}
    return {"status": rules.INTERRUPTED} if response.get("stopReason") == "aborted" else {}
