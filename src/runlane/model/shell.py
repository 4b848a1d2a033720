"""Commands for the user to paste, quoted for this system's shells."""

import re
import shlex
import sys
from collections.abc import Iterable

#: cmd.exe or PowerShell obeys each of these even between double quotes.
_UNQUOTABLE = '["%!$`\u201c-\u201e]'


def command_line(words: Iterable[str]) -> str:
    """On Windows, a character that cannot be quoted becomes `?`, which matches it in a path or a selection."""
    return " ".join(map(_windows_word, words)) if sys.platform == "win32" else shlex.join(words)


def is_quotable(word: str) -> bool:
    """Whether `command_line` keeps every character of `word`."""
    return sys.platform != "win32" or not re.search(_UNQUOTABLE, word)


def _windows_word(word: str) -> str:
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # A backslash just before the closing quote would escape it.
    return '"' + re.sub(r"(\\+)$", r"\1\1", re.sub(_UNQUOTABLE, "?", word)) + '"'
