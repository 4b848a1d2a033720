"""One request to a model, from its sending to its row."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec.structs import replace

from runlane.capturing.answer import Answer, Received, shortened
from runlane.capturing.history import Body, Rest, Split, whole
from runlane.capturing.process_log import ProcessLog
from runlane.capturing.tools import Asker
from runlane.messages.rows import reply_fields
from runlane.messages.usage import usage_fields
from runlane.model import rules
from runlane.model.aliases import WIRE
from runlane.model.loose import Record
from runlane.record.context import Nested
from runlane.record.spend import Spend
from runlane.record.step_state import StepState, callback_steps

_FREE_ENDPOINTS = ("count_tokens", "countTokens", "input_tokens")
_RETRIED = (408, 409, 429)


class CapturedCall:
    """Its step is open from its construction."""

    def __init__(self, log: ProcessLog, request: "Split[CapturedCall]", model: str, asker: Asker, number: int) -> None:
        """`number` counts the recorded requests of the process from 1, so that a missing row shows."""
        self._log, self.request, self.model, self.asker = log, request, model, asker
        stored, masked = as_stored(log, request, model)
        self._wire = {"request": stored["rest"], "order": [log.lane, number]} | _open_span()
        self.masked: Body = masked
        #: Counting tokens is no model call, but a replay must answer it all the same.
        self.is_free = request.body.endpoint.endswith(_FREE_ENDPOINTS)
        fields = {"kind": "span"} if self.is_free else {"kind": "model_call", "model": stored["model"]}
        name = "count_tokens" if self.is_free else stored["model"]
        parent_id = asker.own_step.span_id if asker.own_step else asker.outer_id
        self.step = log.begin(name, {**fields, "args": stored["args"], WIRE: self._wire}, parent_id, asker.place.lane)
        #: What answers the request in place of the provider: a recorded answer, or a reason to refuse it.
        self.recorded: Answer | None = None
        self.refusal: str | None = None
        #: Gives the response so far, once its head has come.
        self.peek: Callable[[], Received] | None = None
        #: Equal in two tries of one request, and the bytes of its body.
        self.key = self.size = 0
        self._outcome: Record = {}
        self.answered_at = 0.0
        self._extent: object = None
        #: The program's steps around the call, innermost first.
        self._around = [*_with_parents(asker.own_step), *reversed(callback_steps())]
        self._payers = {step.log.ledger for step in self._around if step.log.ledger}
        # A callback, or a thread pool, may make a call far from the step that it belongs to.
        elsewhere = () if self._payers else (each.open_steps.copy() for each in log.own_recorders())
        self._may_pay = {step.log.ledger for steps in elsewhere for step in islice(steps, 1) if step.log.ledger}

    def refuse(self, reason: str, kind: str) -> None:
        self.refusal = f"runlane refused this request: {reason}"
        self.step.add({"kind": kind, WIRE: {}})
        self.step.end({"status": rules.DENIED, **self._log.mask({"error": reason})})

    def describe(self, received: Received, error: BaseException | None) -> None:
        """Give the step all that its response, and any exception that ended the exchange, show."""
        mask, reply = self._log.mask, received.reply
        self.answered_at, self._extent = time.time(), received.extent
        fields = {} if self.is_free else usage_fields(received.usage)
        if reply and not self.is_free:
            told = {key: value for key, value in reply_fields(reply).items() if key != "thinking"}
            calls = [replace(call, arguments=call.for_a_row) for call in reply.message.tool_calls]
            output = replace(reply, usage=None, message=replace(reply.message, tool_calls=calls))
            fields = mask(told | {"output": msgspec.to_builtins(output)})
        if self.recorded:
            fields |= {"replayed": True, **({} if self.is_free else {"cost_usd": 0})}
        self.step.add(fields | {WIRE: self._wire | {"answer": msgspec.to_builtins(received.kept(mask))}})
        if error is None or (received.is_success and received.is_complete and not isinstance(error, Exception)):
            self._outcome = mask(received.outcome())
        elif not isinstance(error, (Exception, KeyboardInterrupt)):
            self._outcome = {"status": rules.CANCELLED}  # as by a timeout or a race, which the program lives through
        else:
            self._outcome = self.step.outcome(error)
            self._outcome.pop("raised_at", None)  # that is in the HTTP client
        if "error" in self._outcome:
            self._outcome["error"] = shortened(self._outcome["error"])

    def amend(self, received: Received) -> None:
        """If a stream went on after its row was written, keep the whole of it in one more row, for a replay."""
        if self._extent not in (None, received.extent):
            self._extent = received.extent
            wire = {"amends": self.step.span_id, "answer": msgspec.to_builtins(received.kept(self._log.mask))}
            self._log.begin(
                "rest_of_stream", {"kind": "span", WIRE: wire}, self.step.span_id, self.asker.place.lane
            ).end()

    def tell_own_loggers(self) -> None:
        """The program may log the call's tokens or cost too, in a step around it or afterwards. They count once."""
        started_at, steps, self._around = self.step.started_at, self._around, []  # a step keeps its log open
        around = {step.recorder.loaded_model_calls(): step.span_id for step in reversed(steps)}
        row = {**(self.step.marks or {}), "span_id": self.step.span_id, "started_at": started_at}
        row["duration_ms"] = (self.answered_at - started_at) * 1000
        row.pop("cost_usd", None)  # the program does not know that a replayed call is free
        for calls in {*around, *(recorder.loaded_model_calls() for recorder in self._log.own_recorders())}:
            calls.note_on_the_wire(Spend(row), around.get(calls))
        row |= {"name": self.step.name, "run_id": self._log.recorder.every_row["run_id"]}
        for ledger in self._payers or self._may_pay:
            ledger.note_captured(row, self._may_pay)

    @property
    def is_ok(self) -> bool:
        return not self._outcome

    def may_be_retried(self, status: int | None) -> bool:
        return "error" in self._outcome and (status is None or status in _RETRIED or status >= 500)

    def wait_for_retry(self) -> None:
        """Leave the step open, and show its error to whoever looks meanwhile."""
        self.step.add(self._outcome)
        self.step.revise()

    def end(self, retried_at: float | None = None) -> None:
        """Write the row. A try that is retried lasts until then, since the wait is what a refusal costs."""
        if retried_at:
            self.step.add({"waited_ms": round((retried_at - self.answered_at) * 1000, 3)})
        self.step.add(self._outcome)
        self.step.end(
            {key: self._outcome[key] for key in ("status",) if key in self._outcome}, retried_at or self.answered_at
        )


def _with_parents(step: Nested | None) -> Iterator[StepState]:
    while isinstance(step, StepState):
        yield step
        step = step.parent


def _open_span() -> Record:
    """The id of the program's open OpenTelemetry span, which may tell of the same call in another log."""
    with suppress(KeyError, AttributeError):
        if span_id := sys.modules["opentelemetry.trace"].get_current_span().get_span_context().span_id:
            return {"in_span": f"{span_id:016x}"}
    return {}


def as_stored(log: ProcessLog, request: Split[CapturedCall], model: str) -> tuple[Record, Body]:
    """A request's `model`, `args` and `rest`, masked, and the whole request as a reader of the log would make it."""
    stored = log.mask({"model": model, "args": request.args, "rest": msgspec.to_builtins(request.rest)})
    earlier = request.earlier.masked if request.earlier else None
    return stored, whole(stored["args"], msgspec.convert(stored["rest"], Rest), earlier)
