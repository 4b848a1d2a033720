"""Logs that are still being written, as batches of new rows."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from runlane.engine.blocks import Content, Log
from runlane.engine.inputs import Inputs
from runlane.engine.options import Options
from runlane.engine.prepare import EMPTY, Calls, spooled
from runlane.sources.find import Source
from runlane.sources.follow import Tail, find_now
from runlane.sources.lanes import lane_names
from runlane.sources.pieces import Piece, numbered
from runlane.sources.spool import Spool

_POLL_SECONDS = 0.08
#: Sleep this many times as long as an idle look takes, so that a huge folder costs no more CPU than a small one.
_REST = 50
_MOST_OPEN_FILES = 128


class Followed:
    """One file. Plain JSON lines are read as they come; any other form has to be read again whole."""

    def __init__(self, source: Source) -> None:
        self.tail, self.lane = Tail(source), ""
        self.is_plain, self.is_present = False, True
        #: The last whole reading of a file that is not plain.
        self.content: Content | None = None
        self.calls: Calls | None = None


class Follower:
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
        """Each log that has changed, with its new lines if it is plain."""
        began = time.monotonic()
        sources = find_now(self._paths, not self._has_polled)
        present = {source.identity for source in sources}
        for source in sources:
            known = self._files.get(source.identity)
            if known is None or known.tail.is_stale_for(source):
                known = self._files[source.identity] = Followed(source)
                if self._has_polled:
                    known.tail.skip_copied([file.tail for file in self.logs])
            known.tail.source.hidden = source.hidden
        for identity, file in self._files.items():
            file.is_present = identity in present
        changed = [file for file in self._files.values() if file.tail.has_changed(file.is_present)]
        if not changed:
            self._idle_seconds = time.monotonic() - began
        changed = [file for file in changed if file.is_plain or self._recognise(file)]
        self._name_lanes([file for file in changed if not file.lane])
        self._has_polled = True
        for file in changed:
            yield file, self._new_lines(file)

    def wait(self) -> None:
        time.sleep(max(_POLL_SECONDS, _REST * self._idle_seconds))

    def log(self, file: Followed, content: Content) -> Log:
        return Log(file.tail.source, content, file.lane, self._options.lane_names is not None)

    def _new_lines(self, file: Followed) -> Iterator[Piece]:
        if file.is_plain:
            self._recent.pop(file, None)
            self._recent[file] = None
            if len(self._recent) > _MOST_OPEN_FILES:
                idlest = next(iter(self._recent))
                idlest.tail.close()
                del self._recent[idlest]
            yield from file.tail.read()

    def _recognise(self, file: Followed) -> bool:
        """Whether the file is a log yet. An empty one is, so that its open steps show."""
        source = file.tail.source
        prepared = self._preparer.prepare(source)
        file.is_plain = prepared.content is not None and prepared.content.store == source.path
        if file.content:
            self.inputs.scratch.discard(file.content.store)
        file.content, file.calls = None if file.is_plain else prepared.content, prepared.calls
        if prepared.damage:
            self.inputs.notices.damage(source.name, *prepared.damage)
        return prepared.content is not None or prepared.unfit == EMPTY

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
    """The rows there are now, and then, for ever, each lot of new ones."""
    follower = Follower(paths, options)
    shown: dict[Followed, Counter[int]] = {}
    while True:
        batch = Inputs(options, notices=follower.inputs.notices)
        for file, pieces in follower.changes():
            if file.content:
                pieces = _unseen(follower.log(file, file.content), shown.setdefault(file, Counter()))
            content = spooled(pieces, Spool(batch.scratch))
            if content.size:
                batch.logs.append(follower.log(file, content.with_keys()))
        if batch.logs:
            yield batch
        follower.wait()


def _unseen(log: Log, shown: Counter[int]) -> Iterator[Piece]:
    counts: Counter[int] = Counter()
    for number, line in numbered(Piece(block.read()[1]) for block in log.blocks()):
        counts[key := hash(line)] += 1
        if counts[key] > shown[key]:
            shown[key] += 1
            yield Piece(line, [log.content.source_lines[number - 1] if log.content.source_lines else number])
