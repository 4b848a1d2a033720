"""agentsnap: a run's input, tool calls and output, with no times."""

from collections.abc import Iterator

from runlane.formats.rows import Records, Row, other, row, tool_call
from runlane.formats.values import error_message, objects, string


def translate(records: Records, path: str) -> Iterator[Row]:
    for position, (line, run) in enumerate(records, 1):
        if not isinstance(run.get("tools"), list):
            yield other(run, line)
            continue
        run_id = f"run-{position}"
        yield row(
            "span",
            "run",
            line,
            run_id=run_id,
            span_id=run_id,
            model=string(run.get("model")),
            args=run.get("input"),
            output=run.get("output"),
            error=error_message(run.get("error")),
        )
        for index, call in enumerate(objects(run["tools"]), 1):
            yield tool_call(
                string(call.get("name")),
                line,
                run_id=run_id,
                span_id=f"{run_id}.{index}",
                parent_span_id=run_id,
                args=call.get("args"),
                output=call.get("result"),
                result_hash=call.get("result_hash"),
                error=error_message(call.get("error")),
            )
