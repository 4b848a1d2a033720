"""Which URLs an allowlist admits."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from runlane.model.errors import RunlaneError

_DEFAULT_PORTS = {"https": 443, "http": 80, "wss": 443, "ws": 80}
# Strict on purpose: clients disagree about the host of a URL with a login, a backslash, an escape or a space.
_ORIGIN = re.compile(
    r"(?:([a-z][a-z0-9+.-]*)://)?(\*\.)?((?:[\w-]+\.)*[\w-]+|\[[0-9a-f:.]+\])\.?(?::(\d{1,5}))?([/?#][^\x00-\x1f]*)?",
    re.ASCII | re.IGNORECASE,
)


class UrlOrigin(NamedTuple):
    scheme: str
    host: str  # `.example.com` stands for its subdomains
    port: int | None

    def __str__(self) -> str:
        port = "" if self.port == _DEFAULT_PORTS.get(self.scheme) else f":{self.port}"
        return f"{self.scheme}://{self.host}{port}"


def url_origin(url: str) -> UrlOrigin | None:
    """None for a URL whose host is not beyond doubt."""
    match = _ORIGIN.fullmatch(url)
    return _origin(match) if match and match[1] and not match[2] else None


def _origin(match: re.Match[str]) -> UrlOrigin | None:
    scheme = (match[1] or "https").lower()
    port = int(match[4]) if match[4] else _DEFAULT_PORTS.get(scheme)
    return None if port and port > 65535 else UrlOrigin(scheme, ("." if match[2] else "") + match[3].lower(), port)


class Allowlist:
    def __init__(self, entries: Iterable[str]) -> None:
        self._origins = [_entry(entry) for entry in ([entries] if isinstance(entries, str) else entries)]

    def admits(self, origin: UrlOrigin) -> bool:
        return any(
            (scheme, port) == (origin.scheme, origin.port)
            and (origin.host.endswith(host) if host.startswith(".") else origin.host == host)
            for scheme, host, port in self._origins
        )


def _entry(entry: str) -> UrlOrigin:
    match = _ORIGIN.fullmatch(entry)
    origin = _origin(match) if match and match[5] in (None, "/") else None
    if origin is None:
        hint = "write api.example.com, *.example.com or http://localhost:8000, in ASCII and without a path"
        raise RunlaneError(f"{entry!r} in allowed_hosts is not a host", hint=hint)
    return origin
