"""Skipping, by a byte search, the lines that cannot match a selection."""

import io
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

from stringzilla import find

#: Characters that JSON has a short escape for. U+FFFD, which stands for any stray byte, is treated as one.
_SPELLED_MANY_WAYS = re.compile(r'["\\/\x00-\x1f]')
_ESCAPED_ASCII = re.compile(rb"\\u00[2-7]")
_ESCAPED_ANYTHING = re.compile(rb"\\u")
_SHORTEST_NEEDLE = 3
#: With more hits than one per this many bytes, decoding everything is quicker.
_BYTES_PER_HIT = 1000


def needle(text: str) -> bytes | None:
    """Bytes that every JSON spelling of `text` holds, unless it uses a \\u escape."""
    longest = max(_SPELLED_MANY_WAYS.split(text.replace("\ufffd", "\0")), key=len).encode(errors="surrogatepass")
    return longest if len(longest) >= _SHORTEST_NEEDLE else None


def hiding_escapes(needles: Sequence[bytes]) -> re.Pattern[bytes]:
    """Matches the escapes that could spell part of a needle."""
    return _ESCAPED_ASCII if all(map(bytes.isascii, needles)) else _ESCAPED_ANYTHING


class LinePlaces(Sequence[int]):
    """The index of each line that starts at one of `offsets`, counted only if someone asks."""

    def __init__(self, data: bytes, offsets: list[int]) -> None:
        self._data, self._offsets = data, offsets

    @cached_property
    def _places(self) -> list[int]:
        return list(accumulate(self._data.count(b"\n", a, b) for a, b in pairwise([0, *self._offsets])))

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: Any) -> Any:
        return self._places[index]


def candidate_lines(data: bytes, needles: Sequence[bytes], end_bytes: int) -> tuple[list[bytes], LinePlaces] | None:
    """The lines that may hold one of `needles` or reach into the last `end_bytes`. None if that is no short cut."""
    if len(data) <= end_bytes:
        return None
    most = len(data) // _BYTES_PER_HIT + 8
    searches: list[Callable[[int], int]] = [partial(find, data, each) for each in needles]
    if find(data, b"\\u") >= 0:
        escapes = hiding_escapes(needles)
        searches.append(lambda start: escape.start() if (escape := escapes.search(data, start)) else -1)
    found: dict[int, bytes] = {}
    for search in searches:
        end = 0
        while (hit := search(end)) >= 0:
            start, end = data.rfind(b"\n", 0, hit) + 1, data.find(b"\n", hit) + 1 or len(data)
            found[start] = data[start:end]
            if len(found) > most:
                return None
    start = data.rfind(b"\n", 0, len(data) - end_bytes) + 1
    for line in io.BytesIO(data[start:]) if end_bytes else ():
        found[start], start = line, start + len(line)
    offsets = sorted(found)
    lines = list(map(found.__getitem__, offsets))
    # Any other line may be part of an object that spans several, which only a full read can put together.
    if lines and not (min(lines).startswith(b"{") and max(lines).startswith(b"{")):
        return None
    return lines, LinePlaces(data, offsets)
