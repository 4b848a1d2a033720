"""Which files have changed, told without reading them."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from heapq import nlargest
from itertools import cycle, islice

from runlane.record.open_records import read_writer
from runlane.record.open_steps import log_name_of
from runlane.sources.find import Source

#: While a step is open, its log counts as changed this often, as the step grows longer.
_AGEING_SECONDS = 5
#: A glance takes in the files and folders that changed last, and so many of the others in turn.
_LATEST, _IN_TURN = 16, 150
#: A whole look is due after this many times as long as the last one took, whatever the glances saw.
_REST = 400
_WAL = "-wal"


class Changes:
    """Follows the files that `find` gives. Not thread-safe."""

    def __init__(self, find: Callable[[], list[Source]]) -> None:
        self._find = find
        self.sources: list[Source] = []
        #: By a file's name, all that is known of it and of its writers.
        self.states: dict[str, object] = {}
        #: By path: each file's and folder's stamp, and the state of each file beside a log that may still change.
        self._stamps: dict[str, object] = {}
        self._living: dict[str, object] = {}
        self._latest: list[str] = []
        self._in_turn: Iterator[str] = iter(())
        self._due = 0.0

    def look(self) -> set[str]:
        """The names of the files that came, went, grew, or opened or lost a step, since the last look."""
        began, before = time.thread_time(), self.states
        self.sources = self._find()
        # The steps that are open in a log that was named by a link are kept beside its target.
        paths = [os.path.realpath(each.path) if each.named else each.path for each in self.sources]
        folders = {os.path.dirname(path) for path in paths}
        stamps = {folder: _stamp(folder) for folder in {*folders, *map(os.path.dirname, folders)}}
        stamps |= {each.path: each.stamp for each in self.sources}
        beside = self._beside(folders)
        self.states = {
            each.name: (each.identity, each.size, each.stamp, beside.get(path))
            for each, path in zip(self.sources, paths)
            if not path.endswith((_WAL, "-shm"))  # which reading a database changes too
        }
        self._stamps, self._in_turn = {**stamps}, cycle(stamps)
        self._latest = nlargest(_LATEST, stamps, key=lambda path: stamps[path] or ())
        self._due = time.monotonic() + _REST * (time.thread_time() - began)
        return {name for name in {*before, *self.states} if before.get(name) != self.states.get(name)}

    def is_worth_a_look(self, favoured: Collection[str] = ()) -> bool:
        """A glance, whose cost does not grow with the number of files. It always takes in the `favoured` paths."""
        stamps = self._stamps
        paths = {*favoured, *self._latest, *islice(self._in_turn, min(_IN_TURN, len(stamps)))}
        return (
            time.monotonic() >= self._due
            or any(_stamp(path) != stamps[path] for path in paths if path in stamps)
            or any(_state_beside(path) != state for path, state in self._living.items())
        )

    def _beside(self, folders: Collection[str]) -> dict[str, list[object]]:
        """By a log's path, the state of each file that adds to it: a writer's open steps, or SQLite's latest rows."""
        found: dict[str, list[object]] = {}
        self._living = {}
        for folder in folders:
            with suppress(OSError):
                for name in sorted(os.listdir(folder)):
                    if log_name := name.removesuffix(_WAL) if name.endswith(_WAL) else log_name_of(name):
                        state = _state_beside(path := os.path.join(folder, name))
                        found.setdefault(os.path.join(folder, log_name), []).append((name, state))
                        if state is not False:
                            self._living[path] = state
        return found


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns


def _state_beside(path: str) -> object:
    """False for the file of a dead writer, which changes no more, and None for one that holds nothing yet."""
    if path.endswith(_WAL):
        return (stamp := _stamp(path)) and stamp[0]
    writer = read_writer(path)
    if writer is None or not writer.running:
        return writer and False
    steps = {id: step.revision for id, step in writer.steps.items()}
    return steps, bool(steps) and time.time() // _AGEING_SECONDS
