"""Log format 2: how a log shows, by itself, how each process that wrote to it ended.

A writer (one logger in one process) puts a `Mark` under the key `_log` on its first row, which promises a last one. Of
a writer's marks, the one with the highest `number` stands. If that has no `ending`, the end is missing.
"""

from typing import Literal

import msgspec

KEY = "_log"
FORMAT = 2
#: A writer's first mark has no higher number.
FIRST_NUMBER = 3

_QUOTED_KEY = f'"{KEY}"'.encode()

#: `failed`: an exception or an exit status other than 0. `stopped`: told to stop, or killed, with work left undone.
#: `running` is never written to a log. It comes from the open-step file of a writer that is alive.
Ending = Literal["normal", "failed", "stopped", "running"]


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    writer: str
    number: int
    #: The row holds nothing but this mark. It is no step, and nothing counts it.
    alone: bool = False
    ending: Ending | None = None
    exit_status: int | None = None
    exception: str | None = None
    #: With `failed` or `stopped`, the span id of the row that shows why: a step, or a row about the process.
    cause: str | None = None
    #: With `failed`, an id that the writers of one process share if the same exception ended them.
    crash: str | None = None
    lost_rows: int = 0
    #: When the writer began, in epoch seconds. That can be long before its first row.
    since: float | None = None


def parse_mark(value: object) -> Mark | None:
    """The mark that a row holds under `KEY`, or None if that is no mark."""
    try:
        return msgspec.convert(value, Mark)
    except msgspec.ValidationError:
        return None


class _Marked(msgspec.Struct):
    mark: Mark = msgspec.field(name=KEY)


def mark_on(line: bytes) -> Mark | None:
    """The mark on a line of a log, if the line is a whole row and has one."""
    try:
        return msgspec.json.decode(line, type=_Marked).mark
    except (ValueError, RecursionError):
        return None


def is_mark_alone(line: bytes) -> bool:
    mark = mark_on(line) if _QUOTED_KEY in line else None
    return mark is not None and mark.alone
