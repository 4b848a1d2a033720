"""Reuses the decorated calls in a log of format 1, which noted less than is needed to show that a call is the same."""

import re
from collections.abc import Callable
from inspect import unwrap
from typing import Any, get_args, get_type_hints

import msgspec

from runlane.record.open_steps import Row
from runlane.record.resume import objects
from runlane.record.resume.attempts import EarlierStep
from runlane.record.resume.errors import NotRestorable
from runlane.record.resume.fingerprint import Fingerprint
from runlane.record.resume.identity import CallIdentity
from runlane.record.resume.matching import SAME, Match
from runlane.record.resume.notes import PARTIAL, RECEIVER


def as_logged(value: Any) -> bytes:
    """Equal for two values that look the same in a row, but for the addresses of objects."""
    return re.sub(rb" at 0x[0-9a-fA-F]+", b"", msgspec.json.encode(value, order="sorted"))


def compare(call: CallIdentity, digest: str | None, keywords: Row, step: EarlierStep, is_repeated: bool) -> Match:
    """Compare a call with a step whose arguments look the same.

    `keywords` are the decorator's, as a row shows them. `is_repeated` says that the step's run made other such calls.
    """
    outer = [one for one in call.variables.values() if objects.is_data(one.read())]
    if (
        step.notes.call != digest
        or step.notes.receiver
        or call.reading.unread
        or call.notes.given.keys() & {RECEIVER, PARTIAL}
    ):
        unknown = "that these are the same objects"
    elif call.reading.can_change:
        unknown = "whether it changed its arguments"
    elif any(is_repeated or not one.is_global for one in outer):
        unknown = "what values it took from around it"
    elif any(step.field(key) != value for key, value in keywords.items()):
        unknown = "the decorator's keywords, and its fields differ from them"
    else:
        return SAME
    return Match(doubt=f"an older runlane recorded it, and did not note {unknown}")


def restore(function: Callable[..., Any], yields: bool, output: Any, expected: str) -> Any:
    """Rebuild a result through the function's return annotation, and check it against its digest."""

    def only_return() -> None: ...  # so that a parameter's unresolvable annotation does not matter

    try:
        only_return.__annotations__ = {"return": function.__annotations__["return"]}
        kind = get_type_hints(only_return, getattr(unwrap(function), "__globals__", {}))["return"]
        kind = list[get_args(kind)[0]] if yields else kind  # type: ignore[misc]
        result = msgspec.json.decode(msgspec.json.encode(output), type=kind, dec_hook=_decode_path)
        if Fingerprint().add("", result).digests("").split()[0] == expected:
            return result
    except Exception:
        pass
    raise NotRestorable("an older runlane recorded its result, and did not note enough to rebuild it exactly")


def _decode_path(kind: Any, value: Any) -> Any:
    """Pydantic models are left out: such a log does not say which of their fields were set."""
    if kind.__module__.partition(".")[0] != "pathlib":
        raise NotImplementedError
    return kind(value)
