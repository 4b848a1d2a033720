"""Claude Code's transcripts: a record per content block, with subagents inline or in files of their own."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runlane.formats import claude_notices
from runlane.formats.beside import NOTES_SUFFIX, own_notes, subagents_notes
from runlane.formats.claude_records import (
    NULL,
    ClaudeEntry,
    EntryAttachment,
    EntryBlock,
    EntryMessage,
    EntryUsage,
    ToolUseResult,
)
from runlane.formats.lanes import lane_name, session_lane, spawn_id
from runlane.formats.outcomes import finished
from runlane.formats.rows import Row, known, other, reported_total, tokens
from runlane.formats.transcript import Transcript, add_thought, attach, extend, fail
from runlane.formats.values import Record, count, error_message, instant, mapping, non_negative, string, text_of
from runlane.messages.content import attachment, attachments_of
from runlane.messages.message import Attachment
from runlane.messages.replies import read_finish
from runlane.messages.rows import is_unique_id
from runlane.messages.usage import SIDE_ITERATIONS, side_calls
from runlane.model import jsontext
from runlane.sources.subagents import workflow_of

_SPAWNING_TOOLS = ("Agent", "Task", "Skill")
_NOT_TYPED = ("[Request interrupted by user", "<local-command-", claude_notices.OPENING)
#: What needs no reply: the user's stop, and the commands that Claude Code runs itself.
_ENDS_TURN = ("[Request interrupted by user", "<local-command-", "<command-name>", "<bash-", "<user-memory-input>")
_PEOPLE = (None, "human", "channel")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_SIDE_CALL = re.compile("|".join(SIDE_ITERATIONS).encode())
MODEL_USAGE = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_COMMAND_PARTS = re.compile(r"<command-(?:name|args)>([^<]*)")


RECORD = ClaudeEntry


class _Agent(Transcript):
    """The main conversation, or a subagent's."""

    model: str | None = None
    response: Row
    #: The message id, the request id and the key of `response`, and its usage so far.
    response_id: str | None = None
    request_id: object = None
    response_key: str | None = None
    usage: EntryUsage | None = None
    #: What has come since its last block: a `result`, a `prompt`, or neither.
    since: str | None = None
    side_calls: list[Row]

    def read_response(self, entry: ClaudeEntry, message: EntryMessage, line: int) -> None:
        time, usage = entry.timestamp, message.usage
        if message.model == "<synthetic>":  # written by Claude Code itself
            key = message.id if is_unique_id(message.id) else entry.key
            if entry.is_api_error_message:
                failure = {"error": _text(message) or "API error", "input_tokens": 0, "output_tokens": 0}
                self.reply(self.model, line, time, key).update(failure)
            else:
                self.say("assistant", _text(message), line, time, key)
            return
        if message.id == self.response_id and self._goes_on(entry, message):
            extend(self.response, _text(message), time)
        else:
            self._begin_response(entry, message, line)
        self.since = None
        response, key = self.response, self.response_key
        # Every block repeats the usage, and the early ones have a placeholder for the output.
        if usage is not None and usage != self.usage and (usage.output_tokens or 0) >= response.get("output_tokens", 0):
            self._read_usage(usage, line, time)
        if message.stop_reason and (finish := read_finish(message.stop_reason)):
            response["finish_reason"] = finish
        if entry.cost:
            response["cost_usd"] = entry.cost
        if not isinstance(message.content, str):
            for block in message.content:
                if block.type in _CALLS:
                    self.call(block.id, block.name, block.input, line, time, key and f"{key} {block.id}")
                elif block.type in ("thinking", "redacted_thinking"):
                    add_thought(response, block.thinking)
                elif block.tool_use_id is not None:
                    self._read_hosted_result(block, line, time)
                elif block.type != "text":
                    attach(response, [_mark(block)])
        self.owed_a_reply = None  # after a hosted call, the same response goes on

    def _goes_on(self, entry: ClaudeEntry, message: EntryMessage) -> bool:
        """Whether a record with the last response's id is one more block of it. Some gateways reuse one id."""
        if message.id is None:
            return False
        if entry.request_id and self.request_id:
            return bool(entry.request_id == self.request_id) and self.since != "prompt"
        if self.since != "result":
            return self.since is None
        # The results of parallel calls come between the blocks of one response, whose input is still the same.
        sizes = {usage.whole_input for usage in (self.usage, message.usage) if usage}
        return len(sizes - {0}) < 2

    def _begin_response(self, entry: ClaudeEntry, message: EntryMessage, line: int) -> None:
        size = message.usage.whole_input if message.usage else 0
        is_unique = is_unique_id(message.id) and message.id != self.response_id
        self.response_key = f"{message.id} {size}" if is_unique else entry.key or message.id
        self.response_id, self.request_id, self.usage = message.id, entry.request_id, None
        self.model, self.side_calls = message.model, []
        self.response = self.reply(message.model, line, entry.timestamp, self.response_key)
        if message.id:
            self.response["response_id"] = message.id
        if text := _text(message):
            self.response["msg"] = text

    def _read_usage(self, usage: EntryUsage, line: int, time: str | None) -> None:
        response, key, self.usage = self.response, self.response_key, usage
        response["input_tokens"] = usage.input_tokens or 0
        response["output_tokens"] = usage.output_tokens or 0
        response["cache_read_tokens"] = usage.cache_read_input_tokens or 0
        response["cache_write_tokens"] = usage.cache_creation_input_tokens or 0
        if usage.cache_creation is not None and usage.cache_creation.ephemeral_1h_input_tokens:
            response["cache_write_1h_tokens"] = usage.cache_creation.ephemeral_1h_input_tokens
        if usage.speed not in (None, "standard"):
            response["speed"] = usage.speed
        if usage.service_tier not in (None, "standard"):
            response["service_tier"] = usage.service_tier
        if usage.iterations is not NULL and _SIDE_CALL.search(usage.iterations):
            for index, used in enumerate(side_calls(jsontext.parse(bytes(usage.iterations)))):
                purpose, model = used.pop("purpose"), used.pop("model")
                if index == len(self.side_calls):
                    self.side_calls.append(
                        self.aside(model or self.model, purpose, line, time, key and f"{key} {index}")
                    )
                self.side_calls[index] |= used

    def _read_hosted_result(self, block: EntryBlock, line: int, time: str | None) -> None:
        """The provider ran the tool, so its result is a block of the response."""
        output = jsontext.parse(bytes(block.content))
        about = mapping(output)
        call = self.answer(block.tool_use_id, string(about.get("text")) or output, line, time)
        self.prompt(None)
        if block.is_error or str(about.get("type")).endswith("_error"):
            call["error"] = error_message(about.get("error_code")) or text_of(output) or "the tool failed"

    def read_input(self, entry: ClaudeEntry, message: EntryMessage, line: int) -> None:
        answered, marks = False, []
        for block in () if isinstance(message.content, str) else message.content:
            if block.type == "tool_result":
                answered = True
                self._read_result(entry, block, line)
            elif block.type != "text":
                marks.append(_mark(block))
        self.since = self.since or "result"
        text = _text(message)
        if text or marks or not answered:
            row = self._read_prompt(entry, text, entry.origin, line)
            attach(row, marks)
            if row["name"] == "user" and not answered:
                self.since = "prompt"

    def read_queued(self, entry: ClaudeEntry, queued: EntryAttachment, line: int) -> None:
        """What came while the agent worked."""
        origin = {"kind": queued.command_mode} if queued.command_mode == "task-notification" else queued.origin
        self._read_prompt(entry, text_of(queued.prompt), origin, line)

    def read_queue_operation(self, entry: ClaudeEntry) -> None:
        """A notice that was queued tells how its task ended, even if the session ends before the model is shown it."""
        if self.background and (text := string(jsontext.parse(bytes(entry.content)))):
            for call_id, ending in claude_notices.bad_endings(text) if text.startswith(claude_notices.OPENING) else ():
                self.background.get(call_id, {}).update(ending)

    def _read_prompt(self, entry: ClaudeEntry, text: str | None, origin: object, line: int) -> Row:
        is_local = (text or "").startswith(_ENDS_TURN)
        text, speaker = text or "", "context" if entry.is_meta or entry.is_compact_summary else "user"
        is_notice = text.startswith(claude_notices.OPENING) or (origin and mapping(origin).get("kind") not in _PEOPLE)
        if is_notice or text.startswith(_NOT_TYPED):
            speaker = "system"
        elif text.startswith("<command-"):
            text = " ".join(_COMMAND_PARTS.findall(text)).strip() or text
        row = self.say(speaker, text, line, entry.timestamp, entry.key)
        if is_local:
            self.owed_a_reply = None
        if is_notice:
            self.prompt(entry.timestamp)
            for call_id, ending in claude_notices.bad_endings(text):
                self.background.get(call_id, row).update(ending)
        return row

    def _read_result(self, entry: ClaudeEntry, block: EntryBlock, line: int) -> None:
        output: Any = block.content
        marks = []
        if block.is_error or memoryview(output)[0] == ord("["):
            output = jsontext.parse(bytes(output))
            marks = attachments_of(output)
            output = text_of(output) or output
        call = self.answer(block.tool_use_id, None if block.is_error else output, line, entry.timestamp)
        if call.get("tool") == "StructuredOutput" and not block.is_error:  # the answer itself, given as a call
            self.owed_a_reply = None
        if marks:
            attach(call, marks)
        if block.is_error:
            said = string(output) or "the tool failed"
            fail(call, said.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"))
        if not isinstance(outcome := entry.tool_use_result, ToolUseResult):
            return
        if outcome.background_task_id or outcome.status == "async_launched":
            self.background[block.tool_use_id] = call
        if call.get("tool") == "Workflow" and string(outcome.run_id):
            call["span_id"] = spawn_id(outcome.run_id)
        elif call.get("tool") in _SPAWNING_TOOLS and "agent" not in call:
            resumed = _arguments(call).get("resume")  # such a call names an agent that another started
            if string(outcome.agent_id) and not resumed:
                call["span_id"] = spawn_id(outcome.agent_id)

    def read_notice(self, entry: ClaudeEntry, line: int) -> None:
        if entry.subtype in ("turn_duration", "stop_hook_summary", "local_command"):
            self.owed_a_reply = None
        if entry.subtype == "api_error":
            status = mapping(entry.error).get("status")
            error = f"API error {status}, retrying" if status else "API error, retrying"
            self.say("system", None, line, entry.timestamp, entry.key)["error"] = error
        elif entry.subtype == "compact_boundary":
            self.compact(string(jsontext.parse(bytes(entry.content))), line, entry.timestamp, entry.key)
        elif entry.subtype != "turn_duration":
            text = string(jsontext.parse(bytes(entry.content))) or entry.subtype
            self.say("system", text, line, entry.timestamp, entry.key)


class _File:
    """The agents of one transcript."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.main = _Agent()
        self.session: str | None = None
        self.subagents: list[_Agent] = []
        #: The time of the last record, and by session the running totals that Claude Code noted.
        self.time: str | None = None
        self.totals: dict[str | None, list[Row]] = {}
        # By agent id; early versions have none, and link each record to the one before it.
        self._found: dict[str | None, _Agent] = {}

    def agent_of(self, entry: ClaudeEntry) -> _Agent:
        if entry.is_sidechain:
            agent = self._found.get(entry.agent_id or entry.parent_uuid or "") or self._start_subagent(entry)
            self._found[entry.agent_id or entry.uuid] = agent
            return agent
        if entry.session_id != self.session and entry.session_id:
            self.session = entry.session_id
            self.main.shared = known(run_id=self.session, lane=session_lane(self.path, self.session, entry.cwd))
        return self.main

    def _start_subagent(self, entry: ClaudeEntry) -> _Agent:
        prompt = _text(entry.message) if entry.message else None
        own_id = entry.agent_id or entry.uuid or str(len(self.subagents))
        parent = spawn_id(workflow_of(self.path) or own_id) if entry.agent_id else None
        about = string(_sidecar(own_notes(self.path)).get("description"))
        for call in self.main.waiting():
            if prompt and "agent" not in call and (arguments := _arguments(call)).get("prompt") == prompt:
                call["agent"], parent, about = own_id, call.get("span_id"), string(arguments.get("description"))
                break
        lane = lane_name(about or prompt, own_id[-4:])
        self.subagents.append(_Agent(run_id=entry.session_id, lane=lane, parent_span_id=parent))
        return self.subagents[-1]

    def read_totals(self, state: Record, line: int) -> None:
        """Each total includes the one before, unless it is lower: then the count began again."""
        by_model = list(map(mapping, mapping(state, "modelUsage").values()))
        spend = tokens(*(sum(count(used.get(name)) or 0 for used in by_model) for name in MODEL_USAGE))
        spend["cost_usd"] = non_negative(state.get("totalCostUSD"))
        session = string(state.get("sessionId")) or self.session
        shared = self.main.shared | known(run_id=session, call_key=session and f"{session} {spend}")
        totals = self.totals.setdefault(session, [])
        for total in reported_total(spend, [], line, **shared):
            if totals and totals[-1].get("cost_usd", 0) <= total.get("cost_usd", 0):
                totals.pop()
            totals.append(total | known(started_at=self.time))

    def linked(self, rows: list[Row]) -> list[Row]:
        """A call that was interrupted, or is still running, has no result to name its agent. The sidecars do."""
        spawns = {row.get("span_id"): row for row in rows if row.get("tool") in _SPAWNING_TOOLS and "agent" not in row}
        for path in subagents_notes(self.path) if spawns else ():
            call_id = string(_sidecar(path).get("toolUseId"))
            if call_id and call_id in spawns:
                agent = os.path.basename(path).removeprefix("agent-").removesuffix(NOTES_SUFFIX)
                spawns[call_id]["span_id"] = spawn_id(agent)
        return rows


def translate(records: Iterable[tuple[int, ClaudeEntry | Record]], path: str) -> Iterator[Row]:
    file = _File(path)
    for line, record in records:
        if isinstance(record, dict):
            if record.get("type") == "cost-state":
                file.read_totals(record, line)
                continue
            if _keeps_books(record):
                continue
            try:
                entry = msgspec.json.decode(jsontext.encode(record), type=ClaudeEntry)
            except msgspec.ValidationError:
                shared = file.main.shared | known(run_id=string(record.get("sessionId")))
                yield other(record, line, started_at=instant(record.get("timestamp")), **shared)
                continue
        else:
            entry = record
        if entry.type == "queue-operation":
            file.main.read_queue_operation(entry)
        if entry.uuid is None and entry.message is None:
            continue
        agent = file.agent_of(entry)
        agent.is_inherited = entry.forked_from is not None
        file.time = entry.timestamp or file.time
        if entry.type == "assistant" and entry.message is not None:
            agent.read_response(entry, entry.message, line)
        elif entry.type == "user" and entry.message is not None:
            agent.read_input(entry, entry.message, line)
            if settled := agent.settled():
                yield from file.linked(settled)
        elif entry.type == "system":
            agent.read_notice(entry, line)
        elif entry.attachment is not None and entry.attachment.type == "queued_command":
            agent.read_queued(entry, entry.attachment, line)
    for agent in (file.main, *file.subagents):
        yield from file.linked(finished(agent))
    for totals in file.totals.values():
        yield from totals


def _keeps_books(record: Record) -> bool:
    """Whether a record is about a session or one of its messages, and no part of the conversation."""
    is_about = "type" in record and ("sessionId" in record or "messageId" in record)
    return (
        is_about and "uuid" not in record and ("message" not in record or "hash" in record)
    )  # a copy of what was sent


def _text(message: EntryMessage) -> str | None:
    content = message.content
    if isinstance(content, str):
        return content
    return content[0].text if len(content) == 1 else "\n".join(block.text for block in content if block.text)


def _mark(block: EntryBlock) -> Attachment:
    return attachment(block.type, {"name": block.name, "source": jsontext.parse(bytes(block.source))})


def _arguments(call: Row) -> Record:
    return mapping(jsontext.parse(bytes(call.get("args", NULL))))


def _sidecar(path: str) -> Record:
    """What newer versions note about a subagent, beside its transcript."""
    try:
        with open(path, "rb") as file:
            return mapping(msgspec.json.decode(file.read(1 << 16)))
    except (OSError, ValueError, RecursionError):
        return {}
