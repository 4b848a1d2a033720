"""How two steps' facts differ: field by field, and word by word within a field."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from runlane.compare.content import FACTS, Facts
from runlane.compare.lcs import common, numbered
from runlane.model import rules
from runlane.model.values import as_text
from runlane.secrets.masker import MASK

Words = list[tuple[Literal["equal", "removed", "added"], str]]

_ABSENT: Any = msgspec.UNSET
#: A plain word is far likelier to be a change than a secret.
_SECRET = r"(?![A-Za-z][a-z]*[.!]*\Z)[\w.~+/=!@#$%^*-]{8,}"
_WORD = r"\[masked\]|[\u2e80-\ud7ff]|\d+(?:\.\d+)+|[^\W\u2e80-\ud7ff]+|\s+|."


class FieldChange(msgspec.Struct):
    """One value that differs, with its secrets masked. A side that lacks the field is `msgspec.UNSET`."""

    #: Such as `model`, `status`, `error`, `args.query` or `prompt`.
    field: str
    old: Any = _ABSENT
    new: Any = _ABSENT

    @property
    def words(self) -> Words:
        """Both values as one text, in stretches that are `equal`, `removed` or `added`."""
        quoted = _ABSENT not in (self.old, self.new) and isinstance(self.old, str) != isinstance(self.new, str)
        return word_diff(_spelled(self.old, quoted), _spelled(self.new, quoted))


def _spelled(value: Any, quoted: bool) -> str:
    if value is _ABSENT:
        return ""
    return f'"{value}"' if isinstance(value, str) and (quoted or not value) else as_text(value)


def field_changes(old: Facts, new: Facts) -> list[FieldChange]:
    changes: list[FieldChange] = []
    for fact in FACTS:
        if fact in old or fact in new:
            default = {"status": rules.OK, "fields": {}}.get(fact, _ABSENT)
            changes += differences("" if fact == "fields" else fact, old.get(fact, default), new.get(fact, default))
    if old.get("status") != new.get("status"):  # a kind such as budget_denied would say it twice
        return [change for change in changes if change.field != "kind"]
    return changes


def differences(path: str, old: Any, new: Any) -> Iterator[FieldChange]:
    """The values that differ, at any depth below `path`. A mask is equal to any secret that it could hide."""
    waiting = [(path, old, new)]
    while waiting:
        path, old, new = waiting.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            inner = [(key, old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in {**old, **new}]
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            inner = [(str(index), *items) for index, items in enumerate(zip(old, new))]
        else:
            if not _is_same(old, new):
                yield FieldChange(path, old, new)
            continue
        waiting += [(f"{path}.{key}" if path else key, a, b) for key, a, b in reversed(inner)]


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, str) and isinstance(new, str):
        return old == new or _could_hide(old, new) or _could_hide(new, old)
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _could_hide(masked: str, text: str) -> bool:
    """A secret that was known from the environment where a snapshot was made may be unknown here."""
    if MASK not in masked:
        return False
    hidden, shown = (re.split(r"(\s+)", each) for each in (masked, text))
    return len(hidden) == len(shown) and all(map(_word_could_hide, hidden, shown))


def _word_could_hide(masked: str, word: str) -> bool:
    before, mask, after = masked.partition(MASK)
    if not mask or masked == word:
        return masked == word
    secret = word[len(before) : len(word) - len(after)]
    return word.startswith(before) and word.endswith(after) and bool(re.fullmatch(_SECRET, secret))


def word_diff(old: str, new: str) -> Words:
    before, after = re.findall(_WORD, old), re.findall(_WORD, new)
    pieces: list[list[list[str]]] = []  # each is what was removed, what was added, and the equal words after them
    old_at = new_at = 0
    for a, b in [*common(*numbered(before, after)), (len(before), len(after))]:
        if a > old_at or b > new_at or not pieces:
            # Two edits with only a space between them read better as one.
            if pieces and any(pieces[-1][:2]) and "".join(pieces[-1][2]).isspace():
                removed, added, space = pieces.pop()
                removed += space
                added += space
            else:
                removed, added = [], []
            removed += before[old_at:a]
            added += after[new_at:b]
            pieces.append([removed, added, []])
        pieces[-1][2] += before[a : a + 1]
        old_at, new_at = a + 1, b + 1
    words: Words = []
    for removed, added, equal in pieces:
        words += [("removed", "".join(removed)), ("added", "".join(added)), ("equal", "".join(equal))]
    return [word for word in words if word[1]]
