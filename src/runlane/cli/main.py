"""Picks the command, runs it, and turns whatever stops it into a message and an exit status."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import NoReturn

import runlane
from runlane.cli import console
from runlane.model.errors import RunlaneError
from runlane.views.style import Style

#: The commands, by what a user wants to do.
_GROUPS = {
    "record an agent": {
        "run": "record any command's model calls, with no change to it",
        "replay": "run it again, with the recorded replies",
        "demo": "run a small multi-agent job that goes wrong, and explain it",
    },
    "find out what happened": {
        "summary": "the verdict, the cause, the time and the money",
        "watch": "the summary, live",
        "chat": "the conversations, as a transcript",
        "tree": "sessions and nested steps",
        "show": "one step in full, with its parents",
        "gantt": "who was busy when",
    },
    "look over many runs": {
        "serve": "every run in the browser, live",
        "list": "a line for each run",
        "trends": "what got worse, and since when",
        "stats": "totals, by any concept or field",
    },
    "compare and gate": {
        "diff": "what changed between two runs",
        "snapshot": "a stable baseline to keep in git",
        "check": "a gate for CI",
    },
    "share, or take the rows elsewhere": {
        "report": "one offline HTML page",
        "export": "for Perfetto, OpenTelemetry, Parquet or a spreadsheet",
        "merge": "every row in time order, with its lane",
        "filter": "the matching rows, in input order",
    },
}
#: Each is a module here, with `EXAMPLES`, `configure(parser)` and `run(args)`, which may return an exit status.
COMMANDS = {name: purpose for group in _GROUPS.values() for name, purpose in group.items()}
_DEFAULT_COMMAND = "summary"
#: These are followed by another program's command line.
_LAUNCHING = ("run", "replay")
_TROUBLE = 2


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: object, **keywords: object) -> None:
        keywords |= {"formatter_class": _Formatter, "allow_abbrev": False}
        super().__init__(*args, **keywords)  # type: ignore[arg-type]

    def perform(self, command: Callable[[argparse.Namespace], int | None], argv: Sequence[str]) -> int | None:
        """Run `command`. What it enters into `args.resources` is closed when it ends."""
        if "-h" in argv or "--help" in argv:
            # Intermixed parsing would print the help while it has the positionals switched off.
            self.parse_args(["--help"])
        with ExitStack() as resources:
            return command(self.parse_intermixed_args(argv, argparse.Namespace(resources=resources)))

    def parse_launch(self, argv: Sequence[str]) -> argparse.Namespace:
        """The flags before `--`. What follows is added to `command` untouched, whatever flags it has."""
        end = argv.index("--") if "--" in argv else len(argv)
        args = self.parse_args(argv[:end])
        begun = getattr(args, "command", [])  # `run` needs no `--`, so one after its command is that command's own
        args.command = [*begun, *argv[end if begun else end + 1 :]]
        return args

    def error(self, message: str) -> NoReturn:
        raise RunlaneError(message, hint=f"see `{self.prog} --help`")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # argparse would import shutil to ask for the width, each time that a flag is declared.
        super().__init__(prog, max_help_position=26, width=min(100, Style.of(sys.stdout).width))

    def add_argument(self, action: argparse.Action) -> None:
        if action.nargs != argparse.PARSER:  # the commands are listed in groups instead
            super().add_argument(action)


def run() -> NoReturn:
    sys.exit(as_program(main))


def as_program(program: Callable[[Sequence[str]], int | None]) -> int:
    """Run `program` as the whole of this process."""
    # We do no linear algebra, and numpy's import would start a thread for each core.
    if not set(sys.argv[1:2]) & set(_LAUNCHING):  # their command would inherit this
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # An exit removes temporary files and drafts, also when the terminal is closed. `nohup` still has its way.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    status = guarded(program, sys.argv[1:])
    gc.freeze()
    return status


def guarded(program: Callable[[Sequence[str]], int | None], argv: Sequence[str]) -> int:
    try:
        return program(argv) or 0
    except RunlaneError as error:
        console.complain(error)
    except RecursionError:
        from runlane.model.jsontext import row_too_deep

        console.complain(row_too_deep())
    except MemoryError:
        console.complain(RunlaneError("out of memory", hint="give fewer files, or pipe `runlane filter` into this"))
    except BrokenPipeError:
        console.abandon_stdout()
        return 0
    except SystemExit as stop:
        # Leaving by `return` lets go of the job's frames, which ends its workers now rather than at exit.
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        console.PROGRESS.stop()
    return _TROUBLE


def main(argv: Sequence[str]) -> int | None:
    if argv and argv[0] == "help" and not os.path.lexists("help"):
        argv = [*argv[1:], "--help"]
    if not argv or argv[0] in ("-h", "--help", "--version", "--completion"):
        parser = whole_parser()
        parser.parse_args(argv)
        parser.print_help()
        return 0
    name, rest = (argv[0], argv[1:]) if argv[0] in COMMANDS else (_unnamed_command(argv[0]), argv)
    parser = Parser(f"runlane {name}")
    _configure(name, parser)
    command: Callable[[argparse.Namespace], int | None] = import_module(f"runlane.cli.{name}").run
    return command(parser.parse_launch(rest)) if name in _LAUNCHING else parser.perform(command, rest)


def whole_parser() -> Parser:
    import shtab

    parser = Parser(
        "runlane",
        usage="runlane [COMMAND] PATH... [options]",
        description="See what your AI agents did. With no command, `runlane PATH...` explains the run." + _overview(),
        epilog="examples:\n  runlane demo\n  runlane run python agent.py\n  runlane runs/\n  runlane tree --help\n\n"
        "Exit status: 0 done, 1 diff, check or watch found something, 2 could not do the job.",
    )
    parser.add_argument("--version", action="version", version=f"runlane {runlane.__version__}")
    shtab.add_argument_to(parser, "--completion", help="print a completion script for this shell")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="runlane")
    for name, purpose in COMMANDS.items():
        _configure(name, commands.add_parser(name, help=purpose))
    return parser


def _overview() -> str:
    return "".join(
        f"\n\n{wish}:" + "".join(f"\n  {name:10}{purpose}" for name, purpose in group.items())
        for wish, group in _GROUPS.items()
    )


def _configure(name: str, parser: argparse.ArgumentParser) -> None:
    command = import_module(f"runlane.cli.{name}")
    parser.description = command.__doc__
    parser.epilog = "examples:\n" + "\n".join(f"  {example}" for example in command.EXAMPLES)
    command.configure(parser)


def _unnamed_command(word: str) -> str:
    if word.isalpha() and not os.path.lexists(word):
        from difflib import get_close_matches

        for close in get_close_matches(word, COMMANDS, n=1):
            raise RunlaneError(f'"{word}" is neither a command nor a file', hint=f"did you mean `runlane {close}`?")
    return _DEFAULT_COMMAND
