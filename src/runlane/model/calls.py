"""When two calls are the same: they name the same tool or model, and were given the same arguments."""

from array import array
from collections.abc import Container
from contextlib import suppress
from itertools import compress, repeat
from operator import itemgetter
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.model import aliases, jsontext, rules
from runlane.model.event import Rows
from runlane.model.values import Column, grouped, overlay, pick

#: These keys can tell how a try went, as well as what it was given.
_OUTCOMES = frozenset({"time", *aliases.LEVEL})
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class CallDigests(msgspec.Struct):
    """Numbers that are equal for the same call, in whichever process it was read.

    The `Any` fields are arrays, for which msgspec has no type.
    """

    #: One for each row, and 0 for a row that is no call.
    digests: Any
    #: For each row, whether it says what the call was given. Without that, equal digests show only an equal name.
    has_arguments: bytearray
    #: A step that logs no arguments is known by its own fields, and a try that fails never comes to set the last of
    #: them. So these are the digests that each such step had before each field was set, beside the step's row.
    unfinished_rows: Any
    unfinished_digests: Any


def arguments(logged: Any) -> Any:
    """A call's arguments as a value. Model APIs hand them over as JSON in a string, with the keys in any order."""
    if type(logged) is str and logged.startswith(("{", "[")):
        data = logged.encode(errors="replace")
        if not jsontext.is_too_deep(data):
            with suppress(ValueError):
                return msgspec.json.decode(data)
    return logged


def outranked(keys: Container[str]) -> set[str]:
    """The aliases that are just the user's fields on a step with these keys, as its name and span id come first."""
    if "source_line" in keys:
        return set()
    return {"type", "event", "step", *(("id", "step_id", "extra", *_OUTCOMES) if "span_id" in keys else ())}


def given_fields(row: dict[str, Any]) -> dict[str, Any]:
    """What stands for the arguments of a step that logs none: its own fields, in the order in which they were set."""
    if "source_line" in row or row.get("kind") == "model_call":
        return {}  # the fields of a translator or a plugin describe the call, and are not what it was given
    own = outranked(row) - _OUTCOMES
    if row.get("error") or rules.stated_status(row.get("status")) not in rules.FAILED:
        own.update(aliases.TEXT)  # otherwise its message is its error
    fields = {key: value for key, value in row.items() if key in own or key not in aliases.KNOWN}
    return {key: value for key, value in fields.items() if not aliases.are_tags(key, value)}


def call_digest(name: str, given: Any) -> int:
    """What `call_digests` gives for a row that names this tool and has these arguments."""
    seed, [data] = xxh3_64_intdigest(name.encode(errors="replace")), _spelled([given])
    return seed if data is None else xxh3_64_intdigest(data, seed)


def call_digests(rows: Rows) -> CallDigests:
    """The digests of a block's calls. Denied calls have one too."""
    names = rows.tool if all(rows.tool) else overlay(rows.tool, rows.model)
    if others := {kind for kind in set(rows.kind) if not rules.is_call(kind, "any", None, rules.OK)}:
        names = [None if kind in others else name for name, kind in zip(names, rows.kind)]
    given = rows.args if rows.url is rows.nothing or all(rows.args) else overlay(rows.args, rows.url)

    seeds = {name: name and xxh3_64_intdigest(name.encode()) for name in set(names)}
    digests = [
        xxh3_64_intdigest(data, seed) if seed and data is not None else seed or 0
        for seed, data in zip(map(seeds.__getitem__, names), _spelled(given))
    ]
    has_arguments = bytearray([value is not None for value in given])
    found = CallDigests(array("Q", digests), has_arguments, array("i"), array("Q"))
    if not all(rows.args):
        steps = compress(range(rows.count), rows.is_step)
        _add_own_fields(rows, [row for row in steps if digests[row] and rows.args[row] is None], found)
    return found


def _spelled(given: Column) -> Column:
    """Each row's arguments as bytes that are equal for equal values. Plain text, the usual case, needs no JSON."""

    def as_json(value: Any) -> bytes | None:
        return None if value is None else _encode_sorted(arguments(value))

    return [value.encode() if type(value) is str and value[:1] not in "{[" else as_json(value) for value in given]


def _add_own_fields(rows: Rows, steps: list[int], found: CallDigests) -> None:
    """Digest the own fields of `steps` into `found`. Steps with the same keys are done together, a field at a time."""
    try:
        parsed = list(map(msgspec.json.decode, pick(rows.lines, steps)))
    except ValueError:
        parsed = [msgspec.json.decode(jsontext.strict_form(line)) for line in pick(rows.lines, steps)]
    for alike in grouped([list(map(tuple, parsed)), list(pick(rows.kind, steps)), list(pick(rows.status, steps))]):
        members, objects = pick(steps, alike), pick(parsed, alike)
        if not (keys := list(given_fields(objects[0]))):
            continue
        # Fields may leave the real input out, so steps that differ in output are not taken for the same call.
        if rows.status[members[0]] == rules.OK:
            keys += filter(objects[0].__contains__, aliases.OUTPUT)
        digests = pick(found.digests, members)
        for key in keys:
            found.unfinished_rows.extend(members)
            found.unfinished_digests.extend(digests)
            fields = map(_encode_sorted, zip(repeat(key), map(itemgetter(key), objects)))
            digests = list(map(xxh3_64_intdigest, fields, digests))
        for row, digest in zip(members, digests):
            found.digests[row], found.has_arguments[row] = digest, True


def holds_history(value: Any) -> bool:
    """Whether a value has room for a list of messages. A bare `prompt` is a request only if it went to a model."""
    inner = value.values() if isinstance(value, dict) else ()
    return isinstance(value, list) or any(isinstance(each, (list, dict)) for each in inner)
