"""One step, as a program sees it: a context manager, a decorator, and a bag of fields."""

import os
import sys
from collections.abc import Callable
from functools import cache
from types import TracebackType
from typing import TYPE_CHECKING, Any

from runlane.record.context import Function
from runlane.record.fields import Frozen
from runlane.record.step_state import IMMUTABLE, StepState
from runlane.record.values import as_name, describe_error


def _watched_field(key: str, assign: Callable[["OpenStep", Any], None]) -> Any:
    def read(step: "OpenStep") -> Any:
        if key not in step.__dict__:
            raise AttributeError(key)
        return step.__dict__[key]

    def delete(step: "OpenStep") -> None:
        read(step)
        del step.__dict__[key]
        step._state.reprice()

    return property(read, assign, delete)


def _input_field(key: str) -> Any:
    """A field that is copied when it is assigned, because the program tends to change it afterwards."""

    def assign(step: "OpenStep", value: Any) -> None:
        state = step._state
        state.fields[key] = value
        if type(value) not in IMMUTABLE:
            state.frozen = {**(state.frozen or {}), key: Frozen(value)}

    return _watched_field(key, assign)


def _cost_field(key: str) -> Any:
    """A field that a guard must hear of at once, while the step is still open."""

    def assign(step: "OpenStep", value: Any) -> None:
        state = step._state
        state.fields[key] = value
        if state.log.ledger:
            state.reprice()

    return _watched_field(key, assign)


class OpenStep:
    """Made by `StepLogger.step` or `StepLogger.begin`. Every attribute that you assign becomes a field of its row."""

    # The public names are the user's, so the recorder keeps all of its own under one.
    __slots__ = ("__dict__", "_state")
    _state: StepState

    input = _input_field("input")
    inputs = _input_field("inputs")
    args = _input_field("args")
    arguments = _input_field("arguments")
    params = _input_field("params")
    prompt = _input_field("prompt")
    messages = _input_field("messages")
    history = _input_field("history")
    request = _input_field("request")
    query = _input_field("query")

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...
        def __setattr__(self, key: str, value: Any) -> None: ...

    def __enter__(self) -> "OpenStep":
        state = self._state
        state.enter(sys._getframe(1))
        state.handle = self
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._state.__exit__(kind, error, traceback)

    async def __aenter__(self) -> "OpenStep":
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._state.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        from runlane.record.decorator import decorate  # a program that decorates nothing need not load it

        return decorate(function, self._state.log, self._state.name, self.__dict__)

    def __repr__(self) -> str:
        return f"<OpenStep {self._state.name!r} {self._state.span_id}>"

    @property
    def span_id(self) -> str:
        return self._state.span_id

    @span_id.setter
    def span_id(self, value: Any) -> None:
        self.__dict__["span_id"] = value  # a field like any other, kept under `extra`

    def env(self) -> dict[str, str]:
        """This process's environment, plus a W3C `TRACEPARENT` that nests a child process's steps under this one."""
        return {**os.environ, "TRACEPARENT": f"00-{self._state.log.trace_id}-{self._state.span_id}-01"}

    def end(
        self,
        *,
        name: str | None = None,
        ended_at: float | None = None,
        error: str | BaseException | None = None,
        status: str | None = None,
        **fields: Any,
    ) -> None:
        """End a step from `StepLogger.begin`, on any thread, perhaps under a new name. Only the first call counts."""
        state = self._state
        if name is not None:
            state.name = as_name(name)
        state.fields.update(fields)
        cleaner = state.recorder.cleaner
        outcome = {}
        if isinstance(error, BaseException):
            outcome = state.outcome(error)
        elif error:
            outcome = {"error": cleaner.error(error)}
            handled = sys.exc_info()[1]
            if handled is not None and str(error).endswith(describe_error(handled)):
                state.outcome(handled)  # so that the step is known to show it, should it end the program
        if status:
            outcome["status"] = cleaner.value(status)
        state.end(outcome, ended_at)


def handle_of(state: StepState, kind: type[OpenStep] = OpenStep) -> OpenStep:
    """What the program holds of a step. An `__init__` would be a slower way to make it."""
    step = kind()
    step._state, step.__dict__ = state, state.fields
    return step


@cache
def watch_costs() -> None:
    """From now on, steps tell guards of a cost as it is assigned. A program with no guard need not pay for that."""
    for key in ("cost_usd", "usd", "cost"):
        setattr(OpenStep, key, _cost_field(key))
