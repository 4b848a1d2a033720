"""The model calls of an Inspect sample, which stores each message and each long text once."""

from typing import Any

import msgspec

from runlane.formats.rows import Row, inclusive_tokens, known, model_call, tokens
from runlane.formats.values import (
    Record,
    count,
    mapping,
    non_negative,
    objects,
    string,
)
from runlane.messages.message import Reply
from runlane.messages.read import read_messages
from runlane.messages.replies import reply_of
from runlane.messages.rows import reply_fields

_COUNTS = ("input_tokens", "output_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_ATTACHMENT = "attachment://"


class SampleCalls:
    def __init__(self, sample: Record, line: int) -> None:
        self._attachments, self._line = mapping(sample, "attachments"), line
        self._pool = objects(mapping(sample, "events_data").get("messages"))

    def row(self, event: Record) -> Row:
        output, given = mapping(event, "output"), objects(event.get("input"))
        for span in event["input_refs"] if isinstance(event.get("input_refs"), list) else ():
            if isinstance(span, list) and len(span) == 2:
                given += self._pool[count(span[0]) : count(span[1])]
        args = known(messages=list(map(self._message, given)), tools=self.resolved(event.get("tools")))
        model = string(output.get("model")) or string(event.get("model"))
        call = model_call(model, self._line, args=args, error=string(event.get("error")) or string(output.get("error")))
        if reply := self._reply(output):
            call |= reply_fields(reply) | {"output": msgspec.to_builtins(reply)}
        is_free = event.get("cache") == "read"  # answered from Inspect's own cache
        return call | (tokens(0, 0) | {"cost_usd": 0.0} if is_free else spent(mapping(output, "usage")))

    def _reply(self, output: Record) -> Reply | None:
        for choice in objects(output.get("choices")):
            if said := read_messages(self._message(mapping(choice, "message"))):
                return reply_of(said[0], None, None, choice.get("stop_reason"), None)
        return None

    def _message(self, message: Record) -> Record:
        """One of Inspect's messages as OpenAI's, which it nearly is."""
        calls = [
            {"id": call.get("id"), "name": call.get("function"), "arguments": call.get("arguments")}
            for call in objects(message.get("tool_calls"))
        ]
        content = message.get("content")
        if error := string(mapping(message, "error").get("message")):
            content = f"Error: {error}"
        elif isinstance(content, list):  # a redacted thought's `reasoning` is ciphertext, and media are data
            content = [
                part
                if part.get("type") == "text" or (part.get("type") == "reasoning" and not part.get("redacted"))
                else known(type=part.get("type"), summary=part.get("summary"), name=part.get("name"))
                for part in objects(content)
            ]
        fields = known(
            role=message.get("role"),
            content=content,
            tool_calls=calls or None,
            tool_call_id=message.get("tool_call_id"),
        )
        return mapping(self.resolved(fields))

    def resolved(self, value: Any) -> Any:
        """A value with the long texts put back that Inspect stores once."""
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return self._attachments.get(value.removeprefix(_ATTACHMENT), value)
        if isinstance(value, dict):
            return {key: self.resolved(each) for key, each in value.items()}
        return list(map(self.resolved, value)) if isinstance(value, list) else value


def spent(usage: Record) -> Row:
    """Whether the input holds the cached tokens, and the output the thinking, depends on the provider and version."""
    counts = [usage.get(key) for key in _COUNTS]
    figures, total, thought = tokens(*counts), count(usage.get("total_tokens")), count(usage.get("reasoning_tokens"))
    if total == figures.get("input_tokens", 0) + figures.get("output_tokens", 0):
        figures = inclusive_tokens(*counts)
    elif thought and total == sum(figures.values()) + thought:
        figures["output_tokens"] = figures.get("output_tokens", 0) + thought
    return figures | known(cost_usd=non_negative(usage.get("total_cost")) or None)
