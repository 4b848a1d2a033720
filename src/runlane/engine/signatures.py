"""Numbers that are equal for calls of the same tool with the same arguments, in whichever process they are made."""

from array import array
from itertools import compress
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.model import aliases, jsontext, rules
from runlane.model.event import Rows
from runlane.model.values import overlay

#: What the recorder adds to a step for its own use.
_BOOKKEEPING = frozenset({"_resume", "resumed_from", "guarded"})
_NO_ARGUMENTS = aliases.KNOWN | _BOOKKEEPING
_encode = msgspec.json.Encoder(order="sorted").encode


def given_fields(row: dict[str, Any]) -> dict[str, Any]:
    """What stands for the arguments of a step that logs none: its own fields, in the order in which they were set."""
    if "source_line" in row or row.get("kind") == "model_call":
        return {}  # the fields of a translator or a plugin describe the call, and are not what it was given
    return {key: value for key, value in row.items() if key not in _NO_ARGUMENTS and value is not None}


def signatures(rows: Rows) -> "tuple[array[int], tuple[array[int], array[int]]]":
    """Each row's signature, and the stems as (rows, signatures).

    A signature is 0 for a row that names no tool or model. It is negative where it cannot show that work was
    repeated: the row logs no arguments, or was reused. A step that succeeds sets fields which a failed try never
    came to, so it also answers to its stems: the signatures that it had before each of its fields was set.
    """
    stems = array("q"), array("q")
    subjects = rows.tool if all(rows.tool) else overlay(rows.tool, rows.model)
    args = rows.args if rows.url is rows.nothing or all(rows.args) else overlay(rows.args, rows.url)
    calls = [digest >> 1 for digest in map(xxh3_64_intdigest, map(_encode, zip(subjects, args)))]
    if not (all(subjects) and all(args) and rows.reused is rows.nothing):
        for row, (subject, given, is_step) in enumerate(zip(subjects, args, rows.is_step)):
            if subject is None:
                calls[row] = 0
            elif given is None:
                fields = given_fields(jsontext.parse(rows.lines[row])) if is_step else None
                calls[row] = _by_fields(calls[row], fields, rows, row, stems) if fields else -calls[row]
        for row in compress(range(rows.count), rows.reused):
            calls[row] = -abs(calls[row])
    if others := {kind for kind in set(rows.kind) if not rules.is_call(kind, "any", None, rules.OK)}:
        for row in compress(range(rows.count), map(others.__contains__, rows.kind)):
            calls[row] = 0
    return array("q", calls), stems


def _by_fields(call: int, fields: dict[str, Any], rows: Rows, row: int, stems: "tuple[array[int], array[int]]") -> int:
    parts = list(fields.items())
    # Fields may leave the real input out, so steps that differ in output are not taken for repeats.
    if rows.status[row] == rules.OK and rows.output[row] is not None:
        parts.append(("output", rows.output[row]))
    for part in parts:
        stems[0].append(row)
        stems[1].append(call)
        call = xxh3_64_intdigest(jsontext.encode(part), call) >> 1
    return call
