"""LangSmith's runs, as its API, SDK and exports give them, or as the `post` and `patch` that a tracer sends."""

import ast
from collections.abc import Iterator
from typing import Any

import msgspec

from runlane.formats.outcomes import score_rows
from runlane.formats.rows import Records, Row, inclusive_tokens, known, other, usage_tokens
from runlane.formats.spans import span_row
from runlane.formats.trace_exports import account, exported_fields, settled, utc_times
from runlane.formats.values import Record, first, mapping, objects, parsed, string

_ROLES = {"llm": "llm", "embedding": "embedding", "tool": "tool"}


def translate(records: Records, path: str) -> Iterator[Row]:
    runs: dict[str, tuple[int, Record]] = {}
    for line, record in records:
        found = objects(record.get("runs")) or [record]
        for run in found:  # grows as it goes
            if id := string(first(run, "id", "run_id")):
                first_line, earlier = runs.get(id, (line, {}))
                runs[id] = first_line, earlier | known(**run)
                place = {"parent_run_id": id, "trace_id": run.get("trace_id")}
                found += [place | known(**child) for child in objects(run.get("child_runs"))]
            else:
                yield other(run, line)
    spans = [_span(id, run, line) for id, (line, run) in runs.items()]
    scores = [
        score
        for span, (line, run) in zip(spans, runs.values())
        for score in score_rows(_feedback(run), line, run_id=span.get("run_id"))
    ]
    yield from settled(spans, scores)


def _span(id: str, run: Record, line: int) -> Row:
    role, extra = _ROLES.get(str(run.get("run_type")), "chain"), mapping(run, "extra")
    given, output = parsed(run.get("inputs")), parsed(run.get("outputs"))
    about, settings = mapping(extra, "metadata"), mapping(extra, "invocation_params")
    used = usage_tokens(mapping(output).get("usage_metadata") or about.get("usage_metadata"))
    if list(mapping(output)) == ["output"]:
        output = output["output"]
    if role == "tool":
        given = _arguments(given)
    attributes = known(metadata=about or None, **{"gen_ai.tool.definitions": settings.get("tools")})
    fields = exported_fields(string(run.get("name")) or "run", role, attributes, given, output)
    if "input_tokens" not in fields:
        cached = mapping(run, "prompt_token_details")
        counts = (
            run.get("prompt_tokens"),
            run.get("completion_tokens"),
            cached.get("cache_read"),
            cached.get("cache_creation"),
        )
        used = used or inclusive_tokens(*counts)
    model = string(about.get("ls_model_name") or first(settings, "model", "model_name"))
    account(fields, model, used, run.get("total_cost"))
    error = string(run.get("error")) or ("error" if run.get("status") == "error" else None)
    times = utc_times(run.get("start_time"), run.get("end_time"))
    parent = string(run.get("parent_run_id"))
    return span_row(fields, string(run.get("trace_id")), id, parent, line, **times, error=error)


def _arguments(given: Any) -> Any:
    """LangChain logs a tool's arguments as the text of a Python dict."""
    if list(mapping(given)) != ["input"] or not isinstance(given["input"], str):
        return given
    try:
        value = ast.literal_eval(given["input"])
        return msgspec.json.decode(msgspec.json.encode(value)) if isinstance(value, dict) else given
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return parsed(given["input"])


def _feedback(run: Record) -> Record:
    return {name: mapping(stats).get("avg") for name, stats in mapping(run, "feedback_stats").items()}
