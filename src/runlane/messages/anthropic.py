"""Anthropic's Messages API."""

from runlane.messages.content import read_content
from runlane.messages.message import Reply
from runlane.messages.replies import reply_of
from runlane.messages.usage import read_usage
from runlane.model.loose import Record, count, mapping, string

#: For each type of delta, the delta's key and the block's.
_DELTAS: dict[str | None, tuple[str, str]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("partial_json", "input"),
}


def reply(body: Record) -> Reply | None:
    if body.get("role") != "assistant" or not isinstance(body.get("content"), list):
        return None
    if "stop_reason" not in body and not (body.get("type") == "message" and "usage" in body):
        return None
    said, usage = read_content("assistant", body["content"]), read_usage(body.get("usage"))
    return reply_of(said, body.get("id"), body.get("model"), body.get("stop_reason"), usage)


def streamed_reply(events: list[Record]) -> Reply | None:
    start = next((event for event in events if event.get("type") == "message_start"), None)
    if start is None:
        return None
    body = mapping(start, "message") | {"role": "assistant", "stop_reason": None}
    # The first event's count of the output is a placeholder.
    usage = mapping(body, "usage") | {"output_tokens": None}
    blocks: dict[int | None, Record] = {}
    for event in events:
        kind, index, delta = event.get("type"), count(event.get("index")), mapping(event, "delta")
        if kind == "content_block_start":
            blocks[index] = dict(mapping(event, "content_block"))
            if blocks[index].get("type") == "fallback":  # another model takes over, and a whole reply names that one
                body["model"] = mapping(blocks[index], "to").get("model")
        elif kind == "content_block_delta" and index in blocks and (keys := _DELTAS.get(string(delta.get("type")))):
            if piece := string(delta.get(keys[0])):
                blocks[index][keys[1]] = (string(blocks[index].get(keys[1])) or "") + piece
        elif kind == "message_delta":
            body["stop_reason"] = delta.get("stop_reason")
            usage |= {key: tokens for key, tokens in mapping(event, "usage").items() if tokens is not None}
        elif kind == "error":
            body["stop_reason"] = "error"
    return reply(body | {"content": list(blocks.values()), "usage": usage})
