"""OpenCode's messages and their parts: from its database, from `opencode export`, or as `opencode run` prints them."""

from collections.abc import Iterator

from runlane.formats.lanes import lane_name, spawn_id
from runlane.formats.outcomes import Ending, closing, last_time, missing_end
from runlane.formats.rows import Records, Row, exit_error, known, other, tokens
from runlane.formats.transcript import Time, Transcript, add_thought, attach, extend, fail
from runlane.formats.values import Record, count, elapsed_ms, instant, mapping, non_negative, objects, string
from runlane.messages.content import media_kind
from runlane.messages.message import Attachment
from runlane.messages.replies import read_finish
from runlane.model import aliases, rules

#: A message's line, what is known of it, and its parts.
Stored = tuple[int, Record, list[Record]]


def translate(records: Records, path: str) -> Iterator[Row]:
    runs: dict[str | None, _Printed] = {}
    for line, record in records:
        if "messages" in record and "info" in record:
            messages = [
                (line, mapping(each, "info"), objects(each.get("parts"))) for each in objects(record["messages"])
            ]
            yield from session_rows(mapping(record, "info"), messages)
        elif (session := string(record.get("sessionID"))) and ("part" in record or "error" in record):
            if session not in runs:
                runs[session] = _Printed(run_id=session)
            runs[session].read(record, line)
        else:
            yield other(record, line)
    for run in runs.values():
        # What a subagent spent is only in the database.
        rows = [row | {aliases.UNPRICED: True} if row.get("tool") == "task" else row for row in run.finish()]
        yield from run.ending.close_stream(rows, run.line, run.shared)


def session_rows(session: Record, messages: list[Stored]) -> list[Row]:
    """The rows of a stored session. One with a `parentID` is a subagent's."""
    id = string(session.get("id"))
    agent = _Agent(run_id=id)
    if id and session.get("parentID"):
        agent.shared |= {"lane": lane_name(string(session.get("title")), id[-4:]), "parent_span_id": spawn_id(id)}
    for line, message, parts in messages:
        if message.get("role") == "assistant":
            agent.read_response(message, parts, line)
        else:
            agent.read_prompt(message, parts, line)
    rows = agent.finish()
    if not rows:
        return rows
    line, last, _ = messages[-1]
    if _is_aborted(last) and not session.get("parentID"):
        rows.append(closing(line, last_time(rows), status=rules.INTERRUPTED, **agent.shared))
    elif not last.get("error") and (not mapping(last, "time").get("completed") or last.get("finish") == "tool-calls"):
        rows.append(missing_end("its last turn never ended", line, started_at=last_time(rows), **agent.shared))
    return rows


def _is_aborted(message: Record) -> bool:
    return mapping(message, "error").get("name") == "MessageAbortedError"


class _Agent(Transcript):
    def read_prompt(self, message: Record, parts: list[Record], line: int) -> None:
        time = instant(mapping(message, "time").get("created"))
        for speaker in ("user", "context"):
            own = [part for part in parts if bool(part.get("synthetic")) == (speaker == "context")]
            text = "\n".join(filter(None, (string(part.get("text") or part.get("prompt")) for part in own)))
            if (files := _files([part for part in own if part.get("type") == "file"])) or text:
                attach(self.say(speaker, text, line, time, _key(time, text[:200])), files)

    def read_response(self, message: Record, parts: list[Record], line: int) -> None:
        began, ended = (instant(mapping(message, "time").get(edge)) for edge in ("created", "completed"))
        response = self.respond(string(message.get("modelID")), line, began)
        # Early versions put many steps in one message, whose own tokens are only the last one's.
        is_over = False
        for part in parts:
            if is_over and part.get("type") == "step-start":
                response, is_over = self.respond(response["model"], line, began), False
            is_over |= part.get("type") == "step-finish"
            self.read_part(response, part, line, began)
        if "output_tokens" not in response:
            _account(response, message | {"reason": message.get("finish")})
        # A message is complete only once its tools have run.
        first_call = next((mapping(part, "state", "time").get("start") for part in parts if "state" in part), None)
        response |= known(duration_ms=elapsed_ms(began, first_call or ended))
        if _is_aborted(message):
            response["status"] = rules.CANCELLED
            self.cancel_waiting()
        elif message.get("error"):
            response["error"] = _error(message["error"])
        elif message.get("summary") is True:
            self.compact("Conversation compacted", line, ended, _key(began, "compaction"))

    def respond(self, model: str | None, line: int, time: Time) -> Row:
        self._asked_at = None
        return self.reply(model, line, time)

    def read_part(self, response: Row, part: Record, line: int, time: Time) -> None:
        kind = part.get("type")
        if kind == "text":
            extend(response, string(part.get("text")), None)
        elif kind == "reasoning":
            add_thought(response, string(part.get("text")))
        elif kind == "step-finish":
            _account(response, part)
        elif kind == "tool":
            self._read_call(part, mapping(part, "state"), line, time)

    def _read_call(self, part: Record, state: Record, line: int, time: Time) -> None:
        id, about = string(part.get("callID")), mapping(state, "metadata")
        began, ended = (instant(mapping(state, "time").get(edge)) for edge in ("start", "end"))
        call = self.call(id, string(part.get("tool")), state.get("input"), line, began or time, _key(began, id))
        if state.get("status") in ("completed", "error"):
            self.answer(id, state.get("output"), line, ended)
            attach(call, _files(objects(state.get("attachments"))))
            if state.get("error") == "Tool execution aborted":
                call["status"] = rules.CANCELLED
            elif state["status"] == "error":
                fail(call, string(state.get("error")) or "the tool failed")
            elif call["tool"] == "invalid":  # stands in for a call that the model got wrong
                call["error"] = string(state.get("output")) or "invalid call"
            elif "exit" in about and about["exit"] is None:
                call["error"] = "the command timed out or was killed"
            else:
                call |= known(error=exit_error(about.get("exit"), state.get("output")))
        if call["tool"] == "task" and (child := string(about.get("sessionId"))):
            call["span_id"] = spawn_id(child)


class _Printed(_Agent):
    """What `opencode run --format json` prints. A run has ended when a step asks for no more tools."""

    def __init__(self, **shared: str) -> None:
        super().__init__(**shared)
        self.ending, self.line = Ending("the end of its last step"), 0
        self._response: Row | None = None

    def read(self, event: Record, line: int) -> None:
        kind, part, time, self.line = event.get("type"), mapping(event, "part"), instant(event.get("timestamp")), line
        if kind == "error":
            error = _error(event.get("error"))
            if self._response is not None and "output_tokens" not in self._response:
                self._response["error"] = error
            else:
                self._asked_at = None
                self.fail(None, error, line, time)
            self.ending.state(line, time, error=error)
            return
        if kind == "step_start" or self._response is None:
            self.ending.reopen()
            self._response = self.respond(None, line, time)
        self.read_part(self._response, part, line, time)
        # An event is stamped as it is printed, which can be after the step's calls have run.
        began = mapping(part, "state", "time").get("start")
        if elapsed_ms(began, self._response.get("started_at")):
            self._response["started_at"] = began
        if kind == "step_finish" and part.get("reason") != "tool-calls" and self.ending.closing is None:
            self.ending.state(line, time)


def _account(response: Row, step: Record) -> None:
    """Give a response the figures of its step. A cost of 0 means that OpenCode has no price for the model."""
    used, cache = mapping(step, "tokens"), mapping(step, "tokens", "cache")
    figures = tokens(used.get("input"), used.get("output"), cache.get("read"), cache.get("write"))
    thought, total = count(used.get("reasoning")) or 0, count(used.get("total"))
    # Newer versions take the thinking out of the output.
    if thought and (total > sum(figures.values()) if total else thought > figures.get("output_tokens", 0)):
        figures["output_tokens"] = figures.get("output_tokens", 0) + thought
    response |= figures | known(cost_usd=non_negative(step.get("cost")) or None)
    response |= known(finish_reason=read_finish(step.get("reason")), call_key=_key(response.get("started_at"), figures))


def _key(time: Time, what: object) -> str | None:
    """A fork copies its parent's messages under new ids, and keeps their times."""
    return f"opencode {time} {what}" if time and what else None


def _error(error: object) -> str:
    parts = string(mapping(error).get("name")), string(mapping(error, "data").get("message"))
    return ": ".join(filter(None, parts)) or string(error) or "error"


def _files(parts: list[Record]) -> list[Attachment]:
    return [
        Attachment(media_kind(part.get("mime")), string(part.get("filename") or part.get("mime"))) for part in parts
    ]
