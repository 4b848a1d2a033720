"""A gate for CI. It fails on a fatal failure, an unfinished step, a damaged or empty log, or a broken limit."""

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from runlane.cli import arguments, console
from runlane.cli.diff import add_options, keeping_status
from runlane.model.errors import RunlaneError
from runlane.sources.storage import os_errors

EXAMPLES = (
    "runlane check runs/ --max-cost 0.50 --max-duration 2m --forbid-tool 'payments.*'",
    "runlane check runs/ --forbid loop --forbid cut --forbid-where 'tool = sql and args.query ~ drop'",
    "runlane check nightly/ --per-run --max-cost 0.25 --max-calls 40",
    "runlane check runs/ --baseline baseline.jsonl --markdown -o comment.md",
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_output(parser)
    parser.add_argument("--markdown", action="store_true", help="print the result for a pull request comment")
    limit = parser.add_argument_group("limits (also read from [tool.runlane] in pyproject.toml)").add_argument
    limit("--max-cost", type=float, metavar="USD", help="logged and estimated cost; an unpriced call fails")
    limit("--max-duration", metavar="TIME", help="each run's wall time, such as 90s or 2m")
    limit("--max-calls", type=arguments.whole_number, metavar="N", help="calls to tools and models")
    limit("--per-run", action="store_true", help="hold each run to these three, not the sum of all")
    kinds = "cut, bad_call, suspect_result, cache_miss, context or loop"
    limit("--forbid", action="append", default=[], metavar="KIND", help=f"no such warning: {kinds}; repeats")
    limit("--forbid-where", action="append", default=[], metavar="EXPR", help="no row may meet this, as in --where")
    limit("--forbid-tool", action="append", default=[], metavar="NAME", help="must not be tried; repeats, takes globs")
    limit("--require-tool", action="append", default=[], metavar="NAME", help="must succeed at least once; likewise")
    limit("--no-denials", action="store_true", help="fail if a call was denied")
    limit("--no-errors", action="store_true", help="fail on recovered and handled failures too")
    arguments.completes_files(limit("--baseline", metavar="FILE", help="a snapshot or log that the run must match"))
    limit("--no-config", action="store_true", help="do not read pyproject.toml")
    add_options(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> int:
    if args.markdown and args.json:
        raise RunlaneError("--markdown and --json cannot be combined")
    limits = _limits(args)
    if args.output and limits["baseline"] and os.path.realpath(args.output) == os.path.realpath(limits["baseline"]):
        raise RunlaneError("the output is also the baseline", args.output, hint="write to another file")
    checked = arguments.open_trace(args).check(**limits)
    with keeping_status():
        if args.markdown:
            console.emit_lines([checked.markdown()], args)
        else:
            console.emit(checked, args)
    return 0 if checked.passed else 1


def _limits(args: Namespace) -> dict[str, Any]:
    """A flag replaces a configured figure or file, and adds to a configured list."""
    from msgspec.structs import asdict

    from runlane.check.limits import Limits

    file, table = (None, {}) if args.no_config else _configured()
    limits = asdict(Limits.of(table, file))
    if file and limits["baseline"] and "://" not in limits["baseline"]:
        limits["baseline"] = os.path.join(os.path.dirname(file), limits["baseline"])
    for name in limits:
        flag = getattr(args, name)
        if isinstance(flag, list):
            limits[name] = list(dict.fromkeys([*limits[name], *flag]))
        elif flag is not None and flag is not False:
            limits[name] = flag
    return limits


def _configured() -> tuple[str | None, dict[str, Any]]:
    """The nearest pyproject.toml, here or above, that has a [tool.runlane] table, and that table."""
    folder, below = os.getcwd(), None
    while folder != below:
        file = os.path.relpath(os.path.join(folder, "pyproject.toml"))
        if os.path.isfile(file) and (table := _table(file)) is not None:
            return file, table
        folder, below = os.path.dirname(folder), folder
    return None, {}


def _table(file: str) -> dict[str, Any] | None:
    with os_errors(file), open(file, "rb") as stream:
        text = stream.read().decode(errors="replace")
    if "runlane" not in text:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        tools = tomllib.loads(text).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise RunlaneError(f"not TOML: {error}", file, hint="repair it, or give --no-config") from None
    table = tools.get("runlane") if isinstance(tools, dict) else None
    if table is None or isinstance(table, dict):
        return table
    raise RunlaneError("tool.runlane is not a table", file, hint="put the limits under a line [tool.runlane]")
