"""How each format is told from its records. This runs for every file, so it imports no translator."""

from collections.abc import Callable, Sequence
from typing import Any

Record = dict[str, Any]


def recognise(records: Sequence[Record]) -> str | None:
    """The format of a file that begins with these records, or None for plain rows."""
    for record in records:
        if isinstance(record, dict) and not is_ours(record):
            for name, shows in SIGNS.items():
                if shows(record):
                    return name
    return None


def is_ours(record: Record) -> bool:
    """Whether this is a recorded step, an audit row or a translated row, whatever other fields it has."""
    return (
        ("name" in record and "started_at" in record and "duration_ms" in record)
        or ("ts" in record and "kind" in record and "args_hash" in record)
        or ("source_line" in record and "kind" in record)
    )


def lists_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


# The first sign that a record shows decides, so the loosest come last.
SIGNS: dict[str, Callable[[Record], bool]] = {
    "agentsnap": lambda record: "fingerprint" in record and isinstance(record.get("tools"), list),
    "agenttrace": lambda record: "totalUsage" in record and "latencyMs" in record and "steps" in record,
    "steps": lambda record: lists_objects(record.get("steps")),
}
