"""The rows that translators write."""

from collections.abc import Iterable, Sequence
from typing import Any

from runlane.formats.detect import is_ours
from runlane.messages.results import flagged_error
from runlane.messages.usage import exclusive_usage, inclusive_usage, read_usage, usage_fields
from runlane.model import aliases, rules
from runlane.model.loose import Record, first, non_negative, string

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
    return usage_fields(exclusive_usage(fresh, output, cache_read, cache_write))


def inclusive_tokens(whole_input: object, output: object, cache_read: object, cache_write: object = None) -> Row:
    """Token fields from counts whose input contains the cached tokens."""
    return usage_fields(inclusive_usage(whole_input, output, cache_read, cache_write))


def usage_tokens(usage: object) -> Row:
    """Token fields from an API's `usage` object."""
    return usage_fields(read_usage(usage))


def reported_total(spend: Row, parts: Sequence[Row], line: int, **fields: Any) -> list[Row]:
    """A row for the total `spend` that a log states beside its `parts`, unless those plainly add up to it."""
    stated = {name: amount for name, amount in spend.items() if non_negative(amount)}
    sums = {name: sum(non_negative(part.get(name)) or 0 for part in parts) for name in stated}
    if all(abs(stated[name] - sums[name]) < 1e-9 for name in stated):
        return []
    ended = next((part["started_at"] for part in reversed(parts) if "started_at" in part), None)
    return [row(rules.TOTAL, None, line, started_at=ended, **stated, **fields)]


def reported_cost(run: Row, steps: Sequence[Row], line: int) -> list[Row]:
    """As `reported_total`, for rows with their user's own keys, where the cost of `run` was set aside as a total."""
    stated = {"cost_usd": first(run, *(f"total_{key}" for key in aliases.COST))}
    parts = [{"cost_usd": first(step, *aliases.COST)} for step in steps]
    return reported_total(stated, parts, line, run_id=run.get("run_id"), lane=run.get("lane"))


def result_error(output: object) -> Row:
    """The `error` of a tool call whose result flags itself."""
    return known(error=flagged_error(output))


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
