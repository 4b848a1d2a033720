"""Finds the turn that each of Hermes's hooks is about. They fire on many threads, and some never do."""

import os
import re
import threading
from collections.abc import Callable

from runlane.formats.lanes import lane_name
from runlane.formats.rows import Row
from runlane.formats.values import string
from runlane.integrations.hermes.request import HermesRequest
from runlane.integrations.hermes.settings import Settings
from runlane.integrations.hermes.turn import AgentTurn
from runlane.model import rules

#: Each is a method of `Hooks`. Only `pre_tool_call` may return anything: Hermes would put it in the prompt.
HOOKS = (
    *("pre_llm_call", "on_session_end", "on_session_finalize", "subagent_start", "subagent_stop"),
    *("pre_api_request", "post_api_request", "api_request_error", "pre_tool_call", "post_tool_call"),
)


class Hooks:
    def __init__(self, settings: Settings, hermes_home: Callable[[], str | os.PathLike[str]]) -> None:
        self._settings, self._hermes_home = settings, hermes_home
        # Reentrant, because Hermes also fires hooks from signal handlers.
        self._lock = threading.RLock()
        #: By turn id, since a session's id changes when Hermes compresses its history.
        self._turns: dict[str, AgentTurn] = {}
        #: By the session id and by the task id that each was announced with.
        self._subagents: dict[str, AgentTurn] = {}

    def callback(self, name: str) -> Callable[..., object]:
        method = getattr(self, name)

        def hook(**told: object) -> object:
            with self._lock:
                return method(told)

        return hook

    def close(self) -> None:
        """Mark a clean exit. A step that is still open stays behind as interrupted."""
        with self._lock:
            self._sweep(_has_returned)
            for turn in (*self._turns.values(), *self._subagents.values()):
                turn.request.log.close()

    def pre_llm_call(self, told: Row) -> None:
        self._turn(told).hear(told.get("user_message"))

    def pre_api_request(self, told: Row) -> None:
        model = string(told.get("model")) or "unknown"
        self._turn(told).begin_model_call(model, told.get("provider"), told.get("conversation_history"))

    def post_api_request(self, told: Row) -> None:
        if turn := self._known_turn(told):
            turn.end_model_call(told)

    api_request_error = post_api_request

    def pre_tool_call(self, told: Row) -> Row | None:
        refusal = self._turn(told).begin_tool_call(told.get("tool_call_id") or "", told["tool_name"], told.get("args"))
        return {"action": "block", "message": refusal} if refusal else None

    def post_tool_call(self, told: Row) -> None:
        if turn := self._known_turn(told):
            turn.end_tool_call(told.get("tool_call_id") or "", told["tool_name"], told)

    def subagent_start(self, told: Row) -> None:
        parent = self._turn({"turn_id": told.get("parent_turn_id"), "session_id": told.get("parent_session_id")})
        session = str(told.get("child_session_id"))
        child = parent.delegate(session, string(told.get("child_goal")))
        self._subagents |= dict.fromkeys((session, string(told.get("child_subagent_id")) or session), child)

    def subagent_stop(self, told: Row) -> None:
        """Comes when a whole batch is over, so it ends only a subagent whose own turn reported no end."""
        if child := self._subagents.get(str(told.get("child_session_id"))):
            status = told.get("child_status")
            self._end(child, status == "completed", rules.CANCELLED if status == "interrupted" else None)

    def on_session_end(self, told: Row) -> None:
        """Despite its name, this ends a turn. It gives a reason only if Hermes itself is being stopped."""
        if turn := self._known_turn(told):
            stopped = rules.INTERRUPTED if told.get("reason") else rules.CANCELLED
            self._end(turn, bool(told.get("completed")), stopped if told.get("interrupted") else None)

    def on_session_finalize(self, told: Row) -> None:
        self._sweep(lambda turn: turn.place["run_id"] == told.get("session_id"))

    def _known_turn(self, told: Row) -> AgentTurn | None:
        if turn_id := told.get("turn_id"):
            return self._turns.get(turn_id)
        task, session = string(told.get("task_id")), string(told.get("session_id"))
        turns = reversed(self._turns.values())
        return next(
            (turn for turn in turns if (task and turn.task_id == task) or turn.place["run_id"] == session), None
        )

    def _turn(self, told: Row) -> AgentTurn:
        if turn := self._known_turn(told):
            return turn
        session, task = string(told.get("session_id")) or "no-session", string(told.get("task_id"))
        turn = self._subagents.get(task or session) or self._subagents.get(session)
        if turn is None:
            self._sweep(_has_returned)
            turn = self._turns.get(session) or AgentTurn(self._request(session, told), {"run_id": session})
        turn.task_id = task
        self._turns[told.get("turn_id") or session] = turn
        return turn

    def _request(self, session: str, told: Row) -> HermesRequest:
        folder = os.path.join(self._hermes_home(), os.path.expanduser(self._settings.dir or "runlane"))
        # A gateway's session ids come from its clients.
        name = re.sub(r"[^\w-]", "_", session, flags=re.ASCII)[:100]
        lane = lane_name(string(told.get("platform")), name[-6:])
        return HermesRequest(os.path.join(folder, name, f"{lane}.jsonl"), self._settings)

    def _sweep(self, is_over: Callable[[AgentTurn], bool]) -> None:
        """Hermes reports no end for a turn that gives up, as on an API error that lasts."""
        for turn in [turn for turn in self._turns.values() if not (turn.span or turn.calls) and is_over(turn)]:
            self._end(turn, completed=False)

    def _end(self, turn: AgentTurn, completed: bool, status: str | None = None) -> None:
        self._turns = {key: each for key, each in self._turns.items() if each is not turn}
        self._subagents = {key: each for key, each in self._subagents.items() if each is not turn}
        turn.end(completed, status)


def _has_returned(turn: AgentTurn) -> bool:
    """Its thread is gone, or is here with other work."""
    return turn.thread is threading.current_thread() or not turn.thread.is_alive()
