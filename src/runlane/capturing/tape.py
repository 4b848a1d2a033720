"""The calls of a recorded run, in the form in which a replay's processes are given them."""

from collections.abc import Iterator, Sequence

import msgspec

from runlane.capturing.answer import Answer
from runlane.capturing.history import Body, Rest, whole
from runlane.capturing.shared import Shared
from runlane.model.loose import Record

#: In the run's shared folder: the calls, and why the replay stopped, once it has.
FILE, STOP_FILE = "tape", "stop"


class Wire(msgspec.Struct):
    """What a model call's row holds under `_wire`."""

    request: Rest
    #: None if its process died before the response had ended.
    answer: Answer | None = None
    #: The lane of its process, and which of that process's recorded requests it was, from 1.
    order: tuple[str, int] | None = None


class Recorded(msgspec.Struct):
    span_id: str
    #: Its file and line.
    place: str
    args: Record
    wire: Wire
    is_ok: bool


def has_stopped(shared: Shared) -> bool:
    """Whether a replay has met a request that it cannot answer, or one that it cannot even look at."""
    return shared.get(STOP_FILE) is not None or bool(shared.notes("refused"))


def bodies(calls: Sequence[Recorded]) -> Iterator[Body | None]:
    """The whole request of each call, in order. None where the row that it continues is missing."""
    known: dict[str, Body] = {}
    for call in calls:
        continues = call.args.get("continues")
        if isinstance(continues, str) and continues not in known:
            yield None
        else:
            known[call.span_id] = whole(call.args, call.wire.request, known.get(str(continues)))
            yield known[call.span_id]
