"""The flags that every reading command shares."""

import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import Any

from runlane import formats
from runlane.cli import console
from runlane.engine.select.selection import NAMED, Selection
from runlane.model.errors import RunlaneError
from runlane.trace import Trace, load

_FILES = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}
_READING = ("ts_key", "parent_key", "session_key", "run_key", "tz", "strict", "format", "prices", "cache")


def add_paths(
    parser: ArgumentParser, metavar: str = "PATH", help: str = "a file, folder, glob or URL; - is stdin"
) -> None:
    parser.usage = f"%(prog)s {metavar}{'...' * (metavar == 'PATH')} [options]"
    completes_files(parser.add_argument("paths", nargs="*", metavar=metavar, help=help))


def add_optional_paths(parser: ArgumentParser, kinds: str = "a file, folder, glob or URL") -> None:
    """For a command that takes its paths from `given_or_usual`."""
    add_paths(parser, help=f"{kinds} (default: ./runs and your agents' own folders)")
    parser.usage = "%(prog)s [PATH...] [options]"


def add_output(parser: ArgumentParser, json_help: str | None = "print the result as JSON") -> None:
    help = "write to FILE, whole or not at all"
    completes_files(parser.add_argument("-o", "--output", metavar="FILE", type=_output, help=help))
    if json_help:
        parser.add_argument("--json", action="store_true", help=json_help)


def add_reading(parser: ArgumentParser) -> None:
    """The selection, and the flags that say how to read."""
    select = parser.add_argument_group("selection (a row must meet all; names can repeat and take globs)").add_argument
    for concept in NAMED:
        select(f"--{concept}", action="append", metavar="NAME", help=f"rows with this {concept}")
    select("--errors", action="store_true", help="rows that failed, were denied or were interrupted")
    select("--since", metavar="TIME", help="from 2026-05-24T16:03, +1.2s into the run, or 10m ago")
    select("--until", metavar="TIME", help="up to such a time")
    select("--grep", metavar="TEXT", help="rows with TEXT in some value")
    select("--where", action="append", metavar="EXPR", help="such as 'tool = sql and extra.latency_ms > 500'")

    read = parser.add_argument_group("reading").add_argument
    read("--lane-names", nargs="+", metavar="A,B", help="a lane name for each file, in order")
    read("--ts-key", metavar="KEY", help="the field that holds the time")
    read("--parent-key", metavar="KEY", help="the field that holds the parent's id")
    read("--session-key", metavar="KEY", help="the field that holds the session")
    read("--run-key", metavar="KEY", help="what makes one run: file, session, or a field or tag")
    read("--tz", metavar="ZONE", help="the zone of days and of times that name none (default: local)")
    read("--format", metavar="NAME", choices=("jsonl", *formats.NAMES), help="read as one of: %(choices)s")
    completes_files(read("--prices", metavar="FILE", help="your own USD per million tokens, as JSON"))
    read("--strict", action="store_true", help="stop at a damaged line instead of skipping it")
    read("--no-cache", dest="cache", action="store_false", help="neither read nor write the index of large logs")


def add_cluster(parser: ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on the Dask cluster whose scheduler is at ADDRESS")


def completes_files(action: Action) -> None:
    action.complete = _FILES  # type: ignore[attr-defined]


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f'"{text}" is not a whole number')
    return int(text)


def positionals(args: Namespace) -> list[str]:
    """The paths, with any that `--lane-names a,b` swallowed given back."""
    words = args.lane_names or []
    names = next((at for at, word in enumerate(words) if at and _is_path(word, words[0], bool(args.paths))), len(words))
    args.paths, args.lane_names = [*args.paths, *words[names:]], words[:names] or None
    return list(args.paths)


def given_or_usual(args: Namespace) -> list[str]:
    """The command's paths or, if it has none, the usual ones, which a notice names."""
    if paths := positionals(args):
        return paths
    from runlane.sources.usual import usual_paths

    paths, home = usual_paths(), os.path.join(os.path.expanduser("~"), "")
    names = (os.path.join("~", path.removeprefix(home)) if path.startswith(home) else path for path in paths)
    console.notify(f"reading {', '.join(names)}")
    return paths


def open_trace(args: Namespace, paths: Sequence[str] | None = None, **extra: Any) -> Trace:
    """The trace that the flags describe, over `paths` or else over the command's own."""
    paths = positionals(args) if paths is None else paths
    if not paths:
        raise RunlaneError("no logs were given", hint="name a file, a folder or a glob, or - for standard input")
    if "-" not in paths or not os.isatty(0):
        console.PROGRESS.start()
    names = args.lane_names and [name for word in args.lane_names for name in word.split(",")]
    keywords = {name: getattr(args, name) for name in (*_READING, *Selection.__struct_fields__) if name != "where"}
    keywords |= {"notify": console.notify, "progress": console.PROGRESS.update, "output": getattr(args, "output", None)}
    if getattr(args, "cluster", None):
        from runlane.engine.scan.cluster import dask_executor

        keywords["executor"] = args.resources.enter_context(dask_executor(args.cluster))
    trace = load(paths, lane_names=names, **keywords | extra)
    for expression in args.where or ():
        trace = trace.filter(where=expression)
    return trace


def _is_path(word: str, first_name: str, has_paths: bool) -> bool:
    return "," in first_name or (not has_paths and (word == "-" or os.path.exists(word) or "/" in word))


def _output(path: str) -> str | None:
    return None if path == "-" else path
