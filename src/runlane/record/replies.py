"""Finds the model's replies in what a step gave, and puts what they state on its row."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from runlane.messages.message import Message, Reply, Usage
from runlane.messages.read import read_replies, read_request
from runlane.messages.replies import as_one
from runlane.messages.rows import reply_fields
from runlane.model import aliases
from runlane.model.loose import first, mapping, objects, parsed, string
from runlane.record.fields import Cleaner
from runlane.record.open_steps import Row
from runlane.record.spend import stated_usage, states_cost
from runlane.record.values import is_from_sdk, is_raw_response, plain

_STREAM_SNAPSHOTS = ("current_message_snapshot", "current_completion_snapshot", "_state._completed_response")
_NO_USAGE = 'its reply states no usage, so it has no price; if streamed, pass stream_options={"include_usage": True}'
_UNREAD_STREAM = "it ended before its stream was read, so it has no price; yield the chunks, or return a list of them"


def replies_in(row: Row, result: Any) -> tuple[list[Reply], str | None]:
    """The replies that a step's output holds, and advice if they cannot be priced."""
    output = row.get("output")
    if isinstance(output, str) and is_raw_response(result) and (model := _model_asked(result)):
        return [Reply(Message("assistant"), model=model)], _UNREAD_STREAM
    if isinstance(output, str) and is_from_sdk(result) and type(result).__name__.endswith("Stream"):
        for name in _STREAM_SNAPSHOTS:  # the SDKs' helpers keep what they have read
            with suppress(Exception):
                output = plain(attrgetter(name)(result) or output)
        if isinstance(output, str):
            return [Reply(Message("assistant"))], _UNREAD_STREAM
    elif isinstance(output, list):
        output = output + objects(row.get("last_items"))
    replies = [] if isinstance(output, str) else [each for each in read_replies(output) if each.model or each.usage]
    if stated_usage(row) or states_cost(row) or not any(each.usage is None and each.finish for each in replies):
        return replies, None
    return replies, _NO_USAGE if any("choices" in part for part in objects(output) or [mapping(output)]) else None


def _model_asked(raw_response: Any) -> str | None:
    """The model that a raw response's request named. None for a request to no model, such as for a file."""
    with suppress(Exception):  # an upload's body is not kept
        return string(mapping(parsed(raw_response.http_response.request.content.decode())).get("model"))
    return None


def mask_stream(row: Row, cleaner: Cleaner) -> None:
    """A stream cuts a secret into pieces that no rule finds. Such a stream is logged as its whole, masked replies."""
    replies = msgspec.to_builtins(read_replies(row["output"] + objects(row.get("last_items"))))
    if (masked := cleaner.value({"output": replies})["output"]) != replies:
        row["output"] = masked
        row.pop("last_items", None)


def _overruled(stated: Usage, replied: Usage) -> set[str]:
    """The fields of a reply's usage that give way to the program's counts. Those seldom say all that sets the price."""
    keys = set(Usage.__struct_fields__) - {"speed", "service_tier"}
    if stated.output_tokens == replied.output_tokens:  # so the program has not added the side calls in
        keys.remove(aliases.SIDE_CALLS)
    if stated.cache_write_tokens == replied.cache_write_tokens:
        keys.remove("cache_write_1h_tokens")
    return keys


def with_replies(row: Row, replies: Sequence[Reply]) -> Row:
    """What the program has set stands."""
    reply = as_one(replies)
    told = reply_fields(reply)
    if usage := stated_usage(row):
        told = {key: value for key, value in told.items() if key not in _overruled(usage, reply.usage or Usage())}
    if first(row, *aliases.MODEL) is not None:
        told.pop("model", None)
    elif "model" not in told:
        request = read_request(row)
        told["model"] = (request and request.model) or "unknown"
    return row | {key: value for key, value in told.items() if row.get(key) is None}
