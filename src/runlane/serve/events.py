"""Tells the open pages which runs have changed."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress

from runlane.model import jsontext
from runlane.serve.library import Library

_GLANCE_SECONDS = 0.1
_REGROUP_SECONDS = 1
#: Rest this many times as long as the last look took, so that a huge folder is not followed at full load.
_REST = 4

#: The ids of some runs, or None if any may have changed.
Changed = Collection[str] | None


class Announcer:
    """Follows the files for as long as a page listens."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._listeners: set[Callable[[bytes | None], object]] = set()
        self._is_closed, self._is_heard, self._has_changes = threading.Event(), threading.Event(), threading.Event()
        works = self._follow_files, self._follow_grouping
        self._threads = [threading.Thread(target=work, name="runlane-follow", daemon=True) for work in works]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        for event in (self._is_closed, self._is_heard, self._has_changes):
            event.set()
        self._send(None)
        for thread in self._threads:
            thread.join(_GLANCE_SECONDS)

    async def stream(self, seed: str) -> AsyncIterator[bytes]:
        """Server-sent events: first `seed`, and then each `{"runs": [id, ...]}`, with null if any may have changed."""
        waiting: asyncio.Queue[bytes | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def listener(event: bytes | None) -> None:
            loop.call_soon_threadsafe(waiting.put_nowait, event)

        self._listeners.add(listener)
        self._is_heard.set()
        try:
            yield b"event: seed\ndata: %b\n\n" % seed.encode()
            while event := await waiting.get():
                yield event
        finally:
            self._listeners.discard(listener)

    def _follow_files(self) -> None:
        """Name at once the runs that a changed file is known to be a part of."""
        while not self._is_closed.is_set():
            began = time.thread_time()
            self._library.tidy(is_watched=bool(self._listeners))
            if not self._listeners:
                self._is_heard.wait(2)
                self._is_heard.clear()
            elif (changed := self._library.changed_runs()) is not None:
                self._announce(changed)
                self._has_changes.set()
            elif self._library.awaits_regrouping():
                self._has_changes.set()
            self._is_closed.wait(max(_GLANCE_SECONDS, _REST * (time.thread_time() - began)))

    def _follow_grouping(self) -> None:
        """A file can also join a run, or leave one. Only a new list of all the runs shows that."""
        rest = 0.0
        while self._has_changes.wait() and not self._is_closed.wait(max(_REGROUP_SECONDS, rest)):
            self._has_changes.clear()
            began = time.monotonic()
            with suppress(Exception):  # a page that asks for the list is told
                if (changed := self._library.regrouped_runs()) is None or changed:
                    self._announce(changed)
            rest = _REST * (time.monotonic() - began)

    def _announce(self, changed: Changed) -> None:
        self._send(b"data: %b\n\n" % jsontext.encode({"runs": None if changed is None else sorted(changed)}))

    def _send(self, event: bytes | None) -> None:
        for listener in list(self._listeners):
            with suppress(RuntimeError):  # the loop has just been closed
                listener(event)
