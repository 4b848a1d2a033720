"""The changes to HTTP clients, `subprocess` and `os`. Each does nothing while the process is not captured."""

from __future__ import annotations

import os
import sys

from runlane.capturing.early import state
from runlane.capturing.early.imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_load_tap: Callable[[], object] | None = None


def install(load_tap: Callable[[], object]) -> None:
    """`load_tap` gives the class of the transport for model requests, and raises if runlane cannot be loaded."""
    global _load_tap
    if _load_tap is None:
        _load_tap = load_tap
        patches = {"httpx": _httpx, "httpx2": _httpx, "http.client": _http_client, "aiohttp": _aiohttp}
        after_import({**patches, "subprocess": _subprocess})
        for name in ("_exit", "execv", "execve"):  # the other `exec` functions call these two
            leaving = _Leaving(getattr(os, name))
            for module in (os, sys.modules[os.name]):
                setattr(module, name, leaving)
            if leaving.__wrapped__ in os.supports_fd:
                os.supports_fd.add(leaving)


class _Leaving:
    """Stands in for a function that ends the program with no exit hook. From outside, that would look like a kill."""

    def __init__(self, function: Any) -> None:
        self.__wrapped__ = function
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(self, name, getattr(function, name))

    def __call__(self, *args: Any, **keywords: Any) -> None:
        is_well = self.__wrapped__.__name__ != "_exit" or [*args, *keywords.values()] == [0]
        if not (is_well and (tell := state.on_leaving)):
            return self.__wrapped__(*args, **keywords)  # type: ignore[no-any-return]
        try:
            tell(True)
            self.__wrapped__(*args, **keywords)
        finally:
            tell(False)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__wrapped__.__name__)


def _replaces(owner: type, name: str) -> Callable[[Any], None]:
    """Decorates the function that takes the place of a method, and is given that method first."""
    from functools import wraps

    def replace(function: Any) -> None:
        method = getattr(owner, name)

        @wraps(method)
        def replacement(*args: Any, **keywords: Any) -> Any:
            return function(method, *args, **keywords)

        setattr(owner, name, replacement)

    return replace


def _httpx(httpx: Any) -> None:
    # Every `send` asks here for its transport. Standing in for that leaves auth, hooks and logging as they are.
    def transport_for_url(method: Any, client: Any, url: Any) -> Any:
        transport = method(client, url)
        if state.settings is None or state.is_sending.get():
            return transport
        from runlane.capturing.early.endpoints import endpoint_of

        return _tap()(httpx, transport) if endpoint_of(url.path) else transport

    # Loading runlane takes a moment. With a client it delays neither the program's start nor its first token.
    def construct(method: Any, client: Any, *args: Any, **keywords: Any) -> None:
        method(client, *args, **keywords)
        if state.settings is not None:
            _tap()

    clients = httpx.Client, httpx.AsyncClient
    if not all(hasattr(client, "_transport_for_url") for client in clients):
        _uncovered_httpx(httpx)
        return
    for client in clients:
        _replaces(client, "_transport_for_url")(transport_for_url)
        _replaces(client, "__init__")(construct)


def _uncovered_httpx(httpx: Any) -> None:
    """The method that the tap needs is private, so a version may lack it. Its requests are still seen at `send`."""
    from runlane.capturing.early.blind import refusal_of
    from runlane.capturing.early.endpoints import endpoint_of

    def is_watched(request: Any) -> bool:
        return bool(state.settings and not state.is_sending.get() and endpoint_of(request.url.path))

    def refusal(request: Any) -> Any:
        response = refusal_of(httpx, request, f"{httpx.__name__} {httpx.__version__} is a version that is not covered")
        return response and httpx.Response(
            response.status_code, headers=response.headers, content=response.read(), request=request
        )

    @_replaces(httpx.Client, "send")
    def send(method: Any, client: Any, request: Any, **keywords: Any) -> Any:
        if is_watched(request):
            request.read()
            if refused := refusal(request):
                return refused
        return method(client, request, **keywords)

    @_replaces(httpx.AsyncClient, "send")
    async def send_async(method: Any, client: Any, request: Any, **keywords: Any) -> Any:
        if is_watched(request):
            await request.aread()
            if refused := refusal(request):
                return refused
        return await method(client, request, **keywords)


def _tap() -> Any:
    try:
        return _load_tap and _load_tap()
    except Exception:
        from runlane.capturing.early.blind import BlindTap

        return BlindTap


def _http_client(module: Any) -> None:
    @_replaces(module.HTTPConnection, "putrequest")
    def putrequest(original: Any, connection: Any, method: str, url: str, *args: Any, **keywords: Any) -> Any:
        _guard(method, url, "requests, urllib or boto3")
        return original(connection, method, url, *args, **keywords)


def _aiohttp(module: Any) -> None:
    @_replaces(module.BaseConnector, "connect")
    async def connect(original: Any, connector: Any, req: Any, *args: Any, **keywords: Any) -> Any:
        _guard(req.method, req.url, "aiohttp")
        return await original(connector, req, *args, **keywords)


def _guard(method: object, url: object, client: str) -> None:
    """Note a model request through a client that is not covered, and stop it if the run is strict."""
    if state.settings is None or state.is_sending.get() or str(method).upper() != "POST":
        return
    from runlane.capturing.early.endpoints import is_surely_for_model

    is_for_model = is_surely_for_model(str(url).partition("?")[0])
    if is_for_model and (reason := state.unrecorded(f"only httpx is covered, and not {client}")):
        raise RuntimeError(reason)


def _subprocess(module: Any) -> None:
    @_replaces(module.Popen, "__init__")
    def construct(original: Any, process: Any, *args: Any, **keywords: Any) -> None:
        given = os.environ if keywords.get("env") is None else keywords["env"]
        # A child with a PYTHONPATH of its own is still captured. One with a bare environment is only if it must be.
        if state.settings and (state.VARIABLE in given or state.is_strict()) and len(args) <= 10:
            path = given.get("PYTHONPATH")
            wanted = state.variables(given.get(state.VARIABLE) or state.settings, path and os.fsdecode(path))
            if any(given.get(name) != value for name, value in wanted.items()):
                keywords["env"] = {state.PID_VARIABLE: str(os.getpid()), **given, **wanted}
        original(process, *args, **keywords)
