"""What a row says about behaviour, as opposed to when it happened, what it cost and what its id was."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec

from runlane.model import aliases, jsontext, rules
from runlane.model.calls import arguments, outranked
from runlane.model.event import Rows
from runlane.secrets.masker import Masker
from runlane.secrets.names import secrecy

#: Any of `kind`, `model`, `status`, `error`, `args`, `url`, `msg`, `fields` and `output`.
Facts = dict[str, Any]
FACTS = ("kind", "model", "status", "error", "args", "url", "msg", "fields", "output")
MODEL_CALL = "model_call"

_PLAIN_KINDS = ("tool", "tool_ok", "tool_call", "tool_denied", "tool_error", "span", MODEL_CALL)
_SESSION_MARKS = (rules.OPENING, rules.CLOSING)
_SILENT_KINDS = frozenset((*_SESSION_MARKS, "other"))
_OUTPUTS = (*aliases.OUTPUT, "outputs", "response", "completion", "result_hash")
_INCIDENTAL = (
    r"url|endpoint|exc_info|exception|traceback|stack|p?pid|tid|hostname|lineno|uuid"
    r"|(process|thread)(_?(id|name))?|(request|response|call|tool_call|tool_use|message|event|correlation|turn)_id"
    r"|(ended|finished|completed|updated)_at|end_time|(duration|elapsed|latency)(_\w+)?"
    r"|(total_(\w+_)?|reasoning_)?tokens(_in|_out|_used)?|total_(usd|cost|cost_usd|usage)"
)
# What translators note beside a call: the raw record, and ids.
_TRANSLATORS_OWN = frozenset(
    ("record", "attributes", "agent", "subagents", "reasoning_content", "reasoning_message_id")
)
_IDS_AND_TIMES = r"\b0x[0-9a-f]{8,}|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+"

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def content_of(facts: Facts) -> bytes:
    """Facts as JSON in which equal values have equal bytes."""
    try:
        return _encode_sorted(facts)
    except UnicodeEncodeError:
        return _encode_sorted(jsontext.parse(jsontext.encode(facts)))


class Described(msgspec.Struct):
    """A block's rows. Those of one name are the same step, changed or not."""

    names: list[str]
    contents: list[bytes]
    #: The rows that tell of no behaviour, such as the plain opening of a session.
    silent: set[int]


def describe(rows: Rows, with_outputs: bool) -> Described:
    parsed = list(map(jsontext.parse, rows.lines))
    traits = (rows.kind, rows.tool, rows.name, rows.model, rows.status, rows.is_step)
    shapes = list(map(_shape, map(tuple, parsed), *traits))
    found = list(map(dict.copy, map(attrgetter("facts"), shapes)))
    for facts, row, shape in zip(found, parsed, shapes):
        if shape.args and (args := row[shape.args]) is not None:
            facts["args"] = arguments(args)
        if shape.fields and (fields := _fields(row, shape.fields)):
            facts["fields"] = fields
    for facts, error in compress(zip(found, rows.error), rows.error):
        facts["error"] = re.sub(_IDS_AND_TIMES, "*", error)
    for facts, url in compress(zip(found, rows.url), rows.url):
        facts["url"] = url
    for facts, text, error, shape in compress(zip(found, rows.text, rows.error, shapes), rows.text):
        if text != error and not shape.is_reply:
            is_log_line = type(text) is str and facts.get("kind") != "message"
            facts["msg"] = re.sub(_IDS_AND_TIMES, "*", text) if is_log_line else text
    for facts, row, text, shape in zip(found, parsed, rows.text, shapes) if with_outputs else ():
        outputs = {key: row[key] for key in shape.outputs if row[key] is not None}
        if outputs := outputs | ({"msg": text} if text and shape.is_reply else {}):
            facts["output"] = outputs if len(outputs) > 1 else outputs.popitem()[1]
    marks = compress(range(rows.count), map(_SILENT_KINDS.__contains__, rows.kind))
    silent = {row for row in marks if found[row].keys().isdisjoint(("status", "args", "model"))}
    return Described(list(map(attrgetter("name"), shapes)), list(map(content_of, found)), silent)


class Terms:
    """What a comparison looks at."""

    def __init__(self, ignore: str | Iterable[str] = (), outputs: bool = False) -> None:
        self.ignore = sorted({ignore} if isinstance(ignore, str) else set(ignore))
        self.outputs = outputs
        self.masker = Masker()
        self.ignores = re.compile("|".join(map(_path_pattern, self.ignore)) or "(?!)", re.DOTALL).fullmatch
        self._mask_name = cache(self.masker.mask_text)
        self._masked: dict[bytes, bytes] = {}
        # One copy of each content, as two runs share most of their prompts.
        self._held: dict[bytes, bytes] = {}

    def items(self, described: Described) -> tuple[Iterator[str], list[bytes]]:
        """The rows' names, masked, and their contents, less what is ignored."""
        contents = described.contents
        if self.ignore:
            contents = [self.content(jsontext.parse(content)) for content in contents]
        return map(self._mask_name, described.names), list(map(self._held.setdefault, contents, contents))

    def content(self, facts: Facts) -> bytes:
        """The content of `facts`, less what is ignored."""
        if self.ignore and ("error" in facts or "msg" in facts or b'"value":' in content_of(facts)):
            facts = self._mask(facts)  # what is ignored may be all that shows some other part to be a secret
        kept = self._kept(facts, "")
        return content_of({key: value for key, value in kept.items() if value != {} or key != "fields"})

    def masked(self, content: bytes) -> bytes:
        if content not in self._masked:
            self._masked[content] = content_of(self._mask(jsontext.parse(content)))
        return self._masked[content]

    def _mask(self, facts: Facts) -> Facts:
        masked: Facts = self.masker.mask(facts)
        told = (key for key in ("error", "msg") if isinstance(masked.get(key), str))
        return masked | {key: self.masker.mask_error(masked[key]) for key in told}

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


def _path_pattern(name: str) -> str:
    """Matches the end of a dotted path. `*` stands for anything, and the indices of lists may be left out."""
    parts = (re.escape(part).replace(r"\*", ".*") for part in name.split("."))
    return r"(?:.*\.)?" + r"(?:\.\d+)*\.".join(parts)


def is_telling(kind: object, name: str) -> bool:
    """Whether a row's kind says more than its name and status do."""
    return kind not in (*_PLAIN_KINDS, name, f"{name}_ok")


class _Shape(msgspec.Struct):
    """What rows with the same keys, kind, tool, name, model and status have in common."""

    name: str
    facts: Facts
    #: Its text is what a model or a tool answered.
    is_reply: bool
    #: The keys of its arguments, its other fields and its outputs.
    args: str | None
    fields: list[str]
    outputs: list[str]


@lru_cache(maxsize=4096)
def _shape(
    keys: tuple[str, ...],
    kind: str | None,
    tool: str | None,
    name: str | None,
    model: str | None,
    status: str,
    is_step: bool | None,
) -> _Shape:
    label = tool or (name if name != model else None)
    label = label or (MODEL_CALL if model else re.sub("_(ok|denied|error|failed)$", "", kind or "row"))
    stated = {"kind": is_telling(kind, label) and kind, "model": model, "status": status != rules.OK and status}
    is_reply = kind == MODEL_CALL or (kind == "message" and name in ("assistant", "tool result"))
    args, fields, outputs = _roles(keys, bool(is_step))
    is_untold = name not in (None, label, kind, model) and "source_line" not in keys
    # Only the name beside it shows that a value is a secret.
    if is_untold or (name and "value" in keys and secrecy(name)):
        fields = [*fields, "name"]
    facts = {key: value for key, value in stated.items() if value}
    return _Shape(label, facts, is_reply, args, [] if kind in _SESSION_MARKS else fields, outputs)


@lru_cache(maxsize=4096)
def _roles(keys: tuple[str, ...], is_step: bool) -> tuple[str | None, list[str], list[str]]:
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
    fields = {key: row[key] for key in keys if row[key] is not None}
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
