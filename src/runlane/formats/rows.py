"""The rows that translators write."""

from collections.abc import Iterable
from typing import Any

from runlane.formats.detect import is_ours
from runlane.formats.values import Record, count, first, mapping, string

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


def inclusive_tokens(whole_input: object, output: object, cache_read: object, cache_write: object = None) -> Row:
    """Token fields from counts whose input contains the cached tokens."""
    used = tokens(whole_input, output, cache_read, cache_write)
    read, write = used.get("cache_read_tokens", 0), used.get("cache_write_tokens", 0)
    # Some writers promise an inclusive count and leave out the writes, or all of it. Only the sizes give that away.
    for cached in (read + write, read):
        if used.get("input_tokens", -1) >= cached:
            used["input_tokens"] -= cached
            break
    return used


def usage_tokens(usage: Record) -> Row:
    """Token fields from an API's `usage` object: OpenAI's two shapes and their imitators, or Anthropic's."""
    flat = usage | mapping(usage, "prompt_tokens_details") | mapping(usage, "input_tokens_details")
    output = first(usage, "completion_tokens", "output_tokens")
    read = first(flat, "cached_tokens", "cached_input_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")
    write = first(flat, "cache_write_tokens", "cache_write_input_tokens", "cache_creation_input_tokens")
    if "prompt_tokens" not in usage and ("cache_read_input_tokens" in usage or "cache_creation_input_tokens" in usage):
        return tokens(usage.get("input_tokens"), output, read, write)
    return inclusive_tokens(first(usage, "prompt_tokens", "input_tokens"), output, read, write)


def unchanged(record: Record, line: int) -> Row:
    return {**record, "source_line": line}


def other(record: Record, line: int, **fields: Any) -> Row:
    """A record that we do not understand. It is nested whole, so that none of it reads as a call, cost or failure."""
    if is_ours(record):
        return unchanged(record, line)
    return row("other", string(record.get("type")), line, **fields, record=record)


def exit_error(code: object, output: object) -> str | None:
    """The error of a command that exited with `code`, with the last line that it printed."""
    if type(code) is not int or code == 0:
        return None
    last = output.strip().rpartition("\n")[2].strip()[:300] if isinstance(output, str) else ""
    return f"exit code {code}: {last}" if last else f"exit code {code}"
