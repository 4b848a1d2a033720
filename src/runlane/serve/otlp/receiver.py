"""`POST /v1/traces`, as the OTLP/HTTP specification has it."""

import re
import threading
from collections.abc import Callable

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from runlane.formats.otlp import hex_id
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.serve.otlp import protobuf
from runlane.serve.otlp.logs import SpanLogs
from runlane.serve.otlp.masking import SpanMasker
from runlane.serve.otlp.request import (
    MOST_BYTES,
    OtlpSpan,
    Refusal,
    ResourceSpans,
    decompressed,
    spans_from_json,
    too_large,
)

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_IDS = re.compile(r"[0-9a-f]{32} [0-9a-f]{16} (?:[0-9a-f]{16})?")
_BAD_IDS = "a span needs a trace id of 16 bytes and a span id of 8, neither all zeros"


class Receiver:
    """Stores spans in `folder`. What it refuses or drops, it also tells `notify`, once."""

    def __init__(self, folder: str, notify: Callable[[str], None]) -> None:
        self._logs, self._masker, self._notify = SpanLogs(folder), SpanMasker(), notify
        #: One request at a time, on a thread that no page's request can take.
        self._turns = CapacityLimiter(1)
        self._storing = threading.Lock()

    def close(self) -> None:
        with self._storing:
            self._logs.close()

    async def answer(self, request: Request) -> Response:
        signal, headers = request.url.path.removeprefix("/v1/"), request.headers
        media_type = _media_type(request)
        is_json = media_type == _JSON
        try:
            if media_type not in (_JSON, _PROTOBUF):
                raise Refusal(415, f"the Content-Type has to be {_PROTOBUF} or {_JSON}")
            sent = signal, await _body(request), headers.get("content-encoding", "").strip().lower(), is_json
            reply = await to_thread.run_sync(self._take, *sent, limiter=self._turns)
        except Refusal as refusal:
            return self.refuse(request, refusal.status, refusal.message)
        return Response(reply, media_type=media_type)

    def refuse(self, request: Request, status: int, message: str) -> Response:
        """The answer to a request of which nothing is stored, with the body that the specification asks for."""
        self._notify(f"refused a request to {request.scope['path']}: {message}")
        if _media_type(request) == _JSON:
            return Response(jsontext.encode({"message": message}), status, media_type=_JSON)
        return Response(protobuf.status(message), status, media_type=_PROTOBUF)

    def _take(self, signal: str, body: bytes, encoding: str, is_json: bool) -> bytes:
        body = decompressed(body, encoding)
        if signal == "traces":
            rejected, why = self._store(spans_from_json(body) if is_json else protobuf.spans_from_protobuf(body))
        else:
            # One endpoint serves all of an SDK's signals, and an error here would fill its program's log.
            rejected, why = protobuf.count_items(signal, body, is_json), "runlane stores only traces"
        if rejected:
            self._notify(f"dropped {'spans' if signal == 'traces' else signal} that were sent: {why}")
        return protobuf.success(signal, rejected, why, is_json)

    def _store(self, batches: list[ResourceSpans]) -> tuple[int, str]:
        """Store the spans that have ids. Gives how many had not, and the words for that."""
        rejected = 0
        for scope in (scope for batch in batches for scope in batch.get("scopeSpans", ())):
            sent = scope.get("spans", [])
            scope["spans"] = list(filter(_settle_ids, sent))
            rejected += len(sent) - len(scope["spans"])
        try:
            self._masker.mask(batches)
            with self._storing:
                self._logs.add(batches)
        except RecursionError as error:
            raise Refusal(400, "an attribute nests too deeply") from error
        except RunlaneError as error:
            raise Refusal(503, f"{error.cause}; {error.hint}") from error  # which has the sender try again
        return rejected, _BAD_IDS


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _body(request: Request) -> bytes:
    """A body that is too large is still read to its end, or its sender would see a broken connection and retry."""
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size <= MOST_BYTES:
                chunks.append(chunk)
    except ClientDisconnect as error:
        raise Refusal(400, "the connection ended before the body did") from error
    if size > MOST_BYTES:
        raise too_large()
    return b"".join(chunks)


def _settle_ids(span: OtlpSpan) -> bool:
    """Spell a span's ids in lower-case hex, and give whether they are sound."""
    ids = [hex_id(span.get(key)) or "" for key in ("traceId", "spanId", "parentSpanId")]
    span["traceId"], span["spanId"], span["parentSpanId"] = ids
    return _IDS.fullmatch(" ".join(ids)) is not None
