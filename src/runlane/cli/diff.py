"""What changed between two runs. Exit status: 0 the same, 1 different, 2 trouble."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import runlane
from runlane.cli import arguments, console
from runlane.model.errors import RunlaneError
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks

if TYPE_CHECKING:
    from runlane.views.text.diff import Diff

EXAMPLES = (
    "runlane diff before/ after/",
    "runlane diff baseline.jsonl runs/ --ignore workdir",
    "runlane diff before/ after/ --html -o diff.html",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser, "OLD NEW", "two runs, each a file, a folder, a quoted glob, a URL or a snapshot")
    arguments.add_output(parser)
    add_options(parser)
    parser.add_argument("--all", action="store_true", help="fold nothing and cut nothing")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII only")
    parser.add_argument("--html", action="store_true", help="write one offline page")
    help = "with --html: leave out arguments, prompts and outputs"
    parser.add_argument("--no-content", dest="content", action="store_false", help=help)
    arguments.add_reading(parser)


def add_options(parser: ArgumentParser) -> None:
    help = "leave out a volatile field, such as workdir or args.headers.date; can repeat, and takes globs"
    parser.add_argument("--ignore", action="append", default=[], metavar="FIELD", help=help)
    parser.add_argument("--outputs", action="store_true", help="include what calls returned and models replied")


def run(args: Namespace) -> int:
    if args.html and args.json:
        raise RunlaneError("--html and --json cannot be combined")
    if not (args.content or args.html):
        raise RunlaneError("--no-content applies only to --html")
    diff = compared(args)
    with keeping_status():
        if args.html:
            _write_page(diff, args)
        else:
            console.emit(diff, args)
    return status(diff)


@contextmanager
def keeping_status() -> Iterator[None]:
    """A reader that leaves early, as `head` does, must not turn a finding into success."""
    try:
        yield
    except BrokenPipeError:
        console.abandon_stdout()


def compared(args: Namespace) -> "Diff":
    paths = arguments.positionals(args)
    if len(paths) != 2:
        hint = "put a run's files in a folder, or quote a glob: runlane diff 'old/*.jsonl' 'new/*.jsonl'"
        raise RunlaneError(f"diff takes two runs, OLD and NEW, and was given {len(paths)}", hint=hint)
    if paths == ["-", "-"]:
        raise RunlaneError("only one of the runs can come from standard input")
    args.resources.enter_context(no_collections())
    old, new = (arguments.open_trace(args, [path]) for path in paths)
    return runlane.diff(old, new, ignore=args.ignore, outputs=args.outputs, all=args.all)


def status(diff: "Diff") -> int:
    if not (diff.same or diff.changes):
        hint = "repair a damaged log, or keep its whole rows with `runlane filter`; if rows were lost, run it again"
        raise RunlaneError("the rows that could be read are the same, but some are missing", hint=hint)
    return 0 if diff.same else 1


def _write_page(diff: "Diff", args: Namespace) -> None:
    from runlane.model.figures import count
    from runlane.views.html.diff_page import DiffPage

    page = DiffPage(diff, content=args.content)
    write_chunks(console.target(args), [page.html().encode()])
    told = [f"masked {count(page.masked, 'secret')}"] * bool(page.masked)
    if told := told + [f"cut long content in {count(page.cut, 'step')}"] * bool(page.cut):
        console.notify("; ".join(told))
