"""One agent at work on one message: its open model call and tool calls."""

import threading
import time
from typing import Any, NamedTuple

from runlane.formats.hermes_results import outcome
from runlane.formats.lanes import lane_name
from runlane.formats.rows import Row, known, tokens
from runlane.formats.values import error_message, mapping, non_negative, objects, parsed, string, text_of
from runlane.integrations.hermes.request import HermesRequest
from runlane.messages.read import read_messages
from runlane.messages.turns import last_results
from runlane.model import rules
from runlane.record.guard import Denied
from runlane.record.step import OpenStep


class _AskedTool(NamedTuple):
    id: str
    tool: str
    args: Any
    #: None if we refused it, which is already in the log.
    step: OpenStep | None


class AgentTurn:
    def __init__(self, request: HermesRequest, place: Row, span: OpenStep | None = None) -> None:
        #: `place` holds the lane, session and parent of its rows. A subagent has a `span` around them.
        self.request, self.place, self.span = request, place, span
        self.task_id: str | None = None
        self.thread = threading.current_thread()
        self.calls: list[_AskedTool] = []
        self._model_call: OpenStep | None = None
        #: The ids of the calls that hooks have told of since the last response. None once they are all accounted for.
        self._told: set[str] | None = None
        self._ended = self._has_asked = False
        #: The error of the latest model call.
        self._api_error: str | None = None
        request.agents += 1

    def hear(self, message: object) -> None:
        self.request.log.event("message", role="user", msg=text_of(message), **self.place)

    def begin_model_call(self, model: str, provider: object, history: object) -> None:
        self._abandon_model_call()
        self._record_untold_calls(history)
        self._has_asked, self._api_error = True, None
        fields = known(kind="model_call", model=model, provider=string(provider))
        self._model_call = self.request.log.begin(model, **fields, **self.place)

    def end_model_call(self, told: Row) -> None:
        step, self._model_call = self._model_call, None
        if step is None:
            return
        if "error" in told:
            self._api_error = error_message(told["error"]) or "the request failed"
            step.end(error=self._api_error)
            return
        usage = mapping(told, "usage")
        used = tokens(*(usage.get(f"{kind}_tokens") for kind in ("input", "output", "cache_read", "cache_write")))
        text = text_of(getattr(told.get("assistant_message"), "content", None))
        step.end(**used, **known(msg=text, finish_reason=told.get("finish_reason")))
        self._told = set()

    def begin_tool_call(self, call_id: str, tool: str, args: Any) -> str | None:
        """Why the call may not run, if so."""
        place = self.place
        # A call that a script makes from inside `execute_code` has no id.
        for call in () if call_id else self.calls:
            if call.step and call.tool == "execute_code":
                place = place | {"parent_span_id": call.step.span_id}
        try:
            self.calls.append(_AskedTool(call_id, tool, args, self.request.admit(tool, args, place)))
        except Denied as denied:
            self.calls.append(_AskedTool(call_id, tool, args, None))
            return f"Blocked by runlane. {denied.cause}"
        return None

    def end_tool_call(self, call_id: str, tool: str, told: Row) -> None:
        if self._told is not None:
            self._told.add(call_id)
        # Some providers give every call the same id.
        alike = [call for call in self.calls if (call.id, call.tool) == (call_id, tool)]
        if alike:
            call = min(alike, key=lambda call: call.args != told.get("args"))
            self.calls.remove(call)
            step = call.step
        else:
            step = self._begin_late(tool, told.get("args"), (non_negative(told.get("duration_ms")) or 0) / 1000)
        if step:
            step.end(output=parsed(told.get("result")), **_outcome(told))

    def delegate(self, session: str, goal: str | None) -> "AgentTurn":
        """A subagent, under the open call that set its goal. Hermes does not say which call that is."""
        calls = [call for call in self.calls if call.tool == "delegate_task" and call.step]
        tasks = {call.step: [call.args, *objects(parsed(mapping(call.args).get("tasks")))] for call in calls}
        setters = [step for step, each in tasks.items() if goal in [mapping(task).get("goal") for task in each]]
        spawner = next(reversed(setters or list(tasks)), None)
        place: Row = {"lane": lane_name(goal, session[-4:]), "run_id": session}
        parent_id = spawner.span_id if spawner else self.place.get("parent_span_id")
        span = self.request.log.begin("subagent", kind="span", parent_span_id=parent_id, **place)
        return AgentTurn(self.request, place | {"parent_span_id": span.span_id}, span)

    def end(self, completed: bool, status: str | None = None) -> None:
        if self._ended:
            return
        self._ended = True
        self._abandon_model_call()
        for call in self.calls:
            if call.step:
                call.step.end(status=rules.CANCELLED)
        self.calls = []
        # Hermes may call a subagent completed whose last word was an API error.
        error = None if status else self._api_error or (None if completed else "the agent stopped before it was done")
        if self.span:
            self.span.end(status=status, error=error)
        elif status or (error and self._has_asked and not self._api_error):
            self.request.log.begin("turn", kind="span", **self.place).end(status=status, error=error)
        self.request.agents -= 1
        if not self.request.agents:
            self.request.log.close()

    def _abandon_model_call(self) -> None:
        """Hermes fires no hook for a response that was interrupted or cut off at its length limit."""
        step, self._model_call = self._model_call, None
        if step:
            step.end(status=rules.CANCELLED, msg="interrupted or cut off; Hermes reported no usage")

    def _record_untold_calls(self, history: object) -> None:
        """A call to an unknown tool, or with broken arguments, fires no hook. Its refusal is in the history."""
        told, self._told = self._told, None
        if told is None or not isinstance(history, list):
            return
        roles = [mapping(message).get("role") for message in history]
        start = max((at for at, role in enumerate(roles) if role != "tool"), default=0)
        for call, result in last_results(read_messages(history[start:]) or []):
            if call and call.id not in told:
                self._begin_late(call.name, call.arguments).end(output=parsed(result.text), **outcome(result.text))

    def _begin_late(self, tool: str, args: Any, seconds_ago: float = 0) -> OpenStep:
        began = time.time() - seconds_ago
        return self.request.log.begin(tool, kind="tool_call", tool=tool, args=args, started_at=began, **self.place)


def _outcome(told: Row) -> Row:
    """Hermes calls a failed shell command `ok`, so the result has its say too."""
    status, error = rules.stated_status(told.get("status")), string(told.get("error_message"))
    if status == rules.DENIED:
        return known(status=status, error=error)
    if status == rules.CANCELLED:
        return {"status": status}
    return outcome(told.get("result")) or ({"error": error or "the tool failed"} if status == rules.ERROR else {})
