"""The httpx transport that model requests go through: it sends, replays or refuses each, and watches the response."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import msgspec

from runlane.capturing import process
from runlane.capturing.answer import Answer, Received
from runlane.capturing.call import CapturedCall
from runlane.capturing.early import endpoints, state
from runlane.capturing.envelope import Envelope
from runlane.messages.streams import may_be_last
from runlane.model import jsontext
from runlane.model.loose import string


class Tap:
    """Stands in for a client's transport, for one request. `httpx` is that module, or `httpx2`."""

    def __init__(self, httpx: Any, transport: Any) -> None:
        self._httpx, self._transport = httpx, transport

    def handle_request(self, request: Any) -> Any:
        exchange = self._begin(request, request.read())
        if exchange is None:
            return self._transport.handle_request(request)
        if isinstance(exchange, str):
            return endpoints.refusal(self._httpx, exchange)
        with exchange.sending():
            response = exchange.replayed() or self._transport.handle_request(request)
        return exchange.watched(response)

    async def handle_async_request(self, request: Any) -> Any:
        exchange = self._begin(request, await request.aread())
        if exchange is None:
            return await self._transport.handle_async_request(request)
        if isinstance(exchange, str):
            return endpoints.refusal(self._httpx, exchange)
        with exchange.sending():
            response = exchange.replayed() or await self._transport.handle_async_request(request)
        return exchange.watched(response)

    def _begin(self, request: Any, content: bytes) -> "_Exchange | str | None":
        """None for a request that passes untouched, and the reason for one that is refused."""
        path = request.url.path
        if request.method != "POST":
            return None
        try:
            fields: Any = _fields(content)
            if fields is None and "content-encoding" in request.headers:
                return state.unrecorded("its body is compressed")
            if not endpoints.is_model_request(path, fields):
                return None
            if endpoints.is_uncovered(path):
                return state.unrecorded("images, audio, video, batches and Gemini's interactions are not covered")
            if not isinstance(fields, dict):
                return state.unrecorded("its body is not a JSON object in UTF-8")
            model = string(fields.get("model")) or endpoints.model_in(path) or "unknown"
            captured = process.current()
            call = captured.begin(endpoints.endpoint_of(path) or path, fields, model, content, Envelope.of(request))
        except Exception as error:
            return state.unrecorded(f"runlane met a fault ({getattr(error, 'strerror', None) or type(error).__name__})")
        return call.refusal or _Exchange(self._httpx, captured, call)


@cache
def load_tap() -> type[Tap]:
    """The tap, with the work done that would otherwise delay the first request."""
    with suppress(Exception):
        process.warm_up()
    return Tap


def _fields(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except ValueError:
        with suppress(ValueError):
            return msgspec.json.decode(jsontext.strict_form(content))
    return None


class _Exchange:
    """A call on its way. No fault in recording it reaches the program."""

    def __init__(self, httpx: Any, captured: process.CapturedProcess, call: CapturedCall) -> None:
        self._httpx, self._captured, self._call = httpx, captured, call
        self._head = Answer()
        self._encoding = ""
        self._has_ended = False
        self._raw: list[bytes] = []

    @contextmanager
    def sending(self) -> Iterator[None]:
        token = state.is_sending.set(True)
        try:
            yield
        except BaseException as error:
            self.end(error)
            raise
        finally:
            state.is_sending.reset(token)

    def replayed(self) -> Any:
        """The recorded response, or None if the request is to be sent."""
        answer = self._call.recorded
        if answer is None:
            return None
        chunks = self._recorded_chunks(answer)
        if answer.status is None:
            next(chunks)  # raises what ended the exchange
        length = [("content-length", str(sum(map(len, answer.body()))))] if answer.has_length else []
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in answer.headers + length]
        extensions = {"reason_phrase": answer.reason.encode(), "http_version": answer.version.encode()}
        stream = _stream_class(self._httpx, _Chunks)(chunks)
        return self._httpx.Response(answer.status, headers=headers, stream=stream, extensions=extensions)

    def _recorded_chunks(self, answer: Answer) -> Iterator[bytes]:
        yield from answer.body()
        if answer.raised:
            raise getattr(self._httpx, answer.raised[0])(answer.raised[1])
        if answer.abandoned:
            raise self._captured.read_past_recording(self._call)

    def watched(self, response: Any) -> Any:
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw]
        self._head = Answer(response.status_code, response.reason_phrase, response.http_version, headers)
        if response.is_stream_consumed:  # as a mock transport gives it
            with suppress(Exception):
                self._raw.append(response.content)
            self.end(is_whole=True)
        else:
            self._encoding = response.headers.get("content-encoding", "")
            self._call.peek = self._received
            response.stream = _stream_class(self._httpx, _Watched)(response.stream, self)
        return response

    def add(self, chunk: bytes) -> None:
        """Take in a chunk. Tools open before the last is passed on, as a program may run them in its reading loop."""
        self._raw.append(chunk)
        if may_be_last(chunk):
            with suppress(Exception):  # `end` meets the same fault
                if (received := self._received()).asks_for_tools:
                    self._captured.finish(self._call, received, None)

    def end(self, error: BaseException | None = None, is_whole: bool = False) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        try:
            if isinstance(error, Exception):
                self._note(error)
            self._captured.finish(self._call, self._received(is_whole), error)
        except Exception as fault:
            with suppress(Exception):
                self._captured.lose(self._call, fault)

    def _note(self, error: Exception) -> None:
        name = type(error).__name__
        if getattr(self._httpx, name, None) is type(error) and isinstance(error, self._httpx.RequestError):
            self._head.raised = name, str(error)
        else:
            self._head.unkept = "exception"

    def _received(self, is_whole: bool = False) -> Received:
        if not self._encoding:
            return Received(self._head, self._raw.copy(), is_whole)
        stream, chunks = _stream_class(self._httpx, _Chunks)(iter(self._raw.copy())), []
        try:
            for chunk in self._httpx.Response(
                200, headers={"content-encoding": self._encoding}, stream=stream
            ).iter_bytes():
                chunks.append(chunk)
        except self._httpx.DecodingError as error:
            if is_whole:
                self._note(error)
        return Received(self._head, chunks, is_whole)


@cache
def _stream_class(httpx: Any, methods: type) -> Any:
    """httpx takes only streams of its own classes, and which httpx that is shows only at a request."""
    return type(methods.__name__, (methods, httpx.SyncByteStream, httpx.AsyncByteStream), {})


class _Chunks:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk


class _Watched:
    """Passes on each chunk of a body as it comes."""

    def __init__(self, stream: Any, exchange: _Exchange) -> None:
        self._stream, self._exchange = stream, exchange

    def __iter__(self) -> Iterator[bytes]:
        with self._reading():
            for chunk in self._stream:
                self._exchange.add(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._stream.__aiter__()
        try:
            with self._reading():
                async for chunk in chunks:
                    self._exchange.add(chunk)
                    yield chunk
        finally:
            if hasattr(chunks, "athrow"):
                await chunks.aclose()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._exchange.end(None if isinstance(error, GeneratorExit) else error)
            raise
        self._exchange.end(is_whole=True)

    def close(self) -> None:
        self._exchange.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._exchange.end()
        await self._stream.aclose()
