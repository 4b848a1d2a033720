"""What came back for a request: as the row shows it, and as it is kept for a replay."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, Literal

import msgspec

from runlane.messages.message import Reply, Usage
from runlane.messages.read import read_reply
from runlane.messages.results import flagged_error
from runlane.messages.streams import ResponseBody, read_body
from runlane.messages.usage import read_usage
from runlane.model import rules
from runlane.model.loose import Record, mapping, objects
from runlane.secrets.masker import MASK

#: Gives fields with their secrets masked.
Mask = Callable[[Record], Record]

#: These describe the connection, or the body as it was before it was decompressed. A cookie is a secret.
_UNKEPT_HEADERS = ("connection", "keep-alive", "content-encoding", "content-length", "transfer-encoding", "set-cookie")
_LONGEST_ERROR = 500
#: With these exceptions of httpx, no provider has seen the request.
_UNSENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol", "LocalProtocolError")
#: A gateway has stopped waiting, and the model behind it may not have stopped.
_GATEWAY_TIMEOUTS = (504, 524)


class Answer(msgspec.Struct, omit_defaults=True):
    """A response, as far as it came and was read. Its `status` is None if none came."""

    status: int | None = None
    reason: str = "OK"
    version: str = "HTTP/1.1"
    headers: list[tuple[str, str]] = []
    #: Decompressed. `tail` is the start of a character that was cut in two.
    text: str = ""
    tail: bytes = b""
    #: How often the text itself spelled a mask. With more, it was masked after it was recorded.
    masks: int = 0
    #: The size in bytes of each chunk but the last.
    chunks: list[int] = []
    #: Whether the response stated its length.
    has_length: bool = False
    #: The name and the message of the httpx exception that ended the exchange.
    raised: tuple[str, str] | None = None
    #: The program did not wait for the end.
    abandoned: bool = False
    #: Why a replay cannot give this answer exactly. Its body is then not kept.
    unkept: Literal["secret", "binary", "exception"] | None = None

    def body(self) -> list[bytes]:
        data = self.text.encode() + self.tail
        return [data[start:end] for start, end in pairwise([0, *accumulate(self.chunks), len(data)]) if end > start]


class Received:
    """A response as the tap saw it. `chunks` are decompressed, and `is_whole` if the body was read to its end."""

    def __init__(self, head: Answer, chunks: list[bytes], is_whole: bool) -> None:
        self._head, self._chunks, self._is_whole = head, chunks, is_whole
        data = b"".join(chunks)
        self._text = data.decode(errors="ignore")
        kept = self._text.encode()
        self._tail = data[len(kept) :] if data.startswith(kept) and len(data) - len(kept) < 4 else None
        self._content = read_body(self._text)
        self.is_success = head.status is not None and 200 <= head.status < 300
        self.reply: Reply | None = read_reply(self._content.value) if self.is_success else None

    @property
    def status(self) -> int | None:
        return self._head.status

    @property
    def is_complete(self) -> bool:
        """Whether all of the reply has come. An SDK stops reading at the last event, before the body's end."""
        reply, content = self.reply, self._content
        has_ended = content.is_done or bool(reply and reply.finish and reply.usage)
        return self._is_whole or has_ended or isinstance(content.value, dict)

    @property
    def was_turned_away(self) -> bool:
        """Whether no model has worked on the request, which then costs nothing."""
        if self.status is None:
            return self._head.raised is not None and self._head.raised[0] in _UNSENT
        return not (self.is_success or self.status in _GATEWAY_TIMEOUTS)

    @property
    def was_cut(self) -> bool:
        """Whether a model may have worked on the request, and the reply broke off before it told its tokens."""
        reply, content = self.reply, self._content
        if reply and content.is_stream:
            has_ended = reply.finish != "error" and (content.is_done or bool(reply.finish and self.is_complete))
        else:
            has_ended = self.is_success and self.is_complete
        return not (has_ended or self.was_turned_away)

    @property
    def asks_for_tools(self) -> bool:
        """Whether the reply is all there, down to its tokens, and calls a tool."""
        reply, usage = self.reply, self.usage
        has_ended = self._content.is_done or bool(reply and reply.finish and usage and usage.output_tokens)
        return has_ended and bool(reply and reply.message.tool_calls)

    @property
    def extent(self) -> tuple[object, ...]:
        """Differs between two looks at one response if more has happened to it."""
        return len(self._chunks), self._head.raised, self._head.unkept

    @property
    def usage(self) -> Usage | None:
        if self.reply:
            return self.reply.usage
        if self.was_turned_away:
            return Usage(0, 0)
        usage = read_usage(mapping(self._content.value, "usage"))  # an embedding's, which has no output
        return usage and msgspec.structs.replace(usage, output_tokens=usage.output_tokens or 0)

    def outcome(self) -> Record:
        """The `error` or `status` that the response itself gives its row."""
        content, reply = self._content, self.reply
        said = next(filter(None, map(flagged_error, objects(content.value) or [content.value])), None)
        if not self.is_success:
            head = f"HTTP {self.status} {self._head.reason}".rstrip()
            return {"error": f"{head}: {said}" if (said := said or self._text.strip()) else head}
        if said or (reply and reply.finish == "error"):
            return {"error": said or "the model's reply ended in an error"}
        if reply and content.is_stream and not (reply.finish or content.is_done) and self._is_whole:
            return {"error": "the stream ended before the reply did"}
        return {} if self.is_complete or (reply and reply.finish) else {"status": rules.CANCELLED, "abandoned": True}

    def kept(self, mask: Mask) -> Answer:
        """What a replay needs. A body that holds a secret is left out, since a masked one is not what was said."""
        head = self._head
        headers = [(name, value) for name, value in head.headers if name.lower() not in _UNKEPT_HEADERS]
        answer = msgspec.structs.replace(head, headers=headers, abandoned=not (self.is_complete or head.raised))
        answer.has_length = any(name.lower() == "content-length" for name, _ in head.headers)
        if mask(shown := {"headers": list(map(dict, zip(headers)))}) != shown:
            answer.headers = [header for header in headers if mask(dict([header])) == dict([header])]
        if self._tail is None:
            answer.unkept = "binary"
        elif any(header[0].lower() == "location" and header not in answer.headers for header in headers):
            answer.unkept = "secret"  # a redirect says nothing but where to go
        elif mask(said := _all_that_is_said(self._content, self.reply)) != said:
            answer.unkept = "secret"
        else:
            answer.text, answer.tail, answer.chunks = self._text, self._tail, list(map(len, self._chunks[:-1]))
            answer.masks = self._text.count(MASK)
        if head.raised:
            answer.raised = head.raised[0], mask({"error": head.raised[1]})["error"]
        return answer


def shortened(error: str) -> str:
    return error if len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}..."


def _all_that_is_said(content: ResponseBody, reply: Reply | None) -> Record:
    """The texts of a body in a form in which a secret shows, even one that a stream has cut into pieces."""
    pieces: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for event in content.value if content.is_stream or isinstance(content.value, list) else [content.value]:
        for path, text in _texts(event, ()):
            pieces[path].append(text)
    texts = [{str(path[-1]): each[0] if len(set(each)) == 1 else "".join(each)} for path, each in pieces.items()]
    return {"texts": texts, "rest": content.rest, "reply": msgspec.to_builtins(reply)}


def _texts(value: Any, path: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], str]]:
    if isinstance(value, str):
        yield path or ("text",), value
    elif isinstance(value, dict):
        path = (value["index"], *path) if type(value.get("index")) is int else path
        for key, item in value.items():
            if not key.startswith("logprobs"):  # each word there is a `token`
                yield from _texts(item, (*path, key))
    elif isinstance(value, list) and not (value and type(value[0]) is float):
        for at, item in enumerate(value):
            yield from _texts(item, (at, *path) if path else ("text",))
