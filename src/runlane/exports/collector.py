"""Sends OTLP/JSON to a collector over HTTP. This is the only export that uses the network."""

import os
import re
from collections.abc import Iterable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from runlane.formats.values import count, mapping, parsed, string
from runlane.model import figures
from runlane.model.errors import RunlaneError
from runlane.secrets.masker import MASK, Masker

_LONGEST_REPLY = 65_536
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+=[\t -~]*", re.ASCII)
_EXAMPLE = "a collector takes OTLP over HTTP at an address such as http://localhost:4318"
_KEYS = "put its key in OTEL_EXPORTER_OTLP_HEADERS, as name=value,name=value"


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the spans, and hand the keys to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Collector:
    def __init__(self, endpoint: str) -> None:
        try:
            url = urlsplit(endpoint)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid or not re.fullmatch("[!-~]+", endpoint):
            raise RunlaneError("the endpoint is not an http or https URL", hint=_EXAMPLE)
        if "@" in url.netloc:
            raise RunlaneError("the endpoint holds a login", hint=_KEYS)
        url = url._replace(path=url.path if url.path.strip("/") else "/v1/traces")
        self._url, self._shown = url.geturl(), Masker().mask_text(url._replace(query="", fragment="").geturl())
        self._headers, self._timeout = _headers(), (count(_setting("TIMEOUT")[1]) or 10_000) / 1000
        self._opener = build_opener(_NoRedirects)

    def send(self, batches: Iterable[tuple[bytes, int]], total: int) -> None:
        """Post each batch, and stop at the first that is not accepted whole."""
        sent = 0
        for body, spans in batches:
            if spans and (fault := self._post(body)):
                cause, hint = fault
                so_far = f"; {sent:,} of {figures.count(total, 'span')} were sent before that" if sent else ""
                raise RunlaneError(cause + so_far, self._shown, hint=hint)
            sent += spans

    def _post(self, body: bytes) -> tuple[str, str] | None:
        """What went wrong and what to try, if anything."""
        request = Request(self._url, body, {"User-Agent": "runlane", **self._headers})
        request.add_header("Content-Type", "application/json")
        try:
            try:
                response = self._opener.open(request, timeout=self._timeout)
            except HTTPError as refusal:
                response = refusal
            with response:
                text = response.read(_LONGEST_REPLY).decode(errors="replace")
        except (OSError, HTTPException, UnicodeError) as error:
            reason = getattr(error, "reason", error)
            return (
                f"cannot send to the collector: {getattr(reason, 'strerror', None) or self._quoted(reason)}",
                _EXAMPLE,
            )
        status, reply = response.status, mapping(parsed(text))
        if status >= 300:
            return f"the collector answered {status}{self._said(reply.get('message'))}", _advice(status)
        if response.headers.get_content_type() == "text/html":
            return "this address answered with a web page, so it is no collector", _EXAMPLE
        partial = mapping(reply, "partialSuccess")
        if rejected := count(partial.get("rejectedSpans")):
            cause = f"the collector rejected {figures.count(rejected, 'span')}{self._said(partial.get('errorMessage'))}"
            return cause, "see the collector's own log"
        return None

    def _said(self, message: object) -> str:
        return f": {self._quoted(message)}" if string(message) else ""

    def _quoted(self, words: object) -> str:
        """A server that refuses a key may quote it."""
        text = str(words)
        for value in self._headers.values():
            for part in value.split()[-1:]:
                text = text.replace(part, MASK) if len(part) >= 4 else text
        return Masker().mask_text(text)[:300]


def _advice(status: int) -> str:
    if status in (401, 403):
        return _KEYS
    if status < 400:
        return "it redirects; give the final address"
    if status == 413:
        return "one row is larger than it accepts; raise its limit, or leave the row out with a selection"
    if status == 415:
        return "it does not take JSON; send through an OpenTelemetry Collector"
    if status == 429 or status >= 500:
        return "run the same command again later; the spans keep their ids"
    return _EXAMPLE


def _setting(name: str) -> tuple[str, str]:
    """The standard variable that is in force, and its value. The one for traces outranks the general one."""
    specific, general = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    variable = specific if os.environ.get(specific) else general
    return variable, os.environ.get(variable, "")


def _headers() -> dict[str, str]:
    variable, listed = _setting("HEADERS")
    headers = {}
    for position, entry in enumerate(filter(str.strip, listed.split(",")), 1):
        name, equals, value = (unquote(part).strip() for part in entry.partition("="))
        if not _HEADER.fullmatch(name + equals + value) or "=" in name:
            hint = "write it as name=value,name=value, with %2C for a comma in a value"
            raise RunlaneError(f"entry {position} of {variable} is not a header", hint=hint)
        headers[name] = value
    return headers
