"""Whether this process is captured, and how it tells the command that started it of what it could not record."""

from __future__ import annotations

import os
from contextvars import ContextVar

#: Holds the run's `Settings`, as JSON.
VARIABLE = "RUNLANE_CAPTURE"
#: Holds the id of the nearest Python process of the run.
PID_VARIABLE = "RUNLANE_CAPTURE_PID"
SITE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
NOTES = "notes"

#: The value of `VARIABLE` that is in force. The program may change its environment.
settings: str | None = None
#: The Python process of the run that started this one, if any did.
parent_pid: str | None = None
#: True while a captured request is on its way, through whatever other clients its transport uses.
is_sending = ContextVar("runlane_is_sending", default=False)


def variables(settings: str, python_path: str | None) -> dict[str, str]:
    """The environment variables that have a Python process captured. `python_path` is its own PYTHONPATH."""
    others = [entry for entry in python_path.split(os.pathsep) if entry != SITE_FOLDER] if python_path else []
    return {VARIABLE: settings, "PYTHONPATH": os.pathsep.join([SITE_FOLDER, *others])}


def is_strict() -> bool:
    """Whether the run has a limit or is a replay, so that no request may go out unseen."""
    import json

    return bool({"max_usd", "max_calls", "replay"} & json.loads(settings or "{}").keys())


def note(kind: str, text: str) -> None:
    """Leave a note for the end of the run. `Shared.notes` says which kinds there are."""
    import json

    try:
        with open(os.path.join(json.loads(settings or "{}")["shared"], NOTES), "ab", buffering=0) as file:
            file.write(json.dumps([kind, text]).encode() + b"\n")
    except (OSError, KeyError):
        pass  # the run has ended, and nobody is left to read it


def unrecorded(why: str) -> str | None:
    """Note a model request that cannot be recorded. Gives the reason to refuse it, or None if it may be sent."""
    if not is_strict():
        note("sent", why)
        return None
    note("refused", why)
    return f"runlane refused this request, as it could not be counted or replayed: {why}"
