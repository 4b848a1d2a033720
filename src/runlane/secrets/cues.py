"""A quick look for signs of a secret. Text without any is not searched, and most text has none.

Python's regular expressions are quick only when they begin with a literal, so each cue is looked for alone.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from runlane.secrets.shapes import SHORTEST_RUN

# Every rule needs a long run or one of these, in any case. Each costs a pass, so stems that share a letter share one.
_CUES = (
    rb"k(?:ey|en(?<=token)|ie(?<=cookie)|s[./](?<=hooks.))",  # key, token, cookie, hooks.
    rb"p(?:ass|w|sk)",
    rb"cre[dt]",  # credential, secret
    rb"uth(?<=auth)",
    rb"bearer",
    rb"-(?<= -)[-aupsw]",  # an option of a command
)
# These count only in a text that has one of the characters before them, and a search for one is almost free.
_RARE_CUES = {
    "@": rb"://",
    "=": rb"sig",
    "(": rb"n\((?:(?<=login.)|(?<=connection.))",
    "jJ": rb"jwt",
    "B;": rb"identified ",
}

_SEARCHES = [re.compile(cue).search for cue in _CUES]
_RARE_SEARCHES = [(character, re.compile(cue).search) for needs, cue in _RARE_CUES.items() for character in needs]
_SHORT = 200

_KEY_ALPHABET = (string.ascii_letters + string.digits + "_-").encode()
_MARK_KEY_ALPHABET = bytes(ord("k") if byte in _KEY_ALPHABET else ord(" ") for byte in range(256))
_RUN = b"k" * SHORTEST_RUN


def has_cue(text: str) -> bool:
    """False if no rule can find a secret in `text`."""
    return _short_text_has_cue(text) if len(text) < _SHORT else _has_cue(text)


def _has_cue(text: str) -> bool:
    # Plain loops, as generators would cost as much as the searches.
    data = text.encode("ascii", "replace").lower()
    for search in _SEARCHES:
        if search(data):
            return True
    for character, search in _RARE_SEARCHES:
        if character in text and search(data):
            return True
    return data.translate(_MARK_KEY_ALPHABET).rfind(_RUN) >= 0


# Most short texts are keys, names and roles, which come again and again.
_short_text_has_cue = lru_cache(maxsize=4096)(_has_cue)


def long_runs(data: bytes) -> Iterator[tuple[int, int]]:
    """Where `data` has enough letters, digits, `_` and `-` in a row to be part of a vendor's key."""
    marked = data.translate(_MARK_KEY_ALPHABET)
    runs, start = [], len(marked)
    # Searching backwards is several times as quick.
    while (last := marked.rfind(_RUN, 0, start)) >= 0:
        start = marked.rfind(b" ", 0, last) + 1
        runs.append((start, last + len(_RUN)))
    return reversed(runs)


def lines_with_cues(data: bytes) -> Iterator[int]:
    """A place in each line of `data` that has a cue other than a long run. The last line must be ended."""
    rare = [cue for needs, cue in _RARE_CUES.items() if any(byte in data for byte in needs.encode())]
    data = data.lower()
    for pattern in (*_CUES, *rare):
        yield from (match.start() for match in re.finditer(pattern + rb".*", data))
