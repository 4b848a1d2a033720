"""The fields of a changed step, as the diff page draws them."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runlane.compare.lcs import common, numbered
from runlane.compare.words import FieldChange, Words, differences
from runlane.model.values import as_text
from runlane.views.html.fitting import Fitter, fair_share

_ABSENT: Any = msgspec.UNSET
#: A shorter list reads well as one line.
_LONGEST_INLINE = 80


def by_item(changes: Iterable[FieldChange]) -> Iterator[FieldChange]:
    """The same changes, with a list that grew or shrank taken apart into the items that differ."""
    for change in changes:
        if isinstance(change.old, list) and isinstance(change.new, list) and _has_structure(change):
            yield from by_item(_item_changes(change.field, change.old, change.new))
        else:
            yield change


def field_data(change: FieldChange, fitter: Fitter, room: int) -> dict[str, Any]:
    """The `words` of both sides, or the `old` or `new` value of an object or list that only one side has."""
    if _ABSENT in (change.old, change.new) and _has_structure(change):
        return {side: fitter.fit(value, room) for side, value in (("old", change.old), ("new", change.new)) if value}
    return {"words": _fitted(change.words, fitter, room)}


def _has_structure(change: FieldChange) -> bool:
    nested = [value for value in (change.old, change.new) if isinstance(value, (dict, list)) and value]
    return any(
        isinstance(value, dict) or isinstance(value[0], (dict, list)) or len(as_text(value)) > _LONGEST_INLINE
        for value in nested
    )


def _item_changes(path: str, old: list[Any], new: list[Any]) -> Iterator[FieldChange]:
    """An item is named by its place in the new list, if it is in that."""
    equal = common(*numbered(list(map(_spelled, old)), list(map(_spelled, new))))
    old_at = new_at = 0
    for old_end, new_end in [*equal, (len(old), len(new))]:
        while old_at < old_end or new_at < new_end:
            surplus = (old_end - old_at) - (new_end - new_at)
            if old_at < old_end and new_at < new_end and (not surplus or _role(old[old_at]) == _role(new[new_at])):
                yield from differences(f"{path}.{new_at}", old[old_at], new[new_at])
                old_at, new_at = old_at + 1, new_at + 1
            elif surplus > 0:
                yield FieldChange(f"{path}.{old_at}", old=old[old_at])
                old_at += 1
            else:
                yield FieldChange(f"{path}.{new_at}", new=new[new_at])
                new_at += 1
        old_at, new_at = old_end + 1, new_end + 1


def _spelled(item: Any) -> str:
    return as_text([item])


def _role(item: Any) -> Any:
    return item.get("role") if isinstance(item, dict) else None


def _fitted(words: Words, fitter: Fitter, room: int) -> Words:
    share = fair_share([len(text) for _, text in words], room)
    return [(op, _both_ends(text, fitter, share) if op == "equal" else fitter.cut(text, share)) for op, text in words]


def _both_ends(text: str, fitter: Fitter, room: int) -> str:
    """An equal stretch is cut in its middle, as its ends are what lies beside the edits."""
    text = fitter.cut(text, len(text))
    end = len(text) - min(len(text), max(room // 2, _LONGEST_INLINE))
    return fitter.cut(text[:end], max(room // 2, _LONGEST_INLINE)) + text[end:]
