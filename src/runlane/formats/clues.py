"""What looks like a tool call, a token count, a cost or a failure in JSON of any shape.

Only the words in keys and labels are used, never a format's exact keys, so this also works on formats yet to come.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from runlane.model import jsontext
from runlane.model.loose import Record, non_negative, parsed, string

Subject = Literal["tool calls", "input tokens", "output tokens", "cached tokens", "tokens", "costs", "a failure"]
TOKENS: tuple[Subject, ...] = ("input tokens", "output tokens", "cached tokens", "tokens")


class Clue(NamedTuple):
    subject: Subject
    #: The dotted keys that lead to it, without list positions.
    path: str
    #: A figure, a tool's name, a count of failures, or None.
    value: Any
    #: False if a program that runs no agent might well log the same, as with `"tokens": 3` or `"tool": "npm"`.
    is_sure: bool


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MOST_DEPTH = 24
_MOST_VALUES = 200_000

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NOT_USED = _set("max min limit limits budget remaining left per rate window threshold price pricing balance id ids")
_NOT_AMOUNTS = _set("time ms seconds second sec secs ttl expires expiry index center")
_CACHED = _set("cache cached")
_OUTPUT = _set("output completion out reply response generated candidates received")
_INPUT = _set("input prompt in sent")
_COUNTED = _set("count counts usage used total num")
_COST = _set("cost costs spend spent billed charged")
#: A total of these is a cost, although a price alone is not.
_PRICES = _set("price charge charges credits")
_CALLING = _set("call calls called use uses used invoke invoked invocation invocations exec execution executions run")
_STAGE = _set("start started begin end ended complete completed done finished result results request requests response")
_LABELS = _set("type kind event subtype role op operation action method category")
_LEVELS = _set("level levelname loglevel lvl severity")
_OUTCOMES = _LABELS | _set("status state outcome result code verdict conclusion signal l")
_FAILED = _set(
    "error errored err eror erro failed failure fail fatal critical crit severe crash crashed exception panic killed "
    "timeout timed aborted terminated interrupted exceeded exhausted unsuccessful unresolved sigkill sigsegv sigabrt"
)
_ERRORS = _set("error errors err exception exc traceback stacktrace failure")
_ERROR_PARTS = _ERRORS | _set("is has message msg text type name info details detail reason code")
_COUNT_PARTS = _set("n num count total tests tasks steps calls cases")
_SUCCEEDED = _set("success succeeded successful ok passed pass resolved solved correct reward")
_SUBJECTS = _set("is was all task run job test tests final episode")
_FLAGS = _set("failed failures crashed killed aborted timed_out is_failed has_failed")
_ARGUMENTS = _set("args arguments argument kwargs input inputs params parameters")
_RESULTS = _set("output outputs result results response observation")
_PROSE = _set("text content message msg thinking prompt completion answer input stdout stderr")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "schema")
_TURNS = _set("turns trajectory transcript conversation messages spans observations")


def clues_in(record: Record, skip_payloads: bool = False) -> Iterator[Clue]:
    """The clues at any depth of a record, also inside JSON that is held as text, unless someone wrote that text.

    What a tool was given or gave back can hold anything, so it is searched only for a flag of failure. With
    `skip_payloads`, any text and anything under a key such as `input` or `result` is taken for that.
    """
    return filter(None, islice(_in_object(record, "", "", 0, skip_payloads), _MOST_VALUES))


@lru_cache(maxsize=4096)
def can_tell(key: str, parent: str = "") -> bool:
    """Whether a number, a flag or plain text under these keys can have any bearing on the clues."""
    return bool(_role_of(key) or _tells(key) or _counted(parent, key)) or key in ("key", "value")


@lru_cache(maxsize=4096)
def names_level(key: str) -> bool:
    """Whether a key is some logger's spelling of a log level, as `lvl`, `log.level` and `SeverityText` are."""
    words = set(_words(key))
    return key == "@l" or (bool(words & _LEVELS) and words <= _LEVELS | _set("log name text label"))


def looks_like_a_run(record: Record) -> bool:
    """Whether a JSON document holds an agent's calls or turns, and so is no setting or data."""
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and _TURNS & set(_words(key)):
            return True
    found = [clue for clue in clues_in(record) if clue.is_sure and clue.subject not in ("costs", "a failure")]
    if any(isinstance(clue.value, str) for clue in found):
        return True
    # Counts with no list of anything and no model are someone's totals.
    return bool(found) and re.search(rb'\[\{|"model', jsontext.encode(record)) is not None


def _in_object(record: Record, path: str, parent: str, depth: int, skip_payloads: bool) -> Iterator[Clue | None]:
    """Gives None for a value that is no clue, so that the caller can bound the work."""
    if "description" in record and any(key in record for key in _SCHEMAS):
        return  # a tool that was offered, not called
    call = _tool_call(record, path, parent)
    yield call
    for key, value in _members(record):
        holds_more = isinstance(value, (dict, list)) or (isinstance(value, str) and value.startswith(("{", "[")))
        if not (holds_more or can_tell(key, parent)):
            continue
        here = f"{path}.{key}" if path else key
        if (call or skip_payloads) and isinstance(value, (dict, list, str)) and _is_payload(key):
            if isinstance(value, dict) and _RESULTS & set(_words(key)) and not skip_payloads:
                flags = (_failure(inner, each, f"{here}.{inner}") for inner, each in value.items())
                yield from (flag for flag in flags if flag and flag.is_sure)
            continue
        yield _failure(key, value, here) or _figure(parent, key, value, here)
        if (
            isinstance(value, str)
            and not skip_payloads
            and (here in ("msg", "message") or _PROSE.isdisjoint(_words(key)))
        ):
            value = parsed(value)
        if depth < _MOST_DEPTH:
            for inner in _objects(value):
                yield from _in_object(inner, here, key, depth + 1, skip_payloads)


def _members(record: Record) -> Any:
    """An object's keys and values. One that spells a single attribute, as tracers do, gives just that."""
    if "value" in record and len(record) <= 3 and (key := string(record.get("key") or record.get("name"))):
        value = record["value"]
        return [(key, next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value)]
    return record.items()


def _objects(value: object) -> list[Record]:
    if isinstance(value, list):
        flat = (each for item in value for each in (item if isinstance(item, list) else [item]))
        return [each for each in flat if isinstance(each, dict)]
    return [value] if isinstance(value, dict) else []


@lru_cache(maxsize=4096)
def _words(key: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(key))


@lru_cache(maxsize=4096)
def _is_payload(key: str) -> bool:
    return not (_ARGUMENTS | _RESULTS).isdisjoint(_words(key)[-1:]) and not _names_call(key)


def _label(value: object) -> str:
    """A value that a program would switch on, as against a sentence."""
    return value if isinstance(value, str) and len(value) < 60 and " " not in value else ""


@lru_cache(maxsize=4096)
def _names_call(label: str) -> bool:
    """As `tool_use`, `functionCall`, `tool.execution_start` and `PreToolUse` do, and `tool_choice` does not."""
    words = _words(label)
    if ("tool" in words or "tools" in words) and words[-1] in _CALLING | _STAGE:
        return True
    return not _set("function command shell mcp").isdisjoint(words) and words[-1] in _CALLING - {"run", "used"}


@lru_cache(maxsize=4096)
def _role_of(key: str) -> str | None:
    """What a key would stand for in an object that is a tool call."""
    words = _words(key)
    if words[-2:] in (("tool",), ("tool", "name"), ("function", "name")):
        return "tool"
    if words in (("name",), ("action",), ("fn",), ("func",)):
        return "name"
    if words and words[-1] in _ARGUMENTS:
        return "arguments"
    return "label" if words and words[-1] in _LABELS else "calls" if _names_call(key) else None


def _tool_call(record: Record, path: str, parent: str) -> Clue | None:
    """The call that an object stands for: by the key that holds it, by a label, or by a name beside arguments."""
    name, is_tool, has_arguments = None, parent == "tool", False
    is_vague = False
    is_labelled = _names_call(parent) and any(isinstance(value, (str, dict)) for value in record.values())
    for key, value in _members(record):
        if (role := _role_of(key)) is None or not value:
            continue
        if role == "tool" and isinstance(value, str):
            name, is_tool = value, True
        elif role == "name":
            name = name or _label(value) or None
        elif role == "arguments":
            # A row's own `name` and `input` are as likely a step's, and a list is what a logger's message is made from.
            has_arguments |= not isinstance(value, list) and bool(path or key not in ("input", "inputs", "params"))
        elif role == "label":
            label = _label(value).strip('"')
            if label.lower() == "tool" or _names_call(label):
                # Any program can log a `command_execution` or a `function_call` of its own.
                is_vague |= not path and _set("tool tools mcp").isdisjoint(_words(label))
                is_labelled = True
        elif role == "calls" and not isinstance(value, (dict, bool)) and not _objects(value):
            is_labelled |= _words(key)[-1] in ("calls", "uses", "used", "invocations")  # a count, or a list of names
    if is_labelled or is_tool or (name and has_arguments):
        return Clue(
            "tool calls", path, name, (is_labelled and not is_vague) or (has_arguments and (is_labelled or is_tool))
        )
    return None


def _figure(parent: str, key: str, value: object, path: str) -> Clue | None:
    if (found := _counted(parent, key)) and (amount := non_negative(value)):
        return Clue(found[0], path, amount, found[1])
    return None


@lru_cache(maxsize=4096)
def _counted(parent: str, key: str) -> tuple[Subject, bool] | None:
    """What a number under these two keys would count, and whether that is sure."""
    own, outer = set(_words(key)), set(_words(parent))
    both = own | outer
    if own & _PRICES and own & {"total", "used"} and not own & (_NOT_USED - _PRICES):
        return "costs", False
    if both & _NOT_USED or own & _NOT_AMOUNTS:
        return None
    is_part = bool(own & (_CACHED | _OUTPUT | _INPUT))
    if own.isdisjoint(("tokens", "token")) and (both & _COST or own & {"usd", "dollars"}):
        is_whole = own & (_COST | {"usd", "dollars", "total", "amount", "value"})
        return ("costs", bool(both & _COST and both & {"usd", "llm", "model", "usage"})) if is_whole else None
    in_own = own & {"tokens", "toks"} or (own & {"token", "tok"} and (is_part or own & _COUNTED))
    in_outer = outer & {"tokens", "toks", "tok"} or ("token" in outer and outer & _COUNTED)
    if not (in_own or (in_outer and (is_part or "total" in own)) or ("usage" in outer and is_part)):
        return ("tokens", True) if _words(key)[-2:] == ("eval", "count") else None
    if own & _CACHED:
        return "cached tokens", bool(in_own or in_outer)
    if is_part:
        return "output tokens" if own & _OUTPUT else "input tokens", bool(in_own or in_outer)
    return "tokens", bool(both & {"total", "usage", "used"})


def _failure(key: str, value: object, path: str) -> Clue | None:
    """A stated failure. It is sure if it is a flag or an exit status, and not if it is text."""
    tells = _tells(key)
    if tells == "error" and (value is True or (value and isinstance(value, (str, dict, list)))):
        is_blank = isinstance(value, dict) and not any(value.values())
        return None if is_blank else Clue("a failure", path, None, value is True)
    if (tells == "success" and value is False) or (tells == "exit" and str(value).lstrip("-0").isdigit()):
        return Clue("a failure", path, None, True)
    if tells == "success" and value in (0, "false", "False"):
        return Clue("a failure", path, None, False)
    if type(value) is int and ((tells == "error" and value) or (tells == "outcome" and 400 <= value < 600)):
        if _words(key)[-1] in ("code", "status"):
            return Clue("a failure", path, None, False)
        return Clue("a failure", path, value, False) if tells == "error" else None
    if tells == "outcome" and isinstance(value, str) and len(value) < 60 and value.count(" ") < 3:
        return None if _FAILED.isdisjoint(_words(value)) else Clue("a failure", path, None, False)
    return None


@lru_cache(maxsize=4096)
def _tells(key: str) -> str | None:
    """Which way of stating an outcome a key is: error, success, exit or outcome."""
    words = _words(key.rpartition(".")[2] if key.count(".") > 1 else key)
    if not words:
        return None
    rest = set(words) - _COUNT_PARTS
    if (rest & _ERRORS and rest <= _ERROR_PARTS) or "_".join(word for word in words if word in rest) in _FLAGS:
        return "error"
    if words[-1] in _SUCCEEDED and _SUBJECTS.issuperset(words[:-1]):
        return "success"
    if "".join(words) in ("exitcode", "returncode", "exitstatus", "exit", "rc"):
        return "exit"
    ends = words[-1] == "reason" and words[0] in ("stop", "finish", "end", "exit", "termination")
    is_outcome = words[-1] in _OUTCOMES | _LEVELS and words[0] not in ("last", "previous", "on")
    return "outcome" if ends or is_outcome or names_level(key) else None
