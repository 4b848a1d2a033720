"""agenttrace: one object per run, whose steps have durations but no times."""

from collections.abc import Iterator

from runlane.formats.rows import Records, Row, known, model_call, other, reported_total, row, tokens, tool_call
from runlane.formats.values import Record, error_message, mapping, non_negative, objects, string


def translate(records: Records, path: str) -> Iterator[Row]:
    for position, (line, run) in enumerate(records, 1):
        if not isinstance(run.get("steps"), list):
            yield other(run, line)
            continue
        run_id = f"run-{position}"
        yield row("span", string(run.get("name")) or "run", line, run_id=run_id, span_id=run_id, **_details(run))
        steps = [_step(step, run_id, index, line) for index, step in enumerate(objects(run["steps"]), 1)]
        yield from steps
        spend = _tokens(mapping(run, "totalUsage")) | {"cost_usd": run.get("totalCostUsd")}
        yield from reported_total(spend, steps, line, run_id=run_id)


def _step(step: Record, run_id: str, index: int, line: int) -> Row:
    fields = {"run_id": run_id, "span_id": f"{run_id}.{index}", "parent_span_id": run_id, **_details(step)}
    name, usage = string(step.get("name")), mapping(step, "usage")
    # A cost of 0 is also what agenttrace writes for a model that it has no price for.
    fields["cost_usd"] = non_negative(step.get("costUsd")) or None
    if (model := string(step.get("model"))) or any(usage.values()):
        return model_call(model, line, **fields, **_tokens(usage)) | known(name=name)
    return tool_call(name, line, **fields)


def _tokens(usage: Record) -> Row:
    return tokens(usage.get("input"), usage.get("output"), usage.get("cacheRead"), usage.get("cacheWrite"))


def _details(step: Record) -> Row:
    return known(
        duration_ms=non_negative(step.get("latencyMs")),
        error=error_message(step.get("error")),
        tags=step.get("tags") or None,
        metadata=step.get("metadata") or None,
    )
