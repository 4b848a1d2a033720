"""What a row says about behaviour, as opposed to when it happened, what it cost and what its id was."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from typing import Any

import msgspec

from runlane.compare.mentions import mentions_conversation
from runlane.model import aliases, jsontext, rules
from runlane.model.calls import arguments, outranked
from runlane.model.event import Rows
from runlane.model.names import UNNAMED
from runlane.run.sharing import Sharing

#: Any of `kind`, `model`, `status`, `error`, `args`, `url`, `msg`, `fields` and `output`.
Facts = dict[str, Any]
FACTS = ("kind", "model", "status", "error", "args", "url", "msg", "fields", "output")
MODEL_CALL = "model_call"

_PLAIN_KINDS = ("tool", "tool_ok", "tool_call", "tool_denied", "tool_error", "span", MODEL_CALL)
_SESSION_MARKS = (rules.OPENING, *rules.REPORTING)
_SILENT_KINDS = frozenset((*_SESSION_MARKS, "other"))
_OUTPUTS = (*aliases.OUTPUT, "outputs", "response", "completion", "result_hash", "last_items")
_INCIDENTAL = (
    r"url|endpoint|exc_info|exception|traceback|stack|p?pid|tid|hostname|lineno|uuid"
    r"|(process|thread)(_?(id|name))?|(request|response|call|tool_call|tool_use|message|event|correlation|turn)_id"
    r"|replayed|replay_of|waited_ms|time_inferred|peak_memory_mb"
    r"|(ended|finished|completed|updated)_at|end_time|(duration|elapsed|latency)(_\w+)?"
    r"|(total_(\w+_)?|reasoning_)?tokens(_in|_out|_used)?|total_(usd|cost|cost_usd|usage)"
)
# What translators note beside a call: the raw record, ids, and how a reply came about.
_TRANSLATORS_OWN = frozenset(
    ("record", "attributes", "agent", "subagents", "reasoning_content", "reasoning_message_id")
) | {"thinking", "finish_reason", "context_window", "malformed"}
_IDS_AND_TIMES = r"\b0x[0-9a-f]{8,}|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+"

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class DiffOptions:
    """What a comparison looks at: no field that `ignore` names, and results only with `outputs`."""

    def __init__(self, ignore: str | Iterable[str] = (), outputs: bool = False) -> None:
        self.ignore = sorted({ignore} if isinstance(ignore, str) else set(ignore))
        self.outputs = outputs
        self.ignores = re.compile("|".join(map(_path_pattern, self.ignore)) or "(?!)", re.DOTALL).fullmatch

    def content(self, facts: Facts) -> bytes:
        """`facts`, less what is ignored, as JSON in which equal values have equal bytes."""
        if self.ignore:
            facts = {key: value for key, value in self._kept(facts, "").items() if value != {} or key != "fields"}
        try:
            return _encode_sorted(facts)
        except UnicodeEncodeError:
            return _encode_sorted(jsontext.parse(jsontext.encode(facts)))

    def _kept(self, value: Any, path: str) -> Any:
        if isinstance(value, list):
            return list(self._kept(dict(enumerate(value)), path).values())
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            if not self.ignores(f"{path}{key}"):
                kept[key] = self._kept(item, f"{path}{key}.")
            elif isinstance(key, int):
                kept[key] = None
        return kept


class BlockContents(msgspec.Struct):
    """What is compared of each row of a block, masked."""

    #: Rows with one key can be the same step, changed or not. Unlike a step's name, a key is never a model.
    keys: list[str]
    contents: list[bytes]
    #: The rows that tell of no behaviour, such as the plain opening of a session.
    silent: list[int]
    masks: int


def block_contents(options: DiffOptions, sharing: Sharing, unmasked: Rows) -> BlockContents:
    rows, masks = sharing.rows(unmasked)
    parsed = list(map(jsontext.parse, rows.lines))
    columns = (rows.kind, rows.tool, rows.name, rows.model, rows.status, rows.is_step)
    layouts = list(map(_layout, map(tuple, parsed), *columns))
    found = [layout.facts.copy() for layout in layouts]
    for index, (facts, row, layout) in enumerate(zip(found, parsed, layouts)):
        if layout.args and (args := row[layout.args]) is not None:
            if type(args) is str and type(opened := arguments(unmasked.args[index])) in (dict, list):
                args = sharing.value(opened)  # masked as text, it may be JSON no longer
            facts["args"] = args
        if layout.fields and (fields := _fields(row, layout.fields)):
            facts["fields"] = fields
    for facts, error in compress(zip(found, rows.error), rows.error):
        facts["error"] = re.sub(_IDS_AND_TIMES, "*", error)
    for facts, url in compress(zip(found, rows.url), rows.url):
        facts["url"] = url
    for facts, text, error, layout in compress(zip(found, rows.text, rows.error, layouts), rows.text):
        if text != error and not layout.is_reply:
            is_log_line = type(text) is str and facts.get("kind") != "message" and layout.key != "compaction"
            facts["msg"] = re.sub(_IDS_AND_TIMES, "*", text) if is_log_line else text
    for facts, row, text, layout in zip(found, parsed, rows.text, layouts) if options.outputs else ():
        outputs = {key: row[key] for key in layout.outputs if row[key] is not None}
        if outputs := outputs | ({"msg": text} if text and layout.is_reply else {}):
            facts["output"] = outputs if len(outputs) > 1 else outputs.popitem()[1]
    if mentions_conversation(b"".join(rows.lines)):
        from runlane.compare.conversations import by_meaning

        found = [by_meaning(facts) if mentions_conversation(line) else facts for facts, line in zip(found, rows.lines)]
        for facts, output in zip(found, rows.output):
            if type(output) is list and "output" in facts:  # a secret can lie across the chunks of a stream
                facts["output"] = sharing.value(facts["output"])
    quiet = compress(range(rows.count), map(_SILENT_KINDS.__contains__, rows.kind))
    silent = [index for index in quiet if found[index].keys().isdisjoint(("status", "args", "model"))]
    return BlockContents([layout.key for layout in layouts], list(map(options.content, found)), silent, masks)


def _path_pattern(name: str) -> str:
    """Matches the end of a dotted path. `*` stands for anything, and the indices of lists may be left out."""
    parts = (re.escape(part).replace(r"\*", ".*") for part in name.split("."))
    return r"(?:.*\.)?" + r"(?:\.\d+)*\.".join(parts)


@lru_cache(maxsize=4096)
def is_telling(kind: object, key: str) -> bool:
    """Whether a row's kind says more than its key and status do."""
    return kind not in (*_PLAIN_KINDS, key, f"{key}_ok")


class _Layout(msgspec.Struct):
    """What rows with the same keys, kind, tool, name, model and status have in common."""

    key: str
    facts: Facts
    #: Its text is what a model or a tool answered.
    is_reply: bool
    #: The keys of its arguments, its other fields and its outputs.
    args: str | None
    fields: list[str]
    outputs: list[str]


@lru_cache(maxsize=4096)
def _layout(
    keys: tuple[str, ...],
    kind: str | None,
    tool: str | None,
    name: str | None,
    model: str | None,
    status: str,
    is_step: bool | None,
) -> _Layout:
    key = tool or (name if name != model else None)
    key = key or (MODEL_CALL if model else re.sub("_(ok|denied|error|failed)$", "", kind or UNNAMED))
    stated = {"kind": is_telling(kind, key) and kind, "model": model, "status": status != rules.OK and status}
    is_reply = kind == MODEL_CALL or (kind == "message" and name in ("assistant", "tool result"))
    args, fields, outputs = _roles(keys, bool(is_step))
    if name not in (None, key, kind, model) and "source_line" not in keys:
        fields = [*fields, "name"]
    facts = {fact: value for fact, value in stated.items() if value}
    return _Layout(key, facts, is_reply, args, [] if kind in _SESSION_MARKS else fields, outputs)


@lru_cache(maxsize=4096)
def _roles(keys: tuple[str, ...], is_step: bool) -> tuple[str | None, list[str], list[str]]:
    """Of a row's keys: that of its arguments, those of its other fields, and those of its outputs."""
    given = [key for key in aliases.ARGS if key in keys]
    translated = "source_line" in keys
    own = outranked(keys) if is_step else {"type", "event"} if "kind" in keys and not translated else ()
    fields = [
        key
        for key in keys
        if (key not in aliases.KNOWN or key in own or key in given[1:] or key == "extra")
        and not (key in _OUTPUTS or re.fullmatch(_INCIDENTAL, key.lower()) or (translated and key in _TRANSLATORS_OWN))
    ]
    return next(iter(given), None), fields, [key for key in _OUTPUTS if key in keys]


def _fields(row: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    fields = {key: row[key] for key in keys if row[key] is not None and not aliases.are_tags(key, row[key])}
    if type(extra := fields.get("extra")) is dict:
        fields["extra"] = {key: value for key, value in extra.items() if _is_own_extra(key)}
        if not fields["extra"]:
            del fields["extra"]
    if "time" in fields and not isinstance(fields["time"], str):
        del fields["time"]
    # A hash beside the arguments would keep a change in an ignored one visible.
    if "args_hash" in fields and any(row.get(key) is not None for key in aliases.ARGS[:-1]):
        del fields["args_hash"]
    return fields


@lru_cache(maxsize=4096)
def _is_own_extra(key: str) -> bool:
    return not (
        re.fullmatch(_INCIDENTAL, key.lower()) or key in (*aliases.ERROR, *aliases.TIME, *aliases.SESSION, "span_id")
    )
