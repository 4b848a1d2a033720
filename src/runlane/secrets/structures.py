"""Secrets that only the shape of a JSON value gives away: a pair, a map of secrets, or a list of arguments."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from runlane.secrets.names import DESCRIBES_ENTRIES, Secrecy, secrecy
from runlane.secrets.rules import COMMANDS, GRAMMAR
from runlane.secrets.search import find_by
from runlane.secrets.values import compiled, is_secret

_FORM_FIELD = ("field", "label", "selector", "element")
#: The keys whose value another key can name, as in `{"field": "password", "text": ...}`, each with those other keys.
PAIRS = {
    "value": ("name", "key", *_FORM_FIELD),
    "Value": ("Name", "Key"),
    "ParameterValue": ("ParameterKey",),
    "text": (*_FORM_FIELD, "name"),
}


def has_structure(fields: dict[str, Any]) -> bool:
    """Whether anything in this module could apply to `fields`."""
    return any(key in PAIRS or isinstance(value, (dict, list)) for key, value in fields.items())


def name_in_pair(fields: dict[Any, Any], key: str, outer: str) -> str:
    """The telling name of the value under `key`, or an empty text. Another field gives it, or else the `outer` name."""
    for naming in PAIRS[key]:
        name = fields.get(naming)
        if not isinstance(name, str):
            continue
        if naming in _FORM_FIELD:
            name = compiled(r"(?i)[ _-]?(?:field|input|(?:text)?box)\Z").sub("", name[-100:])
        # Among many fields, `name` is that of a step.
        if secrecy(name) and (
            key != "text" or (_is_typed(fields[key], name) and (naming != "name" or len(fields) < 4))
        ):
            return name
    return outer if key == "value" and "name" not in fields and "key" not in fields else ""


def _is_typed(text: object, name: str) -> bool:
    """Whether `text` could have been typed into the field `name`, unlike its caption or a message about it."""
    if not isinstance(text, str) or compiled(rf"(?=.* )(?:\w+ ){{0,8}}(?:must|too|{GRAMMAR})").match(text):
        return False
    return is_secret(text, Secrecy.ALWAYS, name)


@lru_cache(maxsize=4096)
def name_of_entries(name: str) -> str:
    """For the name of a map of secrets, such as `tokens`, the name of one entry. For any other, an empty text."""
    is_plural = compiled(r"(?i)(?:token|secret|password|key)s\Z").search(name)
    return name[:-1] if is_plural and secrecy(name[:-1]) >= Secrecy.UNLESS_WORDS else ""


def describes_entries(key: object) -> bool:
    """Whether `key`, in a map of secrets, holds a setting such as the provider."""
    return bool(compiled(DESCRIBES_ENTRIES).fullmatch(str(key)))


def names_next(item: str, length: int) -> bool:
    """Whether a list item names the one after it: a flag in a command, or the first half of a header pair."""
    if len(item) > 60 or " " in item or "=" in item:
        return False
    is_flag = item.startswith("--") and not item.startswith("--no-")
    is_header = length == 2 and ("-" in item or item.isupper() or item.lower() in ("authorization", "cookie"))
    return (is_flag or (is_header and item[0] != "-")) and secrecy(item) >= Secrecy.UNLESS_WORDS


def secret_arguments(arguments: Sequence[Any]) -> dict[int, int]:
    """By its index, each of a command's `arguments` that ends in a secret, and where in the argument that starts."""
    # No shell reads these, so the signs that would end a word or a command stand for themselves.
    words = [compiled(r"""[\s|;&"'`\\]""").sub("z", each) if isinstance(each, str) else "0" for each in arguments]
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    places = ((bisect_right(starts, start) - 1, start) for start, _ in find_by(COMMANDS, " ".join(words) + " "))
    return {index: start - starts[index] for index, start in places if isinstance(arguments[index], str)}
