"""See what your AI agents did: record their steps, then merge, filter, draw, total and compare them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runlane.capturing.scope import capture
    from runlane.model.errors import RunlaneError, RunlaneWarning
    from runlane.model.event import Event
    from runlane.record.context import carry
    from runlane.record.guard import Denied, Guard
    from runlane.record.logger import StepLogger
    from runlane.record.resume.errors import ResumeError
    from runlane.sources.usual import usual_paths
    from runlane.steplog import read_log, summarize_log
    from runlane.trace import Trace, diff, from_rows, load

__version__ = "0.2.0"
__all__ = [
    "Denied",
    "Event",
    "Guard",
    "ResumeError",
    "RunlaneError",
    "RunlaneWarning",
    "StepLogger",
    "Trace",
    "capture",
    "carry",
    "diff",
    "from_rows",
    "load",
    "read_log",
    "summarize_log",
    "usual_paths",
]

# Names load on first use, so an agent that only records never imports the readers.
_HOMES = {
    "Denied": "record.guard",
    "Event": "model.event",
    "Guard": "record.guard",
    "ResumeError": "record.resume.errors",
    "RunlaneError": "model.errors",
    "RunlaneWarning": "model.errors",
    "StepLogger": "record.logger",
    "Trace": "trace",
    "capture": "capturing.scope",
    "carry": "record.context",
    "diff": "trace",
    "from_rows": "trace",
    "load": "trace",
    "read_log": "steplog",
    "summarize_log": "steplog",
    "usual_paths": "sources.usual",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'runlane' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"runlane.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
