"""A model span's request and reply, which instrumentations spread over many attributes."""

from typing import Any

from runlane.formats.rows import Row, known
from runlane.messages.message import Request
from runlane.messages.read import read_messages, read_reply, read_request
from runlane.messages.replies import read_finish
from runlane.messages.rows import reply_fields
from runlane.model.loose import Record, first, mapping, objects, parsed, string

_FINISH = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason", "metadata.finish_reason")
_RESPONSE_ID = ("gen_ai.response.id", "ai.response.id")


def exchange_fields(args: Any, output: Any, attributes: Record) -> Row:
    """A model call's `args` with its whole request, its `output`, and what its reply says.

    The attributes that held a part of the request or the reply are removed from `attributes`.
    """
    output = _whole_reply(output, attributes)
    reply = read_reply(output)
    stated = first(attributes, *_FINISH)
    stated = parsed(stated)[0] if isinstance(parsed(stated), list | tuple) and parsed(stated) else stated
    fields = known(finish_reason=read_finish(stated), response_id=string(first(attributes, *_RESPONSE_ID)))
    if reply is not None:
        fields |= reply_fields(reply)
    elif thinking := "\n".join(message.thinking for message in read_messages(output) or () if message.thinking):
        fields["thinking"] = thinking
    return fields | known(args=_whole_request(args, mapping(output), attributes), output=output)


def _whole_reply(output: Any, attributes: Record) -> Any:
    spread = _take_messages(attributes, "llm.output_messages.") or _take_messages(attributes, "gen_ai.completion.")
    if read_reply(output) or read_messages(output):
        return output
    if spread:
        return [{"role": "assistant"} | message for message in spread]
    if calls := parsed(attributes.pop("ai.response.toolCalls", None)):
        return {"role": "assistant", "content": output, "tool_calls": calls}
    return output


def _whole_request(args: Any, reply: Record, attributes: Record) -> Any:
    spread = _take_messages(attributes, "llm.input_messages.") or _take_messages(attributes, "gen_ai.prompt.")
    request = read_request(args)
    if request is None:
        args = spread or _monocle_messages(args) or args
        request = read_request(args)
    if request is None:
        return args
    # The Responses API repeats the instructions and the tools in its reply.
    echo = reply if reply.get("object") == "response" else {}
    system = parsed(attributes.pop("gen_ai.system_instructions", None)) or echo.get("instructions")
    system = system or next((each.get("content") for each in spread if each.get("role") == "system"), None)
    tools = _take_tools(attributes) or echo.get("tools") or None
    missing = known(
        system=None if _has_system_prompt(request) else system,
        tools=None if request.tools else tools,
        previous_response_id=None if request.continues else echo.get("previous_response_id"),
    )
    if not missing:
        return args
    return (args if isinstance(args, dict) and not read_messages(args) else {"messages": args}) | missing


def _has_system_prompt(request: Request) -> bool:
    return any(message.role == "system" for message in request.messages)


def _monocle_messages(args: Any) -> list[Record]:
    """Monocle writes each message as JSON text with one key, the role."""
    records = [mapping(parsed(text)) for text in args] if isinstance(args, list | tuple) else []
    if not all(len(record) == 1 for record in records):
        return []
    messages = [{"role": role, "content": content} for record in records for role, content in record.items()]
    return messages if read_messages(messages) else []


def _take_tools(attributes: Record) -> Any:
    spread = [mapping(tool, "tool").get("json_schema") for tool in _take_list(attributes, "llm.tools.")]
    functions = _take_list(attributes, "llm.request.functions.")
    listed = attributes.pop("gen_ai.tool.definitions", None) or attributes.pop("ai.prompt.tools", None)
    tools = parsed(listed) or spread or functions
    return list(map(parsed, tools)) if isinstance(tools, list | tuple) else None


def _take_messages(attributes: Record, prefix: str) -> list[Record]:
    """OpenInference's or OpenLLMetry's numbered attributes, as chat messages."""
    messages = []
    for entry in _take_list(attributes, prefix):
        message = dict(mapping(entry, "message") or entry)
        if parts := _in_order(message.pop("contents", None)):
            message["content"] = [mapping(part, "message_content") for part in parts]
        if calls := _in_order(message.pop("tool_calls", None)):
            message["tool_calls"] = [mapping(call, "tool_call") or call for call in calls]
        messages.append({"content": None} | message)
    return messages


def _take_list(attributes: Record, prefix: str) -> list[Record]:
    """Remove the attributes named like `PREFIX0.a.b`, and give the list of objects that they spell."""
    tree: Record = {}
    for key in [key for key in attributes if key.startswith(prefix) and key[len(prefix) :][:1].isdecimal()]:
        *path, last = key[len(prefix) :].split(".")
        node = tree
        for name in path:
            node[name] = mapping(node, name)
            node = node[name]
        node[last] = attributes.pop(key)
    return _in_order(tree)


def _in_order(numbered: object) -> list[Record]:
    entries = mapping(numbered)
    return objects([entries[key] for key in sorted(entries, key=lambda number: (len(number), number))])
