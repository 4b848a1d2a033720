"""The secrets of all the served logs. A run may repeat one that only another run gives away."""

import threading
from contextlib import suppress

from runlane.model.errors import RunlaneError
from runlane.run.sharing import Sharing
from runlane.serve.served_logs import NoLogs, ServedLogs
from runlane.trace import Trace


class ServedSecrets:
    """Only the files that changed are read again, and no secret is forgotten. Any thread may use this."""

    def __init__(self, logs: ServedLogs) -> None:
        self._logs, self._lock = logs, threading.Lock()
        self._read: dict[str, object] = {}
        self._found: frozenset[str] = frozenset()

    def found(self) -> frozenset[str]:
        """As of the last look at the files."""
        with self._lock:
            states = self._logs.states()
            if changed := {name for name, state in states.items() if self._read.get(name) != state}:
                self._found |= self._in(changed, is_most=2 * len(changed) > len(states))
            self._read = states
            return self._found

    def _in(self, names: set[str], is_most: bool) -> set[str]:
        if not is_most:
            with suppress(RunlaneError):  # what to leave out is decided among all the files
                return _secrets(self._logs.only(names))
        with suppress(NoLogs):
            return self._logs.ask_kept(_secrets)
        return set()


def _secrets(trace: Trace) -> set[str]:
    return Sharing.from_index(trace.query.inputs).secrets
