"""The served logs as they stand now, less any file that would stop a question about the others."""

import os
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from msgspec.structs import replace

from runlane.engine.follow.changes import Changes
from runlane.engine.open.notices import listed
from runlane.engine.open.opening import WHAT_A_LOG_IS
from runlane.engine.open.prepare import JSON_NAME
from runlane.engine.open.understanding import NotUnderstood
from runlane.model.errors import RunlaneError
from runlane.serve.files import ServedFiles
from runlane.sources.find import Source
from runlane.trace import Trace

R = TypeVar("R")


class NotFound(RunlaneError):
    """What was asked for does not exist."""


class NoLogs(NotFound):
    """The paths hold no log yet."""


class ServedLogs:
    """The logs behind `paths`, read and selected as `trace` is. Any thread may use this."""

    def __init__(self, trace: Trace, paths: Sequence[str], notify: Callable[[str], None]) -> None:
        self._trace, self._notify = trace, notify
        self._options = replace(trace.options, notify=notify, progress=None)
        self._files = ServedFiles(paths)
        trace.check_flags()
        self._changes, self._lock = Changes(self._files.find), threading.Lock()
        self._changes.look()
        self._version = 0
        #: When a question was last answered, by `time.monotonic`.
        self.asked_at = 0.0
        self._untold: set[str] = set()
        #: By name, each file that could not be read: as it then stood, and why.
        self._refused: dict[str, tuple[Source, RunlaneError]] = {}

    def version(self) -> int:
        """A number that is greater whenever a file has changed."""
        with self._lock:
            if changed := self._changes.look():
                self._version += 1
                self._untold |= changed
            return self._version

    def take_changes(self, favoured: Collection[str]) -> set[str]:
        """The names of the files that changed since this was last asked. It is cheap enough to ask often."""
        with self._lock:
            is_due = self._changes.is_worth_a_look(favoured)
        if is_due:
            self.version()
        with self._lock:
            changed, self._untold = self._untold, set()
        return changed

    def ask(self, question: Callable[[Trace], R]) -> R:
        """The answer from a new `Trace`, which no other thread shares, of the files that the last look found."""
        while True:
            sources = {source.name: source for source in self._changes.sources}
            try:
                return question(self._open(sources))
            except RunlaneError as error:
                if error.file is None and error.hint == WHAT_A_LOG_IS:
                    raise NoLogs(error.cause, hint=error.hint) from error
                named = (each for each in sources.values() if error.file in (each.name, each.path))
                if (source := next(named, None)) is None or self._options.strict or self._refusal(source):
                    raise
                self._refused[source.name] = source, error
                self.version()  # a file that was rewritten meanwhile is tried again
            finally:
                self.asked_at = time.monotonic()

    def notes(self) -> list[str]:
        """A sentence for what is left out, which may hold secrets."""
        errors = [*self._files.unlisted, *filter(None, map(self._refusal, self._changes.sources))]
        notes = [f"Left out {error.file}: {error.cause}." for error in errors]
        if self._files.outside:
            notes.append(f"Left out what a link leads to outside the served paths: {listed(self._files.outside)}.")
        return notes

    def _open(self, sources: dict[str, Source]) -> Trace:
        for source in sources.values():
            # Trying each of many such files would take a reading of all the others.
            if not os.access(source.path, os.R_OK) and not self._options.strict and os.path.exists(source.path):
                denied = RunlaneError("cannot read: Permission denied", source.name, hint="check its permissions")
                self._refused[source.name] = source, denied
        refused = {name: error for name, source in sources.items() if (error := self._refusal(source))}
        for note in self.notes():
            self._notify(note)
        trace = self._trace.reopened([each for name, each in sources.items() if name not in refused], self._options)
        # Such a file may be a part of a run beside it, which is then not known to be ok.
        trace.query.inputs.notices.skipped_runs += [
            NotUnderstood(name, error.line, error.cause, error.hint or "repair it, or move it away")
            for name, error in refused.items()
            if JSON_NAME.search(name) and error.hint != WHAT_A_LOG_IS
        ]
        return trace

    def _refusal(self, source: Source) -> RunlaneError | None:
        """Why a file could not be read, unless it has changed since."""
        then, error = self._refused.get(source.name, (None, None))
        return error if then and (then.identity, then.stamp) == (source.identity, source.stamp) else None
