"""Runs a command as if it had been started by itself: with the same streams, terminal and signals."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, NoReturn

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
_GRACE_SECONDS = 5
# Asked for a signal by its number, it says whether that has come to it too.
_WITNESS = """
import os, signal, time
while number := os.read(0, 1):
    time.sleep(0.02)
    has_come = number[0] in signal.sigpending()
    if has_come:
        signal.sigwait([number[0]])
    os.write(1, bytes([has_come]))
"""


class Ended(NamedTuple):
    #: The exit status, or minus the number of the signal that killed the command.
    code: int
    #: That of its largest process. None where it cannot be told from runlane's own, which a child starts out with.
    peak_memory_mb: float | None = None
    pid: int | None = None

    @property
    def signal_name(self) -> str | None:
        with suppress(ValueError):
            return signal.Signals(-self.code).name if self.code < 0 else None
        return f"signal {-self.code}"


def run_child(command: Sequence[str], environment: Mapping[str, str], must_end: Callable[[], bool] | None) -> Ended:
    """Run `command` to its end. Once `must_end` says so, it is given a few seconds. OSError if it cannot start."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # the console tells the command itself
        return Ended(subprocess.call(command, env=environment))
    import resource

    with _passing_signals_on() as pass_to:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pass_to(child.pid)
        waited = 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG if must_end else 0))[0]:
            time.sleep(0.01)
            waited += 0.01 if must_end and must_end() else 0
            if waited > _GRACE_SECONDS:
                os.kill(child.pid, signal.SIGKILL)
    child.returncode, peak = os.waitstatus_to_exitcode(ended[1]), ended[2].ru_maxrss
    megabytes = round(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), 1)
    return Ended(child.returncode, megabytes if peak > own_peak else None, child.pid)


@contextmanager
def _passing_signals_on() -> Iterator[Callable[[int], None]]:
    """Pass on each signal that is sent to this process alone, once the child's id has been given.

    One that is sent to the whole group, as Ctrl-C is, has reached the child already, and a second would cut its cleanup
    short. Nothing portable tells the two apart, except a third member of the group that keeps its signals pending.
    """
    numbers = [number for name in _PASSED_ON if signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN]
    children: list[int] = []
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if not children:
            early.append(number)
            return
        assert witness.stdin and witness.stdout
        has_come = False
        with suppress(OSError):
            witness.stdin.write(bytes([number]))
            has_come = witness.stdout.read(1) == b"\1" and os.getpgid(children[0]) == os.getpgrp()
        if not has_come:
            with suppress(OSError):
                os.kill(children[0], number)

    def pass_to(pid: int) -> None:
        children.append(pid)
        for number in early:
            os.kill(pid, number)

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)  # the witness inherits this
    handlers = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        pipe = subprocess.PIPE
        witness = subprocess.Popen([sys.executable, "-ISc", _WITNESS], bufsize=0, stdin=pipe, stdout=pipe)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with witness:
        try:
            yield pass_to
        finally:
            children.clear()
            witness.kill()
            for number, handler in handlers.items():
                signal.signal(number, handler)


def die_of(number: int) -> NoReturn:
    """End this process as the command ended, so that a shell treats it the same."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)
