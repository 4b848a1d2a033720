"""Who may ask what. Any page in the user's browser, and any other user of the machine, can reach the port."""

import hmac
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runlane.engine.cache.store import cache_folder
from runlane.record.resume.digests import lasting_key

#: With any port, as a tunnel changes that. Another name is a site that has pointed itself at this machine.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

#: Makes the answer that has a status and a message.
Refuse = Callable[[Request, int, str], Response]


class Credentials:
    """A token that ends with the server, so that it is of no use to whatever takes the port next.

    An open page still outlasts a restart. It is given the `seed`, which it never sends, and which is the same whenever
    this user serves these paths on this port, if it `is_lasting`. From that and the public `salt` comes the token.
    """

    def __init__(self, port: int, paths: Sequence[str], is_lasting: bool) -> None:
        key = lasting_key(_key_file() if is_lasting else None)
        self.seed = _signed(key, ascii((port, sorted(map(os.path.abspath, paths)))))
        self.salt = os.urandom(16).hex()
        self.token = _signed(self.seed.encode(), self.salt)


def _signed(key: bytes, text: str) -> str:
    """scripts/shell/live.js does the same."""
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:32]


def _key_file() -> str | None:
    """None if there is a file that someone else could know."""
    path = os.path.join(cache_folder(), "serve.key")
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        status = os.stat(path)
        if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
            return None
    return path


class Gatekeeper:
    """Lets a request through to `app` if it has the token, or if a program sends it to one of `tokenless` paths.

    The token is in each address. A cookie would go to every other server on this machine, whatever its port.
    """

    def __init__(self, app: ASGIApp, credentials: Credentials, tokenless: Collection[str], refuse: Refuse) -> None:
        self._app, self._token, self._tokenless, self._refuse = app, credentials.token, tokenless, refuse
        self._headers = _HEADERS | {"Runlane-Salt": credentials.salt}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        reason = self._objection(scope)
        await (self._refuse(Request(scope), 403, reason) if reason else self._app)(scope, receive, send_guarded)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _OWN_HOST.fullmatch(host):
            return "runlane answers only as 127.0.0.1 or localhost."
        if scope["path"] in self._tokenless:
            is_from_page = origin is not None or "sec-fetch-site" in headers
            return "runlane takes no spans from a web page." if is_from_page else None
        if origin not in (None, f"http://{host}"):
            return "runlane answers no other site's page."
        if not hmac.compare_digest(QueryParams(scope["query_string"]).get("token", "").encode(), self._token.encode()):
            return "This address lacks the right token. Open the one that `runlane serve` printed."
        return None
