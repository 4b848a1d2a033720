"""The app's addresses."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from anyio import to_thread
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.run.sharing import Sharing
from runlane.serve.events import Announcer
from runlane.serve.guard import Credentials, Gatekeeper
from runlane.serve.library import Library
from runlane.serve.served_logs import NotFound
from runlane.views.html.page import served_page

if TYPE_CHECKING:
    from runlane.serve.otlp.receiver import Receiver

_OTLP_PATHS = ("/v1/traces", "/v1/metrics", "/v1/logs")


def application(
    library: Library, announcer: Announcer, receiver: "Receiver | None", credentials: Credentials
) -> ASGIApp:
    def page(request: Request) -> Response:
        return HTMLResponse(served_page())

    def data(request: Request) -> Response:
        pack = library.pack(request.path_params["name"], request.query_params)
        return Response(jsontext.encode(pack), media_type="application/json")

    def report(request: Request) -> Response:
        name, html = library.offline_page(request.query_params)
        return HTMLResponse(html, headers={"Content-Disposition": f'attachment; filename="{name}.html"'})

    async def events(request: Request) -> Response:
        return StreamingResponse(announcer.stream(credentials.seed), media_type="text/event-stream")

    async def spans(request: Request) -> Response:
        if receiver is None:
            return PlainTextResponse("To receive spans, start `runlane serve` with --otlp DIR.", 404)
        return await receiver.answer(request)

    def refuse(request: Request, status: int, message: str) -> Response:
        if receiver and request.scope["path"] in _OTLP_PATHS:
            return receiver.refuse(request, status, message)
        return PlainTextResponse(message, status)

    def wrong_method(request: Request, error: Any) -> Response:
        answer = refuse(request, 405, f"This address takes only {error.headers['Allow']}.")
        answer.headers.update(error.headers)
        return answer

    def fault(request: Request, error: Exception) -> Response:
        logging.getLogger("runlane").error("runlane: could not answer %r", request.url.path, exc_info=error)
        return refuse(request, 500, f"runlane met a fault of its own ({type(error).__name__}); its terminal has more.")

    routes = [
        Route("/", _off_the_loop(page)),
        Route("/data/{name:path}", _off_the_loop(data)),
        Route("/report", _off_the_loop(report)),
        Route("/events", events),
        *(Route(path, spans, methods=["POST"]) for path in _OTLP_PATHS),
    ]
    app = Starlette(routes=routes, exception_handlers={405: wrong_method, Exception: fault})
    app.router.redirect_slashes = False
    return Gatekeeper(app, credentials, _OTLP_PATHS, refuse)


def _off_the_loop(answer: Callable[[Request], Response]) -> Callable[[Request], Awaitable[Response]]:
    """`answer` on a thread of its own, which stopping the server does not wait for."""

    async def endpoint(request: Request) -> Response:
        try:
            return await to_thread.run_sync(answer, request, abandon_on_cancel=True)
        except RunlaneError as error:
            return PlainTextResponse(_masked(str(error)), 404 if isinstance(error, NotFound) else 422)

    return endpoint


def _masked(text: str) -> bytes:
    masked: str = Sharing().value(text)
    return masked.encode(errors="replace")
