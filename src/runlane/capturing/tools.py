"""Tool calls, as the wire shows them: open from the reply that asks for one to the request with its result."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NamedTuple

import msgspec

from runlane.capturing.history import Split
from runlane.capturing.process_log import ProcessLog
from runlane.capturing.shared import Shared
from runlane.messages.message import Message, ToolCall, ToolResult
from runlane.messages.results import flagged_error
from runlane.messages.turns import paired
from runlane.model import rules
from runlane.record.context import Nested
from runlane.record.exceptions import is_stop, leaves, with_causes
from runlane.record.step_state import StepState, callback_steps
from runlane.record.values import plain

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
    under: StepState | None = None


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
    step: StepState
    asker: Asker
    holds_thread: bool = False


class OpenTools:
    """Not thread-safe."""

    def __init__(self, log: ProcessLog, shared: Shared) -> None:
        self._log, self._shared = log, shared
        self._open: list[_Open] = []
        #: The calls whose place a callback's step has taken. It is never the current step, so nothing nests by itself.
        self._taken: list[_Open] = []
        self._ever_answered: set[str] = set()

    def ask(self, asker: Asker, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            fields = self._log.mask({"kind": "tool_call", "tool": call.name, "args": call.for_a_row})
            fields["time_inferred"] = True
            if self._log.recorder.is_worker:
                with suppress(OSError):
                    self._shared.put(f"worker-{self._log.recorder.writer_id}")
            self._open.append(
                _Open(call, self._log.begin(fields["tool"], fields, _parent(asker), asker.place.lane), asker)
            )

    def answer(self, request: Split[Any], continued: Asker | None) -> Asker | None:
        """End the tool calls that a request follows. Gives the call that asked for them, or else `continued`."""
        self._taken = [each for each in self._taken if each.step in each.step.recorder.open_steps]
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
        if not (self._open or self._taken):
            return ThreadHome()
        stack = [frame for frame, _ in walk_stack(sys._getframe())]
        running = [each for _, alike in self._run_by(stack[::-1]) for each in alike]
        for each in self._open.copy():
            # The same agent has gone on to its next task. Such a call was a structured answer, and no tool ever ran.
            is_left = each.asker.agent == agent and caller.follows(each.asker.caller) and each not in running
            if is_left and each.call.name not in self._ever_answered:
                self._end(each, UNANSWERED)
        prompt = news[-1].text if news else ""

        def likelihood(each: _Open) -> tuple[bool, ...]:
            is_quoted = any(len(text) > 3 and text in prompt for text in _texts(each.call.arguments))
            return each in running, is_quoted, each in self._taken, each.asker.caller.thread == caller.thread

        # The same agent beside itself is a second worker, and no part of the first one's tool.
        rivals = [each for each in (*self._taken, *self._open) if each in running or each.asker.agent != agent]
        if not rivals:
            return ThreadHome()
        holder = max(reversed(rivals), key=likelihood)
        holder.holds_thread = True
        return ThreadHome(f"{self._log.lane}/{self._log.mask({'tool': holder.call.name})['tool']}", holder.step)

    def yield_to(self, own: StepState) -> None:
        """Drop the open call that a step of the program's own stands for, so that the call has one row."""
        names = (own.name, own.fields.get("tool"), own.fields.get("tool_name"))
        alike = [each for each in self._open if any(type(name) is str and name == each.call.name for name in names)]
        if not alike:
            return
        caller, given = Caller.here(), plain(own.fields.get("args"))
        each = min(alike, key=lambda each: (each.call.arguments != given, each.asker.caller != caller))
        self._log.note_own(own)
        own.recorder.loaded_model_calls().note_tool(own.name)
        if own in callback_steps():
            self._taken.append(_Open(each.call, own, each.asker))
        if each.holds_thread or self._shared.get(f"holds-{each.step.span_id}") is not None:
            each.step.marks = {"kind": "span", "time_inferred": True}  # rows name it as their parent already
            self._end(each, {})
        else:
            self._open.remove(each)
            self._log.recorder.discard(each.step)

    def fail(self, error: BaseException) -> None:
        """End the calls in which an exception arose that ends a thread or the process. None, if that is not known."""
        # A framework wraps a tool's exception in its own, and a task group gathers those of several.
        links = [link for outer in (error, *leaves(error)) for link in with_causes(outer)]
        passed = {frame: link for link in links for frame, _ in walk_tb(link.__traceback__)}
        found = self._run_by(passed)
        blamed = [
            alike[0] for _, alike in found if all(each.call.arguments == alike[0].call.arguments for each in alike)
        ]
        if not found and not isinstance(error, SystemExit):
            blamed = self._unnamed(error, passed)
        # The tool's own exception: the last that passed its function, or else the one that all began with.
        inner = [passed[frame] for frame, _ in found] or [link for link in links if link.__traceback__]
        first, fate = next((link for link in inner[::-1] if not is_stop(link)), error), self._log.recorder.fate
        for each in reversed(blamed):
            self._end_inside(each)
            outcome = each.step.outcome(error)
            if "error" in outcome and first not in (error, *leaves(error)) and "error" in (own := fate.describe(first)):
                outcome |= own | {"error": f"{outcome['error'].rstrip(': ')}, after {own['error']}"}
            self._end(each, outcome)

    def end_all(self) -> None:
        for each in reversed(self._open.copy()):
            self._end(each, UNANSWERED)

    def _end_inside(self, outer: _Open) -> None:
        """End the open calls of the agents that a failed call ran on its own thread."""
        for each in self._open.copy():
            if each.asker.place.under is outer.step and each.asker.caller.thread == outer.asker.caller.thread:
                self._end_inside(each)
                self._end(each, UNANSWERED)

    def _asker_of(self, reply: Message | None) -> Asker | None:
        calls = reply.tool_calls if reply else []
        is_asked = (each for each in self._open if each.call in calls)
        return next((each.asker for each in is_asked), None)

    def _run_by(self, frames: Iterable[FrameType]) -> list[tuple[FrameType, list[_Open]]]:
        """Each of `frames`, outermost first, that has a tool's name, with the open calls that fit it best."""
        found: list[tuple[FrameType, list[_Open]]] = []
        outer: list[_Open] = []
        for frame in frames:
            alike = [each for each in self._open if each.call.name == frame.f_code.co_name]
            if alike := _likeliest(alike, [frame], outer):
                found.append((frame, alike))
                outer += alike
        return found

    def _unnamed(self, error: BaseException, frames: Iterable[FrameType]) -> list[_Open]:
        """The call that `error` arose in, where no function has a tool's name."""
        here = [each for each in self._open if is_stop(error) or each.asker.caller.thread == threading.get_ident()]
        if is_stop(error):
            return [each for each in here if each.asker is here[-1].asker][:1]
        holders = {each.asker.place.under for each in here}
        alike = _likeliest([each for each in here if each.step not in holders], list(frames), [])
        return alike if len(alike) == 1 else []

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


def _likeliest(calls: list[_Open], frames: list[FrameType], outer: list[_Open]) -> list[_Open]:
    """Those of `calls` that `frames` may be running: by their arguments, then by lying in `outer`, then by thread."""
    if len(calls) < 2:
        return calls
    held = [frame.f_locals for frame in frames]
    held += [value for names in held for value in list(names.values()) if type(value) is dict]  # as `**kwargs` is

    def is_held(name: str, value: object) -> bool:
        # Comparing any other type would run the program's code.
        return any(type(own := names.get(name)) in (str, int, float, bool) and own == value for names in held)

    def fit(each: _Open) -> tuple[int, bool, bool]:
        given = each.call.arguments if isinstance(each.call.arguments, dict) else {}
        is_inside = any(each.asker.place.under is other.step for other in outer)
        return sum(starmap(is_held, given.items())), is_inside, each.asker.caller.thread == threading.get_ident()

    fits = list(map(fit, calls))
    return [each for each, own in zip(calls, fits) if own == max(fits)]


def _texts(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), str):
            yield each
        elif isinstance(each, (dict, list)):
            waiting += each.values() if isinstance(each, dict) else each


def _parent(asker: Asker) -> str:
    """A tool call lies beside the model call, or further out if the program's step around that call has ended."""
    step = asker.own_step
    while isinstance(step, StepState) and step not in step.recorder.open_steps:
        step = step.parent
    return step.span_id if step else asker.outer_id
