"""Where and how spans are sent: what the user gave, and else the standard `OTEL_EXPORTER_OTLP_*` variables."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from urllib.parse import SplitResult, unquote, urlsplit

from runlane.model.errors import RunlaneError, import_extra, install_hint
from runlane.secrets.masker import Masker

PROTOBUF, JSON = "http/protobuf", "http/json"
TRACES_PATH = "/v1/traces"
ADDRESS_HINT = "a collector takes OTLP over HTTP at an address such as http://localhost:4318"
KEY_HINT = "put its key in OTEL_EXPORTER_OTLP_HEADERS, as name=value,name=value"
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+=[\t -~]*", re.ASCII)
_OFFICIAL_CLASSES = "opentelemetry.proto.collector.trace.v1.trace_service_pb2"
_DEFAULT_TIMEOUT_MS = 10_000


class Destination:
    """With no `endpoint` or `protocol`, the variables give them. `notify` is told of each value that is ignored."""

    def __init__(self, endpoint: str | None, protocol: str | None, notify: Callable[[str], None]) -> None:
        self._notify = notify
        if endpoint is not None:
            self.url = _parsed_url(endpoint, "the endpoint")
            self.url = self.url if self.url.path.strip("/") else with_traces_path(self.url)
        else:
            self.url = _url_in_variables(is_grpc=protocol is None and _setting("PROTOCOL")[1].lower() == "grpc")
        #: Whether the address could be either the whole one, or a base to which an SDK would add `TRACES_PATH`.
        self.may_be_base = endpoint is not None and not self.url.path.rstrip("/").endswith(TRACES_PATH)
        self.headers = _headers()
        self.is_gzipped = self._chosen("COMPRESSION", "gzip|none", "gzip or none") == "gzip"
        #: In seconds. None sets no limit.
        self.timeout = (
            int(self._chosen("TIMEOUT", r"[0-9]{1,10}", "milliseconds") or _DEFAULT_TIMEOUT_MS) / 1000 or None
        )
        self.protocol = self._protocol(protocol)

    @property
    def shown(self) -> str:
        """The address without what could be a key."""
        return Masker().mask_text(self.url._replace(query="", fragment="").geturl())

    def _protocol(self, asked: str | None) -> str:
        if asked not in (None, PROTOBUF, JSON):
            raise RunlaneError(f'cannot send as "{asked}"', hint=f"choose {PROTOBUF} or {JSON}")
        if asked == PROTOBUF:
            import_extra(_OFFICIAL_CLASSES, "otel")
        if asked:
            return asked
        stated = self._chosen("PROTOCOL", f"{PROTOBUF}|{JSON}", f"{PROTOBUF} or {JSON}")
        if stated != JSON and has_protobuf():
            return PROTOBUF
        if stated == PROTOBUF:
            self._notify(f"sending JSON, as protobuf needs the otel extra; {install_hint('otel')}")
        return JSON

    def _chosen(self, name: str, allowed: str, described: str) -> str | None:
        """A variable's value, if it is set and matches `allowed`. The specification has other values ignored."""
        variable, value = _setting(name)
        if re.fullmatch(allowed, value.lower()):
            return value.lower()
        if value:
            self._notify(f"ignoring {variable}, which runlane takes only as {described}")
        return None


def has_protobuf() -> bool:
    try:
        import_module(_OFFICIAL_CLASSES)
    except ImportError:
        return False
    return True


def with_traces_path(base: SplitResult) -> SplitResult:
    return base._replace(path=base.path.rstrip("/") + TRACES_PATH)


def _url_in_variables(is_grpc: bool) -> SplitResult:
    """The variable for traces holds the whole address, and the general one a base."""
    variable, address = _setting("ENDPOINT")
    if not address:
        raise RunlaneError("there is no address to send to", hint=f"set {variable}, or give --endpoint URL")
    if is_grpc:
        hint = "give the collector's HTTP address, usually on port 4318, with --endpoint URL"
        raise RunlaneError(f"{variable} is set up for gRPC, which runlane does not speak", hint=hint)
    url = _parsed_url(address, variable)
    return url if "_TRACES_" in variable else with_traces_path(url)


def _parsed_url(address: str, source: str) -> SplitResult:
    try:
        url = urlsplit(address)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch("[!-~]+", address):
        raise RunlaneError(f"{source} is not an http or https URL", hint=ADDRESS_HINT)
    if "@" in url.netloc:
        raise RunlaneError(f"{source} holds a login", hint=KEY_HINT)
    return url


def _setting(name: str) -> tuple[str, str]:
    """The standard variable that is in force, and its value. The one for traces outranks the general one."""
    specific, general = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    variable = specific if os.environ.get(specific) else general
    return variable, os.environ.get(variable, "").strip()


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
