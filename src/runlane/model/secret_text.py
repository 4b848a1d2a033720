"""Finds secrets in free text, in time linear in its length.

Python's regular expressions take about 30 ns a character unless they begin with a literal, which is more than a
whole step may cost. So each search begins with one, or runs only where a byte search found a reason.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from runlane.model.secret_names import STEMS, Secrecy, has_digit, is_secret, secrecy

MASK = "[masked]"
Span = tuple[int, int]

_compiled = cache(re.compile)  # on first use: most programs never meet most of these

_TOKEN_RUN = b"a" * 19  # the shortest of _SHAPES
_TOKEN_BYTES = bytes(97 if chr(b).isalnum() or b in b"_-." else 32 for b in range(128)).ljust(256)
_SHAPES = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:"
    r"(?:sk-|xox[abeprs]-|xapp-|glpat-|github_pat_|pypi-AgE|AIza|GOCSPX-|tvly-|pplx-|nvapi-|lsv2_|pcsk_)[\w-]{16,}"
    r"|(?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|gsk_|xai-|dop_v1_|shpat_)[A-Za-z0-9]{16,}"
    r"|(?:hf|npm|r8)_[A-Za-z0-9]{30,}"
    r"|A[KS]IA[A-Z0-9]{16}"
    r"|ya29\.[\w.-]{20,}"
    r"|(?<![_-])(?:SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r")"
)
_COLOUR = r"(?:\x1b|\\{1,8}(?:u001b|x1b))\[[\d;]{0,40}[mK]"
_BEARER = r"(?:earer|EARER) +([\w.~+/=-]{6,})"
_URL_LOGIN = r":\\?/\\?/(?:[^\s/:@\"']*:([^\s/\"']+)|([\w-]{20,}))@"
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"
_CURL_LOGIN = r" (?:-u|--user)[ =][\"']?[^\s:]{1,100}:([^\s\"']+)"
_PEM = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]+|-(?!----))*)"
_ANY_FLAG = re.compile("-(?:-|u )")
_FLAG = r"--([A-Za-z][\w-]{1,60})(?: +|\\*[\"'], *)(?!-)"
_HEADER_PAIR = r"[\[(]\\*b?[\"']((?i:authorization|cookie)|[A-Za-z]{1,20}-[\w-]{1,40})\\*[\"'], *"
_NAME_THEN_VALUE = r"(?:name|key)\\*[\"']: *\\*[\"']([\w.-]{1,100})\\*[\"'], *\\*[\"']value\\*[\"']: *"

# Matched against the reversed text, where the colon or equals sign comes first and so is the literal.
_FOLD = bytes(range(256)).lower().replace(b"=", b":")
_REVERSED_STEMS = "|".join(stem[::-1] for stem in STEMS)
_REVERSED_NAME = rf":[ \t\]\"'\\]*([a-z0-9_-]{{0,30}}(?:{_REVERSED_STEMS})[a-z0-9_-]{{0,60}})".encode()

_OPENING = r"[ \t]*(?:[bf]?(\\*[\"'])|\[ *(\\*[\"']))?"
_SCHEME = r"(?i:bearer|basic|token|bot|apikey|negotiate) +"
_BARE_VALUE = r"[^\s\"'\\&]*"
_COOKIES = r"[^\r\n\"'\\]*"
_QUERY_NAMES = frozenset(("key", "sig", "signature", "x-amz-signature", "x-goog-signature"))
_NOT_VALUES = frozenset(("none", "null", "true", "false", "str", "string", "required", "missing", "invalid"))


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are, in no order and perhaps overlapping."""
    if ("\x1b" in text or ("\\" in text and "1b[" in text)) and (codes := list(_compiled(_COLOUR).finditer(text))):
        return _between_colours(text, codes)
    return _in_plain_text(text)


def _between_colours(text: str, codes: list[re.Match[str]]) -> list[Span]:
    """A terminal's colour codes can stand before a token, or between a name and its value."""
    removed = list(accumulate((len(code[0]) for code in codes), initial=0))
    places = [code.start() - before for code, before in zip(codes, removed)]
    return [
        (start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)])
        for start, end in _in_plain_text(_compiled(_COLOUR).sub("", text))
        if start < end
    ]


def _in_plain_text(text: str) -> list[Span]:
    spans: list[Span] = []
    raw = text.encode("ascii", "replace")  # one byte for each character, so positions carry over
    runs = raw.translate(_TOKEN_BYTES)
    if runs.find(_TOKEN_RUN) >= 0:
        spans += _shaped(text, runs)
        if "hooks" in text:
            spans += _captured(_WEBHOOK, text)
    if ":" in text or "=" in text:
        spans += _assigned(text, raw)
        if "@" in text:
            spans += _captured(_URL_LOGIN, text)
        if ("{" in text or "[" in text) and "value" in text:
            spans += _following(_NAME_THEN_VALUE, text)
    if "[" in text and ("[[" in text or "[(" in text):
        spans += _following(_HEADER_PAIR, text)
    if "-" in text and _ANY_FLAG.search(text):
        spans += _following(_FLAG, text)
        spans += _captured(_PEM, text)
        if "curl " in text:
            spans += _captured(_CURL_LOGIN, text)
    if text.rfind("earer ") >= 0 or ("R" in text and "EARER " in text):
        spans += (span for span in _captured(_BEARER, text) if _unlike_a_word(text[slice(*span)]))
    return spans


def _captured(pattern: str, text: str) -> Iterator[Span]:
    return (match.span(match.lastindex or 0) for match in _compiled(pattern).finditer(text))


def _shaped(text: str, runs: bytes) -> Iterator[Span]:
    end = 0
    while (start := runs.find(_TOKEN_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        if end < 0:
            end = len(runs)
        for match in _compiled(_SHAPES, re.ASCII).finditer(text, start, end):
            yield match.span()


def _assigned(text: str, raw: bytes) -> Iterator[Span]:
    """Values in `NAME=value`, `Name: value` and `"name": "value"`."""
    size, seen_to = len(text), 0
    for match in reversed(list(_compiled(_REVERSED_NAME).finditer(raw.translate(_FOLD)[::-1]))):
        name_start, after = size - match.end(1), size - match.start()
        if after <= seen_to or text[after : after + 1] in (":", "="):
            continue
        name = text[name_start : size - match.start(1)]
        before = text[name_start - 1 : name_start]
        if before == "\\":
            name = name[1:]  # the n of an escaped line end
        if (before in ("?", "&", ";") and name.lower() in _QUERY_NAMES) or name == "u0026key":
            name = "password"
        if secrecy(name):
            start, seen_to = _value_at(text, after, name)
            in_prose = text[after - 1] == ":" and text[start - 1] not in "\"'" and name.lower() == "token"
            if _hides(name, text, start, seen_to, in_prose):
                yield start, seen_to


def _following(pattern: str, text: str) -> Iterator[Span]:
    """Values that come right after a match of `pattern`, whose group is their name."""
    end = 0
    for match in _compiled(pattern).finditer(text):
        if match.start() >= end and secrecy(match[1]) and not match[1].startswith("no-"):
            start, end = _value_at(text, match.end(), match[1])
            if _hides(match[1], text, start, end, in_prose=False):
                yield start, end


def _value_at(text: str, at: int, name: str) -> Span:
    opening = _compiled(_OPENING).match(text, at)
    assert opening
    start, quote = opening.end(), opening[1] or opening[2]
    if scheme := _compiled(_SCHEME).match(text, start):
        start = scheme.end()
    if quote:
        return start, _closing(text, start, quote)
    value = _compiled(_COOKIES if "cookie" in name.lower() else _BARE_VALUE).match(text, start)
    assert value
    if value[0].startswith(MASK) and not value[0][len(MASK) :][:1].isalnum():
        return start, start + len(MASK)
    if value[0].startswith(("{", "[")) and len(value[0]) <= 2:
        return start, start  # a nested object, whose own names decide
    return start, start + len(value[0].rstrip(",;:)]}"))


def _closing(text: str, start: int, quote: str) -> int:
    """Each round of JSON-in-a-string doubles the backslashes; their count tells the closing quote from inner ones."""
    at = start
    while (end := text.find(quote[-1], at)) >= 0:
        backslashes = end - at - len(text[at:end].rstrip("\\"))
        if backslashes % (2 * len(quote)) == len(quote) - 1:
            return end + 1 - len(quote)
        at = end + 1
    return len(text)


def _hides(name: str, text: str, start: int, end: int, in_prose: bool) -> bool:
    value = text[start:end]
    if value.lower() in _NOT_VALUES or value.startswith(("${", "os.environ", "os.getenv", "process.env")):
        return False
    if value.isdigit() and len(value) < 8 and text[start - 1] not in "\"'=" and secrecy(name) is Secrecy.TEXT:
        return False
    return is_secret(name, value) and (not in_prose or _unlike_a_word(value))


def _unlike_a_word(value: str) -> bool:
    return len(value) >= 16 or has_digit(value) or "_" in value or "-" in value
