"""Whether this process is captured, and how it tells the command that started it of what it could not record."""

from __future__ import annotations

import os
from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

#: Holds the run's `ProcessSettings`, as JSON.
VARIABLE = "RUNLANE_CAPTURE"
#: Holds the id of the nearest Python process of the run.
PID_VARIABLE = "RUNLANE_CAPTURE_PID"
SITE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
#: In the run's shared folder: the notes, and an empty file that is there for as long as none of them is lost.
NOTES, NOTES_ARE_WHOLE = "notes", "notes-are-whole"

#: The value of `VARIABLE` that is in force. The program may change its environment.
settings: str | None = None
#: The Python process of the run that started this one, if any did.
parent_pid: str | None = None
#: True while a captured request is on its way, through whatever other clients its transport uses.
is_sending = ContextVar("runlane_is_sending", default=False)
#: Called with True before `os._exit(0)` or an `exec`, and with False if that call fails.
on_leaving: Callable[[bool], None] | None = None


def variables(settings: str, python_path: str | None) -> dict[str, str]:
    """The environment variables that have a Python process captured. `python_path` is its own PYTHONPATH."""
    others = [entry for entry in python_path.split(os.pathsep) if entry != SITE_FOLDER] if python_path else []
    return {VARIABLE: settings, "PYTHONPATH": os.pathsep.join([SITE_FOLDER, *others])}


def root_id() -> str | None:
    """The id of the step around the run that this process is captured for, if it is."""
    import json

    found: str | None = json.loads(settings or "{}").get("root_id")
    return found


def is_strict() -> bool:
    """Whether the run has a limit or is a replay, so that no request may go out unseen."""
    import json

    return bool({"max_usd", "max_calls", "replay"} & json.loads(settings or "{}").keys())


def note(kind: str, text: str) -> None:
    """Leave a note for the end of the run. `Shared.notes` says which kinds there are."""
    import json
    from contextlib import suppress

    if (shared := json.loads(settings or "{}").get("shared")) is None:
        return
    try:
        with open(os.path.join(shared, NOTES), "ab") as file:
            file.write(json.dumps([kind, text]).encode() + b"\n")
    except OSError:
        with suppress(OSError):  # the run has ended, and nobody is left to read it
            os.unlink(os.path.join(shared, NOTES_ARE_WHOLE))  # even a full disk allows this


def unrecorded(why: str) -> str | None:
    """Note a model request that cannot be recorded. Gives the reason to refuse it, or None if it may be sent."""
    if not is_strict():
        note("sent", why)
        return None
    note("refused", why)
    return f"runlane refused this request, as it could not be counted or replayed: {why}"
