"""Logs that are still being written, as ever fuller inputs."""

import os
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from runlane.engine.cache.index import Index
from runlane.engine.cache.store import Memory
from runlane.engine.follow.follow import OPEN_STEPS_SECONDS, Followed, Follower
from runlane.engine.open.duplicates import drop_repeats
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.options import Options
from runlane.engine.scan.blocks import Content
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.sources.follow import find_now
from runlane.sources.pieces import Piece
from runlane.sources.storage import os_errors

#: Rest this many times as long as the last answer took, so that a large run is not watched at full load.
_REST = 4
_PATIENCE_SECONDS = 10


class _Kept:
    """Every line that a file has had, also from before it was rotated or emptied."""

    def __init__(self, folder: str) -> None:
        self.content = Content(os.path.join(folder, os.urandom(8).hex()), 0, source_lines=array("q"))

    def add(self, pieces: Iterable[Piece]) -> None:
        content = self.content
        content.digests = None
        with os_errors(str(content.store), "write"), open(str(content.store), "ab") as file:
            for piece in pieces:
                content.size += file.write(piece.data)
                content.source_lines.extend(piece.source_lines or ())  # type: ignore[union-attr]
        if not content.keys:
            self.content = content.with_keys()


def frames(paths: Sequence[str], options: Options, is_waiting: bool = False) -> Iterator[Inputs]:
    """All the rows so far, again whenever there are more or a step is open. The first may have no logs.

    If `is_waiting`, a path may be a little late to appear, and the same inputs come again while nothing is new.
    """
    if is_waiting:
        _await_paths(paths)
    follower = Follower(paths, options)
    kept: dict[Followed, _Kept] = {}
    unfinished: dict[Followed, bytes] = {}
    frame: Inputs | None = None
    memory: Memory | None = None
    looked_at = 0.0
    while True:
        changed = frame is None
        for file, pieces in follower.changes():
            changed = True
            # Any other file is taken whole, as its rows can change.
            new = pieces if file.is_plain else list(pieces)
            if file.is_plain or file.is_copy:
                kept.setdefault(file, _Kept(follower.inputs.scratch.folder())).add(new)
        if changed or time.monotonic() - looked_at >= OPEN_STEPS_SECONDS:
            before, unfinished = unfinished, {file: jsontext.encode_lines(file.open_steps()) for file in follower.logs}
            looked_at = time.monotonic()
            if changed or unfinished != before:
                frame = Inputs(options, notices=follower.inputs.notices)
                frame.memory = Memory(memory)
                frame.index, memory = Index(frame.memory), frame.memory
                for file, rows in unfinished.items():
                    content = kept[file].content if file in kept else file.content or Content(b"", 0)
                    log = follower.log(file, content)
                    log.open_rows = rows
                    frame.logs.extend([log] if log.size else [])
                whole = [file for file in follower.logs if file not in kept]
                drop_repeats(frame, {file.tail.source.path: file.calls for file in whole if file.calls})
                frame.not_understood()
                yield frame
                time.sleep(_REST * (time.monotonic() - looked_at))
            elif is_waiting and frame:
                yield frame
        follower.wait()


def _await_paths(paths: Sequence[str]) -> None:
    """A job that was started just before the watch may not have made its folder yet."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        find_now(paths, first_time=False)  # raises for what can never be followed
        with suppress(RunlaneError):
            find_now(paths, first_time=True)
            return
        time.sleep(0.1)
