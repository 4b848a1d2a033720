"""Tool calls, as the wire shows them: open from the reply that asks for one to the request with its result."""

import sys
import threading
from collections.abc import Iterable
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NamedTuple

import msgspec

from runlane.capturing.history import Split
from runlane.capturing.process_log import ProcessLog, WireStep
from runlane.messages.message import Message, ToolCall, ToolResult
from runlane.messages.results import flagged_error
from runlane.messages.turns import paired
from runlane.model import rules
from runlane.model.aliases import WIRE
from runlane.record.context import Nested
from runlane.record.exceptions import is_stop
from runlane.record.step_state import StepState

#: On the row of a tool call whose result never went to a model.
UNANSWERED = {"status": rules.CANCELLED, "unanswered": True}


class Caller(NamedTuple):
    """The thread, and the asyncio task if any, that makes a request."""

    thread: int
    task: Any

    @classmethod
    def here(cls) -> "Caller":
        try:
            return cls(threading.get_ident(), sys.modules["asyncio"].current_task())
        except (KeyError, AttributeError, RuntimeError):
            return cls(threading.get_ident(), None)

    def follows(self, earlier: "Caller") -> bool:
        """Whether this one does not run beside `earlier`."""
        return self.thread == earlier.thread and (earlier.task in (None, self.task) or earlier.task.done())


class ThreadHome(NamedTuple):
    """Where a thread of calls stands in the run. Outside any tool call, it is in the lane of its process."""

    lane: str | None = None
    under: WireStep | None = None


class Asker(msgspec.Struct, eq=False):
    """A model call, as the tool calls that it asks for know it."""

    place: ThreadHome
    caller: Caller
    #: The program's own step around the call, and otherwise the id of the call's parent.
    own_step: Nested | None
    outer_id: str
    #: Its settings and system prompt. Calls with equal ones are the same agent's.
    agent: object


class _Open(msgspec.Struct, eq=False):
    call: ToolCall
    step: WireStep
    asker: Asker


class OpenTools:
    """Not thread-safe."""

    def __init__(self, log: ProcessLog) -> None:
        self._log = log
        self._open: list[_Open] = []
        self._ever_answered: set[str] = set()

    def ask(self, asker: Asker, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            fields = self._log.mask({"kind": "tool_call", "tool": call.name, "args": call.arguments})
            fields |= {"time_inferred": True, **({WIRE: {"worker": True}} if self._log.recorder.is_worker else {})}
            self._open.append(
                _Open(call, self._log.begin(fields["tool"], fields, _parent(asker), asker.place.lane), asker)
            )

    def answer(self, request: Split[Any], continued: Asker | None) -> Asker | None:
        """End the tool calls that a request follows. Gives the call that asked for them, or else `continued`."""
        asker = continued or self._asker_of(request.last_reply)
        results = [result for message in request.news for result in message.tool_results]
        ids = {result.call_id for result in results} - {None}
        waiting = [each for each in self._open if (each.asker is asker if asker else each.call.id in ids)]
        for call, result in paired([each.call for each in waiting], results):
            for each in [each for each in waiting if each.call is call]:
                self._end(each, self._outcome(each, result))
                self._ever_answered.add(each.call.name)
        for each in waiting:
            self._end(each, UNANSWERED)
        return asker or next((each.asker for each in waiting), None)

    def place_for(self, agent: object, caller: Caller, news: list[Message]) -> ThreadHome:
        """Where a new thread stands: under the tool call that has started it, if any is open."""
        if not self._open:
            return ThreadHome()
        running = self._named_in(walk_stack(sys._getframe()))
        for each in self._open.copy():
            # The same agent has gone on to its next task. Such a call was a structured answer, and no tool ever ran.
            is_left = each.asker.agent == agent and caller.follows(each.asker.caller) and each not in running
            if is_left and each.call.name not in self._ever_answered:
                self._end(each, UNANSWERED)
        prompt = news[-1].text if news else ""

        def likelihood(each: _Open) -> tuple[bool, ...]:
            given = each.call.arguments.values() if isinstance(each.call.arguments, dict) else ()
            is_quoted = any(isinstance(text, str) and len(text) > 3 and text in prompt for text in given)
            return each in running, is_quoted, each.asker.caller.thread == caller.thread

        # The same agent beside itself is a second worker, and no part of the first one's tool.
        rivals = [each for each in self._open if each in running or each.asker.agent != agent]
        if not rivals:
            return ThreadHome()
        step = max(reversed(rivals), key=likelihood).step
        return ThreadHome(f"{self._log.lane}/{step.name}", step)

    def yield_to(self, own: StepState) -> None:
        """Drop the open call that a step of the program's own stands for, so that the call has one row."""
        names = (own.name, own.fields.get("tool"), own.fields.get("tool_name"))
        alike = [each for each in self._open if any(type(name) is str and name == each.call.name for name in names)]
        caller = Caller.here()
        for each in sorted(alike, key=lambda each: each.asker.caller != caller)[:1]:
            self._open.remove(each)
            self._log.note_own(own)
            own.recorder.loaded_model_calls().note_tool(own.name)
            self._log.recorder.discard(each.step)

    def fail(self, error: BaseException) -> None:
        """End the call, if any, in which an exception arose that ends a thread or the process."""
        blamed = self._named_in(walk_tb(error.__traceback__))
        if not blamed and not isinstance(error, SystemExit):
            here = [each for each in self._open if is_stop(error) or each.asker.caller.thread == threading.get_ident()]
            blamed = [each for each in here if each.asker is here[-1].asker][:1]
        for each in reversed(blamed):
            self._end(each, each.step.outcome(error))

    def end_all(self) -> None:
        for each in reversed(self._open.copy()):
            self._end(each, UNANSWERED)

    def _asker_of(self, reply: Message | None) -> Asker | None:
        calls = reply.tool_calls if reply else []
        is_asked = (each for each in self._open if each.call in calls)
        return next((each.asker for each in is_asked), None)

    def _named_in(self, frames: Iterable[tuple[FrameType, int]]) -> list[_Open]:
        """For each function among `frames` that has a tool's name, the first open call of that tool."""
        names = {frame.f_code.co_name for frame, _ in frames}
        thread = threading.get_ident()
        nearest_first = sorted(self._open, key=lambda each: each.asker.caller.thread != thread)
        named = {each.call.name: each for each in reversed(nearest_first) if each.call.name in names}
        return [each for each in self._open if each is named.get(each.call.name)]

    def _outcome(self, each: _Open, result: ToolResult) -> dict[str, Any]:
        told = self._log.mask({"output": result.text})
        if result.is_error:
            told["error"] = flagged_error(told["output"]) or told["output"] or "the tool's result is an error"
        return told

    def _end(self, each: _Open, outcome: dict[str, Any]) -> None:
        if each in self._open:
            self._open.remove(each)
            each.step.parent_id = _parent(each.asker)
            each.step.end(dict(outcome))


def _parent(asker: Asker) -> str:
    """A tool call lies beside the model call, or further out if the program's step around that call has ended."""
    step = asker.own_step
    while isinstance(step, StepState) and step not in step.recorder.open_steps:
        step = step.parent
    return step.span_id if step else asker.outer_id
