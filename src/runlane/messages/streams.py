"""Reads the text of a response's body: one JSON value, server-sent events, or JSON lines."""

import re
from typing import Any, NamedTuple

import msgspec

_DONE = "[DONE]"
_LAST_WORDS = (_DONE.encode(), b'"message_stop"', b'"response.completed"', b'"finishReason"')


class ResponseBody(NamedTuple):
    #: The JSON value, or the list of a stream's events. `read_reply` takes either.
    value: Any
    #: The lines that are no part of that, such as comments and an event that was cut off.
    rest: list[str]
    is_stream: bool
    #: The stream has said that it is over, as OpenAI's does.
    is_done: bool


def may_be_last(chunk: bytes) -> bool:
    """A quick test of whether a chunk of a stream ends with the event that a provider sends last."""
    return chunk.endswith((b"\n\n", b"\r\n\r\n")) and any(word in chunk for word in _LAST_WORDS)


def read_body(text: str) -> ResponseBody:
    try:
        return ResponseBody(msgspec.json.decode(text), [], is_stream=False, is_done=False)
    except (ValueError, RecursionError):
        lines = re.split(r"\r\n|\r|\n", text)
    rest, payloads = [], [""]
    for line in lines:
        if line.startswith("data:"):
            payloads[-1] += line[5:]  # an event's data may take several lines
        elif line.startswith("{"):
            payloads += [line, ""]
        elif not line:
            payloads.append("")
        else:
            rest.append(line)
    events = []
    for payload in filter(None, payloads):
        try:
            events.append(msgspec.json.decode(payload))
        except (ValueError, RecursionError):
            rest.append(payload.strip())
    return ResponseBody(events, rest, is_stream=bool(events), is_done=_DONE in rest)
