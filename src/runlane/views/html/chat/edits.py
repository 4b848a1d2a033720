"""The changes to files that a tool call asks for, as lines of a diff. They are known by the arguments' shape."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

from runlane.conversation.changes import same_start

_PATH = ("file_path", "filePath", "path", "absolute_path", "target_file", "filename")
_OLD_AND_NEW = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
)
_WHOLE = ("content", "contents", "file_text")
_WRITES = re.compile(r"write|create|edit", re.IGNORECASE)
_WORDS = re.compile(r"\w+|\W")
_PATCH_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.*)")
_BEGIN, _END = "*** Begin Patch\n", "\n*** End Patch"
_SEARCH, _DIVIDER, _REPLACE = "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"
GAP = "@"
#: Stands for a patch within a longer command.
THE_PATCH = "[the patch]"


class DiffLine(NamedTuple):
    #: "+", "-", " ", or `GAP` between two places in a file.
    sign: str
    text: str


class FileEdit(NamedTuple):
    path: str
    #: "edit", "write", "add" or "delete". What a write replaces is not in the call.
    verb: str
    lines: list[DiffLine]


def file_edits(tool: str, arguments: Any) -> tuple[list[FileEdit], Any]:
    """The edits in a call's arguments, and the arguments that those do not show."""
    if not isinstance(arguments, dict):
        return _patches(arguments)
    path_key = next((key for key in _PATH if isinstance(arguments.get(key), str)), None)
    if path_key and (found := _changed_lines(tool, arguments)):
        verb, lines, keys = found
        rest = {key: value for key, value in arguments.items() if key not in (path_key, *keys)}
        return [FileEdit(arguments[path_key], verb, lines)], rest
    edits, rest = [], {}
    for key, value in arguments.items():
        patched, left = _patches(value)
        edits += patched
        if left is not None or not patched:
            rest[key] = left
    return edits, rest


def changed_span(old: str, new: str) -> tuple[int, int]:
    """How many characters of whole words two lines begin with in common, and how many of the others they end with."""
    one, other = _WORDS.findall(old), _WORDS.findall(new)
    start = same_start(one, other)
    end = same_start(one[start:][::-1], other[start:][::-1])
    return len("".join(one[:start])), len("".join(one[len(one) - end :]))


def _changed_lines(tool: str, arguments: dict[str, Any]) -> tuple[str, list[DiffLine], tuple[str, ...]] | None:
    """The verb, the lines, and the keys that they were read from."""
    if keys := _pair_keys(arguments):
        return "edit", _compared(*(arguments[key] for key in keys)), keys
    several = arguments.get("edits")
    if isinstance(several, list) and several and all(map(_pair_keys, several)):
        return "edit", [line for at, each in enumerate(several) for line in _one_of_several(at, each)], ("edits",)
    for key, value in arguments.items():
        if isinstance(value, str) and value.lstrip().startswith(_SEARCH):
            return "edit", list(_search_and_replace(value)), (key,)
        if isinstance(value, str) and key in _WHOLE and _WRITES.search(tool):
            return "write", [DiffLine("+", line) for line in _lines(value.removesuffix("\n"))], (key,)
    return None


def _pair_keys(edit: Any) -> tuple[str, ...]:
    pairs = _OLD_AND_NEW if isinstance(edit, dict) else ()
    return next((keys for keys in pairs if all(isinstance(edit.get(key), str) for key in keys)), ())


def _one_of_several(at: int, edit: dict[str, Any]) -> list[DiffLine]:
    """Whatever else an edit says, such as to replace every match, stands above its lines."""
    keys = _pair_keys(edit)
    options = ", ".join(f"{key}: {value}" for key, value in edit.items() if key not in keys and value)
    return [DiffLine(GAP, options)] * bool(at or options) + _compared(*(edit[key] for key in keys))


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _compared(old: str, new: str) -> list[DiffLine]:
    if all(text.endswith("\n") or not text for text in (old, new)):
        return _compared_lines(old.split("\n")[:-1], new.split("\n")[:-1])
    return _compared_lines(_lines(old), _lines(new))


def _compared_lines(old: list[str], new: list[str]) -> list[DiffLine]:
    lines: list[DiffLine] = []
    old_at = new_at = 0
    for same in Indel.opcodes(old, new).as_matching_blocks():
        lines += (DiffLine("-", line) for line in old[old_at : same.a])
        lines += (DiffLine("+", line) for line in new[new_at : same.b])
        old_at, new_at = same.a + same.size, same.b + same.size
        lines += (DiffLine(" ", line) for line in old[same.a : old_at])
    return lines


def _search_and_replace(blocks: str) -> Iterator[DiffLine]:
    for at, block in enumerate(blocks.split(_SEARCH)[1:]):
        old, _, new = block.partition(_REPLACE)[0].partition(f"\n{_DIVIDER}\n")
        yield from [DiffLine(GAP, "")] * bool(at)
        yield from _compared_lines(_lines(old.removeprefix("\n")), _lines(new.removesuffix("\n")))


def _patches(value: Any) -> tuple[list[FileEdit], Any]:
    """The edits of Codex's patch in a text or in a command's words, and what stands around it, if anything."""
    if isinstance(value, list):
        found = [_patches(word) if isinstance(word, str) else ([], word) for word in value]
        edits = [edit for each, _ in found for edit in each]
        return edits, [left for _, left in found if left is not None] if edits else value
    if not isinstance(value, str):
        return [], value
    before, _, rest = value.partition(_BEGIN)
    patch, is_whole, after = rest.partition(_END)
    if not (is_whole and _PATCH_FILE.match(patch)):
        return [], value
    edits = []
    for line in patch.split("\n"):
        if named := _PATCH_FILE.match(line):
            edits.append(FileEdit(named[2], named[1].lower().replace("update", "edit"), []))
        elif line[:1] in "+- ":
            edits[-1].lines.append(DiffLine(line[:1] or " ", line[1:]))
        elif line != "@@" or edits[-1].lines:
            edits[-1].lines.append(DiffLine(GAP, line.removeprefix("@@").removeprefix("***").strip()))
    return edits, f"{before}{THE_PATCH}{after}" if (before + after).strip() else None
