"""An OpenTelemetry span processor that records through a StepLogger, so that a crash leaves its open spans behind."""

import os
import sys
import threading
from typing import TYPE_CHECKING, Any

from runlane.capturing.early import state as capture
from runlane.formats.otel_attributes import ending_fields, requested_calls, span_error, span_fields
from runlane.formats.rows import Row, known
from runlane.formats.spans import Inside, Responses, count_once
from runlane.messages.message import ToolCall
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.errors import import_extra
from runlane.model.times import SECOND
from runlane.record.logger import StepLogger
from runlane.record.recorder import warn
from runlane.record.step import OpenStep
from runlane.record.values import describe_error

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
else:
    SpanProcessor = import_extra("opentelemetry.sdk.trace", "otel").SpanProcessor

_COUNTED = ("kind", "model", "cost_usd", *TOKEN_COUNTS)


class _Open:
    """A span that has started, and what has ended inside it."""

    step: OpenStep

    def __init__(self, parent: "_Open | None", fields: Row) -> None:
        self.parent = parent
        nested = parent is not None and parent.in_agent
        self.in_agent: bool = nested or "agent" in fields
        self.lane: str | None = fields["agent"] if nested and "agent" in fields else parent.lane if parent else None
        #: The outermost model call that this span is a part of, with no tool call between them.
        self.wrapper: _Open | None = None
        if parent and fields["kind"] != "tool_call":
            self.wrapper = parent.wrapper or (parent if parent.is_model_call else None)
        self.is_model_call: bool = fields["kind"] == "model_call"
        self.below: list[Inside] = []
        self.has_failed_child = False
        #: The id of the exception that was being handled when it began, which therefore did not arise in it.
        self.handling = id(sys.exc_info()[1])
        #: Model calls that wait for this one, as it may turn out to be the same call. None once it has ended.
        self.held: list[tuple[OpenStep, Row]] | None = []


class RunlaneSpanProcessor(SpanProcessor):
    """Records each span as a step of the log at a path, or of your own StepLogger. The options are StepLogger's."""

    def __init__(self, log: str | os.PathLike[str] | StepLogger, **options: Any) -> None:
        self.log = log if isinstance(log, StepLogger) else StepLogger(log, **options)
        self._owns_log = self.log is not log
        self._open: dict[tuple[int, int], _Open] = {}
        self._responses = Responses()
        #: By trace and lane, the calls that the latest reply asked for.
        self._requested: dict[int, dict[str | None, list[ToolCall]]] = {}
        self._lock = threading.RLock()

    def on_start(self, span: "Span", parent_context: "Context | None" = None) -> None:
        try:
            self._start(span)
        except Exception as error:  # the SDK would raise it in the traced program
            warn(f"a span could not be recorded: {type(error).__name__}")

    def on_end(self, span: "ReadableSpan") -> None:
        try:
            self._end(span)
        except Exception as error:
            warn(f"a span could not be recorded: {type(error).__name__}")

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """Nothing is buffered."""
        return True

    def shutdown(self) -> None:
        if self._owns_log:
            self.log.close()

    def _start(self, span: "ReadableSpan") -> _Open:
        trace_id, span_id = _key(span)
        fields = span_fields(span.name, span.attributes or {})
        this = _Open(self._open.get((trace_id, span.parent.span_id)) if span.parent else None, fields)
        if "args" not in fields and fields["kind"] != "model_call":
            fields |= self._as_requested(trace_id, fields["name"])
        if span.parent:
            parent_id: str | None = f"{span.parent.span_id:016x}"
        else:
            parent_id = around.span_id if (around := self.log.current) else capture.root_id()
        this.step = self.log.begin(
            fields.pop("name"),
            span_id=f"{span_id:016x}",
            parent_span_id=parent_id,
            run_id=f"{trace_id:032x}",
            started_at=_seconds(span.start_time),
            **known(lane=this.lane) | fields,
        )
        self._open[trace_id, span_id] = this
        return this

    def _note_requests(self, span: "ReadableSpan", row: Row) -> None:
        trace_id, _ = _key(span)
        if span.parent is None or span.parent.is_remote:
            self._requested.pop(trace_id, None)
        elif row["kind"] == "model_call":
            self._requested.setdefault(trace_id, {})[row.get("lane")] = requested_calls(row)

    def _as_requested(self, trace_id: int, name: str) -> Row:
        """What a model asked of the tool with this name. Some frameworks tell that only when the tool's span ends."""
        with self._lock:
            by_lane = self._requested.get(trace_id, {})
            asked = [(lane, call.arguments) for lane, calls in by_lane.items() for call in calls if call.name == name]
        if not asked:
            return {}
        lane, args = asked[0] if len(asked) == 1 else (None, {"one_of": [args for _, args in asked]})
        return known(kind="tool_call", tool=name, args=args, lane=lane)

    def _end(self, span: "ReadableSpan") -> None:
        # A span that began before this processor was added has no step yet.
        this = self._open.get(_key(span)) or self._start(span)
        del self._open[_key(span)]
        attributes, events = span.attributes or {}, [(event.name, event.attributes or {}) for event in span.events]
        error = None if span.status.is_ok else span_error(span.status.description, attributes, events)
        row = span_fields(span.name, attributes, events)
        row |= known(lane=row.get("lane") or this.lane, ended_at=_seconds(span.end_time)) | ending_fields(error)
        # Frameworks give some spans no status, though the failure of a step inside is unwinding them.
        if this.has_failed_child and not error and id(unwinding := sys.exc_info()[1]) != this.handling:
            row |= known(error=unwinding if isinstance(unwinding, Exception) and not _steers(unwinding) else None)
        if this.parent and "error" in row:
            this.parent.has_failed_child = True
        with self._lock:
            self._note_requests(span, row)
            if not (this.wrapper or any(inside.model_calls for inside in this.below)):
                took_ns = (span.end_time or 0) - (span.start_time or 0)
                self._responses.count_once(row, span.start_time, took_ns / 1e6)
            finished = self._settle(this, row)
        for step, fields in finished:
            vars(step).clear()  # most attributes come after the start, and can change what the span is
            step.end(**fields)

    def _settle(self, this: _Open, row: Row) -> list[tuple[OpenStep, Row]]:
        """Count the span's usage once, and give the steps that can now be written."""
        finished, this.held = this.held or [], None
        calls = [call for inside in this.below for call in inside.model_calls]
        costless = [call for call in calls if "written" in call and "cost_usd" not in call]
        inside, this.below = count_once(row, this.below), []
        for call in costless:
            if "cost_usd" in call:  # handed down too late
                row["cost_usd"] = call.pop("cost_usd")
        finished.append((this.step, row))
        if this.wrapper is None or this.wrapper.held is None:
            inside.model_calls = list(map(_as_written, inside.model_calls))
        elif row["kind"] == "model_call":
            this.wrapper.held += finished
            finished = []
        if this.parent and this.parent.held is not None:
            this.parent.below.append(inside)
        return finished


def _steers(error: Exception) -> bool:
    return "error" not in ending_fields(describe_error(error))


def _as_written(call: Row) -> Row:
    """All that its ancestors need to know of a call, so that a long-lived one does not keep every prompt alive."""
    return {key: call[key] for key in _COUNTED if key in call} | {"written": True}


def _key(span: "ReadableSpan") -> tuple[int, int]:
    assert span.context
    return span.context.trace_id, span.context.span_id


def _seconds(time_ns: int | None) -> float | None:
    return None if time_ns is None else time_ns / SECOND
