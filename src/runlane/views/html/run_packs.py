"""The packs of a run: one at a time for the app, or all at once for an offline page."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

from runlane.diagnose.diagnosis import Diagnosis
from runlane.model import figures
from runlane.model.memory import no_collections
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.views.html import page
from runlane.views.html.chat.packs import ChatPacks
from runlane.views.html.details import STEPS_PER_CHUNK, Spread, chunk_details, packed_details
from runlane.views.html.fitting import fair_share
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM
from runlane.views.html.outline import outline
from runlane.views.html.shown_run import ShownRun

_NO_LIMIT = sys.maxsize // 4


class MorePacks(Protocol):
    """The packs of a further view of a run. `room` is how many characters one step's content may take."""

    def names(self) -> Iterable[str]: ...
    def pack(self, name: str, room: int) -> Any: ...


#: Each further view, by the word that follows `run/ID/` in the names of its packs.
_VIEWS: dict[str, Callable[[ShownRun], MorePacks]] = {"chat": ChatPacks}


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
        self._views: dict[str, MorePacks] = {}

    @property
    def title(self) -> str:
        """The title that was given, or else the run's folder or files, masked."""
        return self.shown.names.name(self._title or self.shown.listing.files.title)

    def names(self) -> list[str]:
        return [self._name, *self._chunks, *self._further_names()]

    def pack(self, name: str) -> Any:
        """The JSON value with one of `names`. Any other name is a `KeyError`."""
        with no_collections():
            if name == self._name:
                return outline(self.shown, self.title)
            if name not in self._chunks:
                return self._further_pack(name, _NO_LIMIT)
            shown = self.shown
            lines, _ = _masked_rows(shown, shown.listing.places[self._chunks[name]])
            chunk = lines, [_NO_LIMIT] * len(lines)
            return chunk_details(shown.table.inputs.reading, shown.sharing, shown.content, chunk)[0]

    @cached_property
    def _chunks(self) -> dict[str, slice]:
        starts = enumerate(range(0, len(self.shown.listing.places), STEPS_PER_CHUNK))
        return {f"{self._name}/steps/{number}": slice(at, at + STEPS_PER_CHUNK) for number, at in starts}

    def _further_names(self) -> list[str]:
        return [name for word in _VIEWS for name in self._view(word).names()]

    def _further_pack(self, name: str, room: int) -> Any:
        word = name.removeprefix(f"{self._name}/").partition("/")[0]
        return self._view(word).pack(name, room)

    def _view(self, word: str) -> MorePacks:
        if word not in self._views:
            self._views[word] = _VIEWS[word](self.shown)
        return self._views[word]


class Embedded(NamedTuple):
    #: Each pack by its name, as `page.packed` gives it.
    packs: dict[str, str]
    #: How many secrets were masked, and how many steps had content cut for size.
    masked: int
    cut: int


def embedded(runs: Sequence[RunPacks], spread: Spread) -> Embedded:
    """Every pack of some runs of one table, with the longest content cut so that all fit in one page."""
    rows = [_masked_rows(run.shown, run.shown.listing.places) for run in runs]
    room = min(STEP_ROOM, fair_share([len(line) for lines, _ in rows for line in lines], PAGE_ROOM))
    packs: dict[str, str] = {}
    all_masked = all_cut = 0
    for run, (lines, masked) in zip(runs, rows):
        shown, data, rooms = run.shown, run.pack(run._name), [room] * len(lines)
        for finding in (data["cause"], *data["findings"]):
            if finding and "step" in finding:
                rooms[finding["step"]] = STEP_ROOM
        job = partial(packed_details, shown.table.inputs.reading, shown.sharing, shown.content)
        tasks = [(lines[steps], rooms[steps]) for steps in run._chunks.values()]
        chunks = list(spread(job, tasks) if len(tasks) > 1 else map(job, tasks))
        masked, cut = masked + sum(each.masked for each in chunks), sum(each.cut_steps for each in chunks)
        data["notes"].insert(0, f"{figures.count(masked, 'secret')} masked.")
        if cut:
            data["notes"].append(
                f"Long content is cut in {figures.count(cut, 'step')}, and search does not find what was cut."
            )
        packs[run._name] = page.packed(data)
        packs.update(zip(run._chunks, (each.packed for each in chunks)))
        packs.update((name, page.packed(run._further_pack(name, room))) for name in run._further_names())
        all_masked, all_cut = all_masked + masked, all_cut + cut
    return Embedded(packs, all_masked, all_cut)


def _masked_rows(shown: ShownRun, places: Sequence[Any]) -> tuple[list[bytes], int]:
    """Each step's row without its secrets, and how many those were. A session or an unselected row is empty."""
    table, masked = shown.table, 0
    found: dict[int, bytes] = {}
    for rows, block in table.text.blocks(row for row in places if isinstance(row, int) and table.selected[row]):
        safe, secrets = shown.sharing.rows(block)
        masked += secrets
        found.update(zip(rows, safe.lines))
    return [found.get(place, b"{}") for place in places], masked
