"""Inspect's logs, as JSON or as the members of an `.eval` archive: a header, and for each sample its events."""

from collections.abc import Iterator

from runlane.formats.inspect_calls import SampleCalls, spent
from runlane.formats.outcomes import closing, graded, missing_end, score_rows
from runlane.formats.rows import Records, Row, known, other, row, tool_call
from runlane.formats.spans import settle
from runlane.formats.stated_totals import StatedTotals
from runlane.formats.values import (
    Record,
    elapsed_ms,
    error_message,
    instant,
    mapping,
    objects,
    string,
    text_of,
)
from runlane.model import rules

#: A plan's settings and a dataset's metadata may hold any words.
ONLY_MENTIONED = ("tool", "cost_usd", "error")

_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}


def translate(records: Records, path: str) -> Iterator[Row]:
    headers: list[tuple[int, Record]] = []
    errors: list[object] = []
    for line, record in records:
        if "eval" in record:
            headers.append((line, record))
        elif "epoch" not in record:
            yield other(record, line)
            continue
        for sample in objects(record.get("samples")) if "eval" in record else [record]:
            errors.append(sample.get("error"))
            yield from _Sample(sample, mapping(headers[-1][1], "eval") if headers else {}, line).rows()
    for line, header in headers:
        yield from _whole_eval(header, line, errors)


def _whole_eval(header: Record, line: int, sample_errors: list[object]) -> Iterator[Row]:
    """A session for the eval itself, if it did not end well and no sample says so, or has no samples."""
    status, stats, about = header.get("status"), mapping(header, "stats"), mapping(header, "eval")
    time = instant(stats.get("completed_at")) or instant(about.get("created"))
    shared = known(run_id=string(about.get("eval_id") or about.get("run_id")), lane=string(about.get("task")))
    if not sample_errors:
        yield from (total | shared for total in _beyond_calls([], mapping(stats, "model_usage"), line, time))
    if status == "error":
        if not any(sample_errors):
            yield closing(line, time, error=error_message(header.get("error")) or "the eval failed", **shared)
    elif status == "cancelled":
        yield closing(line, time, status=rules.INTERRUPTED, **shared)
    elif status != "success":
        yield missing_end("the eval has started and not ended", line, started_at=time, **shared)
    elif not sample_errors:
        yield closing(line, time, **shared)


class _Sample:
    def __init__(self, sample: Record, about: Record, line: int) -> None:
        self._sample, self._line = sample, line
        name = f"sample-{sample.get('id')}" + (f"-epoch-{sample['epoch']}" if sample.get("epoch", 1) != 1 else "")
        # An eval that is tried again copies the samples that had ended, with their ids.
        self._id = string(sample.get("uuid")) or f"{about.get('run_id')}-{about.get('task_id')}-{name}"
        self._shared = known(run_id=self._id, lane=name)
        self._model_calls = SampleCalls(sample, line)
        self._spans: dict[str | None, Row] = {}
        #: The ids of the spans of tools, and of the latest for each tool.
        self._tool_ids: set[str] = set()
        self._latest_tools: dict[str | None, str] = {}

    def rows(self) -> list[Row]:
        sample, line = self._sample, self._line
        events = objects(sample.get("events") or mapping(sample, "transcript").get("events"))
        tried = [event for retry in objects(sample.get("error_retries")) for event in objects(retry.get("events"))]
        calls = list(self._calls([*tried, *events], None))
        rows = [{"run_id": self._id} | each for each in (*self._holders(calls), *calls)]
        ids = {each.get("span_id") for each in rows} - {None}
        for each in rows:
            if each.get("parent_span_id") not in ids:  # the rest take their parent's lane
                each.pop("parent_span_id", None)
                each |= self._shared
        rows = list(settle([each | {"call_key": f"inspect {self._id} {at}"} for at, each in enumerate(rows)]))
        ended = instant(sample.get("completed_at")) or (instant(events[-1].get("timestamp")) if events else None)
        scores = score_rows(_scores(mapping(sample, "scores")), line, started_at=ended)
        last = [
            *_beyond_calls(rows, mapping(sample, "model_usage"), line, ended),
            *scores,
            closing(line, ended, **self._outcome(scores)),
        ]
        return rows + [
            each | self._shared | {"call_key": f"inspect {self._id} end {at}"} for at, each in enumerate(last)
        ]

    def _outcome(self, scores: list[Row]) -> Row:
        error, limit = error_message(self._sample.get("error")), mapping(self._sample, "limit")
        if error and error.startswith("CancelledError"):
            return {"status": rules.INTERRUPTED}
        # A sample that reaches a limit is still scored, and then its score decides.
        stopped = f"it reached its {limit.get('type')} limit" if limit else None
        failure = graded(scores) if scores else stopped
        return known(error=error or failure, msg=stopped)

    def _holders(self, calls: list[Row]) -> list[Row]:
        """The spans that have a call inside."""
        parents = {each.get("span_id"): each.get("parent_span_id") for each in (*self._spans.values(), *calls)}
        held = set()
        for call in calls:
            parent = call.get("parent_span_id")
            while parent is not None and parent not in held:
                held.add(parent)
                parent = parents.get(parent)
        return [span for id, span in self._spans.items() if id in held]

    def _calls(self, events: list[Record], parent: str | None) -> Iterator[Row]:
        for event in events:
            kind, time, id = event.get("event"), instant(event.get("timestamp")), string(event.get("id"))
            placed = known(
                started_at=time,
                duration_ms=elapsed_ms(time, event.get("completed")),
                parent_span_id=string(event.get("span_id")) or parent,
            )
            if kind == "span_begin" and id:
                self._begin_span(id, event)
            elif kind == "span_end" and (span := self._spans.get(id)):
                span |= known(duration_ms=elapsed_ms(span.get("started_at"), time))
            elif kind == "model":
                yield self._model_calls.row(event) | placed
            elif kind == "tool":
                yield placed | self._tool_call(event)
            elif kind == "compaction":
                yield row("compaction", "compaction", self._line, msg="") | placed
            if kind in ("tool", "subtask"):  # older versions nest events, where newer ones have spans
                yield from self._calls(objects(event.get("events")), id or parent)

    def _begin_span(self, id: str, event: Record) -> None:
        name, parent = string(event.get("name")), string(event.get("parent_id"))
        is_subagent = event.get("type") == "agent" and parent in self._tool_ids
        placed = known(span_id=id, parent_span_id=parent, lane=name if is_subagent else None)
        self._spans[id] = row("span", name, self._line, started_at=instant(event.get("timestamp")), **placed)
        if event.get("type") == "tool":
            self._tool_ids.add(id)
            self._latest_tools[name] = id

    def _tool_call(self, event: Record) -> Row:
        """A call has an event, just after the span for what its tool does. The event takes that span's place."""
        tool, result = string(event.get("function")), self._model_calls.resolved(event.get("result"))
        span = self._spans.pop(self._latest_tools.pop(tool, None), {})
        error = string(self._model_calls.resolved(mapping(event, "error").get("message")))
        return tool_call(
            tool,
            self._line,
            span_id=span.get("span_id") or string(event.get("id")),
            parent_span_id=span.get("parent_span_id"),
            args=self._model_calls.resolved(event.get("arguments")),
            output=text_of(result) if isinstance(result, list) else result,
            error=error or ("the tool failed" if event.get("failed") or event.get("error") else None),
        )


def _beyond_calls(rows: list[Row], usage: Record, line: int, time: str | float | None) -> list[Row]:
    totals = StatedTotals()
    totals.state(line, time, {model.partition("/")[2] or model: spent(mapping(used)) for model, used in usage.items()})
    return totals.square(rows)[0]


def _scores(stated: Record) -> Record:
    """Each scorer's value. One that gives several has a name for each."""
    values: Record = {}
    for scorer, score in stated.items():
        value = mapping(score).get("value")
        values |= (
            {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
        )
    return {name: _GRADES.get(value, value) if isinstance(value, str) else value for name, value in values.items()}
