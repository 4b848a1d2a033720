"""Finds values that are known to be secrets where a text repeats them with no telling name."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import compress, count

from stringzilla import contains

from runlane.secrets.values import MASK, Span, is_strong

_SHORTEST = 4
_PIECE = 128  # a longer secret is looked for in pieces, which bounds the work at each place in a text
_FEW = 40  # up to here, a search for each value is quicker than a look at each place in the text
# In a long text, StringZilla rules out a thousand values in less time than that look takes.
_LONG, _MOST_SIFTED = 400, 1000
# An escaped line end, a URL's escape and a colour code end in a letter or digit, yet are no part of the next word.
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\[[\d;]*m)\Z")


def spellings(secret: str) -> set[str]:
    """`secret` as it stands, and as a URL, a form, Python's `repr` and JSON spell it, the last also within JSON."""
    if secret.isascii() and secret.isalnum():
        return {secret}
    from urllib.parse import quote, quote_plus, unquote

    data = secret.encode(errors="replace")
    forms = {secret, unquote(secret), quote(data), quote(data, safe=""), quote_plus(data)}
    forms |= {repr(secret)[1:-1], repr(data)[2:-1]}
    for only_ascii in (True, False):
        escaped = json.dumps(secret, ensure_ascii=only_ascii)[1:-1]
        forms |= {escaped, json.dumps(escaped, ensure_ascii=only_ascii)[1:-1]}
    return forms


class Repeats:
    """A set of texts to look for. Beyond a thousand, the time of a search does not grow with their number."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        #: Oldest first, each with whether it is strong.
        self.secrets: dict[str, bool] = {}
        self._lengths: dict[tuple[str, ...], set[int]] = {}  # by a secret's first characters
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if len(secret) < _SHORTEST or MASK in secret or secret in MASK:
                continue
            # The pieces overlap, so that they end up under one mask.
            last = max(len(secret) - _PIECE, 0)
            for piece in (secret[at : at + _PIECE] for at in (*range(0, last, _PIECE - 1), last)):
                self.secrets[piece] = bool(last) or is_strong(piece)
                self._lengths.setdefault(tuple(piece[:_SHORTEST]), set()).add(len(piece))

    def find(self, text: str, weak: bool = True) -> Iterator[Span]:
        """Where `text` holds a strong secret, and with `weak`, where it holds any other as a whole word."""
        for start, end in self.occurrences(text):
            if self.secrets[text[start:end]] or (weak and _is_whole_word(text, start, end)):
                yield start, end

    def are_in(self, text: str) -> bool:
        """Whether `text` holds any of the secrets, even as part of a word."""
        if len(self.secrets) > _FEW:
            return any(self.occurrences(text))
        for secret in self.secrets.copy():  # noqa: SIM110  (a generator would cost more than the searches)
            if secret in text:
                return True
        return False

    def occurrences(self, text: str) -> Iterator[Span]:
        """Every place where `text` holds one of the secrets, even as part of a word."""
        if (secrets := self._few_that_may_be_in(text)) is not None:
            for secret in secrets:
                at = text.find(secret)
                while at >= 0:
                    yield at, at + len(secret)
                    at = text.find(secret, at + 1)
            return
        beginnings = zip(*(text[skipped:] for skipped in range(_SHORTEST)))
        for at in compress(count(), map(self._lengths.__contains__, beginnings)):
            for length in list(self._lengths[tuple(text[at : at + _SHORTEST])]):
                if at + length <= len(text) and text[at : at + length] in self.secrets:
                    yield at, at + length

    def _few_that_may_be_in(self, text: str) -> list[str] | None:
        """The secrets that `text` may hold, or None if those are too many to search for one by one."""
        is_worth_sifting = len(text) >= _LONG and len(self.secrets) <= min(len(text) // 4, _MOST_SIFTED)
        if len(self.secrets) > _FEW and not is_worth_sifting:
            return None
        secrets = list(self.secrets)  # a copy, as another thread may be adding
        if is_worth_sifting:
            data = text.encode(errors="replace")
            secrets = [secret for secret in secrets if contains(data, secret.encode(errors="replace"))]
        return secrets if len(secrets) <= _FEW else None


def _is_whole_word(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    if after.isalnum() or after == "_":
        return False
    return not (before.isalnum() or before == "_") or bool(_ESCAPE.search(text, max(start - 16, 0), start))
