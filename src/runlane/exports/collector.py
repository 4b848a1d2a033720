"""Sends spans to a collector as OTLP/HTTP prescribes. This is the only export that uses the network."""

import gzip
import random
import time
from collections.abc import Callable, Iterable
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import runlane
from runlane.exports.destination import (
    ADDRESS_HINT,
    JSON,
    KEY_HINT,
    PROTOBUF,
    Destination,
    has_protobuf,
    with_traces_path,
)
from runlane.model import figures
from runlane.model.errors import RunlaneError, install_hint
from runlane.model.loose import count, mapping, parsed, string
from runlane.secrets.masker import MASK, Masker

_LONGEST_REPLY = 65_536
_CONTENT_TYPES = {PROTOBUF: "application/x-protobuf", JSON: "application/json"}
_RETRYABLE = (429, 502, 503, 504)
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 15.0
# How long one batch is tried: where the collector says when to come back, where it does not, and where it is down.
_THROTTLED_S, _BUSY_S, _DOWN_S = 300.0, 60.0, 10.0


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the spans, and hand the keys to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class _Refusal(NamedTuple):
    """Why one request was not taken."""

    cause: str
    hint: str
    status: int | None = None
    #: For how many seconds the batch is worth trying, and how many of them the collector asked us to wait now.
    patience: float = 0.0
    retry_after: float | None = None


class Collector:
    def __init__(self, destination: Destination, notify: Callable[[str], None]) -> None:
        self._to, self._notify = destination, notify
        self._opener = build_opener(_NoRedirects)
        self._rejected, self._rejection = 0, ""

    def send(self, batches: Iterable[tuple[bytes, int]], total: int) -> None:
        """Post each OTLP/JSON batch until it is taken. Raises unless all `total` spans were accepted."""
        sent = 0
        for batch, spans in batches:
            if spans and (refusal := self._deliver(self._encoded(batch))):
                so_far = f"; {sent:,} of {figures.count(total, 'span')} were sent before that" if sent else ""
                so_far += f", and {self._rejected:,} of those rejected" if self._rejected else ""
                raise RunlaneError(refusal.cause + so_far, self._to.shown, hint=refusal.hint)
            sent += spans
        if self._rejected:
            cause = f"the collector rejected {self._rejected:,} of {figures.count(total, 'span')}{self._rejection}"
            raise RunlaneError(cause, self._to.shown, hint="the others arrived; see the collector's own log")

    def _encoded(self, batch: bytes) -> bytes:
        if self._to.protocol == PROTOBUF:
            from runlane.exports.otlp_protobuf import encode_request

            batch = encode_request(batch)
        return gzip.compress(batch, compresslevel=6) if self._to.is_gzipped else batch

    def _deliver(self, body: bytes) -> _Refusal | None:
        """Post one request, and again while that may help. Gives the last refusal if it was never taken."""
        spent, backoff = 0.0, _FIRST_WAIT_S
        while True:
            began, refusal = time.monotonic(), self._post(body)
            if refusal is None:
                self._to.may_be_base = False
                return None
            if self._to.may_be_base and refusal.status in (404, 405):
                self._to.url, self._to.may_be_base = with_traces_path(self._to.url), False
                continue
            wait = backoff * random.uniform(0.8, 1.2)
            if refusal.retry_after is not None:
                wait = max(refusal.retry_after, _FIRST_WAIT_S)
            spent += time.monotonic() - began + wait
            if spent > refusal.patience:
                return refusal
            self._notify(f"{refusal.cause}; waiting to try again")
            time.sleep(wait)
            backoff = min(2 * backoff, _LONGEST_WAIT_S)

    def _post(self, body: bytes) -> _Refusal | None:
        to = self._to
        request = Request(to.url.geturl(), body, {"User-Agent": f"runlane/{runlane.__version__}", **to.headers})
        request.add_header("Content-Type", _CONTENT_TYPES[to.protocol])
        if to.is_gzipped:
            request.add_header("Content-Encoding", "gzip")
        try:
            try:
                response = self._opener.open(request, timeout=to.timeout)
            except HTTPError as refusal:
                response = refusal
            with response:
                answer = response.read(_LONGEST_REPLY)
        except (OSError, HTTPException, UnicodeError) as error:
            reason = getattr(error, "reason", error)
            cause = f"cannot send to the collector: {getattr(reason, 'strerror', None) or self._quoted(reason)}"
            patience = (to.timeout or _DOWN_S) if isinstance(reason, ConnectionError) else 0.0
            return _Refusal(cause, ADDRESS_HINT, patience=patience)
        return self._judge(response.status, response.headers, answer)

    def _judge(self, status: int, headers: Message, answer: bytes) -> _Refusal | None:
        reply = self._decoded(answer, headers.get_content_type(), is_success=status < 300)
        if status >= 300:
            cause, hint = f"the collector answered {status}{self._said(reply.get('message'))}", self._advice(status)
            if status not in _RETRYABLE:
                return _Refusal(cause, hint, status)
            if (wait := _seconds_until(headers.get("Retry-After", ""))) is None:
                return _Refusal(cause, hint, status, _BUSY_S)
            cause += f", and asks for a wait of {figures.duration(wait * 1000)}" if wait > _THROTTLED_S else ""
            return _Refusal(cause, hint, status, _THROTTLED_S, wait)
        if headers.get_content_type() == "text/html":
            return _Refusal("this address answered with a web page, so it is no collector", ADDRESS_HINT)
        # A batch that was taken in part must not be sent again.
        partial = mapping(reply, "partialSuccess")
        said = self._said(partial.get("errorMessage"))
        if rejected := count(partial.get("rejectedSpans")):
            self._rejected, self._rejection = self._rejected + rejected, self._rejection or said
        elif said:
            self._notify(f"the collector warns{said}")
        return None

    def _decoded(self, answer: bytes, content_type: str, is_success: bool) -> dict[str, Any]:
        if self._to.protocol == PROTOBUF and content_type == _CONTENT_TYPES[PROTOBUF]:
            from runlane.exports.otlp_protobuf import decode_reply

            return decode_reply(answer, is_success)
        text = answer.decode(errors="replace")
        return mapping(parsed(text)) or ({"message": text.strip()} if content_type == "text/plain" else {})

    def _said(self, message: object) -> str:
        return f": {self._quoted(message)}" if string(message) else ""

    def _quoted(self, words: object) -> str:
        """A server that refuses a key may quote it."""
        text = str(words)
        in_query = (pair.partition("=")[2] for pair in self._to.url.query.split("&"))
        for value in (*self._to.headers.values(), *in_query):
            for part in value.split()[-1:]:
                text = text.replace(part, MASK) if len(part) >= 4 else text
        return " ".join(Masker().mask_text(text).split())[:300]

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            return KEY_HINT
        if status < 400:
            return "it redirects; give the final address"
        if status == 413:
            return "one row is larger than it accepts; raise its limit, or leave the row out with a selection"
        if status in (400, 415) and self._to.protocol == PROTOBUF:
            return f"if it takes only JSON, add --protocol {JSON}"
        if status == 415 and has_protobuf():
            return f"it does not take JSON; add --protocol {PROTOBUF}"
        if status == 415:
            return f"it does not take JSON, and protobuf needs the otel extra; {install_hint('otel')}"
        if status == 429 or status >= 500:
            return "run the same command again later; the spans keep their ids"
        return ADDRESS_HINT


def _seconds_until(retry_after: str) -> float | None:
    """The wait that a Retry-After header asks for, which is seconds or a date. None if it is neither."""
    if (text := retry_after.strip()).isdecimal():
        return min(float(text), 1e9)
    try:
        date = parsedate_tz(text)
        return date and max(0.0, mktime_tz(date) - time.time())
    except (ValueError, OverflowError):
        return None
