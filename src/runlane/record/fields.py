"""Prepares a user's fields for a row: plain, masked, and clear of the keys that the recorder writes."""

from typing import Any

from runlane.model import endings
from runlane.record.open_steps import Row
from runlane.record.values import Copier, describe_error, plain
from runlane.secrets.masker import Masker
from runlane.secrets.names import secrecy

RESUME_KEY = "_resume"
RESERVED = frozenset(
    {"name", "started_at", "duration_ms", "run_id", "span_id", "parent_span_id", "status"}
    | {"raised_at", "reused", "resumed_from", "guarded", RESUME_KEY, endings.KEY}
    | {"parent", "parent_id"}  # readers would take these for the id of a parent step
)
_ERRORS = frozenset(("error", "err"))
_MAX_REMEMBERED = 1000


class Frozen:
    """A value, with a copy of what it held when it was given."""

    __slots__ = ("copy", "exact", "value")

    def __init__(self, value: Any, copier: Copier | None = None) -> None:
        copier = copier or Copier()
        copier.exact = True
        self.value, self.copy = value, copier.copy(value)
        self.exact = copier.exact


class Cleaner:
    def __init__(self, masker: Masker | None) -> None:
        self.masker = masker
        self.ordinary_names: set[str] = set()

    def is_clean(self, name: str, fields: Row) -> bool:
        """A quick test for the usual step: scalars under familiar keys, and no secret."""
        if not self.ordinary_names.issuperset(fields):
            return False
        texts = [name]
        for value in fields.values():
            kind = type(value)
            if kind is str:
                texts.append(value)
            elif kind is float or kind is int:
                if not -1e300 < value < 1e300:
                    return False
            elif kind is not bool and value is not None:
                return False
        text = "\n".join(texts)
        if len(text) > 100_000 or not (text.isascii() or plain(text) is text):
            return False  # too long, or not valid Unicode
        masker = self.masker
        return masker is None or masker.is_clean(text)

    def value(self, value: Any) -> Any:
        return self.masker.mask(plain(value)) if self.masker else plain(value)

    def hides(self, copy: Any) -> bool:
        """Whether a plain value holds a secret."""
        return self.masker is not None and self.masker.mask(copy) != copy

    def error(self, error: object) -> Any:
        told = plain(describe_error(error) if isinstance(error, BaseException) else error)
        return self.masker.mask_error(told) if self.masker and isinstance(told, str) else self.value(told)

    def fields(self, fields: Row, frozen: dict[str, Frozen] | None = None) -> tuple[Row, list[str]]:
        """The fields as they are to be written, and the keys of those that differ from what was given."""
        copier, copies, altered = Copier(), {}, []
        for key, value in fields.items():
            copy = frozen[key] if frozen and key in frozen and frozen[key].value is value else Frozen(value, copier)
            self.remember(key)
            copies[key if key in self.ordinary_names else plain(key)] = copy.copy
            if not copy.exact:
                altered.append(key)
        row = self.masker.mask(copies) if self.masker else copies
        for key in row.keys() & _ERRORS:
            if isinstance(fields[key], (str, BaseException)):
                row[key] = self.error(fields[key])
        altered += [key for key, copy in copies.items() if row.get(key) != copy and key not in altered]
        for key in [key for key in row if key in RESERVED]:
            move_to_extra(row, key)
        return row, altered

    def remember(self, key: str) -> None:
        known = self.ordinary_names
        # `value` can be the secret that a `key` beside it names.
        if key in known or len(known) >= _MAX_REMEMBERED or key in RESERVED or key in _ERRORS or key == "value":
            return
        if not secrecy(key) and self.value(key) == key:
            known.add(key)


def move_to_extra(row: Row, key: str) -> None:
    extra = row.get("extra", {})
    if not isinstance(extra, dict) or key in extra:
        extra = {"extra": extra}
    row["extra"] = {**extra, key: row.pop(key)}
