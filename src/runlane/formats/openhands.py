"""OpenHands's trajectories: actions and observations, one by one or as the `history` of a benchmark's instance."""

from collections.abc import Iterator

from runlane.formats.openhands_sdk import Conversation, command_error, spent
from runlane.formats.outcomes import graded, score_rows
from runlane.formats.rows import Records, Row, known
from runlane.formats.transcript import Time, attach
from runlane.formats.values import Record, error_message, identifier, instant, mapping, objects, string
from runlane.messages.message import Attachment, ToolCall
from runlane.messages.read import read_reply
from runlane.messages.rows import message_fields, reply_fields

_BOOKKEEPING = ("null", "change_agent_state", "recall", "condensation_request", "condense")


def translate(records: Records, path: str) -> Iterator[Row]:
    loose = _Trajectory()
    for line, record in records:
        if "history" in record:
            yield from _instance(record, line)
        else:
            loose.read(record, line)
    if loose.line:
        yield from loose.ended()


def _instance(record: Record, line: int) -> list[Row]:
    run = _Trajectory(run_id=identifier(record.get("instance_id")))
    run.model = string(mapping(record, "metadata", "llm_config").get("model"))
    history = record["history"] if isinstance(record["history"], list) else []
    for entry in history:
        for event in objects(entry if isinstance(entry, list) else [entry]):  # early versions list pairs
            run.read(event, line)
    run.ending.totals.state(line, None, {run.model or "unknown": spent(mapping(record, "metrics"))})
    report = mapping(record, "report") or mapping(record, "test_result", "report")
    scores = score_rows({"resolved": report.get("resolved")}, line)
    error = error_message(record.get("error")) or graded(scores)
    if error or scores or run.ending.closing is None:
        run.ending.closing = None
        run.ending.state(line, None, error=error)
    for score in scores:
        run.add(score, line, run.time)
    run.line = line
    return run.ended()


class _Trajectory(Conversation):
    def __init__(self, **shared: str | None) -> None:
        super().__init__(**shared)
        #: Each call of a response is an action, and has a copy of the response.
        self._actions_to_come = 0
        #: The id of the call that each action made.
        self._call_ids: dict[str | None, str | None] = {}
        self._accumulated: Row = {}

    def read(self, event: Record, line: int) -> None:
        self.line, self.time = line, instant(event.get("timestamp")) or self.time
        if action := string(event.get("action")):
            self._read_action(action, event, mapping(event, "args"), line, self.time)
        elif observation := string(event.get("observation")):
            self._read_observation(observation, event, mapping(event, "extras"), line, self.time)
        else:
            self.read_sdk_event(event, line, self.time)

    def _read_action(self, action: str, event: Record, args: Record, line: int, time: Time) -> None:
        text, is_agents = string(args.get("content")), event.get("source") == "agent"
        if action in _BOOKKEEPING:
            return
        if action == "system":
            self.say("system", text, line, time)
        elif action == "condensation":
            self.compact(string(args.get("summary")), line, time)
        elif action == "message" and not is_agents:
            self.ending.reopen()
            images = args["image_urls"] if isinstance(args.get("image_urls"), list) else []
            attach(self.say("user", text, line, time), [Attachment("image") for _ in images])
        elif action == "message":
            self._respond(event, text, line, time)
            self.ending.state(line, time)
        else:
            self.ending.reopen()
            about = mapping(event, "tool_call_metadata")
            asked = self._respond(event, string(args.get("thought")), line, time) if is_agents else []
            own = known(**{key: value for key, value in args.items() if key != "thought"})
            call = next((call for call in asked if call.id == about.get("tool_call_id")), None)
            call = call or ToolCall(string(about.get("function_name")) or action, own, identifier(event.get("id")))
            self._call_ids[identifier(event.get("id"))] = call.id
            self.ask(call, line, time)
            if action in ("finish", "reject"):
                self.answer(call.id, "", line, None)
                self.ending.state(line, time, error="the agent rejected the task" if action == "reject" else None)

    def _respond(self, event: Record, text: str | None, line: int, time: Time) -> list[ToolCall]:
        """Add the response behind an action, unless an earlier action had it too. Returns the calls in it."""
        whole = read_reply(mapping(event, "tool_call_metadata", "model_response"))
        if whole and whole.id == self._response_id and self._actions_to_come > 0:
            self._actions_to_come -= 1
            return whole.message.tool_calls
        self.model = (whole and whole.model) or self.model
        response = self.reply(self.model, line, time)
        response |= known(msg=text)
        # Each action may state the conversation's figures so far. They are all that a plain message has.
        if now := spent(mapping(event, "llm_metrics")):
            new = {name: round(amount - self._accumulated.get(name, 0), 9) for name, amount in now.items()}
            response |= {
                name: amount for name, amount in new.items() if amount > 0 and (name == "cost_usd" or not whole)
            }
            self._accumulated = now
        if whole is None:
            return []
        response |= reply_fields(whole) | message_fields(whole.message)
        self._response_id, self._actions_to_come = whole.id, len(whole.message.tool_calls) - 1
        return whole.message.tool_calls

    def _read_observation(self, kind: str, event: Record, extras: Record, line: int, time: Time) -> None:
        text, cause = string(event.get("content")), identifier(event.get("cause"))
        if kind == "agent_state_changed":
            self.read_state(extras.get("agent_state"), string(extras.get("reason")), line, time)
        elif kind not in _BOOKKEEPING and cause in self._call_ids and cause is not None:
            call = self.answer(self._call_ids[cause], text or "", line, time)
            code = mapping(extras, "metadata").get("exit_code", extras.get("exit_code"))
            if kind in ("error", "user_rejected") or (kind in ("edit", "read") and (text or "").startswith("ERROR:")):
                call["error"] = call.pop("output") or "the tool failed"
            elif kind == "browse" and extras.get("error"):
                call["error"] = string(extras.get("last_browser_action_error")) or "the browser failed"
            else:
                call |= known(error=command_error(code, text))
        elif kind == "error":
            self.say("system", None, line, time)["error"] = text or "error"
        elif kind not in _BOOKKEEPING:
            self.say("context", text, line, time)
