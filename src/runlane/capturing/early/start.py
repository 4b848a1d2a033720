"""What happens as a captured Python process starts, forks and exits."""

from __future__ import annotations

import atexit
import os
import sys

from runlane.capturing.early import state
from runlane.capturing.early.imports import find_spec
from runlane.capturing.early.patches import install

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def start(settings: str | None, load_tap: Callable[[], object], record_crash: Callable[[], None]) -> None:
    """Capture this process, if it has `settings`. The two functions import the rest of runlane."""
    state.settings = settings
    if state.settings is None:
        return
    _take_place()
    install(load_tap)
    if find_spec("runlane") is None:
        state.note("blind", sys.executable)
    elif state.parent_pid is None:
        atexit.register(_at_exit, record_crash)


def _take_place() -> None:
    """Learn which Python process this one is under, and be that for those that it starts."""
    if state.settings is not None:
        state.parent_pid = os.environ.get(state.PID_VARIABLE)
        os.environ[state.PID_VARIABLE] = str(os.getpid())


def _at_exit(record_crash: Callable[[], None]) -> None:
    """The command's own exception is recorded even if it called no model. That of a script run as a tool is not."""
    if hasattr(sys, "last_value") and state.parent_pid is None:
        try:  # noqa: SIM105 (importing contextlib would slow every start)
            record_crash()
        except Exception:
            pass  # its exit status still tells


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_take_place)
