"""How a span that runlane exported carries its row, so that reading it back loses nothing.

`runlane.row` holds the row as JSON. Its arguments and output are large and have attributes of their own, so the row
only points at those.
"""

from collections.abc import Mapping
from typing import Any

from runlane.formats.rows import Row
from runlane.model import aliases, jsontext
from runlane.model.values import as_text

ROW = "runlane.row"
#: Marks the root span that an export adds to each run. That span stands for no row.
RUN_VERDICT = "runlane.run.verdict"
_TEXT, _JSON = "$text", "$json"
_CONTENT = (tuple(key for key in aliases.ARGS if key != "args_hash"), aliases.OUTPUT)


def row_attributes(row: Row, content_names: tuple[str, str]) -> dict[str, str]:
    """The attributes that carry `row`. `content_names` are those for its arguments and its output."""
    row, attributes = dict(row), {}
    for keys, name in zip(_CONTENT, content_names):
        if key := _first_key(row, keys):
            attributes[name] = as_text(row[key])
            row[key] = {_TEXT if isinstance(row[key], str) else _JSON: name}
    return attributes | {ROW: jsontext.encode(row).decode()}


def carried_row(attributes: Mapping[str, Any], trace: object, span: object, line: int) -> Row | None:
    """A span's row, settled before it was exported. None if the span is not ours, or a collector cut the row short."""
    row = _decoded(attributes.get(ROW))
    if not isinstance(row, dict):
        return None
    for keys in _CONTENT:
        if (key := _first_key(row, keys)) and isinstance(pointer := row[key], dict):
            row[key] = text = attributes.get(str(pointer.get(_TEXT) or pointer.get(_JSON)))
            if _JSON in pointer and (value := _decoded(text)) is not None:
                row[key] = value
    return row | {aliases.TRACE: trace, "call_key": f"{trace} {span}", "source_line": line}


def _first_key(row: Row, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if row.get(key) is not None:
            return key
    return None


def _decoded(text: object) -> Any:
    # A row that is too deep would make its whole file unreadable.
    if not isinstance(text, str) or jsontext.is_too_deep(b"[" + (data := text.encode(errors="replace"))):
        return None
    try:
        return jsontext.parse(data)
    except (ValueError, RecursionError):
        return None
