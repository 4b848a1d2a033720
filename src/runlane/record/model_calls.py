"""Tells from a step's result what it was: a model call, a step around one, or a call that failed."""

import threading
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from runlane.messages.message import Reply, Usage
from runlane.messages.read import read_reply, read_request
from runlane.messages.results import flagged_error
from runlane.messages.rows import is_unique_id, reply_fields, tokens_as_totals
from runlane.messages.usage import read_usage
from runlane.model import aliases
from runlane.model.loose import first, mapping, objects, string
from runlane.model.prices import Prices
from runlane.record.open_steps import Row
from runlane.record.values import plain

_SDKS = ("openai.", "anthropic.", "google.genai.")
_STREAM_SNAPSHOTS = ("current_message_snapshot", "current_completion_snapshot")
_REMEMBERED = 1024
_NO_USAGE = 'its reply states no usage, so it has no price; if streamed, pass stream_options={"include_usage": True}'
_UNREAD_STREAM = "it ended before its stream was read, so it has no price; yield the chunks, or return a list of them"

_by_path: "WeakValueDictionary[str, ModelCalls]" = WeakValueDictionary()


class _Counted(NamedTuple):
    """A response whose tokens a row of the log holds."""

    response_id: str | None
    #: The whole input, and the output.
    tokens: tuple[int, int]
    model: str | None
    has_cost: bool


class _Inside(NamedTuple):
    """The model calls that have ended inside an open step."""

    latest: _Counted
    tokens: tuple[int, int]


class ModelCalls:
    """What one log has recorded lately of model calls, so that a later row is not counted as the same call again."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._inside: dict[str, _Inside] = {}
        self._by_id: dict[str, _Counted] = {}
        self._tools_asked_for: dict[str, None] = {}
        self._models_by_step: dict[str, str] = {}

    @staticmethod
    def of(path: str) -> "ModelCalls":
        return _by_path.setdefault(path, ModelCalls())

    def after_fork(self) -> None:
        self._lock = threading.RLock()

    def waits_for(self, span_id: str) -> bool:
        return span_id in self._inside

    def describe(self, row: Row, result: Any, error: BaseException | None) -> tuple[Row, str | None]:
        """An ending step's row with all that its `result` or `error` shows, and any advice for the programmer."""
        kind = None if _is_guards_guess(row) else row.get("kind")
        reply, advice = (None, None) if kind in ("span", "tool_call") else _reply(row, result)
        if reply is not None:
            row = _with_reply(row, reply)
        elif kind in (None, "tool_call") and not _states_outcome(row) and (said := flagged_error(row.get("output"))):
            row["error"] = said
        with self._lock:
            for call in reply.message.tool_calls if reply else ():
                _remember(self._tools_asked_for, call.name, None)
            inside = self._inside.pop(row["span_id"], None)
            is_call = bool(reply or kind == "model_call" or (row.get("usage") and row.get("model")))
            is_call = is_call or (inside is None and kind is None and self._is_refused(row, error))
            if not (is_call or inside):
                return row, None
            this = _counted(row)
            if earlier := self._earlier(this, inside):
                row = self._as_holder(_without_spend(row, earlier), kind, has_reply=True)
                inside, advice = inside or _Inside(earlier, (0, 0)), None
            elif inside and not (any(this.tokens) or (row.get("model") and this.has_cost)):
                row, advice = self._as_holder(row, kind, has_reply=is_call), None
            elif is_call:
                row = _with_kind(row, kind or "model_call")
                self._note(row["name"], this)
                inside = _added(inside, _Inside(this, this.tokens))
            if inside and (parent := row.get("parent_span_id")):
                _remember(self._inside, parent, _added(self._inside.get(parent), inside))
        return row, advice

    def _earlier(self, this: _Counted, inside: _Inside | None) -> _Counted | None:
        """The call that a step only repeats, or the last of the calls that it adds up."""
        if not any(this.tokens):
            return None
        if (known := self._by_id.get(this.response_id or "")) and known.tokens == this.tokens:
            return known
        if inside is None or this.tokens not in (inside.latest.tokens, inside.tokens):
            return None
        is_other = this.response_id and inside.latest.response_id and this.response_id != inside.latest.response_id
        return None if is_other else inside.latest

    def _note(self, name: str, this: _Counted) -> None:
        if this.response_id and is_unique_id(this.response_id):
            _remember(self._by_id, this.response_id, this)
        if this.model:
            _remember(self._models_by_step, name, this.model)

    def _is_refused(self, row: Row, error: BaseException | None) -> bool:
        """Whether the step was a model call that raised in its SDK. If so, its row gets the model."""
        if error is None or not _is_sdks(error):
            return False
        request, usual = read_request(row), self._models_by_step.get(row["name"])
        if request is None and usual is None:
            return False
        row.setdefault("model", (request and request.model) or usual or "unknown")
        # A request that the provider turned down costs nothing, while one that timed out may have been billed.
        if any(type(getattr(error, name, None)) is int for name in ("status_code", "code")) and not _usage(row):
            row |= {"input_tokens": 0, "output_tokens": 0}
        return True

    def _as_holder(self, row: Row, kind: object, has_reply: bool) -> Row:
        """A step around model calls is an agent or a chain. It is a tool only if it says so, or a model called it."""
        names_tool = first(row, "tool", "tool_name") is not None and not (has_reply and _is_guards_guess(row))
        if kind == "model_call" or (kind is None and not (names_tool or row["name"] in self._tools_asked_for)):
            return _with_kind(row, "span")
        return row


def _added(before: _Inside | None, more: _Inside) -> _Inside:
    fresh, output = before.tokens if before else (0, 0)
    return _Inside(more.latest, (fresh + more.tokens[0], output + more.tokens[1]))


def _states_outcome(row: Row) -> bool:
    """`step.error = False` is the program's word that a result which looks flagged is sound."""
    return "status" in row or first(row, *aliases.RECORDED_ERROR) is not None


def _is_guards_guess(row: Row) -> bool:
    """A guard's step is a tool call until it shows itself to be something else."""
    return row.get("guarded") is True and row.get("kind") == "tool_call"


def _with_kind(row: Row, kind: object) -> Row:
    if _is_guards_guess(row):
        del row["tool"]
    return row | {"kind": kind}


def _is_sdks(value: object) -> bool:
    return f"{type(value).__module__}.".startswith(_SDKS)


def _reply(row: Row, result: Any) -> tuple[Reply | None, str | None]:
    """The reply that a step's output holds, and advice if that cannot be priced."""
    output = row.get("output")
    if isinstance(output, str) and _is_sdks(result) and type(result).__name__.endswith("Stream"):
        for name in _STREAM_SNAPSHOTS:  # the SDKs' helpers keep what they have read
            with suppress(Exception):
                output = plain(getattr(result, name))
        if isinstance(output, str):
            return read_reply({"message": {"role": "assistant"}}), _UNREAD_STREAM
    elif isinstance(output, list):
        output = output + objects(row.get("last_items"))
    reply = None if isinstance(output, str) else read_reply(output)
    if reply is None or not (reply.model or reply.usage):
        return None, None
    is_chat = any("choices" in part for part in objects(output) or [mapping(output)])
    is_unmetered = reply.usage is None and reply.finish and not _usage(row) and not _has_cost(row)
    return reply, _NO_USAGE if is_chat and is_unmetered else None


def _with_reply(row: Row, reply: Reply) -> Row:
    """What the program has set stands."""
    told = reply_fields(reply)
    if _usage(row):
        counts = set(Usage.__struct_fields__) - ({"cache_write_1h_tokens"} if _usage(row) == reply.usage else set())
        told = {key: value for key, value in told.items() if key not in counts}
    if first(row, *aliases.MODEL) is not None:
        told.pop("model", None)
    elif "model" not in told:
        request = read_request(row)
        told["model"] = (request and request.model) or "unknown"
    return row | {key: value for key, value in told.items() if row.get(key) is None}


def _without_spend(row: Row, earlier: _Counted) -> Row:
    """A row that repeats a call. Its cost stays only if the call itself has no price."""
    row = {key: value for key, value in tokens_as_totals(row).items() if key not in aliases.MODEL}
    if _has_cost(row) and (earlier.has_cost or _has_price(earlier)):
        row = {f"total_{key}" if key in aliases.RECORDED_COST else key: value for key, value in row.items()}
    return row


def _has_price(call: _Counted) -> bool:
    return Prices().estimate(call.model or "", None, *call.tokens, 0, 0) is not None


def _usage(row: Row) -> Usage | None:
    return read_usage(row) or read_usage(row.get("usage"))


def _has_cost(row: Row) -> bool:
    return first(row, *aliases.RECORDED_COST) is not None


def _counted(row: Row) -> _Counted:
    usage = _usage(row) or Usage()
    # Layers differ in whether they state the cached part apart, so the whole input is compared.
    whole_input = (usage.input_tokens or 0) + (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    tokens = whole_input, usage.output_tokens or 0
    return _Counted(string(row.get("response_id")), tokens, string(row.get("model")), _has_cost(row))


def _remember(memory: dict[str, Any], key: str, value: object) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]
