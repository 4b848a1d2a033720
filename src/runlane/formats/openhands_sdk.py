"""The events of OpenHands's Agent SDK, which its newer versions write, and what the older ones share with them."""

from runlane.formats.outcomes import Ending
from runlane.formats.rows import Row, exit_error, inclusive_tokens, known
from runlane.formats.stated_totals import added
from runlane.formats.transcript import Time, Transcript
from runlane.formats.values import Record, first, mapping, non_negative, string, text_of
from runlane.messages.content import read_content, read_tool_call
from runlane.messages.rows import message_fields
from runlane.model import rules

_COUNTS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")
_BOOKKEEPING = (
    "CondensationRequest",
    "CondensationSummaryEvent",
    "LLMCompletionLogEvent",
    "TokenEvent",
    "HookExecutionEvent",
    "StreamingDeltaEvent",
)


def spent(metrics: Record) -> Row:
    """The tokens and cost so far, from OpenHands's `Metrics`. A cost of 0 means that it has no price."""
    used = inclusive_tokens(*map(mapping(metrics, "accumulated_token_usage").get, _COUNTS))
    return used | known(cost_usd=non_negative(metrics.get("accumulated_cost")) or None)


def command_error(code: object, output: str | None) -> str | None:
    return "the command had not ended when its time was up" if code == -1 else exit_error(code, output)


class Conversation(Transcript):
    """One that stops while the agent is at work has no end."""

    def __init__(self, **shared: str | None) -> None:
        super().__init__(**shared)
        self.ending, self.line = Ending("the agent has finished or answered"), 0
        self.model: str | None = None
        self.time: Time = None
        self._response_id: str | None = None
        self._stats: Record = {}

    def read_state(self, state: object, reason: str | None, line: int, time: Time) -> None:
        closing = self.ending.closing or {}
        if state in ("error", "stuck", "rejected") and "error" not in closing:
            self.ending.state(line, time, error=reason or f"the agent's state is {state}")
        elif state in ("stopped", "paused") and not closing:
            self.cancel_waiting()
            self.ending.state(line, time, status=rules.INTERRUPTED)
        elif state in ("finished", "awaiting_user_input") and not closing:
            self.ending.state(line, time)

    def read_sdk_event(self, event: Record, line: int, time: Time) -> None:
        kind, call_id = event.get("kind"), string(event.get("tool_call_id"))
        if kind == "SystemPromptEvent":
            self.say("system", text_of([event.get("system_prompt")]), line, time)
        elif kind == "MessageEvent":
            self._read_message(event, mapping(event, "llm_message"), line, time)
        elif kind == "ActionEvent":
            self.ending.reopen()
            response_id = string(event.get("llm_response_id"))
            if response_id is None or response_id != self._response_id:
                said = known(msg=text_of(event.get("thought")), thinking=string(event.get("reasoning_content")))
                self.reply(self.model, line, time).update(said | known(response_id=response_id))
            self._response_id = response_id
            self.ask(read_tool_call(mapping(event, "tool_call") | known(id=call_id)), line, time)
        elif kind == "ObservationEvent":
            self._read_sdk_result(call_id, mapping(event, "observation"), line, time)
        elif kind in ("AgentErrorEvent", "UserRejectObservation"):
            call = self.answer(call_id, None, line, time)
            call["error"] = string(first(event, "error", "rejection_reason")) or "error"
            if kind == "UserRejectObservation":
                call["status"] = rules.DENIED
        elif kind == "ConversationErrorEvent":
            self.ending.closing = None
            self.read_state("error", text_of([event.get("code"), event.get("detail")]), line, time)
        elif kind == "ConversationStateUpdateEvent":
            state = (
                mapping(event, "value")
                if event.get("key") == "full_state"
                else {str(event.get("key")): event.get("value")}
            )
            self._stats = mapping(state, "stats", "usage_to_metrics") or self._stats
            self.read_state(state.get("execution_status"), None, line, time)
        elif kind in ("PauseEvent", "InterruptEvent"):
            self.read_state("paused", None, line, time)
        elif kind == "Condensation":
            self.compact(string(event.get("summary")), line, time)
        elif kind not in _BOOKKEEPING:
            self.keep(event, line, time)

    def _read_message(self, event: Record, message: Record, line: int, time: Time) -> None:
        said = read_content("user", message.get("content"))
        if message.get("role") == "assistant":
            said.thinking = string(message.get("reasoning_content")) or ""
            self.reply(self.model, line, time).update(
                message_fields(said) | known(response_id=string(event.get("llm_response_id")))
            )
            self.ending.state(line, time)
        else:
            self.ending.reopen()
            self.tell("user" if event.get("source") == "user" else "context", said, line, time)

    def _read_sdk_result(self, call_id: str | None, observed: Record, line: int, time: Time) -> None:
        output, code = text_of(first(observed, "content", "output", "message")), observed.get("exit_code")
        call, self._response_id = self.answer(call_id, output or "", line, time), None
        if observed.get("is_error") or observed.get("error"):
            call["error"] = call.pop("output", None) or string(observed.get("error")) or "the tool failed"
        else:
            call |= known(error=command_error(code, output))
        if call.get("tool") == "finish":
            self.ending.state(line, time)

    def ended(self) -> list[Row]:
        by_model: dict[str, Row] = {}
        for metrics in map(mapping, self._stats.values()):
            model = string(metrics.get("model_name")) or "unknown"
            by_model[model] = added([by_model.get(model, {}), spent(metrics)])
        self.ending.totals.state(self.line, None, by_model)
        return self.ending.close(self.finish(), self.line, self.shared)
