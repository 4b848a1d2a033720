"""One HTML page that shows a whole run. It works offline, and its secrets are masked."""

import sys
from argparse import ArgumentParser, Namespace

from runlane.cli import arguments, console
from runlane.model.errors import RunlaneError
from runlane.sources.urls import is_url
from runlane.views.style import is_terminal

EXAMPLES = (
    "runlane report runs/ -o run.html --open",
    "runlane report runs/ --no-content -o run.html",
    "runlane report runs/ --lane w3 --since +2s -o w3.html",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser, json_help=None)
    parser.add_argument("--open", action="store_true", help="open the page in a browser")
    help = "leave out prompts, arguments, outputs, messages and errors"
    parser.add_argument("--no-content", dest="content", action="store_false", help=help)
    parser.add_argument(
        "--title", metavar="TEXT", help="the page's title (default: the first prompt, the file or the folder)"
    )
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    from runlane.model.figures import count

    if not args.output and (args.open or is_terminal(sys.stdout)):
        raise RunlaneError("the page needs a file", hint="add -o run.html")
    if args.open and is_url(args.output):
        raise RunlaneError("--open needs a file on this machine", hint="give -o a path")
    report = arguments.open_trace(args).report(content=args.content, title=args.title)
    report.write(console.target(args))
    told = [f"wrote {args.output}"] * bool(args.output) + [f"masked {count(report.masked, 'secret')}"]
    if report.cut:
        told.append(f"cut long content in {count(report.cut, 'step')}")
    console.notify("; ".join(told))
    if args.open:
        _open(args.output)


def _open(path: str) -> None:
    import webbrowser
    from pathlib import Path

    if not webbrowser.open(Path(path).resolve().as_uri()):
        console.notify(f"found no browser to open {path} with")
