"""Finds secrets in free text, in time linear in its length.

Python's regular expressions take about 30 ns a character unless they begin with a literal, which is more than a
whole step may cost. So each search begins with one, or runs only where a quicker one found a lead.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from runlane.secrets.leads import ANY_LEAD, COLON, DASH, FOLD, SHORT, name_leads, token_leads
from runlane.secrets.names import Secrecy, has_digit, is_secret, secrecy
from runlane.secrets.shapes import TOKEN
from runlane.secrets.values import MASK, Span

Named = tuple[str, int, bool]  # a name, where its value follows, and whether it could be a word of a sentence

_compiled = cache(re.compile)  # on first use: most programs never meet most of these

_COLOUR = r"(?:\x1b|\\{1,8}(?:u001b|x1b))\[[\d;]{0,40}[mK]"
_BEARER = r"(?:earer|EARER) +([\w.~+/=-]{6,})"
_URL_LOGIN = r":\\?/\\?/(?:[^\s/:@\"']*:([^\s/\"']+)|([\w-]{20,}))@"
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"
_CURL_LOGIN = r" (?:-u|--user)[ =][\"']?[^\s:]{1,100}:([^\s\"']+)"
_PEM = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]+|-(?!----))*)"
_ANY_FLAG = re.compile("-(?:-[A-Za-z]|u )")
_FLAG = r"--([A-Za-z][\w-]{1,60})(?: +|\\*[\"'], *)(?!-)"
_LIST_OF_PAIRS = r"\[[\[(]"
_HEADER_PAIR = r"[\[(]\\*b?[\"']((?i:authorization|cookie)|[A-Za-z]{1,20}-[\w-]{1,40})\\*[\"'], *"
_VALUE_KEY = r"value\\*[\"']:"
_NAME_THEN_VALUE = r"(?:name|key)\\*[\"']: *\\*[\"']([\w.-]{1,100})\\*[\"'], *\\*[\"']value\\*[\"']: *"

_GLANCE = 256
_OPENING = r"[ \t]*(?:[bf]?(\\*[\"'])|\[ *(\\*[\"']))?"
_SCHEME = r"(?i:bearer|basic|token|bot|apikey|negotiate) +"
_BARE_VALUE = r"[^\s\"'\\&]*"
_COOKIES = r"[^\r\n\"'\\]*"
_QUERY_NAMES = frozenset(("key", "sig", "signature", "x-amz-signature", "x-goog-signature"))
_NOT_VALUES = frozenset(("none", "null", "true", "false", "str", "string", "required", "missing", "invalid"))


def find_secrets(text: str, coloured: bool = True) -> list[Span]:
    """Where the secrets are, in no order and perhaps overlapping."""
    if len(text) < SHORT and not ANY_LEAD.search(text):
        return []
    has_escape = "\x1b" in text or ("\\" in text and "1b[" in text)
    if has_escape and coloured and (codes := list(_compiled(_COLOUR).finditer(text))):
        return _between_colours(text, codes)
    spans: list[Span] = []
    backwards = text.encode("ascii", "replace").translate(FOLD)[::-1]  # a byte a character, so positions carry over
    if DASH in backwards and (lead := token_leads().search(backwards)):
        spans += _tokens(text, backwards, lead.start())
    if "-" in text and _ANY_FLAG.search(text):
        spans += _following(_FLAG, text)
        spans += _captured(_PEM, text)
        if "curl " in text:
            spans += _captured(_CURL_LOGIN, text)
    if COLON in backwards:
        if name := name_leads().search(backwards):
            spans += _values(text, _assigned(text, backwards, name.start()))
        if "@" in text:
            spans += _captured(_URL_LOGIN, text)
        if ("{" in text or "[" in text) and _compiled(_VALUE_KEY).search(text):
            spans += _following(_NAME_THEN_VALUE, text)
    if "[" in text and _compiled(_LIST_OF_PAIRS).search(text):
        spans += _following(_HEADER_PAIR, text)
    if "/" in text and text.rfind("hooks") >= 0:
        spans += _captured(_WEBHOOK, text)
    if backwards.find(b" reraeb") >= 0:
        spans += (span for span in _captured(_BEARER, text) if _unlike_a_word(text[slice(*span)]))
    return spans


def _between_colours(text: str, codes: list[re.Match[str]]) -> list[Span]:
    """A terminal's colour codes can stand before a token, or between a name and its value."""
    removed = list(accumulate((len(code[0]) for code in codes), initial=0))
    places = [code.start() - before for code, before in zip(codes, removed)]
    return [
        (start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)])
        for start, end in find_secrets(_compiled(_COLOUR).sub("", text), coloured=False)
        if start < end
    ]


def _captured(pattern: str, text: str) -> Iterator[Span]:
    return (match.span(match.lastindex or 0) for match in _compiled(pattern).finditer(text))


def _tokens(text: str, backwards: bytes, first: int) -> Iterator[Span]:
    end = 0
    for lead in reversed(list(token_leads().finditer(backwards, first))):
        start = len(text) - lead.end()
        if start >= end and (token := _compiled(TOKEN).match(text, start)):
            end = token.end()
            yield start, end


def _assigned(text: str, backwards: bytes, first: int) -> Iterator[Named]:
    """The names in `NAME=value`, `Name: value` and `"name": "value"`."""
    size = len(text)
    for match in reversed(list(name_leads().finditer(backwards, first))):
        name_start, after = size - match.end(1), size - match.start()
        if text[after : after + 1] in (":", "="):
            continue
        name = text[name_start : size - match.start(1)]
        before = text[name_start - 1 : name_start]
        if before == "\\":
            name = name[1:]  # the n of an escaped line end
        if (before in ("?", "&", ";") and name.lower() in _QUERY_NAMES) or name == "u0026key":
            name = "password"
        yield name, after, text[after - 1] == ":" and name.lower() == "token"


def _following(pattern: str, text: str) -> Iterator[Span]:
    """Values that come right after a match of `pattern`, whose group is their name."""
    matches = _compiled(pattern).finditer(text)
    return _values(text, ((match[1], match.end(), False) for match in matches if not match[1].startswith("no-")))


def _values(text: str, names: Iterator[Named]) -> Iterator[Span]:
    hidden_to = read_to = 0
    for name, after, may_be_prose in names:
        if after <= hidden_to or not secrecy(name):
            continue
        # A value that is no secret can hold one. Reading each inner value to its end could take quadratic time.
        offset, part = (after - 1, text[after - 1 : after + _GLANCE]) if after < read_to else (0, text)
        start, end = _value_at(part, after - offset, name)
        read_to = max(read_to, offset + end)
        if _hides(name, part, start, end, in_prose=may_be_prose and part[start - 1] not in "\"'"):
            start, hidden_to = _value_at(text, after, name) if offset else (start, end)
            yield start, hidden_to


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
