"""Cutting logged values to the room that a page has. Mask them first, or half a secret could be left."""

import json
import math
import re
from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import not_
from typing import Any

from runlane.model import jsontext
from runlane.model.values import as_text
from runlane.secrets.masker import MASK

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[mK]")
_LEAST_SHARE = 60
#: Up to this many are quicker fitted one by one than looked over together.
_FEW_MEMBERS = 8
_SHORT = 500
_DEEPEST_OUTLINE = 12
_LARGEST_EXACT = 2**53
_SHAPE = bytes.maketrans(b"[]}123456789", b"{,,000000000")
#: In that shape: JSON as text, a NaN, a colour code, a long number, a float that may be whole, a number as a key.
_SIGNS_OF_CARE = (b'"{', b"null", rb"\u000b", b"0" * len(str(_LARGEST_EXACT)), b"0.0,", b'0":')
_NUMBER_KEY = re.compile(r" *[0-9]+")


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest size to which all of `sizes` can be capped to fit `room`. The small ones stay whole."""
    for taken, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - taken)
        if size > share:
            return share
        room -= size
    return room + max(sizes, default=0)


def _plain_values(values: Sequence[Any], rooms: Sequence[int]) -> list[bool]:
    """For each value, whether it surely fits its room and holds nothing for a `Fitter` to change."""
    shape = jsontext.encode_lines(values).translate(_SHAPE)
    lines = shape.split(b"\n")
    plain = [len(line) <= room and line.count(b"{") < _DEEPEST_OUTLINE for line, room in zip(lines, rooms)]
    for sign in _SIGNS_OF_CARE:
        index = start = 0
        while (at := shape.find(sign, start)) >= 0:
            index += shape.count(b"\n", start, at)
            plain[index], start = False, shape.index(b"\n", at)
    return plain


def _every_member(text: str) -> Any:
    """The value of a JSON text, with numbers as they are spelled. An object that repeats a key becomes a list."""

    def whole(pairs: list[tuple[str, Any]]) -> Any:
        return found if len(found := dict(pairs)) == len(pairs) else [{key: value} for key, value in pairs]

    return json.loads(text, object_pairs_hook=whole, parse_int=str, parse_float=str, parse_constant=str)


def _kept_in_order(key: str) -> str:
    """A browser moves the keys that are numbers to the front. Behind a space, which it does not draw, they stay."""
    return f" {key}" if _NUMBER_KEY.fullmatch(key) else key


class Fitter:
    """Makes masked values ready to be drawn. It counts its cuts, and the secrets that it hands to `mask` on the way."""

    def __init__(self, mask: Callable[[Any], Any]) -> None:
        self._mask = mask
        self.cuts = self.masks = 0

    def fit(self, value: Any, room: int, depth: int = 0) -> Any:
        """`value` in about `room` characters, with JSON that was logged as text opened up where that loses nothing."""
        if isinstance(value, str):
            opened = self._opened(value, depth) if value[:1] in ("{", "[") and depth < _DEEPEST_OUTLINE else None
            return self.fit(opened, room, depth + 1) if opened else self.cut(value, room)
        if isinstance(value, (dict, list)):
            return self._members(value, room, depth) if depth < _DEEPEST_OUTLINE else self.cut(as_text(value), room)
        # A browser would round these, or could not read them.
        if isinstance(value, (int, float)) and not (abs(value) < _LARGEST_EXACT and math.isfinite(value)):
            return self.cut(as_text(value), room)
        # It would also drop the fraction of 1.0.
        return as_text(value) if isinstance(value, float) and value.is_integer() else value

    def fit_each(self, values: Sequence[Any], rooms: Sequence[int], size: int) -> tuple[list[Any], list[int]]:
        """`fit` of each of some objects in its room, and the index of each that was cut. `size` is about their sum."""
        fitted, cut = list(values), []
        # Most need no change. If they are short, one look at their JSON tells that quickest.
        plain = _plain_values(values, rooms) if size < _SHORT * len(values) else [False] * len(values)
        for index in compress(count(), map(not_, plain)):
            cuts = self.cuts
            fitted[index] = self.fit(values[index], rooms[index])
            if self.cuts > cuts:
                cut.append(index)
        return fitted, cut

    def cut(self, text: str, room: int) -> str:
        """`text` in about `room` characters, without a terminal's colour codes."""
        if "\x1b" in text:
            text = self._masked_again(_COLOUR_CODES.sub("", text))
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
        elif len(members) > _FEW_MEMBERS and _plain_values([value], [room]) == [True]:
            return value
        fitted = [self.fit(member, share, depth + 1) for member in members[:kept]]
        rest = [self._mark(len(members) - kept, "items")] if kept < len(members) else []
        if isinstance(value, list):
            return fitted + rest
        keys = [_kept_in_order(key) if len(key) <= room else self.cut(key, room) for key in list(value)[:kept]]
        return dict(zip([*keys, "…"], fitted + rest))

    def _opened(self, text: str, depth: int) -> Any:
        data = text.encode(errors="replace")
        if text.rstrip()[-1] not in "}]" or jsontext.is_too_deep(data):
            return None
        try:
            value = jsontext.parse(data)
        except ValueError:
            return None
        if jsontext.says_the_same(data, value):
            return self._masked_again(value)
        # The text is shown as it is, unless it hides a secret: even in a member that a later one of its name replaced.
        masks = self.masks
        members = self.fit(self._masked_again(_every_member(text)), 8 * len(text), depth + 1)
        return members if self.masks != masks else None

    def _masked_again(self, value: Any) -> Any:
        """Escapes or colour codes may have hidden a secret from the search through the text as it was logged."""
        masked = self._mask(value)
        if masked != value:
            self.masks += as_text(masked).count(MASK) - as_text(value).count(MASK)
        return masked

    def _mark(self, number: int, unit: str) -> str:
        self.cuts += 1
        return f"[cut: {number:,} more {unit}]"
