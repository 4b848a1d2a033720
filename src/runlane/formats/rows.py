"""The rows that translators write."""

from collections.abc import Iterable
from typing import Any

from runlane.formats.values import Record, count

Row = dict[str, Any]
Records = Iterable[tuple[int, Record]]


def known(**fields: Any) -> Row:
    """These fields, less the ones that are None."""
    return {key: value for key, value in fields.items() if value is not None}


def row(kind: str, name: str | None, line: int, **fields: Any) -> Row:
    return known(kind=kind, name=name, **fields, source_line=line)


def tool_call(tool: str | None, line: int, **fields: Any) -> Row:
    tool = tool or "unknown"
    return row("tool_call", tool, line, tool=tool, **fields)


def model_call(model: str | None, line: int, **fields: Any) -> Row:
    """A response. It always names a model, so that one which the log leaves out is counted as unpriced."""
    model = model or "unknown"
    return row("model_call", model, line, model=model, **fields)


def tokens(fresh: object, output: object, cache_read: object = None, cache_write: object = None) -> Row:
    """Token fields from counts whose input leaves out the cached tokens, as ours does."""
    return known(
        input_tokens=count(fresh),
        output_tokens=count(output),
        cache_read_tokens=count(cache_read),
        cache_write_tokens=count(cache_write),
    )
