"""Prepares a user's fields for a row: plain, masked, and clear of the keys that the recorder writes."""

from collections.abc import Iterable, Sequence
from typing import Any

from runlane.model import aliases, endings
from runlane.record.open_steps import Row
from runlane.record.values import Copier, describe_error, plain
from runlane.secrets.masker import Masker
from runlane.secrets.names import secrecy
from runlane.secrets.repeats import Repeats
from runlane.secrets.structures import name_of_entries

RESUME_KEY = "_resume"
RESERVED = frozenset(
    {"name", "started_at", "duration_ms", "run_id", "span_id", "parent_span_id", "status"}
    | {"raised_at", "reused", "resumed_from", "guarded", RESUME_KEY, endings.KEY}
    | {aliases.WIRE, aliases.CAPTURED, aliases.PAYS_FOR, aliases.COUNTS_FOR, aliases.STANDS_FOR}
    | {"parent", "parent_id"}  # readers would take these for the id of a parent step
)
TOKEN_KEYS = frozenset(("usage", "output_tokens", "completion_tokens", "input_tokens", "prompt_tokens"))
_ERRORS = frozenset(("error", "err"))
_CHUNK_KEYS = frozenset(("choices", "type", "candidates"))
#: In a stream as it was sent.
_SENT_CHUNK = "data: {"
_MAX_REMEMBERED = 1000
# The bounds of the quick look at a step's fields.
_MOST_DEPTH, _MOST_ITEMS, _MOST_CHARACTERS = 20, 2000, 100_000
_LARGEST = 1e300
# How many secrets are looked for: while steps are open, afterwards, and afterwards in errors.
_MOST_SECRETS, _KEPT_SECRETS, _KEPT_FOR_ERRORS = 4096, 16, 128


class Frozen:
    """A value, with a copy of what it held when it was given."""

    __slots__ = ("copy", "exact", "value")

    def __init__(self, value: Any, copier: Copier | None = None) -> None:
        copier = copier or Copier()
        copier.exact = True
        self.value, self.copy = value, copier.copy(value)
        self.exact = copier.exact


class Cleaner:
    """Masks what one logger writes. A secret that is found in one step is also masked in those that follow."""

    def __init__(self, masker: Masker | None) -> None:
        self.masker = masker
        #: Names of steps and fields that need neither a mask nor any other care.
        self.ordinary_names: set[str] = set()
        self._ordinary_keys: set[str] = set()  # the same for the keys within a field
        #: The keys that the recorder writes. A field with such a name goes under `extra`.
        self.reserved = RESERVED
        #: Whether secrets were found since `settle` was last called.
        self.has_learned = False
        #: Whether any field so far had one of the `TOKEN_KEYS`.
        self.has_met_tokens = False
        self._for_errors = Repeats()

    def unchanged(self, name: str, fields: Row, frozen: dict[str, Frozen] | None) -> Row | None:
        """A copy of the usual step's fields: plain data under familiar keys, with no secret. Otherwise None."""
        row = fields.copy()
        if not self.ordinary_names.issuperset(row):
            return None
        if frozen:
            for key, kept in frozen.items():
                if key in row and row[key] is kept.value:
                    if not kept.exact:
                        return None
                    row[key] = kept.copy
        names: Sequence[str] = (name,)
        texts = [] if name in self.ordinary_names else [name]
        for value in row.values():
            kind = type(value)
            if kind is str:
                texts.append(value)
            elif not ((kind is float or kind is int) and -_LARGEST < value < _LARGEST):
                texts, names = [name], [name]  # start again, at greater length
                if not self._gather(row, row.items(), texts, names, 0):
                    return None
                break
        text = "\n".join(texts)
        if len(text) > _MOST_CHARACTERS or _SENT_CHUNK in text or not (text.isascii() or plain(text) is text):
            return None  # too long, a stream, or not valid Unicode
        masker = self.masker
        return row if masker is None or masker.is_clean(text, names, row) else None

    def _gather(self, copy: Any, entries: Iterable[Any], texts: list[str], keys: list[str], depth: int) -> bool:
        """Make the shallow `copy` of a dict or list deep, and list its texts and inner keys. False if it is unusual."""
        for key, value in entries:
            kind = type(value)
            if kind is str:
                texts.append(value)
            elif kind is float or kind is int:
                if not -_LARGEST < value < _LARGEST:
                    return False
            elif kind is dict or kind is list:
                if depth > _MOST_DEPTH or len(keys) + len(value) > _MOST_ITEMS:
                    return False
                inner = copy[key] = value.copy()
                if kind is list:
                    if key == "output" and may_be_stream(inner):
                        return False
                    keys += [""] * (len(inner) + 1)
                elif (type(key) is str and name_of_entries(key)) or not self._are_ordinary(inner):
                    return False
                else:
                    keys += inner
                if not self._gather(inner, enumerate(inner) if kind is list else inner.items(), texts, keys, depth + 1):
                    return False
            elif kind is not bool and value is not None:
                return False
        return True

    def _are_ordinary(self, keys: Iterable[Any]) -> bool:
        known = self._ordinary_keys
        for key in keys:
            if type(key) is not str:
                return False
            if key not in known:
                if len(known) >= _MAX_REMEMBERED or not self._says_nothing(key):
                    return False
                known.add(key)
        return True

    def _says_nothing(self, name: str) -> bool:
        """Whether a name neither announces a secret nor holds one."""
        return not secrecy(name) and self.value(name) == name

    def value(self, value: Any) -> Any:
        """A dict of fields, or else a name or another text of the recorder's own, plain and masked."""
        copy = plain(value)
        if isinstance(value, dict):
            return self._masked(copy)
        if self.masker is None or (isinstance(copy, str) and self.masker.is_clean(copy)):
            return copy
        return self._masked({"name": copy})["name"]

    def hides(self, copy: Any) -> bool:
        """Whether a plain value holds a secret."""
        return self.masker is not None and self.masker.examine(copy).masks > 0

    def error(self, error: object) -> Any:
        told = plain(describe_error(error) if isinstance(error, BaseException) else error)
        return self._masked(told, self._for_errors)

    def settle(self) -> None:
        """Call when no step is open. Later steps are unrelated, so a weak password in them is likelier a word."""
        if self.masker:
            self.has_learned = False
            known = self.masker.known.secrets.copy()
            self._for_errors = Repeats([*self._for_errors.secrets, *known][-_KEPT_FOR_ERRORS:])
            self.masker.known = Repeats([secret for secret, is_strong in known.items() if is_strong][-_KEPT_SECRETS:])

    def _masked(self, value: Any, *also: Repeats) -> Any:
        masker = self.masker
        if masker is None:
            return value
        masked = masker.examine(value, *also)
        if masked.found:
            self.has_learned = True
            masker.known.add(masked.found)
            if len(masker.known.secrets) > 2 * _MOST_SECRETS:
                masker.known = Repeats(list(masker.known.secrets)[-_MOST_SECRETS:])
        return masked.value

    def fields(
        self, fields: Row, frozen: dict[str, Frozen] | None = None, yields: bool = False
    ) -> tuple[Row, list[str]]:
        """The fields as they are to be written, and the keys of those that differ from what was given."""
        copier, copies, altered = Copier(), {}, []
        for key, value in fields.items():
            copy = frozen[key] if frozen and key in frozen and frozen[key].value is value else Frozen(value, copier)
            self.remember(key)
            copies[key if key in self.ordinary_names else plain(key)] = copy.copy
            if not copy.exact:
                altered.append(key)
        row = self._masked({key: self._in_one_piece(copy, yields and key == "output") for key, copy in copies.items()})
        for key in row.keys() & _ERRORS:
            if isinstance(fields[key], (str, BaseException)):
                row[key] = self.error(fields[key])
        altered += [key for key, copy in copies.items() if row.get(key) != copy and key not in altered]
        for key in [key for key in row if key in self.reserved]:
            move_to_extra(row, key)
        return row, altered

    def _in_one_piece(self, copy: Any, is_yielded: bool) -> Any:
        """A stream of text in one piece, if it spells a secret across its pieces. Any other value as it is."""
        is_pieces = is_yielded and type(copy) is list and all(each is None or type(each) is str for each in copy)
        if self.masker is None or not (is_pieces or (type(copy) is str and _SENT_CHUNK in copy)):
            return copy
        from runlane.secrets.hidden import brought_out

        def mask(text: str, masker: Masker = self.masker) -> str:
            return str(masker.examine(text).value)

        if not is_pieces:
            return brought_out(copy, mask)
        pieces = list(filter(None, copy))
        masked = mask(whole := brought_out("".join(pieces), mask))
        return copy if masked == whole or masked == "".join(map(mask, pieces)) else [whole]

    def remember(self, key: str) -> None:
        known = self.ordinary_names
        if key in TOKEN_KEYS:
            self.has_met_tokens = True
        if key in known or len(known) >= _MAX_REMEMBERED or key in self.reserved or key in _ERRORS:
            return
        if self._says_nothing(key):
            known.add(key)


def may_be_stream(output: Any) -> bool:
    """Whether a value may be the chunks of a model's reply, across which a secret can lie."""
    return (
        type(output) is list and len(output) > 1 and type(output[0]) is dict and not _CHUNK_KEYS.isdisjoint(output[0])
    )


def move_to_extra(row: Row, key: str) -> None:
    extra = row.get("extra", {})
    if not isinstance(extra, dict) or key in extra:
        extra = {"extra": extra}
    row["extra"] = {**extra, key: row.pop(key)}
