"""Logs that are still being written, as batches of new rows."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from runlane.engine.follow.copies import SeenLines
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import EMPTY, Calls, spooled
from runlane.engine.scan.blocks import Content, Log
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.model.rules import INTERRUPTED
from runlane.record.open_steps import open_rows
from runlane.sources.find import Source
from runlane.sources.follow import Tail, find_now
from runlane.sources.lanes import lane_names
from runlane.sources.pieces import Piece, compressed_lines, numbered
from runlane.sources.spool import Spool

OPEN_STEPS_SECONDS = 1

_POLL_SECONDS = 0.08
#: Sleep this many times as long as an idle look takes, so that a huge folder costs no more CPU than a small one.
_REST = 50
_MOST_OPEN_FILES = 128


class Followed:
    """One file. Plain JSON lines are read as they come; any other form has to be read again whole."""

    def __init__(self, source: Source) -> None:
        self.tail, self.lane = Tail(source), ""
        self.seen = SeenLines(source.path)
        self.is_plain, self.is_present, self.is_copy, self.is_result = False, True, False, False
        #: The last whole reading of a file that is not plain.
        self.content: Content | None = None
        self.calls: Calls | None = None
        self.shown: Counter[int] = Counter()
        #: The span ids of the interrupted steps that were shown while they were still in an open-step file.
        self._interrupted: set[str] = set()

    def open_steps(self) -> list[dict[str, Any]]:
        """Rows for the steps that have not ended, and that are not in the log."""
        source = self.tail.source
        return open_rows(source.path, source.hidden, compressed_lines)[1] if self.is_present else []

    def newly_interrupted(self) -> bytes:
        """The rows of the steps whose process was found dead since this was last asked."""
        dead = (row for row in self.open_steps() if row.get("status") == INTERRUPTED)
        new = {row["span_id"]: row for row in dead if row["span_id"] not in self._interrupted}
        self._interrupted.update(new)
        return jsontext.encode_lines(new.values())

    def without_interrupted(self, piece: Piece) -> Piece:
        """`piece` less the rows that `newly_interrupted` gave, which the next writer moves into the log."""
        if not self._interrupted or INTERRUPTED.encode() not in piece.data:
            return piece
        shown = [b'"span_id":%b' % jsontext.encode(span) for span in self._interrupted]
        kept = [(number, line) for number, line in numbered([piece]) if not any(map(line.__contains__, shown))]
        return Piece(b"".join(line for _, line in kept), [number for number, _ in kept])


class Follower:
    """Finds the files behind some paths again and again, and gives each one's new lines."""

    def __init__(self, paths: Sequence[str], options: Options) -> None:
        self._paths, self._options = paths, options
        self.inputs = Inputs(options)
        self._preparer = options.preparer(self.inputs.scratch)
        self._files: dict[object, Followed] = {}
        self._recent: dict[Followed, None] = {}
        self._idle_seconds = 0.0
        self._has_polled = False

    @property
    def logs(self) -> list[Followed]:
        return [file for file in self._files.values() if file.lane]

    def changes(self) -> Iterator[tuple[Followed, Iterator[Piece]]]:
        """Each log that has changed, with its new lines."""
        began = time.thread_time()
        self._look_around()
        changed = [file for file in self._files.values() if file.tail.has_changed(file.is_present)]
        if not changed:
            self._idle_seconds = time.thread_time() - began
        changed = [file for file in changed if file.is_plain or self._recognise(file)]
        if changed and not all(file.is_result for file in [*changed, *self.logs]):
            changed = [file for file in changed if file.tail.source.named or not file.is_result]
        self._name_lanes([file for file in changed if not file.lane])
        for file in changed:
            yield file, self._new_lines(file)
        self._has_polled = True

    def wait(self) -> None:
        """Until the next look is due, or a file that was written lately is written again."""
        for _ in range(max(1, round(_REST * self._idle_seconds / _POLL_SECONDS))):
            time.sleep(_POLL_SECONDS)
            if any(file.tail.has_grown() for file in self._recent):
                return

    def log(self, file: Followed, content: Content) -> Log:
        return Log(file.tail.source, content, file.lane, self._options.lane_names is not None)

    def _look_around(self) -> None:
        sources = find_now(self._paths, not self._has_polled)
        present = {source.identity for source in sources}
        for identity, file in list(self._files.items()):
            file.is_present = identity in present
            if not (file.is_present or file.lane):
                del self._files[identity]
            elif not file.is_present and file.seen.originals:
                file.seen.start_again()
        gone = {file.tail.source.path: key for key, file in self._files.items() if file.content and not file.is_present}
        for source in sources:
            known = self._files.get(identity := source.identity)
            if known is None and source.path in gone:
                # A document that is saved whole is often a new file each time.
                known = self._files[identity] = self._files.pop(gone[source.path])
                known.tail, known.is_present = Tail(source), True
            elif known is None or known.tail.is_stale_for(source):
                known = self._files[identity] = Followed(source)
            known.tail.source.hidden = source.hidden

    def _new_lines(self, file: Followed) -> Iterator[Piece]:
        with _unless_deleted():
            for piece in self._read(file):
                # The files that are there at the start are compared whole, as any inputs are.
                earlier = (each.seen for each in self._files.values()) if self._has_polled else None
                yield file.seen.fresh(piece, earlier)
                file.is_copy |= bool(file.seen.originals)

    def _read(self, file: Followed) -> Iterator[Piece]:
        if file.content:
            yield from _unseen(self.log(file, file.content), file.shown)
        elif file.is_plain:
            self._recent.pop(file, None)
            self._recent[file] = None
            if len(self._recent) > _MOST_OPEN_FILES:
                idlest = next(iter(self._recent))
                idlest.tail.close()
                del self._recent[idlest]
            yield from file.tail.read(on_emptied=file.seen.start_again)

    def _recognise(self, file: Followed) -> bool:
        """Whether the file is a log yet. An empty one is, so that its open steps show."""
        source = file.tail.source
        with _unless_deleted():
            prepared = self._preparer.prepare(source)
            if prepared.content is None and file.content:
                return False  # it is halfway through being saved
            file.is_plain = prepared.content is not None and prepared.content.store == source.path
            file.is_result = prepared.is_result
            if file.content:
                self.inputs.scratch.discard(file.content.store)
            file.content, file.calls = None if file.is_plain else prepared.content, prepared.calls
            if prepared.damage:
                self.inputs.notices.damage(source.name, *prepared.damage)
            is_log = prepared.content is not None or prepared.unfit == EMPTY
            if not (is_log or self._has_polled) and source.named:
                self.inputs.notices.say(f"{source.name}: {prepared.unfit}; waiting for one")
            return is_log
        return False

    def _name_lanes(self, new: list[Followed]) -> None:
        # A file that takes the place of a rotated one carries on its lane.
        taken = {file.tail.source.name: file.lane for file in self.logs}
        fresh = list(dict.fromkeys(file.tail.source.name for file in new if file.tail.source.name not in taken))
        names = lane_names([*taken, *fresh])
        given = self._options.lane_names or ()
        names[: len(given)] = given
        taken |= zip(fresh, names[len(taken) :])
        for file in new:
            file.lane = taken[file.tail.source.name]


def batches(paths: Sequence[str], options: Options) -> Iterator[Inputs]:
    """The rows there are now, and then, for ever, each lot of new ones. A step that a kill cut short is one."""
    follower = Follower(paths, options)
    looked_at = -math.inf
    while True:
        batch = Inputs(options, notices=follower.inputs.notices)
        logs: dict[Followed, Log] = {}
        for file, pieces in follower.changes():
            content = spooled(map(file.without_interrupted, pieces), Spool(batch.scratch))
            logs[file] = follower.log(file, content.with_keys())
        if time.monotonic() - looked_at >= OPEN_STEPS_SECONDS:
            looked_at = time.monotonic()
            for file in follower.logs:
                if rows := file.newly_interrupted():
                    logs.setdefault(file, follower.log(file, Content(b"", 0))).open_rows = rows
        batch.logs.extend(log for log in logs.values() if log.size)
        if batch.logs:
            yield batch
        follower.wait()


@contextmanager
def _unless_deleted() -> Iterator[None]:
    """A file that goes between the look at its folder and its reading is no fault."""
    try:
        yield
    except RunlaneError as error:
        if not isinstance(error.__cause__, FileNotFoundError):
            raise


def _unseen(log: Log, shown: Counter[int]) -> Iterator[Piece]:
    counts: Counter[int] = Counter()
    for number, line in numbered(Piece(block.read()[1]) for block in log.blocks()):
        counts[key := hash(line.rstrip())] += 1
        if counts[key] > shown[key]:
            shown[key] += 1
            yield Piece(
                line.rstrip() + b"\n", [log.content.source_lines[number - 1] if log.content.source_lines else number]
            )
