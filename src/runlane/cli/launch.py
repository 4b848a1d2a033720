"""What `run` and `replay` share: their flags, starting the command, and the summary after it."""

import os
import re
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from runlane.cli import arguments, console
from runlane.model import figures, rules
from runlane.model.errors import RunlaneError
from runlane.views.style import Style

if TYPE_CHECKING:
    from runlane.capturing.child import Ended
    from runlane.capturing.job import Job

_NOT_HELD_BACK = (
    "programs that are not Python, file uploads and background fetches are neither held back nor counted (docs/run.md)"
)


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    help = "where to write the logs (default: a new folder under runs/)"
    arguments.completes_files(add("-o", "--output", metavar="DIR", help=help))
    add("--tag", action="append", default=[], type=_tag, metavar="KEY=VALUE", help="put this on every row")
    add("--max-usd", type=float, metavar="X", help="refuse model requests once the run has spent this")
    add("--max-calls", type=arguments.whole_number, metavar="N", help="refuse model requests after the N-th")
    arguments.completes_files(add("--prices", metavar="FILE", help="your own USD per million tokens, as JSON"))


def launch(args: Namespace, command: Sequence[str], **replay: Any) -> int:
    """Run `command`, captured, and give its exit status. If a signal killed it, the same signal ends this process."""
    from runlane.capturing.child import die_of, run_child
    from runlane.capturing.early.state import PID_VARIABLE
    from runlane.capturing.job import Job, RunOptions
    from runlane.capturing.scope import enclosing_run
    from runlane.engine.open.options import own_prices

    plan = RunOptions(
        args.output, dict(args.tag), args.max_usd, args.max_calls, own_prices(args.prices) or {}, **replay
    )
    _check(command, plan.is_strict)
    if enclosing_run(plan):
        raise RunlaneError("this is already inside a replay or a run with a limit", hint="start the command directly")
    notices: list[str] = []
    job = Job(plan, notices.append, command=list(command))
    if plan.logs:
        sent = "others are sent" if plan.replay.may_send else "refusing others"
        told = f"replaying {figures.count(len(job.calls), 'model call')}, and {sent}"
        _tell([f"{told}; the program's own code and tools run for real", *notices])
    if plan.is_strict:
        _tell([_NOT_HELD_BACK])
    environment = {name: value for name, value in os.environ.items() if name != PID_VARIABLE} | job.variables()
    try:
        # At a terminal, a replay that has stopped may be under a debugger.
        ended = run_child(command, environment, job.has_stopped if plan.logs and not os.isatty(0) else None)
    except OSError as error:
        job.end(f"cannot start the command: {error.strerror}")
        hint = "a script needs a first line such as #!/usr/bin/env python3, or its interpreter before it"
        raise RunlaneError(f"cannot start it: {error.strerror}", command[0], hint=hint) from None
    _end(job, ended)
    with suppress(OSError):  # nobody may be reading stderr any longer
        _summarise(job, command, args.prices)
    if job.stop:
        return 1
    return die_of(-ended.code) if ended.code < 0 else ended.code


def _check(command: Sequence[str], is_strict: bool) -> None:
    import shutil

    if not command:
        raise RunlaneError("no command was given", hint="for example: runlane run -- python agent.py")
    if shutil.which(command[0]) is None:
        is_file = os.path.isfile(command[0])
        hint = "put its interpreter before it, as in `python agent.py`" if is_file else "check its name, and your PATH"
        raise RunlaneError("not an executable command" if is_file else "no such command", command[0], hint=hint)
    if is_strict and re.fullmatch(r"(python|pypy)[\d.]*(\.exe)?", os.path.basename(command[0])):
        for flag in command[1:]:
            if not flag.startswith("-") or flag[1:2] in "cm":
                break
            if re.match(r"-[bBdiOPqRsuvx]*[EIS]", flag):
                cause = f"with {flag}, Python might not load runlane, and its requests would then not be held back"
                raise RunlaneError(cause, hint="leave that flag out")


def _end(job: "Job", ended: "Ended") -> None:
    job.pid = ended.pid
    memory = {"peak_memory_mb": ended.peak_memory_mb} if ended.peak_memory_mb else {}
    if name := ended.signal_name:
        how = "stopped" if -ended.code == signal.SIGINT else "killed"
        job.end(f"the command was {how} by {name}", rules.INTERRUPTED, signal=name, **memory)
    else:
        error = f"the command exited with status {ended.code}" if ended.code else None
        job.end(error, None, exit_status=ended.code, **memory)


def _summarise(job: "Job", command: Sequence[str], prices: str | None) -> None:
    from runlane.diagnose.next_steps import ANY_COMMAND
    from runlane.model.shell import command_line, is_quotable
    from runlane.secrets.masker import Masker
    from runlane.trace import load

    notices = job.notices.copy()
    try:
        summary = load(job.logs(), notify=lambda _: None, prices=prices).summary()
    except Exception as error:  # the command's exit status matters more
        notices.append(f"cannot explain the run in {job.folder}: {error}")
    else:
        # These are the words that were just typed, and not a log's.
        typed = command_line(Masker().mask(list(command))) if all(map(is_quotable, command)) else ANY_COMMAND
        summary.next_commands = [each.replace(ANY_COMMAND, typed) for each in summary.next_commands]
        print("", *summary.lines(Style.of(sys.stderr)), sep="\n", file=sys.stderr, flush=True)
    _tell(notices)
    if job.stop:
        console.complain(RunlaneError(job.stop))


def _tell(notices: Sequence[str]) -> None:
    with suppress(OSError):
        for notice in notices:
            console.notify(notice)


def _tag(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f'"{text}" is not KEY=VALUE')
    return key, value
