"""OpenAI's Responses API, in which one turn of the model is several items."""

from runlane.messages.content import (
    add_part,
    add_result,
    attachment,
    joined,
    joined_thinking,
    read_content,
    read_tool_call,
)
from runlane.messages.message import Message, Reply, ToolCall
from runlane.messages.replies import reply_of
from runlane.messages.usage import read_usage
from runlane.model.loose import Record, count, first, identifier, mapping, objects, string

#: The built-in tools that the program runs. The provider runs the others, which leave only a mark.
_LOCAL_TOOLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
_RESULTS = tuple(f"{call}_output" for call in ("function_call", "custom_tool_call", *_LOCAL_TOOLS))
_STREAMED_FIELDS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
    "response.reasoning_summary_text.delta": "summary",
    "response.reasoning_text.delta": "content",
}


def is_item(record: Record) -> bool:
    """Whether a record with no role is surely an item of a conversation."""
    kind = string(record.get("type")) or ""
    if kind == "reasoning":
        return "summary" in record
    return kind in ("item_reference", "compaction") or (kind.endswith(("_call", "_call_output")) and _has_id(record))


def _has_id(item: Record) -> bool:
    return "call_id" in item or ("id" in item and "status" in item)


def item_message(item: Record) -> Message:
    """One item of a model's turn, or the result of a call."""
    kind, found = string(item.get("type")) or "item", Message("assistant")
    if kind in _RESULTS:
        found.role = "tool"
        output = item.get("output")
        is_screenshot = mapping(output).get("type") == "computer_screenshot"
        add_result(found, [output] if is_screenshot else output, first(item, "call_id", "id"))
    elif kind == "message":
        found = read_content("assistant", item.get("content"))
    elif kind == "reasoning":
        add_part(found, item)
    elif kind in ("function_call", "custom_tool_call"):
        found.tool_calls.append(read_tool_call(item))
    elif kind in _LOCAL_TOOLS:
        given = first(item, "action", "actions", "operation")
        found.tool_calls.append(ToolCall(kind.removesuffix("_call"), given, identifier(item.get("call_id"))))
    else:
        found.attachments.append(attachment(kind, item))
    return found


def extend(turn: Message, more: Message) -> None:
    """Add a later item of the same turn."""
    turn.text = joined(turn.text, more.text)
    if more.thinking:
        turn.thinking = joined_thinking(turn.thinking, more.thinking)
    turn.tool_calls += more.tool_calls
    turn.tool_results += more.tool_results
    turn.attachments += more.attachments


def reply(body: Record) -> Reply | None:
    if body.get("object") != "response" or not isinstance(body.get("output"), list):
        return None
    turn, items = Message("assistant"), objects(body["output"])
    for item in items:
        extend(turn, item_message(item))
    finish = mapping(body, "incomplete_details").get("reason") or body.get("status")
    if any(part.get("type") == "refusal" for item in items for part in objects(item.get("content"))):
        finish = "refusal"
    return reply_of(
        turn, body.get("id"), body.get("model"), finish, read_usage(body.get("usage"), body.get("service_tier"))
    )


def streamed_reply(events: list[Record]) -> Reply | None:
    if not any((string(event.get("type")) or "").startswith("response.") for event in events):
        return None
    body: Record = {}
    items: dict[int | None, Record] = {}
    for event in events:
        kind, index = string(event.get("type")) or "", count(event.get("output_index"))
        body = mapping(event, "response") or body
        if kind in ("response.output_item.added", "response.output_item.done"):
            items[index] = dict(mapping(event, "item"))
        elif field := _STREAMED_FIELDS.get(kind):
            item = items.setdefault(index, {"type": "message"})
            item[field] = (string(item.get(field)) or "") + (string(event.get("delta")) or "")
        elif kind == "error":
            body = body | {"status": "failed"}
    return reply(body | {"object": "response", "output": objects(body.get("output")) or list(items.values())})
