"""What a row's kind and status say about it."""

from functools import lru_cache
from typing import Literal

OK, ERROR, DENIED, CANCELLED, RUNNING, INTERRUPTED = "ok", "error", "denied", "cancelled", "running", "interrupted"
STATUSES = (OK, ERROR, DENIED, CANCELLED, RUNNING, INTERRUPTED)
#: The statuses that `--errors` selects and that the `errors` total counts.
FAILED = frozenset({ERROR, DENIED, INTERRUPTED})

OPENING, CLOSING = "session_open", "session_close"
#: Kinds whose `name` labels something other than a tool.
NOT_TOOLS = frozenset({"model_call", "message", "span"})

Spend = Literal["spent", "attempted", "total", "none"]

_STATUS_WORDS = {
    **{status: status for status in STATUSES},
    **dict.fromkeys(("success", "succeeded", "completed", "done"), OK),
    **dict.fromkeys(("failed", "failure", "fail", "errored", "timeout", "timed_out"), ERROR),
    **dict.fromkeys(("blocked", "refused"), DENIED),
    **dict.fromkeys(("canceled", "aborted"), CANCELLED),
}
_ERROR_LEVELS = frozenset(
    {"error", "err", "severe", "critical", "crit", "fatal", "dpanic", "panic", "alert", "emerg", "emergency"}
)
_PINO_ERROR_LEVEL = 50


def stated_status(word: object) -> str | None:
    """The status that a row's own `status` field names, if we recognise it."""
    return _STATUS_WORDS.get(word.lower()) if isinstance(word, str) else None


def kind_status(kind: str | None) -> str:
    if kind and kind.endswith("_denied"):
        return DENIED
    return ERROR if kind and kind.endswith(("_error", "_failed")) else OK


def is_error_level(level: object) -> bool:
    if isinstance(level, str):
        return level.lower() in _ERROR_LEVELS
    return type(level) is int and level >= _PINO_ERROR_LEVEL


def is_starting(kind: str | None) -> bool:
    return kind is not None and kind.endswith(("_start", "_started"))


@lru_cache(maxsize=4096)
def is_call(kind: str | None, tool: str | None, model: str | None, status: str) -> bool:
    """A tool or a model was really invoked."""
    return bool(tool or model) and status != DENIED and kind not in (OPENING, CLOSING, "span") and not is_starting(kind)


@lru_cache(maxsize=4096)
def spend(kind: str | None, status: str) -> Spend:
    """What a row's cost and tokens stand for."""
    if kind == CLOSING:
        return "total"
    if is_starting(kind):
        return "none"
    # A denied call logs the amount it asked for, though no money moved.
    return "attempted" if status == DENIED else "spent"
