"""The served logs as they stand now, less any file that would stop a question about the others."""

import gc
import math
import os
import threading
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

from msgspec import Struct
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

_PATIENCE_SECONDS = 1
#: A selection such as `--since 1h` picks other rows as time passes.
_SELECTED_SECONDS = 30
_LARGE_SECONDS, _HEAVY_SECONDS = 0.05, 1


class NotFound(RunlaneError):
    """What was asked for does not exist."""


class NoLogs(NotFound):
    """The paths hold no log yet."""


class _Kept(Struct):
    """A trace, and the version of the files that it has."""

    trace: Trace | None = None
    version: int = -1
    answers: dict[object, Any] = {}
    #: The CPU time that its questions took, which stands for the memory that it holds.
    seconds: float = 0
    good_until: float = math.inf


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
        self._kept, self._kept_lock = _Kept(), threading.Lock()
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

    def version_at_a_glance(self, favoured: Collection[str]) -> int:
        """The same, but a change may be seen a little late unless its file is named in `favoured`. It is cheap."""
        with self._lock:
            is_due = self._changes.is_worth_a_look(list(map(os.path.abspath, favoured)))
        return self.version() if is_due else self._version

    def states(self) -> dict[str, object]:
        """By a file's name, a value that changes whenever the file does. As of the last look."""
        with self._lock:
            return self._changes.states

    def take_changes(self, favoured: Collection[str]) -> set[str]:
        """The names of the files that changed since this was last asked. It is cheap enough to ask often."""
        self.version_at_a_glance(favoured)
        with self._lock:
            changed, self._untold = self._untold, set()
        return changed

    def ask(self, question: Callable[[Trace], R]) -> R:
        """The answer from a new `Trace`, which no other thread shares, of the files that the last look found."""
        return self._ask(question, _Kept())

    def only(self, names: Collection[str]) -> Trace:
        """A new `Trace` of just some files, which says nothing of what it notices and leaves none of them out."""
        sources = [source for source in self._changes.sources if source.name in names]
        self.asked_at = time.monotonic()
        return self._trace.reopened(sources, replace(self._options, notify=None, quiet=True, lane_names=None))

    def ask_kept(self, question: Callable[[Trace], R], keeps_as: Hashable | None = None) -> R:
        """The answer from a `Trace` that is kept until a file changes, so that its runs are found only once.

        If a slow question has that one, this gets a new one. An answer is kept with it under the key `keeps_as`.
        """
        if not self._kept_lock.acquire(timeout=_PATIENCE_SECONDS):
            return self.ask(question)
        try:
            if self._kept.version != self._version or time.monotonic() > self._kept.good_until:
                was_large, self._kept = self._kept.seconds > _LARGE_SECONDS, _Kept()
                if was_large:
                    gc.collect()  # so that the new trace takes the room of the old
            kept, began = self._kept, time.thread_time()
            answer: R = kept.answers[keeps_as] if keeps_as in kept.answers else self._ask(question, kept)
            if keeps_as is not None:
                kept.answers[keeps_as] = answer
            kept.seconds += time.thread_time() - began
            return answer
        finally:
            self._kept_lock.release()

    def forget_heavy(self) -> bool:
        """Let go of the kept `Trace` if much work went into it, as it then holds much. Gives whether that was so."""
        if is_heavy := self._kept.seconds > _HEAVY_SECONDS:
            self._kept = _Kept()
        return is_heavy

    def _ask(self, question: Callable[[Trace], R], kept: _Kept) -> R:
        while True:
            with self._lock:
                version, sources = self._version, {source.name: source for source in self._changes.sources}
            try:
                if kept.trace is None:
                    kept.trace, kept.version = self._open(sources), version
                    if kept.trace.query.condition is not None:
                        kept.good_until = time.monotonic() + _SELECTED_SECONDS
                return question(kept.trace)
            except NotFound:
                raise
            except RunlaneError as error:
                kept.trace = None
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
