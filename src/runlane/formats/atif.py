"""The Agent Trajectory Interchange Format, which Harbor writes: one document per run."""

from collections.abc import Iterator

from runlane.formats.harbor import harbor_outcome
from runlane.formats.lanes import lane_name, spawn_id
from runlane.formats.rows import Records, Row, inclusive_tokens, known, other, reported_total, result_error
from runlane.formats.transcript import Transcript, attach, priced_in_total
from runlane.formats.values import Record, first, identifier, instant, mapping, non_negative, objects, string, text_of
from runlane.messages.content import attachments_of, read_content
from runlane.messages.rows import message_fields

# The format has no field for these, so each of Harbor's agents has a name of its own for them.
_CACHE_WRITES = (
    "cache_creation_input_tokens",
    "cache_write_tokens",
    "cache_write_input_tokens",
    "input_cache_creation",
)


def translate(records: Records, path: str) -> Iterator[Row]:
    for line, record in records:
        if isinstance(record.get("steps"), list):
            transcript = Transcript(run_id=string(record.get("session_id")))
            rows = list(_trajectory(record, transcript, line))
            if _is_whole(record):
                rows += reported_total(_totals(record), rows, line, **transcript.shared)
            yield from rows + harbor_outcome(path, line, rows, transcript.shared)
        else:
            yield other(record, line)


def _trajectory(run: Record, transcript: Transcript, line: int) -> Iterator[Row]:
    model, steps = string(mapping(run, "agent").get("model_name")), objects(run.get("steps"))
    spawners: dict[str | None, Row] = {}
    for step in steps:
        spawners |= _read_step(transcript, step, model, line)
    # The totals also hold earlier files and subagents, so they serve only where the steps have no figures.
    if not any(any(_spend(mapping(step, "metrics")).values()) for step in steps) and (spend := _totals(run)):
        transcript.add(known(kind="span", name="total", msg="run total", model=model, **spend), line, None)

    subagents = []
    for position, child in enumerate(objects(run.get("subagent_trajectories")), 1):
        spawner = spawners.get(string(child.get("trajectory_id")))
        parent = spawner and spawner.setdefault("span_id", spawn_id(child["trajectory_id"]))
        lane = lane_name(string(mapping(child, "agent").get("name")), str(position))
        subagents.append((child, Transcript(run_id=transcript.shared.get("run_id"), lane=lane, parent_span_id=parent)))
    yield from priced_in_total(transcript.finish())
    for child, own in subagents:
        yield from _trajectory(child, own, line)


def _read_step(transcript: Transcript, step: Record, model: str | None, line: int) -> dict[str | None, Row]:
    """Add a step. Returns the rows that started subagents, by the subagent's id."""
    source, time, said = (
        string(step.get("source")),
        instant(step.get("timestamp")),
        read_content("user", step.get("message")),
    )
    said.thinking = string(step.get("reasoning_content")) or ""
    if step.get("is_copied_context"):  # done, and counted, in the file that this one continues
        transcript.tell("context", said, line, time)
        return {}
    if source != "agent":
        transcript.tell(source or "system", said, line, time).update(_spend(mapping(step, "metrics")))
    elif step.get("llm_call_count") != 0:
        reply = transcript.reply(string(step.get("model_name")) or model, line, time)
        reply |= message_fields(said) | _spend(mapping(step, "metrics"))
    for call in objects(step.get("tool_calls")):
        call_id, tool = identifier(call.get("tool_call_id")), string(call.get("function_name"))
        transcript.call(call_id, tool, call.get("arguments"), line, time)

    spawners: dict[str | None, Row] = {}
    for result in objects(mapping(step, "observation").get("results")):
        row = transcript.answer(identifier(result.get("source_call_id")), text_of(result.get("content")), line, None)
        attach(row, attachments_of(result.get("content")))
        if first(mapping(result, "extra"), "is_error", "tool_result_is_error"):
            row["error"] = row.get("output", "the tool failed")
        elif mapping(result, "extra").get("is_error") is None and row["kind"] == "tool_call":
            row |= result_error(row.get("output"))
        if references := objects(result.get("subagent_trajectory_ref")):
            row["subagents"] = [first(ref, "trajectory_path", "trajectory_id", "session_id") for ref in references]
            spawners |= {own_id: row for ref in references if (own_id := string(ref.get("trajectory_id")))}
    return spawners


def _is_whole(run: Record) -> bool:
    """Whether all that a run's totals cover is in its own file."""
    steps = objects(run.get("steps"))
    results = (result for step in steps for result in objects(mapping(step, "observation").get("results")))
    references = (each for result in results for each in objects(result.get("subagent_trajectory_ref")))
    has_other_files = any(each.get("trajectory_path") for each in references)
    return not has_other_files and not any(step.get("is_copied_context") for step in steps)


def _totals(run: Record) -> Row:
    return _spend({key.removeprefix("total_"): value for key, value in mapping(run, "final_metrics").items()})


def _spend(metrics: Record) -> Row:
    extra = {key.removeprefix("total_"): value for key, value in mapping(metrics, "extra").items()}
    written = first(extra, *_CACHE_WRITES)
    prompt, output, cached = (metrics.get(f"{kind}_tokens") for kind in ("prompt", "completion", "cached"))
    return known(cost_usd=non_negative(metrics.get("cost_usd")) or None) | inclusive_tokens(
        prompt, output, cached, written
    )
