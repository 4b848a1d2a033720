"""Secrets that no one text of a value spells out: those across the chunks of a stream, or behind Markdown's escapes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from runlane.model import jsontext

#: One of these is in the JSON of any value that `brought_out` changes, however often that was quoted.
CUES = (b"delta", b"candidates", b"AIMessageChunk", b'"done', rb"\\_")

_STREAM_KEYS = frozenset(("delta", "contentBlockDelta", "candidates"))
#: The keys under which a chunk has its piece of a text, at any depth.
_PIECES = frozenset(
    ("content", "text", "delta", "response", "refusal", "thinking", "reasoning", "reasoning_content")
) | {"arguments", "args", "input", "partial_json"}
#: These tell the texts of one stream apart.
_WHICH = ("index", "output_index", "content_index", "summary_index", "contentBlockIndex", "thought")
_EVENT = re.compile(r"^(data: ?)?([{\[].*[}\]])(?=\r?$)", re.MULTILINE)
_DEEPEST = 32

Mask = Callable[[str], str]


def brought_out(value: Any, mask: Mask, depth: int = 0) -> Any:
    """`value` with each such secret spelled out, for a masker to find. It is the same object if there is none.

    The first piece of a stream's text then holds all of it, and the others are empty.
    """
    if isinstance(value, str):
        return _in_text(value, mask, depth)
    if not isinstance(value, (dict, list)) or depth > _DEEPEST:
        return value
    members = value.values() if isinstance(value, dict) else _gathered(value, mask)
    shown = [brought_out(member, mask, depth + 1) for member in members]
    if all(new is old for new, old in zip(shown, value.values() if isinstance(value, dict) else value)):
        return value
    return dict(zip(value, shown)) if isinstance(value, dict) else shown


def _in_text(text: str, mask: Mask, depth: int) -> str:
    if "\\_" in text and mask(plain := text.replace("\\_", "_")) != mask(text).replace("\\_", "_"):
        text = plain
    if '"' not in text or not any(cue.decode() in text for cue in CUES[:-1]):
        return text
    # A stream as it was sent has a chunk on each line. One that was logged as JSON text is a single such line.
    lines = [(found, value) for found in _EVENT.finditer(text) if (value := _parsed(found[2])) is not None]
    values = [value for _, value in lines]
    if (shown := brought_out(values, mask, depth + 1)) is values:
        return text
    for (found, _), value in reversed(list(zip(lines, shown))):
        text = text[: found.start(2)] + jsontext.encode(value).decode() + text[found.end(2) :]
    return text


def _parsed(text: str) -> Any:
    data = text.encode(errors="replace")
    try:
        return None if jsontext.is_too_deep(data) else jsontext.parse(data)
    except ValueError:
        return None


def _gathered(items: list[Any], mask: Mask) -> list[Any]:
    if len(items) < 2 or not any(map(_is_chunk, items)):
        return items
    texts = defaultdict(list)
    for which, holder, key in _pieces(items, ()):
        texts[which].append(holder[key])
    if not (hiding := {which for which, pieces in texts.items() if _hides_a_secret(pieces, mask)}):
        return items
    copy = jsontext.parse(jsontext.encode(items))
    for which, holder, key in _pieces(copy, ()):
        if which in hiding:
            holder[key] = "".join(texts.pop(which, ()))
    return list(copy)


def _hides_a_secret(pieces: list[str], mask: Mask) -> bool:
    whole = "".join(pieces).replace("\\_", "_")
    return (masked := mask(whole)) != whole and masked != "".join(map(mask, pieces))


def _is_chunk(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    choices = item["choices"] if isinstance(item.get("choices"), list) else ()
    return (
        not _STREAM_KEYS.isdisjoint(item)
        or any(isinstance(choice, dict) and "delta" in choice for choice in choices)
        or item.get("type") == "AIMessageChunk"
        or item.keys() >= {"model", "done"}
    )


def _pieces(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any], str]]:
    """Each piece of text in some chunks: which text it belongs to, and the object and key that hold it."""
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item, path)
    elif isinstance(value, dict) and len(path) < _DEEPEST:
        path = (*path, str([value.get(key) for key in _WHICH]))
        if isinstance(value.get("delta"), str):  # only its type tells a reply's text from its reasoning
            path = (*path, str(value.get("type")))
        for key, member in value.items():
            if isinstance(member, str) and key in _PIECES and member:
                yield (*path, key), value, key
            elif isinstance(member, (dict, list)):
                yield from _pieces(member, (*path, key))
