"""What a request says where a recorded one has masks. That may be a secret which only the recording knew."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from runlane.compare.lcs import common, numbered
from runlane.secrets.masker import MASK
from runlane.secrets.names import Secrecy

_LONGEST_PHRASE = 12  # in words
_WORD = re.compile(rf"{re.escape(MASK)}|\w+|\0")
_PIECE = re.compile(r"""[^\s\0"',;()<>]*[^\s\0"',;()<>.:?]""")


def under_masks(recorded: Iterable[Any], asked: Iterable[Any]) -> Iterator[tuple[str, Secrecy]]:
    """The texts in the JSON values `asked` that stand where `recorded` has a mask, and how surely each is a secret."""
    for old, new in _unlike_stretches("\0".join(_texts(recorded)), "\0".join(_texts(asked))):
        before, mask, after = old.partition(MASK)
        if not mask:
            continue
        text = new.removeprefix(before).removesuffix(after)
        if new == before + text + after and len(text.split()) <= _LONGEST_PHRASE:
            yield text, Secrecy.ALWAYS
        else:  # words beside the mask have changed too, or there are several masks
            yield from ((piece, Secrecy.UNLESS_WORDS) for piece in _PIECE.findall(text))


def _unlike_stretches(old: str, new: str) -> Iterator[tuple[str, str]]:
    """What two texts have between each of their common words and the next."""
    old_words, new_words = list(_WORD.finditer(old)), list(_WORD.finditer(new))
    old_at = new_at = 0
    for a, b in common(*numbered([word[0] for word in old_words], [word[0] for word in new_words])):
        yield old[old_at : old_words[a].start()], new[new_at : new_words[b].start()]
        old_at, new_at = old_words[a].end(), new_words[b].end()
    yield old[old_at:], new[new_at:]


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):
            yield from _texts(part for item in sorted(value.items()) for part in item)
        elif isinstance(value, list):
            yield from _texts(value)
        else:
            yield str(value)
