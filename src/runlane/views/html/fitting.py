"""Cutting logged values to the room that a page has. Mask them first, or half a secret could be left."""

import math
from collections.abc import Sequence
from typing import Any

from runlane.model import jsontext
from runlane.model.values import as_text
from runlane.secrets.masker import Masker

_LEAST_SHARE = 60
_DEEPEST_OUTLINE = 12
_LARGEST_EXACT = 2**53
_SHAPE = bytes.maketrans(b"[123456789", b"{000000000")
_LONG_NUMBER = b"0" * len(str(_LARGEST_EXACT))


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest size to which all of `sizes` can be capped to fit `room`. The small ones stay whole."""
    for taken, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - taken)
        if size > share:
            return share
        room -= size
    return room + max(sizes, default=0)


def _is_plain(data: bytes) -> bool:
    """Whether JSON surely holds nothing for a `Fitter` to change but its size. NaN is encoded as null."""
    shape = data.translate(_SHAPE)
    return shape.count(b"{") < _DEEPEST_OUTLINE and not (b'"{' in shape or _LONG_NUMBER in shape or b"null" in shape)


class Fitter:
    """Makes masked values ready to be drawn, and counts its cuts."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.cuts = 0

    def fit(self, value: Any, room: int, depth: int = 0) -> Any:
        """`value` in about `room` characters, with JSON that was logged as text opened up."""
        if isinstance(value, str):
            opened = self._opened(value) if value[:1] in ("{", "[") and depth < _DEEPEST_OUTLINE else None
            return self.fit(opened, room, depth + 1) if opened else self.cut(value, room)
        if isinstance(value, (dict, list)):
            return self._members(value, room, depth) if depth < _DEEPEST_OUTLINE else self.cut(as_text(value), room)
        # A browser would round these, or could not read them.
        if isinstance(value, (int, float)) and not (abs(value) < _LARGEST_EXACT and math.isfinite(value)):
            return self.cut(as_text(value), room)
        return value

    def cut(self, text: str, room: int) -> str:
        if len(text) <= room + _LEAST_SHARE:
            return text
        return text[:room] + self._mark(len(text) - room, "characters")

    def _members(self, value: dict[str, Any] | list[Any], room: int, depth: int) -> Any:
        members = list(value.values()) if isinstance(value, dict) else value
        share, kept = room, len(members)
        sizes = [len(each if isinstance(each, str) else jsontext.encode(each)) + 1 for each in members]
        if sum(sizes) > room:
            share = fair_share(sizes, room)
            if share < _LEAST_SHARE:
                share = _LEAST_SHARE
                kept = max(8, kept * room // sum(min(size, share) for size in sizes))
        elif _is_plain(jsontext.encode(value)):
            return value
        fitted = [self.fit(member, share, depth + 1) for member in members[:kept]]
        rest = [self._mark(len(members) - kept, "items")] if kept < len(members) else []
        if isinstance(value, list):
            return fitted + rest
        keys = [key if len(key) <= room else self.cut(key, room) for key in list(value)[:kept]]
        return dict(zip([*keys, "…"], fitted + rest))

    def _opened(self, text: str) -> Any:
        data = text.encode(errors="replace")
        if text.rstrip()[-1] not in "}]" or jsontext.is_too_deep(data):
            return None
        try:
            # Its escapes may have hidden a secret from the search through the text.
            return self._masker.mask(jsontext.parse(data))
        except ValueError:
            return None

    def _mark(self, number: int, unit: str) -> str:
        self.cuts += 1
        return f"[cut: {number:,} more {unit}]"
