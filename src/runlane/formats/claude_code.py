"""Claude Code's transcripts: a record per content block, with subagents inline or in files of their own."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from runlane.formats.lanes import lane_name, session_lane, spawn_id
from runlane.formats.rows import Row, known, other
from runlane.formats.transcript import Transcript, add_thought, attach, extend
from runlane.formats.values import Record, instant, mapping, string, text_of
from runlane.messages.content import attachment, attachments_of
from runlane.messages.message import Attachment
from runlane.messages.replies import read_finish
from runlane.model import jsontext

_NULL = Raw(b"null")
_SPAWNING_TOOLS = ("Agent", "Task", "Skill")
_NOT_TYPED = ("[Request interrupted by user", "<local-command-", "<task-notification>")
_COMMAND_PARTS = re.compile(r"<command-(?:name|args)>([^<]*)")


class _Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    source: Raw = _NULL
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    # Arguments and results are most of a transcript, and pass through undecoded.
    input: Raw = _NULL
    content: Raw = _NULL


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[_Block] = ""
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Outcome(Struct, gc=False, rename="camel"):
    agent_id: Any = None


class _Attachment(Struct, gc=False):
    type: Any = None
    prompt: Any = None


class _Entry(Struct, gc=False, rename="camel"):
    # Any other type fails to decode, and so arrives whole, as a dict. Those after `attachment` only keep books.
    type: Literal[
        "assistant",
        "user",
        "system",
        "attachment",
        "agent-name",
        "ai-title",
        "custom-title",
        "file-history-snapshot",
        "fork-context-ref",
        "last-prompt",
        "mode",
        "permission-mode",
        "progress",
        "queue-operation",
        "summary",
    ]
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: _Message | None = None
    tool_use_result: _Outcome | str | float | bool | list[Raw] | None = None
    attachment: _Attachment | None = None
    subtype: str | None = None
    content: Raw = _NULL
    error: Any = None
    cost: float | None = msgspec.field(default=None, name="costUSD")


RECORD = _Entry


class _Agent(Transcript):
    """The main conversation, or a subagent's."""

    response_id: str | None = None
    response: Row
    model: str | None = None

    def read_response(self, entry: _Entry, message: _Message, line: int) -> None:
        time, key = entry.timestamp, message.id or entry.uuid
        if message.model == "<synthetic>":  # written by Claude Code itself
            if entry.is_api_error_message:
                failure = {"error": _text(message) or "API error", "input_tokens": 0, "output_tokens": 0}
                self.reply(self.model, line, time, key).update(failure)
            else:
                self.say("assistant", _text(message), line, time, key)
            return
        if key is None or key != self.response_id:
            self.response_id, self.model = key, message.model
            self.response = self.reply(message.model, line, time, key)
            if message.id:
                self.response["response_id"] = message.id
            if text := _text(message):
                self.response["msg"] = text
        else:
            extend(self.response, _text(message), time)
        response, usage = self.response, message.usage
        # Every block repeats the usage, and the early ones have a placeholder for the output.
        if usage is not None and (usage.output_tokens or 0) >= response.get("output_tokens", 0):
            response["input_tokens"] = usage.input_tokens or 0
            response["output_tokens"] = usage.output_tokens or 0
            response["cache_read_tokens"] = usage.cache_read_input_tokens or 0
            response["cache_write_tokens"] = usage.cache_creation_input_tokens or 0
            if usage.cache_creation is not None and usage.cache_creation.ephemeral_1h_input_tokens:
                response["cache_write_1h_tokens"] = usage.cache_creation.ephemeral_1h_input_tokens
        if message.stop_reason and (finish := read_finish(message.stop_reason)):
            response["finish_reason"] = finish
        if entry.cost:
            response["cost_usd"] = entry.cost
        if not isinstance(message.content, str):
            for block in message.content:
                if block.type == "tool_use":
                    self.call(block.id, block.name, block.input, line, time, key and f"{key} {block.id}")
                elif block.type in ("thinking", "redacted_thinking"):
                    add_thought(response, block.thinking)
                elif block.type != "text":
                    attach(response, [_mark(block)])

    def read_input(self, entry: _Entry, message: _Message, line: int) -> None:
        answered, marks = False, []
        for block in () if isinstance(message.content, str) else message.content:
            if block.type == "tool_result":
                answered = True
                self._read_result(entry, block, line)
            elif block.type != "text":
                marks.append(_mark(block))
        text = _text(message)
        if text or marks or not answered:
            speaker = "context" if entry.is_meta or entry.is_compact_summary else "user"
            if text and text.startswith(_NOT_TYPED):
                speaker = "system"
            elif text and text.startswith("<command-"):
                text = " ".join(_COMMAND_PARTS.findall(text)).strip() or text
            attach(self.say(speaker, text, line, entry.timestamp, entry.uuid), marks)

    def _read_result(self, entry: _Entry, block: _Block, line: int) -> None:
        output: Any = block.content
        marks = []
        if block.is_error or memoryview(output)[0] == ord("["):
            output = jsontext.parse(bytes(output))
            marks = attachments_of(output)
            output = text_of(output) or output
        call = self.answer(block.tool_use_id, None if block.is_error else output, line, entry.timestamp)
        if marks:
            attach(call, marks)
        if block.is_error:
            said = string(output) or "the tool failed"
            call["error"] = said.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
        outcome = entry.tool_use_result
        if call.get("tool") in _SPAWNING_TOOLS and "agent" not in call and isinstance(outcome, _Outcome):
            resumed = _arguments(call).get("resume")  # such a call names an agent that another started
            if string(outcome.agent_id) and not resumed:
                call["span_id"] = spawn_id(outcome.agent_id)

    def read_notice(self, entry: _Entry, line: int) -> None:
        if entry.subtype == "api_error":
            status = mapping(entry.error).get("status")
            error = f"API error {status}, retrying" if status else "API error, retrying"
            self.say("system", None, line, entry.timestamp, entry.uuid)["error"] = error
        elif entry.subtype == "compact_boundary":
            self.compact(string(jsontext.parse(bytes(entry.content))), line, entry.timestamp, entry.uuid)
        elif entry.subtype != "turn_duration":
            text = string(jsontext.parse(bytes(entry.content))) or entry.subtype
            self.say("system", text, line, entry.timestamp, entry.uuid)


class _File:
    """The agents of one transcript."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.main = _Agent()
        self.session: str | None = None
        self.subagents: list[_Agent] = []
        # By agent id; early versions have none, and link each record to the one before it.
        self._found: dict[str | None, _Agent] = {}

    def agent_of(self, entry: _Entry) -> _Agent:
        if entry.is_sidechain:
            agent = self._found.get(entry.agent_id or entry.parent_uuid or "") or self._start_subagent(entry)
            self._found[entry.agent_id or entry.uuid] = agent
            return agent
        if entry.session_id != self.session and entry.session_id:
            self.session = entry.session_id
            self.main.shared = known(run_id=self.session, lane=session_lane(self.path, self.session, entry.cwd))
        return self.main

    def _start_subagent(self, entry: _Entry) -> _Agent:
        prompt = _text(entry.message) if entry.message else None
        own_id = entry.agent_id or entry.uuid or str(len(self.subagents))
        parent = spawn_id(own_id) if entry.agent_id else None
        about = string(_sidecar(self.path.removesuffix(".jsonl") + ".meta.json").get("description"))
        for call in self.main.waiting():
            if prompt and "agent" not in call and (arguments := _arguments(call)).get("prompt") == prompt:
                call["agent"], parent, about = own_id, call.get("span_id"), string(arguments.get("description"))
                break
        lane = lane_name(about or prompt, own_id[-4:])
        self.subagents.append(_Agent(run_id=entry.session_id, lane=lane, parent_span_id=parent))
        return self.subagents[-1]

    def linked(self, rows: list[Row]) -> list[Row]:
        """A call that was interrupted, or is still running, has no result to name its agent. The sidecars do."""
        spawns = {row.get("span_id"): row for row in rows if row.get("tool") in _SPAWNING_TOOLS and "agent" not in row}
        folder = os.path.join(self.path.removesuffix(".jsonl"), "subagents")
        if spawns and os.access(folder, os.R_OK) and os.path.isdir(folder):
            for name in os.listdir(folder):
                if name.endswith(".meta.json"):
                    call_id = string(_sidecar(os.path.join(folder, name)).get("toolUseId"))
                    if call_id and call_id in spawns:
                        spawns[call_id]["span_id"] = spawn_id(name.removeprefix("agent-").removesuffix(".meta.json"))
        return rows


def translate(records: Iterable[tuple[int, _Entry | Record]], path: str) -> Iterator[Row]:
    file = _File(path)
    for line, record in records:
        if isinstance(record, dict):
            try:
                entry = msgspec.json.decode(jsontext.encode(record), type=_Entry)
            except msgspec.ValidationError:
                shared = file.main.shared | known(run_id=string(record.get("sessionId")))
                yield other(record, line, started_at=instant(record.get("timestamp")), **shared)
                continue
        else:
            entry = record
        if entry.uuid is None and entry.message is None:
            continue
        agent = file.agent_of(entry)
        if entry.type == "assistant" and entry.message is not None:
            agent.read_response(entry, entry.message, line)
        elif entry.type == "user" and entry.message is not None:
            agent.read_input(entry, entry.message, line)
            if settled := agent.settled():
                yield from file.linked(settled)
        elif entry.type == "system":
            agent.read_notice(entry, line)
        elif entry.attachment is not None and entry.attachment.type == "queued_command":  # typed while it worked
            agent.say("user", text_of(entry.attachment.prompt), line, entry.timestamp, entry.uuid)
    for agent in (file.main, *file.subagents):
        yield from file.linked(agent.finish())


def _text(message: _Message) -> str | None:
    content = message.content
    if isinstance(content, str):
        return content
    return content[0].text if len(content) == 1 else "\n".join(block.text for block in content if block.text)


def _mark(block: _Block) -> Attachment:
    return attachment(block.type, {"name": block.name, "source": jsontext.parse(bytes(block.source))})


def _arguments(call: Row) -> Record:
    return mapping(jsontext.parse(bytes(call.get("args", _NULL))))


def _sidecar(path: str) -> Record:
    """What newer versions note about a subagent, beside its transcript."""
    try:
        with open(path, "rb") as file:
            return mapping(msgspec.json.decode(file.read(1 << 16)))
    except (OSError, ValueError, RecursionError):
        return {}
