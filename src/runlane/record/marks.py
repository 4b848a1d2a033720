"""Numbers a writer's marks, and makes the rows that hold nothing else. `model/endings.py` says what they mean."""

from typing import Any

import msgspec

from runlane.model import endings
from runlane.model.endings import Mark

# A writer numbers its marks 3, 6, 9. A reader of its hidden file takes the numbers between, so that what it says
# outranks the writer's marks so far and yields to the next one, even after both were merged into one file.
IF_RUNNING, IF_DEAD, NEXT = 1, 2, endings.FIRST_NUMBER


def mark_row(mark: Mark, time: float, every_row: dict[str, Any]) -> dict[str, Any]:
    """A row for `mark` alone. It is shaped like a step, so that a plain loop over the log finds the usual keys."""
    return {
        "name": "log_open" if mark.ending in (None, "running") else "log_end",
        "started_at": round(time, 6),
        "duration_ms": 0,
        **every_row,
        "span_id": f"{(int(mark.writer, 16) + mark.number) % 2**64:016x}",
        endings.KEY: msgspec.to_builtins(msgspec.structs.replace(mark, alone=True)),
    }
