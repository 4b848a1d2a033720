"""Numbers that are equal for calls of the same tool with the same arguments, in whichever process they are made."""

from array import array
from collections.abc import Container
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, TypeAlias

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.engine.stats.cells import grouped
from runlane.model import aliases, jsontext, rules
from runlane.model.event import Rows
from runlane.model.values import overlay, pick

#: Rows, and a signature for each.
Stems: TypeAlias = "tuple[array[int], array[int]]"
#: These can tell how a try went, as well as what it was given.
_OUTCOMES = frozenset({"time", *aliases.LEVEL})
_encode = msgspec.json.Encoder(order="sorted").encode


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
    return {key: value for key, value in row.items() if key in own or key not in aliases.KNOWN}


def signatures(rows: Rows) -> "tuple[array[int], Stems]":
    """Each row's signature, and the stems.

    A signature is 0 for a row that names no tool or model. It is negative where it cannot show that work was
    repeated: the row logs no arguments, or was reused. A step that succeeds sets fields which a failed try never
    came to, so it also answers to its stems: the signatures that it had before each of its fields was set.
    """
    stems = array("q"), array("q")
    subjects = rows.tool if all(rows.tool) else overlay(rows.tool, rows.model)
    if not any(subjects):
        return array("q", bytes(8 * rows.count)), stems
    args = rows.args if rows.url is rows.nothing or all(rows.args) else overlay(rows.args, rows.url)
    seeds = {name: xxh3_64_intdigest((name or "").encode()) for name in set(subjects)}
    unargued = {name: -(seed >> 1) for name, seed in seeds.items()} | {None: 0}
    calls = [
        unargued[name]
        if each is None or name is None
        else xxh3_64_intdigest(each.encode() if type(each) is str else _encode(each), seeds[name]) >> 1
        for name, each in zip(subjects, args)
    ]
    if not all(given := rows.args):
        steps = compress(range(rows.count), rows.is_step)
        _sign_by_fields(rows, [row for row in steps if calls[row] and given[row] is None], calls, stems)
    for row in compress(range(rows.count), rows.reused):
        calls[row] = -abs(calls[row])
    if others := {kind for kind in set(rows.kind) if not rules.is_call(kind, "any", None, rules.OK)}:
        for row in compress(range(rows.count), map(others.__contains__, rows.kind)):
            calls[row] = 0
    return array("q", calls), stems


def _sign_by_fields(rows: Rows, steps: list[int], calls: list[int], stems: "Stems") -> None:
    """Steps that have the same keys are signed together, a field at a time."""
    if not steps:
        return
    try:
        parsed = list(map(msgspec.json.decode, pick(rows.lines, steps)))
    except ValueError:
        parsed = [msgspec.json.decode(jsontext.strict_form(line)) for line in pick(rows.lines, steps)]
    for alike in grouped([list(map(tuple, parsed)), list(pick(rows.kind, steps)), list(pick(rows.status, steps))]):
        members, objects = pick(steps, alike), pick(parsed, alike)
        if not (keys := list(given_fields(objects[0]))):
            continue
        # Fields may leave the real input out, so steps that differ in output are not taken for repeats.
        if rows.status[members[0]] == rules.OK:
            keys += filter(objects[0].__contains__, aliases.OUTPUT)
        signed = list(map(abs, pick(calls, members)))
        for key in keys:
            stems[0].extend(members)
            stems[1].extend(signed)
            texts = map(_encode, zip(repeat(key), map(itemgetter(key), objects)))
            signed = [digest >> 1 for digest in map(xxh3_64_intdigest, texts, signed)]
        for row, call in zip(members, signed):
            calls[row] = call
