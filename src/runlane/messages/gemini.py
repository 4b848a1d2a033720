"""Gemini's `generateContent`, in REST's camelCase and in the Python SDK's snake_case."""

import re
from functools import cache
from typing import Any

from runlane.messages.content import add_result, digest, joined, media_kind, with_settled_role
from runlane.messages.message import Attachment, Message, Reply, Role, ToolCall, ToolDefinition
from runlane.messages.replies import reply_of
from runlane.messages.usage import gemini_usage, special_rate
from runlane.model.loose import Record, identifier, mapping, objects, string

_OTHER_PARTS = ("executable_code", "code_execution_result", "tool_call", "tool_response")
_COUNTS = ("prompt", "tool_use_prompt", "candidates", "thoughts", "cached_content")


def field(record: object, name: str) -> Any:
    """The value under a snake_case name, or under the same in camelCase."""
    fields = mapping(record)
    value = fields.get(name)
    return fields.get(_camel(name)) if value is None else value


@cache
def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def is_content(record: Record) -> bool:
    """Whether a record has Gemini's parts. OpenTelemetry's each have a type."""
    return isinstance(record.get("parts"), list) and not any("type" in part for part in objects(record["parts"]))


def message(role: Role, parts: object) -> Message:
    found = Message(role)
    for part in parts if isinstance(parts, list) else [parts]:
        _add_part(found, {"text": part} if isinstance(part, str) else mapping(part))
    return with_settled_role(found)


def _add_part(found: Message, part: Record) -> None:
    text = string(part.get("text")) or ""
    if part.get("thought"):
        found.thinking += text
    else:  # a stream cuts the model's text into parts anywhere
        found.text = found.text + text if found.role == "assistant" else joined(found.text, text)
    if call := mapping(field(part, "function_call")):
        name = string(call.get("name")) or "unknown"
        found.tool_calls.append(ToolCall(name, call.get("args") or {}, identifier(call.get("id"))))
    if result := mapping(field(part, "function_response")):
        response = result.get("response")
        if list(mapping(response)) in (["output"], ["result"]):  # the API takes only objects, so text comes wrapped
            [response] = mapping(response).values()
        add_result(found, response, result.get("id"), result.get("name"))
        found.attachments += message("tool", objects(result.get("parts"))).attachments
    if media := field(part, "inline_data") or field(part, "file_data"):
        media_type = string(field(media, "mime_type"))
        label = string(field(media, "display_name")) or string(field(media, "file_uri")) or media_type
        found.attachments.append(Attachment(media_kind(media_type), label, digest(field(media, "data"))))
    found.attachments += [Attachment(kind) for kind in _OTHER_PARTS if field(part, kind)]


def declared_tools(tool: Record) -> list[ToolDefinition]:
    """The functions in one entry of `tools`, and the built-in tools that it turns on."""
    functions = [
        ToolDefinition(
            string(function.get("name")) or "unknown",
            string(function.get("description")) or "",
            function.get("parameters") or field(function, "parameters_json_schema"),
        )
        for function in objects(field(tool, "function_declarations"))
    ]
    return functions + [ToolDefinition(name) for name, settings in tool.items() if isinstance(settings, dict)]


def reply(body: Record) -> Reply | None:
    return streamed_reply([body])


def streamed_reply(chunks: list[Record]) -> Reply | None:
    """The first candidate. Each chunk is shaped like a whole reply, and states the usage so far."""
    if not any(map(_is_reply, chunks)):
        return None
    parts: list[Record] = []
    id = model = finish = usage = None
    for chunk in chunks:
        id, model = field(chunk, "response_id") or id, field(chunk, "model_version") or model
        if counts := field(chunk, "usage_metadata"):
            usage = gemini_usage(*(field(counts, f"{name}_token_count") for name in _COUNTS))
            usage.service_tier = _tier(counts, "service_tier") or _tier(counts, "traffic_type")
        if field(field(chunk, "prompt_feedback"), "block_reason"):
            finish = "filter"
        for candidate in objects(chunk.get("candidates")):
            if not candidate.get("index"):
                parts += objects(mapping(candidate, "content").get("parts"))
                finish = field(candidate, "finish_reason") or finish
    return reply_of(message("assistant", parts), id, model, finish, usage)


def _tier(counts: object, key: str) -> str | None:
    """Vertex has the traffic type `ON_DEMAND_FLEX` for the service tier `flex`."""
    word = (string(field(counts, key)) or "").lower()
    return special_rate(word.removeprefix("on_demand_").removeprefix("traffic_type_"))


def _is_reply(body: Record) -> bool:
    if field(field(body, "usage_metadata"), "prompt_token_count") is not None:
        return True
    if field(field(body, "prompt_feedback"), "block_reason"):
        return True
    return any(is_content(mapping(candidate, "content")) for candidate in objects(body.get("candidates")))
