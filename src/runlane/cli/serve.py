"""Every run in the browser, live. Ctrl-C ends it.

Only this machine can reach it, and only at the address that is printed.
A selection picks runs, and each is shown whole.
"""

import gc
import threading
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress

from runlane.cli import arguments, console
from runlane.model.errors import RunlaneError
from runlane.sources.storage import os_errors

EXAMPLES = (
    "runlane serve                   # ./runs, and your agents' own logs",
    "runlane serve nightly/ --since 7d",
    "runlane serve runs/ --port 8000 --no-open",
    "runlane serve --otlp spans/     # for OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_optional_paths(parser, "a file, folder or glob")
    help = "default: the first free one from 7265, or from 4318 with --otlp; 0 takes any"
    parser.add_argument("--port", type=arguments.whole_number, metavar="N", help=help)
    parser.add_argument("--no-open", dest="open", action="store_false", help="do not open a browser")
    help = "receive OpenTelemetry spans over HTTP, into logs in DIR"
    arguments.completes_files(parser.add_argument("--otlp", metavar="DIR", help=help))
    help = "leave out prompts, arguments, outputs, messages and errors"
    parser.add_argument("--no-content", dest="content", action="store_false", help=help)
    parser.set_defaults(output=None)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    from runlane.engine.scan.pool import end_trackers, kill_workers
    from runlane.serve import Server

    trace = arguments.open_trace(args, _paths(args))
    console.PROGRESS.stop()
    with Server(trace, port=args.port, otlp=args.otlp, content=args.content) as server:
        args.resources.callback(kill_workers)
        if args.otlp:
            console.notify(f"receiving spans into {args.otlp}; set OTEL_EXPORTER_OTLP_ENDPOINT={server.endpoint}")
        console.emit_lines([server.url], args)
        if args.open:
            page = _forwarding_page(server.url, args.resources)
            # A browser that runs in the terminal, or was named in $BROWSER, is waited for.
            threading.Thread(target=_open, args=(page,), daemon=True).start()
        gc.freeze()  # the app collects often, and need not walk its own code each time
        while True:
            time.sleep(2)
            end_trackers()


def _paths(args: Namespace) -> list[str]:
    if args.otlp and not arguments.positionals(args):
        with suppress(RunlaneError):
            return arguments.given_or_usual(args)
        return [args.otlp]
    return arguments.given_or_usual(args)


def _forwarding_page(url: str, resources: ExitStack) -> str:
    """The address of an owner-only file that leads to `url`. Every user can read a browser's command line."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    with os_errors("the temporary folder", "write"):
        page = Path(resources.enter_context(TemporaryDirectory(prefix="runlane-")), "open.html")
        page.write_text(f'<!doctype html><title>runlane</title><meta http-equiv="refresh" content="0; url={url}">')
    return page.as_uri()


def _open(url: str) -> None:
    import webbrowser

    if not webbrowser.open(url):
        console.notify("found no browser; open that address in one")
