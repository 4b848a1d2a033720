"""What a row's kind and status say about it."""

import re
from functools import lru_cache
from typing import Literal

OK, ERROR, DENIED, CANCELLED, RUNNING, INTERRUPTED = "ok", "error", "denied", "cancelled", "running", "interrupted"
#: A call or step whose `status` is a word that we cannot place. It is never taken for success.
UNKNOWN = "unknown"
STATUSES = (OK, ERROR, DENIED, CANCELLED, RUNNING, INTERRUPTED, UNKNOWN)
#: The statuses that `--errors` selects and that the `errors` total counts.
FAILED = frozenset({ERROR, DENIED, INTERRUPTED})

OPENING, CLOSING = "session_open", "session_close"
#: The kinds of a translator's row for a score that a log states, and for a last record that a log lacks.
SCORE, END_MISSING = "score", "end_missing"
#: What such a row says of a session that stops in a tool call.
UNANSWERED = "its last call was never answered"
#: What a session and its subagents have spent, by the log's own count. Unlike a close, it says nothing of an end.
TOTAL = "session_total"
REPORTING = frozenset({CLOSING, TOTAL})
_NOT_CALLS = REPORTING | {OPENING, "span"}
#: The `name` of a model call that is no turn of its lane's conversation.
SIDE_CALL = "side call"
#: Kinds whose `name` labels something other than a tool.
NOT_TOOLS = frozenset({"model_call", "message", "span", "compaction"})
#: The finish reasons of a reply that is incomplete.
CUT_FINISHES = ("length", "filter")
#: The kinds of the events that a guard writes.
DENIALS = frozenset({"budget_denied", "tool_denied", "egress_denied"})
#: The kinds of a recorded step and event whose name would be taken for a kind that means something.
PLAIN_STEP, PLAIN_EVENT = "step", "event"

Spend = Literal["spent", "attempted", "total", "none"]

#: These decide on any row.
_STATUS_WORDS = {
    **{status: status for status in STATUSES if status != UNKNOWN},
    **dict.fromkeys(("success", "succeeded", "completed", "done"), OK),
    **dict.fromkeys(("failed", "failure", "fail", "errored", "timeout", "timed_out", "timedout"), ERROR),
    **dict.fromkeys(("err", "fatal", "crash", "crashed", "exception", "panic", "panicked"), ERROR),
    **dict.fromkeys(("blocked", "refused"), DENIED),
    **dict.fromkeys(("canceled", "aborted"), CANCELLED),
    **dict.fromkeys(("killed", "oom_killed", "oomkilled"), INTERRUPTED),
}
#: These could be data, such as the status of an order, so they count only on a call or a step.
_CALL_STATUS_WORDS = {
    **dict.fromkeys(("successful", "succeed", "complete", "finished", "pass", "passed", "okay", "true"), OK),
    **dict.fromkeys(("resolved", "fulfilled", "cached"), OK),
    **dict.fromkeys(("unset", "status_code_unset", "status_code_ok"), OK),  # OpenTelemetry's
    **dict.fromkeys(("status_code_error", "false", "unsuccessful", "not_ok", "broken", "critical"), ERROR),
    **dict.fromkeys(("rejected", "invalid", "expired", "forbidden", "unauthorized", "not_found"), ERROR),
    **dict.fromkeys(("unavailable", "rate_limited", "deadline_exceeded", "time_out"), ERROR),
    **dict.fromkeys(("skipped", "skip"), CANCELLED),
    **dict.fromkeys(("terminated", "dead", "died"), INTERRUPTED),
}
_ERROR_LEVELS = frozenset(
    {"error", "err", "severe", "critical", "crit", "fatal", "dpanic", "panic", "alert", "emerg", "emergency"}
    | {"e", "f", "erro", "eror", "fata", "ftl"}  # as loggers with a narrow column spell them
)
_PINO_ERROR_LEVELS, _MONOLOG_ERROR_LEVEL = range(50, 100), 400
_SYSLOG_LEVELS = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")
_RUN_END = re.compile(
    r"((agent|episode|job|run|session|task|workflow)[._ -]?(close|complete|end|finish|stop|done|exit|result)\w*)"
    r"|done|end|exit|finish|result",
    re.IGNORECASE,
)
_HTTP_STATUS = re.compile(r"[2-5]\d\d(_[a-z_]+)?")  # 404, or "404 Not Found"


def stated_status(word: object) -> str | None:
    """The status that a row's own `status` field names, if that is plain whatever the row is."""
    return _STATUS_WORDS.get(_plain_word(word)) if isinstance(word, str) else None


def call_status(value: object) -> str:
    """The status of a call or step whose `status` field holds `value`, which `stated_status` did not place."""
    if not isinstance(value, (str, int)):
        return UNKNOWN
    word = _plain_word(str(value))
    if word == "0":  # an exit status; any other could as well be a flag
        return OK
    if _HTTP_STATUS.fullmatch(word):
        return OK if word < "400" else ERROR
    return _CALL_STATUS_WORDS.get(word) or (ERROR if word.endswith(("_error", "_failed")) else UNKNOWN)


@lru_cache(maxsize=4096)
def _plain_word(word: str) -> str:
    return "_".join(word.lower().replace("-", " ").split())


def kind_status(kind: str | None) -> str:
    if kind and kind.endswith("_denied"):
        return DENIED
    return ERROR if kind and kind.endswith(("_error", "_failed")) else OK


def is_error_level(level: object) -> bool:
    if isinstance(level, str):
        return level.lower() in _ERROR_LEVELS
    if isinstance(level, dict):
        return is_error_level(str(level.get("name")))
    return type(level) is int and (level in _PINO_ERROR_LEVELS or level >= _MONOLOG_ERROR_LEVEL)


def syslog_level(level: object) -> object:
    """The name of a level that is one of syslog's numbers. Any other is given back."""
    return _SYSLOG_LEVELS[level] if type(level) is int and 0 <= level < len(_SYSLOG_LEVELS) else level


def ends_run(kind: str | None) -> bool:
    """Whether a row of this kind, such as `session_close` or `run.finished`, says that a whole run is over."""
    return kind is not None and _RUN_END.fullmatch(kind) is not None


def is_starting(kind: str | None) -> bool:
    return kind is not None and kind.endswith(("_start", "_started"))


def has_meaning(kind: str | None) -> bool:
    """Whether `kind` decides if a row is a call, names a tool or spends money."""
    return kind == OPENING or kind in REPORTING or kind in NOT_TOOLS or is_starting(kind)


@lru_cache(maxsize=4096)
def is_call(kind: str | None, tool: str | None, model: str | None, status: str) -> bool:
    """A tool or a model was really invoked."""
    return bool(tool or model) and status != DENIED and kind not in _NOT_CALLS and not is_starting(kind)


@lru_cache(maxsize=4096)
def spend(kind: str | None, status: str) -> Spend:
    """What a row's cost and tokens stand for."""
    if kind in REPORTING:
        return "total"
    if is_starting(kind):
        return "none"
    # A denied call logs the amount it asked for, though no money moved.
    return "attempted" if status == DENIED else "spent"
