"""Eliot's logs: an action is a record at its start and one at its end, placed in a tree by `task_level`."""

from collections.abc import Iterator

from runlane.formats.rows import Records, Row, known, other
from runlane.formats.values import Record, elapsed_ms, first, instant, string
from runlane.model import aliases

_OWN_KEYS = {"task_uuid", "task_level", "timestamp", "action_type", "action_status", "message_type"}
_ERROR_KEYS = ("exception", "reason")


def translate(records: Records, path: str) -> Iterator[Row]:
    started: dict[str, Row] = {}
    for line, record in records:
        task, level = string(record.get("task_uuid")), record.get("task_level")
        if task is None or not isinstance(level, list):
            yield other(record, line)
            continue
        action, status = _action_id(task, level[:-1]), record.get("action_status")
        time = instant(record.get("timestamp"))
        row = _fields(record) | known(started_at=time, run_id=task, source_line=line)
        if status is None:
            row |= {"kind": "message", "name": string(record.get("message_type")) or "message"}
            row |= known(msg=first(record, "msg", "message", "text"), parent_span_id=action if level != [1] else None)
            yield row | known(error=_error(record) if row["name"] == "eliot:traceback" else None)
            continue
        row |= {"name": string(record.get("action_type")) or "action", "span_id": action}
        row |= known(parent_span_id=_action_id(task, level[:-2]) if len(level) > 1 else None)
        if status == "started":
            started[action] = row
            continue
        if (start := started.pop(action, None)) is not None:
            row = start | _fields(record) | known(duration_ms=elapsed_ms(start.get("started_at"), time))
        yield _with_kind(row) | known(error=_error(record) if status == "failed" else None)
    for row in started.values():
        yield {"msg": "no end was logged"} | _with_kind(row)


def _action_id(task: str, level: list[object]) -> str:
    return "/".join(map(str, [task, *level]))


def _fields(record: Record) -> Row:
    """The caller's own fields. One that would outrank the record's time or session is renamed."""
    return {
        f"extra_{key}" if key in aliases.TIME or key in aliases.SESSION else key: value
        for key, value in record.items()
        if key not in _OWN_KEYS and not (key in _ERROR_KEYS and record.get("action_status") == "failed")
    }


def _with_kind(action: Row) -> Row:
    if tool := string(first(action, *aliases.TOOL)):
        return action | {"kind": "tool_call", "name": tool, "action_type": action["name"]}
    return action | {"kind": "model_call" if string(first(action, *aliases.MODEL)) else "span"}


def _error(record: Record) -> str:
    exception = (string(record.get("exception")) or "").removeprefix("builtins.")
    return ": ".join(filter(None, (exception, string(record.get("reason"))))) or "failed"
