"""Fetches and masks the rows of some steps, for their details. Nothing of an unselected row gets past here."""

from collections.abc import Sequence
from typing import Any

from runlane.model import figures
from runlane.model.values import pick
from runlane.views.html.chat.packs import ChatPacks
from runlane.views.html.details import Chunk, details
from runlane.views.html.limits import NO_LIMIT
from runlane.views.html.shown_run import ShownRun

STEPS_PER_CHUNK = 250


class Chunks:
    def __init__(self, shown: ShownRun, chat: ChatPacks) -> None:
        self.shown, self._chat = shown, chat

    def masked_rows(self, steps: Sequence[int]) -> tuple[list[bytes], int]:
        """Each step's row without its secrets, and how many those were. A session or an unselected row is empty."""
        table, masked, wanted = self.shown.table, 0, pick(self.shown.listing.places, steps)
        found: dict[object, bytes] = {}
        for rows, block in table.text.blocks(table.selected_among([row for row in wanted if isinstance(row, int)])):
            safe, secrets = self.shown.sharing.rows(block)
            masked += secrets
            found.update(zip(rows, safe.lines))
        return [found.get(place, b"{}") for place in wanted], masked

    def chunk(self, steps: Sequence[int], lines: Sequence[bytes], rooms: Sequence[int]) -> Chunk:
        """`lines` are the steps' `masked_rows`."""
        shown, chunk = self.shown, Chunk(lines, rooms)
        if self._chat.exists:
            index_of = {row: at for at, row in enumerate(pick(shown.listing.places, steps)) if isinstance(row, int)}
            for row, exchange in self._chat.exchanges({row: rooms[at] for row, at in index_of.items()}).items():
                chunk.exchanges[index_of[row]] = exchange
                if tools := shown.asked.get(row):
                    chunk.asked[index_of[row]] = ", ".join(shown.names.step(shown.table.shapes[each]) for each in tools)
        return chunk

    def whole(self, steps: Sequence[int], lines: Sequence[bytes]) -> dict[str, Any]:
        """The pack of some steps, from their `masked_rows`, with nothing cut."""
        shown, chunk = self.shown, self.chunk(steps, lines, [NO_LIMIT] * len(steps))
        pack: dict[str, Any] = details(shown.table.inputs.reading, shown.sharing, shown.content, chunk).pack
        return pack

    def places(self, steps: Sequence[int]) -> list[str]:
        """Each step's `FILE:LINE`, and "" for a node."""
        files, lines = pick(self.shown.listing.step_files, steps), pick(self.shown.listing.lines, steps)
        return [figures.place(self.shown.names.name(file), line) if line else "" for file, line in zip(files, lines)]
