"""The packs of a run: one at a time for the app, or all at once for an offline page."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from runlane.diagnose.diagnosis import Diagnosis
from runlane.model import figures
from runlane.model.memory import no_collections
from runlane.model.values import pick
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.views.html import page
from runlane.views.html.chat.packs import ChatPacks
from runlane.views.html.chunks import STEPS_PER_CHUNK, Chunks
from runlane.views.html.details import Spread, packed_details
from runlane.views.html.fitting import fair_share
from runlane.views.html.limits import NO_LIMIT, PAGE_ROOM, STEP_ROOM
from runlane.views.html.outline import outline
from runlane.views.html.search import matching_steps
from runlane.views.html.shown_run import ShownRun


class Embedded(NamedTuple):
    #: Each pack by its name, as `page.packed` gives it.
    packs: dict[str, str]
    #: How many secrets were masked, and how many steps had content cut for size.
    masked: int
    cut: int


class RunPacks:
    """The data of one run's page, masked. Nothing is worked out until it is asked for, and nothing is cut for size.

    `diagnosis` holds just that run, and the doubts to show with it. `table` may hold other runs too.
    """

    def __init__(
        self,
        id: str,
        table: RunTable,
        diagnosis: Diagnosis,
        sharing: Sharing,
        content: bool = True,
        title: str | None = None,
    ) -> None:
        self.shown, self._title = ShownRun(id, table, diagnosis, sharing, content), title
        self._name = f"run/{id}"
        self._version = os.urandom(8).hex()
        self._chat = ChatPacks(self.shown)
        self._chunks = Chunks(self.shown, self._chat)

    @property
    def title(self) -> str:
        """The title that was given, or else the run's folder or files, masked."""
        return self.shown.names.name(self._title or self.shown.listing.files.title)

    def names(self) -> list[str]:
        return [self._name, *self._steps, *self._chat.names()]

    def pack(self, name: str) -> Any:
        """The JSON value with one of `names`. Any other name is a `KeyError`, but for `run/ID/version`.

        That tells a page whether the outline that it has was made by this object, and need not be loaded again.
        """
        with no_collections():
            if name == self._name:
                return outline(self.shown, self.title, self._chat.exists) | {"version": self._version}
            if name == f"{self._name}/version":
                return self._version
            if name not in self._steps:
                return self._chat.pack(name, NO_LIMIT)
            chunks, steps = self._chunks, self._steps[name]
            # A live run may have changed since its outline was loaded. By `places`, the page can tell.
            return chunks.whole(steps, chunks.masked_rows(steps)[0]) | {"places": chunks.places(steps)}

    def search(self, query: str) -> dict[str, Any]:
        """The steps that hold every word of `query`, with their places, and how many steps the run has."""
        with no_collections():
            steps = matching_steps(self._chunks, query)
            return {"steps": steps, "places": self._chunks.places(steps), "count": len(self._every_step)}

    @property
    def _every_step(self) -> range:
        return range(len(self.shown.listing.places))

    @cached_property
    def _steps(self) -> dict[str, range]:
        """Those of each chunk, by its name."""
        starts = enumerate(self._every_step[::STEPS_PER_CHUNK])
        return {f"{self._name}/steps/{number}": self._every_step[at : at + STEPS_PER_CHUNK] for number, at in starts}

    def _sizes(self, lines: Sequence[bytes]) -> list[int]:
        """How much room each step and each text of the conversation would take whole."""
        exchanges, said = self.shown.table.conversations.exchanges, self._chat.sizes()
        if not (said and exchanges):
            return [*map(len, lines), *said]
        # A request repeats its history. Its step shows only what is new, which the conversation has too.
        others = (len(line) for place, line in zip(self.shown.listing.places, lines) if place not in exchanges)
        return [*others, *said, *said]

    def _embedded(self, lines: Sequence[bytes], masked: int, room: int, spread: Spread) -> Embedded:
        """All packs, from the steps' masked rows, with `room` characters for each step that no finding names."""
        shown, data, rooms = self.shown, outline(self.shown, self.title, self._chat.exists), [room] * len(lines)
        for finding in (data["cause"], *data["findings"]):
            if finding and "step" in finding:
                rooms[finding["step"]] = STEP_ROOM
        job = partial(packed_details, shown.table.inputs.reading, shown.sharing, shown.content)
        tasks = [self._chunks.chunk(steps, pick(lines, steps), pick(rooms, steps)) for steps in self._steps.values()]
        chunks = list(spread(job, tasks) if len(tasks) > 1 else map(job, tasks))
        packs = dict(zip(self._steps, (each.pack for each in chunks)))
        packs.update((name, page.packed(self._chat.pack(name, room))) for name in self._chat.names())

        masked += sum(each.masked for each in chunks)
        cut = {shown.listing.places[steps[at]] for steps, each in zip(self._steps.values(), chunks) for at in each.cut}
        data["notes"].insert(0, f"{figures.count(masked, 'secret')} masked.")
        if cut := cut | self._chat.cut:
            count = figures.count(len(cut), "step")
            data["notes"].append(f"Long content is cut in {count}, and search does not find what was cut.")
        return Embedded({self._name: page.packed(data)} | packs, masked, len(cut))


def embedded(runs: Sequence[RunPacks], spread: Spread) -> Embedded:
    """Every pack of some runs, with the longest content cut so that all fit in one page."""
    rows = [run._chunks.masked_rows(run._every_step) for run in runs]
    sizes = [size for run, (lines, _) in zip(runs, rows) for size in run._sizes(lines)]
    room = min(STEP_ROOM, fair_share(sizes, PAGE_ROOM))
    parts = [run._embedded(lines, masked, room, spread) for run, (lines, masked) in zip(runs, rows)]
    packs = {name: pack for part in parts for name, pack in part.packs.items()}
    return Embedded(packs, sum(part.masked for part in parts), sum(part.cut for part in parts))
