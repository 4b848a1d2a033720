"""Starts and stops the app."""

import errno
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import lru_cache
from typing import TYPE_CHECKING

from runlane.model.errors import RunlaneError, import_extra
from runlane.trace import Path, Trace, load

if TYPE_CHECKING:
    from starlette.types import ASGIApp

HOST = "127.0.0.1"
#: The second is where OpenTelemetry's SDKs send by default.
USUAL_PORT, OTLP_PORT = 7265, 4318

_PORTS_TRIED = 20
_REMEMBERED_NOTICES = 1000


class Server:
    """Serves `logs`, a trace or what `runlane.load` takes, from a thread of its own until it is closed.

    `port` is by default the first free one from 7265, or from 4318 with `otlp`; 0 takes any. `otlp` is a folder to
    receive spans into, which is served too. With `content=False`, pages hold no prompts, arguments or outputs.
    """

    def __init__(
        self,
        logs: Trace | Path | Iterable[Path] = (),
        *,
        port: int | None = None,
        otlp: Path | None = None,
        content: bool = True,
    ) -> None:
        for module in ("starlette", "uvicorn", *(["opentelemetry.proto"] if otlp else ())):
            import_extra(module, "serve")
        from runlane.serve.app import application
        from runlane.serve.events import Announcer
        from runlane.serve.guard import Credentials
        from runlane.serve.library import Library
        from runlane.serve.served_logs import ServedLogs

        trace = logs if isinstance(logs, Trace) else load(logs)
        paths = [*trace.paths, *([os.fspath(otlp)] if otlp else ())]
        if not paths:
            raise RunlaneError("no logs were given", hint="name a file, a folder or a glob")
        # The logs are read again and again, and would say the same each time.
        notify: Callable[[str], None] = lru_cache(_REMEMBERED_NOTICES)(trace.options.notifier())
        with ExitStack() as resources:
            listener = resources.enter_context(_listen(port, OTLP_PORT if otlp else USUAL_PORT))
            receiver = None
            if otlp:
                from runlane.serve.otlp.receiver import Receiver

                receiver = Receiver(os.fspath(otlp), notify)
                resources.callback(receiver.close)
            library = Library(ServedLogs(trace, paths, notify), content)
            announcer = Announcer(library)
            self.port: int = listener.getsockname()[1]
            credentials = Credentials(self.port, paths, is_lasting=trace.options.cache)
            resources.callback(_start(application(library, announcer, receiver, credentials), listener))
            resources.callback(announcer.close)
            self._resources = resources.pop_all()
        #: The value for OTEL_EXPORTER_OTLP_ENDPOINT, and the address to open.
        self.endpoint = f"http://{HOST}:{self.port}"
        self.url = f"{self.endpoint}/?token={credentials.token}"

    def wait(self) -> None:
        """Go on serving until Ctrl-C."""
        while True:
            time.sleep(3600)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listen(port: int | None, usual: int) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise RunlaneError(f"{port} is not a port", hint="give --port a number up to 65535, or 0 for any free one")
    hint = "give --port another number, or 0 for any free one"
    for number in [*range(usual, usual + _PORTS_TRIED), 0] if port is None else [port]:
        try:
            return socket.create_server((HOST, number))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = f"cannot listen on port {number}: {os.strerror(error.errno or 0)}"
                raise RunlaneError(cause, hint=hint) from error
    raise RunlaneError(f"port {port} is in use", hint=f"stop the program that has it, or {hint}")


def _start(app: "ASGIApp", listener: socket.socket) -> Callable[[], None]:
    """Answer on `listener`, and give the function that stops that. On a thread, uvicorn leaves signals alone."""
    import uvicorn

    # No log, as each line of one would hold the token.
    quiet = {"log_config": None, "log_level": "critical", "access_log": False}
    config = uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, server_header=False, **quiet)  # type: ignore[arg-type]
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="runlane-serve", daemon=True)
    thread.start()

    def stop() -> None:
        server.should_exit = server.force_exit = True
        thread.join(1)

    return stop
