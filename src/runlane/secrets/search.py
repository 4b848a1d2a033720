"""Applies the rules and the vendors' shapes to a text, in time linear in its length."""

import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, repeat

from stringzilla import contains

from runlane.secrets.cues import has_cue, long_runs
from runlane.secrets.names import STEMS, Secrecy, secrecy
from runlane.secrets.rules import RULES, Rule
from runlane.secrets.shapes import SHAPES
from runlane.secrets.values import LONE_KEY, Span, compiled, is_code, is_generated, is_placeholder, is_secret, is_words

_MOST_LAYERS = 4  # of JSON inside a JSON string
_ESCAPE = r"""\x1b\[[\d;]{0,40}[mK]|\\(?:[nrt"'\\/]|u00[0-7][\da-fA-F]|x1b)"""
_ESCAPED = {"\\n": "\n", "\\r": "\r", "\\t": "\t", "\\x1b": "\x1b"}

_NO_NAME = "secret password"  # for a rule that needs none, so that `user:secret@` counts as a placeholder
_LONGEST_NAME = 80
_NAME_ALPHABET = string.ascii_letters + string.digits + "_.-"
_GLANCE = 200  # a value is judged by this much, or a text of many names and no space would take quadratic time
# A string in three quotes, in one, or in typographic ones.
_QUOTED = r"""(?sx) (?:[bfruLN@]|br|rb)? (?:
    ("{3}|'{3}) \s{0,40} (.{1,4000}?) \s{0,40} \1
  | (["'`]) ((?:\\.|(?!\3)[^\\\n])*) \3 (?!\w)
  | [“‘] ([^“‘”’\n]*) [”’]
)"""
# Up to a space, a quote, the next `name=`, a closing tag or an escape.
_BARE = r"""(?:(?![,;&|][\w.-]{1,40}[=:]|&&|</|\\[nrt"'\\u])[^\s"'`])*"""


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are in `text`, in no order and perhaps overlapping."""
    return _through_escapes(text, _MOST_LAYERS) if has_cue(text) else []


def vendor_keys(text: str) -> Iterator[Span]:
    """Where `text` holds a key that has one of the shapes."""
    done = 0
    for start, end in long_runs(text.encode("latin-1", "replace")):
        if not text[start:end].strip("0123456789abcdef-") and not text.endswith((".", "~"), 0, start):
            continue  # a hash or a UUID, as most are
        # A prefix that ends in a dot or a tilde lies before the run.
        for prefix in _prefixes().finditer(text, max(start - len("sha256~"), done), end):
            if prefix.start() >= done and (key := _shapes().match(text, prefix.start())):
                done = key.end()
                if not is_placeholder(key[0][:_GLANCE]) and not is_words(text[prefix.end() : done]):
                    yield key.span()


def find_by(rules: Sequence[Rule], text: str) -> Iterator[Span]:
    """Where some `rules` find secrets in `text`, taken as it stands."""
    lower = text.encode("ascii", "replace").lower().decode()  # unlike `text.lower()`, this keeps the length
    for rule in rules:
        if rule.cues and any(map(contains, repeat(lower), rule.cues)):
            for lead in compiled(rule.pattern).finditer(text):
                yield from _secrets_at(lead, rule, _NO_NAME, Secrecy.ALWAYS)
    done = pairs_read = 0  # how far masks and lists of cookies reach; names within those are not looked at again
    for start, end, name in _names(text, lower):
        if end <= done or not (level := secrecy(name)):
            continue
        for rule in rules:
            if rule.cues or (end < pairs_read and rule.entry) or (rule.name and not compiled(rule.name).search(name)):
                continue
            if (after := compiled(rule.pattern).match(text, end)) and _follows(rule.before, text, start):
                pairs_read = after.end() if rule.entry else pairs_read
                for span in _secrets_at(after, rule, name, level):
                    done = max(done, span[1])
                    yield span


def _through_escapes(text: str, layers: int) -> list[Span]:
    """Also search `text` without its colour codes and one layer of backslashes, as in JSON that a string holds."""
    spans = [*find_by(RULES, text), *vendor_keys(text)]
    if not layers or not (escapes := list(compiled(_ESCAPE).finditer(text))):
        return spans
    inner = _through_escapes(compiled(_ESCAPE).sub(_unescaped, text), layers - 1)
    if not inner:
        return spans
    # `removed[n]` characters went with the first n escapes, which end at `ends` in the inner text.
    removed = list(accumulate((len(each[0]) - len(_unescaped(each)) for each in escapes), initial=0))
    ends = [each.end() - gone for each, gone in zip(escapes, removed[1:])]
    starts = [each.start() - gone for each, gone in zip(escapes, removed)]
    return spans + [
        (start + removed[bisect_right(ends, start)], end + removed[bisect_left(starts, end)]) for start, end in inner
    ]


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0][0] == "\x1b":
        return ""
    return chr(int(escape[0][2:], 16)) if escape[0][1] == "u" else _ESCAPED.get(escape[0], escape[0][1])


def _names(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and text of each name that holds a stem."""
    done = 0
    stems = (stem for stem in STEMS if contains(lower, stem))
    for at in sorted(match.start() for stem in stems for match in compiled(stem).finditer(lower)):
        if at < done:
            continue
        rest = compiled(r"[a-z\d_-]*").match(lower, at)
        assert rest
        done = rest.end()
        before = text[max(at - _LONGEST_NAME, 0) : at]
        start = at - len(before) + len(before.rstrip(_NAME_ALPHABET))
        end = at + len(rest[0].rstrip("_-"))
        name = text[start:end]
        if text.endswith("://", 0, start):
            continue  # a host, or a user such as `oauth2`
        if lower[start:end] == "pass" and "user" in lower[max(start - 40, 0) : start] and text.startswith(":", end):
            name = "user pass"
        # These say little alone: `API key` is a secret, and `primary key` is not. `"key":` is most often an id.
        elif lower[start:end] in ("key", "token", "pass") and not text.startswith(('"', "'"), end):
            qualifier = compiled(r"[A-Za-z]{1,20} \Z").search(text, max(start - 21, 0), start)
            name = qualifier[0] + name if qualifier else LONE_KEY if name == "key" else f"a {name}"
        yield start, end, name


def _follows(pattern: str, text: str, at: int) -> bool:
    """Whether a match of `pattern` ends at `at`."""
    return not pattern or bool(compiled(rf"(?:{pattern})\Z").search(text, max(at - 60, 0), at))


def _secrets_at(lead: re.Match[str], rule: Rule, name: str, level: Secrecy) -> Iterator[Span]:
    """Read the value that a rule's pattern has led to, and give its place if it is a secret."""
    text, allowed = lead.string, rule.bare
    if rule.entry:
        spans = [entry.span(entry.re.groups) for entry in compiled(rule.entry).finditer(text, *lead.span(1))]
    elif lead.lastindex:
        spans = [lead.span(1)]
    elif quoted := _quoted(text, lead.end()):
        spans, allowed = [quoted], rule.quoted
    else:
        start = lead.end() + text.startswith(("'", '"'), lead.end())  # a quote that is never closed
        glance = text[start : _bare_end(text, start, start + _GLANCE)] if allowed else ""
        if glance and not is_code(glance) and is_secret(glance, min(level, allowed), name):
            yield start, _bare_end(text, start, len(text))
        return
    for start, end in spans:
        if is_secret(text[start : min(end, start + _GLANCE)], min(level, allowed), name):
            yield start, end


def _quoted(text: str, at: int) -> Span | None:
    """The inside of the string that opens at `at`. Empty if the quote there closes one, as in `input("Password: ")`."""
    quoted = compiled(_QUOTED).match(text, at)
    if quoted is None:
        return None
    start, end = quoted.span(quoted.lastindex or 0)
    glance = text[start : min(end, start + _GLANCE)]
    is_code_between = compiled(r"\s|[)\]},;+.%].*[\s(+.]|[)\]},;:]+\Z").match(glance)
    if is_code_between and (" " in glance or not is_generated(glance)):
        return start, start
    scheme = compiled("(?i)(?:bearer|basic|token) ").match(text, start, end)
    return scheme.end() if scheme else start, end


def _bare_end(text: str, start: int, limit: int) -> int:
    value = compiled(_BARE).match(text, start, limit)
    assert value
    return start + len(value[0].removesuffix("**").rstrip(".,;:?)]}>\\"))


@cache
def _prefixes() -> re.Pattern[str]:
    """A prefix at the start of a word, which can follow an escape such as `%2C`."""
    prefixes = "|".join(re.escape(prefix) for shape in SHAPES for prefix in shape.prefixes.split())
    return re.compile(rf"(?:(?<![A-Za-z\d])|(?<=\\[nrtbf])|(?<=%[\dA-F]{{2}}))(?:{prefixes})", re.ASCII)


@cache
def _shapes() -> re.Pattern[str]:
    keys = (f"(?:{'|'.join(map(re.escape, shape.prefixes.split()))}){shape.rest}" for shape in SHAPES)
    return re.compile("|".join(keys), re.ASCII)
