"""Copilot CLI's events, as it keeps them in `events.jsonl` and prints them with `--output-format json`."""

import re
from collections.abc import Iterator

from runlane.formats.lanes import lane_name
from runlane.formats.outcomes import Ending
from runlane.formats.rows import Records, Row, exit_error, inclusive_tokens, known
from runlane.formats.transcript import Time, Transcript, add_thought, attach, extend, fail
from runlane.formats.values import Record, count, error_message, first, instant, mapping, non_negative, objects, string
from runlane.messages.content import attachment, read_tool_call
from runlane.messages.replies import read_finish
from runlane.model import rules

#: Its `cost` counts premium requests, and its hooks and side tasks can fail with no harm to the run.
ONLY_MENTIONED = ("cost_usd", "error")

_EXIT_CODE = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z")
#: An AI credit is a cent.
_NANO_CREDITS_PER_USD = 1e11
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def translate(records: Records, path: str) -> Iterator[Row]:
    session = _Session()
    for line, record in records:
        if record.get("type") == "session.start" and session.line:
            yield from session.finish()
            session = _Session()
        session.read(record, line)
    if session.line:
        yield from session.finish()


class _Agent(Transcript):
    model: str | None = None
    #: The response of the turn that is under way, and its id.
    response: Row | None = None
    response_id: str | None = None

    def respond(self, data: Record, line: int, time: Time, key: str | None) -> Row:
        """One response may be written as several messages, and its usage as another event."""
        self.model, id = string(data.get("model")) or self.model, string(data.get("apiCallId"))
        if self.response is None or (id and self.response_id and id != self.response_id):
            self.response = self.reply(self.model, line, time, key)
        self.response_id = id
        self.response |= known(model=self.model, name=self.model)
        return self.response

    def read_message(self, data: Record, line: int, time: Time, key: str | None) -> None:
        response = self.respond(data, line, time, key)
        response |= known(call_key=key)  # what is printed has no usage events, so a message names the response
        extend(response, string(data.get("content")), time)
        if data.get("reasoningText") or data.get("reasoningOpaque"):
            add_thought(response, string(data.get("reasoningText")))
        if (output := count(data.get("outputTokens"))) is not None:
            response["output_tokens"] = max(output, response.get("output_tokens", 0))
        for index, request in enumerate(objects(data.get("toolRequests"))):
            self.ask(read_tool_call(request), line, time, key and f"{key} {index}")

    def read_result(self, data: Record, line: int, time: Time) -> None:
        output, self.response = string(mapping(data, "result").get("content")), None
        call = self.answer(string(data.get("toolCallId")), output or "", line, time)
        if data.get("success") is False:
            fail(call, error_message(data.get("error")) or output or "the tool failed")
        elif ended := _EXIT_CODE.search(output or ""):
            call |= known(error=exit_error(int(ended[1]), ended.string[: ended.start()]))


class _Session:
    def __init__(self) -> None:
        self.line = 0
        self._main, self._ending = _Agent(), Ending("the end of its turn")
        #: By the id of the call that started each, and by its own.
        self._subagents: dict[str | None, _Agent] = {}
        #: The error that the main agent's last turn ran into.
        self._failure: str | None = None
        self._is_aborted = False
        self._is_printed = False

    def read(self, record: Record, line: int) -> None:
        kind, data, time = str(record.get("type")), mapping(record, "data"), instant(record.get("timestamp"))
        key, self.line = string(record.get("id")) and f"copilot {record['id']} {time}", line
        self._is_printed |= record.get("ephemeral") is True or kind == "result"
        agent = self._subagents.get(
            string(data.get("parentToolCallId")) or string(record.get("agentId")) or "", self._main
        )
        if agent is self._main:
            self._read_progress(kind, data or record, line, time)
        if kind == "user.message":
            speaker = "context" if data.get("source") not in (None, "user") else "user"
            marks = [
                attachment(str(each.get("type")), each | known(name=each.get("displayName")))
                for each in objects(data.get("attachments"))
            ]
            attach(agent.say(speaker, string(data.get("content")), line, time, key), marks)
        elif kind in ("system.message", "system.notification"):
            agent.say("system", string(data.get("content")), line, time, key)
        elif kind == "assistant.turn_start":
            agent.response = None
        elif kind == "assistant.message":
            agent.read_message(data, line, time, key)
        elif kind in ("assistant.usage", "session.usage_record"):
            used = mapping(data, "usage") or data
            ended = known(finish_reason=read_finish(used.get("finishReason")))
            agent.respond(used, line, time, key).update(_spent(used, mapping(used, "copilotUsage")) | ended)
        elif kind in ("tool.execution_start", "tool.user_requested"):
            if not agent.is_waiting(string(data.get("toolCallId"))):
                agent.call(
                    string(data.get("toolCallId")), string(data.get("toolName")), data.get("arguments"), line, time, key
                )
        elif kind == "tool.execution_complete":
            agent.read_result(data, line, time)
        elif kind == "subagent.started":
            self._start_subagent(data, string(record.get("agentId")))
        elif kind == "session.error" and agent.response is None:
            agent.fail(agent.model, string(data.get("message")) or "error", line, time, key)
        elif kind in ("session.error", "subagent.failed"):
            agent = self._subagents.get(string(data.get("toolCallId")) or "", agent)
            agent.say("system", None, line, time, key)["error"] = string(first(data, "message", "error")) or "error"
        elif kind == "abort":
            agent.cancel_waiting()
            agent.say("system", "Turn aborted", line, time, key)["status"] = rules.CANCELLED
        elif kind == "session.compaction_complete" and data.get("success"):
            agent.compact(string(data.get("summaryContent")), line, time, key)
        elif "." not in kind and kind != "result":  # the many other events keep books
            agent.keep(record, line, time)

    def _read_progress(self, kind: str, data: Record, line: int, time: Time) -> None:
        """A session that is left with `/new` has no shutdown, so the end of a turn can be the end of a whole log."""
        main, ending = self._main, self._ending
        main.model = string(first(data, "chosenModel", "newModel", "selectedModel")) or main.model
        if kind in ("session.start", "result") and not main.shared:
            main.shared = known(run_id=string(data.get("sessionId")))
        elif kind in ("user.message", "assistant.turn_start", "assistant.message"):
            self._failure, self._is_aborted, ending.closing = None, False, None
        elif kind == "abort":  # it still exits with 0
            self._is_aborted = True
        elif kind == "session.error":
            self._failure = string(data.get("message")) or "error"
        if kind == "session.shutdown":
            metrics = mapping(data, "modelMetrics")
            spent = {model: _spent(mapping(each, "usage"), mapping(each)) for model, each in metrics.items()}
            ending.totals.state(line, time, spent)
            if data.get("shutdownType") == "error":
                self._failure = string(data.get("errorReason")) or "Copilot shut down with an error"
        elif kind == "result":
            self._failure = exit_error(data.get("exitCode"), self._failure)
        is_answered = kind == "assistant.turn_end" and "msg" in (main.response or {}) and not self._is_printed
        if is_answered or kind in ("session.shutdown", "session.error", "session.idle", "abort", "result"):
            ending.closing = None
            ending.state(line, time, error=self._failure, status=rules.INTERRUPTED if self._is_aborted else None)

    def _start_subagent(self, data: Record, own_id: str | None) -> None:
        spawner = string(data.get("toolCallId")) or str(len(self._subagents))
        lane = lane_name(string(first(data, "agentDisplayName", "agentName")), spawner[-4:])
        agent = _Agent(**self._main.shared, lane=lane, parent_span_id=spawner)
        agent.model = string(data.get("model"))
        self._subagents[spawner] = self._subagents[own_id] = agent

    def finish(self) -> list[Row]:
        rows = [self._main.shared | row for agent in (self._main, *self._subagents.values()) for row in agent.finish()]
        close = self._ending.close_stream if self._is_printed else self._ending.close
        return close(rows, self.line, self._main.shared) if rows or self._ending.closing else []


def _spent(usage: Record, billed: Record) -> Row:
    credits = non_negative(billed.get("totalNanoAiu"))
    cost = known(cost_usd=credits / _NANO_CREDITS_PER_USD if credits else None)
    return inclusive_tokens(*map(usage.get, _COUNTS)) | cost
