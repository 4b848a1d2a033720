"""A quick look for signs of a secret. Text without any is not searched, and most text has none.

Python's regular expressions are quick only when they begin with a literal, so a long text gets a pass for each cue.
"""

import re
import string
from collections.abc import Iterator

from runlane.secrets.shapes import SHORTEST_RUN

# Every rule needs a long run or one of these, in any case. Each costs a pass, so stems that share a letter share one.
_AFTER_K = rb"ey|en(?<=token)|ie(?<=cookie)|s[./](?<=hooks.)"  # key, token, cookie, hooks.
_AFTER_P = rb"ass|w|sk"
_OPTION = rb"""-(?<=[ "'\n]-)[-aupsw]"""  # of a command
_CUES = (rb"k(?:%b)" % _AFTER_K, rb"p(?:%b)" % _AFTER_P, _OPTION)
#: Each with a pattern that starts at a rare letter. In a long text, a plain search is quicker than the pattern.
_WORDS = {b"auth": rb"uth(?<=auth)", b"bearer": rb"bearer", b"cre": rb"cre[dt]"}  # credential, secret
# These count only in a text that has one of the characters before them, and a search for one is almost free.
_RARE_CUES = (
    ("@", rb"://\S{0,1000}@"),
    ("@", rb"@[\w.-]{0,101}[(/:]"),
    ("=", rb"=(?:(?<=sig=)|(?<=signature=))"),
    ("(", rb"\((?:(?<=login.)|(?<=connection.))"),
    ("jJ", rb"jwt"),
    ("B;", rb"fied (?<=identified )(?:by|with)"),
    # Behind these two, any other can hide.
    ("\x1b", rb"\x1b"),
    ("\\", rb"\\(?:u00|x1b|/)"),
)

_SEARCHES = [re.compile(cue).search for cue in _CUES]
# Where each p is spelled k, and each hyphen k-, one pass looks for all of `_CUES`. It also hits words like "awkward".
_SEARCH_RESPELLED = re.compile(rb"""k(?:%b|%b|-(?<=[ "'\n]k-)[kausw])""" % (_AFTER_K, _AFTER_P)).search
_WORD_SEARCHES = [(word, re.compile(cue).search) for word, cue in _WORDS.items()]
_RARE_SEARCHES = [(character, re.compile(cue).search) for needs, cue in _RARE_CUES for character in needs]
# In a short text, starting a search costs more than its pass.
_SHORT = 150
_SEARCH_ALL = re.compile(b"|".join((*_CUES, *_WORDS.values(), *(cue for _, cue in _RARE_CUES)))).search

_KEY_ALPHABET = (string.ascii_letters + string.digits + "_-").encode()
_MARK_KEY_ALPHABET = bytes(ord("k") if byte in _KEY_ALPHABET else ord(" ") for byte in range(256))
_RUN = b"k" * SHORTEST_RUN


def has_cue(text: str) -> bool:
    """False if no rule can find a secret in `text`."""
    data = text.encode("ascii", "replace").lower()
    if len(data) < _SHORT:
        return _SEARCH_ALL(data) is not None or data.translate(_MARK_KEY_ALPHABET).rpartition(_RUN)[1] == _RUN
    if bytearray(data).translate(_MARK_KEY_ALPHABET).rfind(_RUN) >= 0:  # which translates a third quicker than bytes
        return True
    # Plain loops, as generators would cost as much as the searches.
    if _SEARCH_RESPELLED(data.replace(b"p", b"k").replace(b"-", b"k-")):
        for search in _SEARCHES:
            if search(data):
                return True
    for word, search in _WORD_SEARCHES:
        if (at := data.find(word)) >= 0 and search(data, at):
            return True
    for character, search in _RARE_SEARCHES:  # noqa: SIM110
        if character in text and search(data):
            return True
    return False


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
    rare = [cue for needs, cue in _RARE_CUES if any(byte in data for byte in needs.encode())]
    data = data.lower()
    for pattern in (*_CUES, *_WORDS.values(), *rare):
        yield from (match.start() for match in re.finditer(rb"(?:%b).*" % pattern, data))
