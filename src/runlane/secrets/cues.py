"""A quick look for signs of a secret. Text without any is not searched, and most text has none.

A long text gets a pass for each cue. StringZilla makes thirty of those in the time that Python takes for one.
"""

import re
import string
from collections.abc import Iterator
from itertools import repeat

from stringzilla import contains, find, translate

from runlane.secrets.shapes import SHORTEST_RUN

# Every rule needs a long run, an address, or one of these once the text is folded.
_CUES = (
    *(b"key", b"token", b"cookie", b"pass", b"pw", b"psk", b"auth", b"bearer", b"jwt"),
    *(b"cred", b"cret"),  # credential, secret
    *(b"hooks.", b"hooks/", b"sig=", b"signature=", b"login(", b"connection(", b"identified by", b"identified with"),
    *(b" --", b" -a", b" -u", b" -p", b" -s", b" -w"),  # the options of a command
    *(b"\x1b", rb"\u00", rb"\x1b", rb"\/"),  # behind these, any other can hide
)
#: Puts letters in lower case, and a space for whatever else can stand before an option.
_FOLD = bytes.maketrans(b"\"'\n", b"   ").lower()
_ADDRESSES = (re.compile(rb"://\S{0,1000}@"), re.compile(rb"@[\w.-]{0,101}[(/:]"))

_KEY_ALPHABET = (string.ascii_letters + string.digits + "_-").encode()
_MARK_KEY_ALPHABET = bytes(ord("k") if byte in _KEY_ALPHABET else ord(" ") for byte in range(256))
_RUN = b"k" * SHORTEST_RUN


def _from_rarest_byte(cue: bytes) -> bytes:
    """A pattern for `cue` that a search seldom has to stop for."""
    rarest = min(cue, key=b"bwpfgmucdlhrsnioate. ".find)  # the usual bytes of a text, the most usual last
    return b"%b(?<=%b)" % (re.escape(cue[cue.index(rarest) :]), re.escape(cue))


# In a short text, starting a search for each cue costs more than one slow pass for all.
_SHORT = 128
_SEARCH_ALL = re.compile(b"|".join(map(_from_rarest_byte, _CUES))).search


def has_cue(text: str) -> bool:
    """False if no rule can find a secret in `text`."""
    data = text.encode("ascii", "replace")
    if "@" in text and any(address.search(data) for address in _ADDRESSES):
        return True
    if len(data) < _SHORT:
        is_cued = _SEARCH_ALL(data.translate(_FOLD)) is not None
        return is_cued or data.translate(_MARK_KEY_ALPHABET).rpartition(_RUN)[1] == _RUN
    is_cued = any(map(contains, repeat(translate(data, _FOLD)), _CUES))
    return is_cued or contains(translate(data, _MARK_KEY_ALPHABET), _RUN)


def long_runs(data: bytes) -> Iterator[tuple[int, int]]:
    """Where `data` has enough letters, digits, `_` and `-` in a row to be part of a vendor's key."""
    marked, end = translate(data + b" ", _MARK_KEY_ALPHABET), 0
    while (start := find(marked, _RUN, end)) >= 0:
        end = marked.find(b" ", start)
        yield start, end


def lines_with_cues(data: bytes) -> Iterator[int]:
    """A place in each line of `data` that has a cue other than a long run."""
    folded = translate(data, _FOLD)
    for cue in _CUES:
        yield from _once_a_line(cue, folded, data)
    if b"@" in data:
        yield from (match.start() for address in _ADDRESSES for match in re.finditer(address.pattern + b".*", data))


def _once_a_line(cue: bytes, folded: bytes, data: bytes) -> Iterator[int]:
    """Where `cue` first ends in each line. `folded` has lost the line ends of `data`."""
    line_end = 0
    while line_end >= 0 and (start := find(folded, cue, line_end)) >= 0:
        yield start + len(cue) - 1
        line_end = data.find(b"\n", start + len(cue))
