"""Leaving rows out of a log, or changing their fields. The file itself is never touched."""

import io
from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from runlane.engine.cache.packing import Ints
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import spooled
from runlane.engine.scan.blocks import Content, Log, digest
from runlane.model import jsontext
from runlane.sources.pieces import Piece
from runlane.sources.spool import Scratch, Spool
from runlane.sources.storage import Deferred, Store

#: By a line's position in its log: None to leave it out, or the fields to change in it.
Edits = dict[int, dict[str, object] | None]

#: In place of the fields to change, for a row that is to be no model call. Which those are depends on the row.
NO_CALL: dict[str, object] = {"": "no call"}


class _Layout(msgspec.Struct):
    """All of an edited copy but its bytes."""

    size: int
    source_lines: Ints | None
    digests: list[bytes] | None
    #: How many lines there were before the edits.
    line_count: int


class _Copy:
    """An edited copy of a log's content, which is written only when it is needed."""

    def __init__(self, log: Log, edits: Edits, scratch: Scratch, on_disk: bool) -> None:
        self._original, self._edits = Log(log.source, log.content), edits
        self._original.open_rows = b""
        self._scratch, self._on_disk, self._line_count = scratch, on_disk, 0
        self.content: Content | None = None

    def store(self) -> Store:
        self.content = spooled(self._pieces(), Spool(self._scratch, self._on_disk))
        return self.content.store

    def layout(self, with_digests: bool) -> _Layout:
        self.store()
        assert self.content is not None
        digests = self.content.block_digests() if with_digests else None
        return _Layout(self.content.size, self.content.source_lines, digests, self._line_count)

    def _pieces(self) -> Iterator[Piece]:
        position, source_lines = 0, self._original.content.source_lines
        for block in self._original.blocks():
            lines, numbers = [], []
            for line in io.BytesIO(block.read()[1]):
                if (change := self._edits.get(position, {})) is not None:
                    lines.append(_changed(line, change) if change else line)
                    numbers.append(source_lines[position] if source_lines else position + 1)
                position += 1
            yield Piece(b"".join(lines), numbers)
        self._line_count = position


def edit(inputs: Inputs, log: Log, edits: Edits) -> None:
    """Replace a log's content with an edited copy, whose rows still cite their own lines."""
    copy, before = _Copy(log, edits, inputs.scratch, inputs.is_large), log.content.version()
    state = before and digest(before + jsontext.encode(sorted(edits.items())))
    log.times_edited += 1
    name = "edited", log.times_edited
    layout = inputs.fact(log, name, _Layout, partial(copy.layout, inputs.index is not None), state)
    log.open_rows = _kept_lines(log.open_rows, edits, layout.line_count)
    store = copy.content.store if copy.content else Deferred(copy.store)
    shape = {"size": layout.size, "source_lines": layout.source_lines, "digests": layout.digests}
    log.replace(replace(log.content, store=store, state=state, **shape))


def _changed(line: bytes, change: dict[str, object]) -> bytes:
    row = jsontext.parse(line)
    if change == NO_CALL:
        from runlane.messages.rows import without_call

        change = dict.fromkeys(row) | without_call(row) | ({"kind": "span"} if row.get("kind") == "model_call" else {})
    return jsontext.encode(row | change) + b"\n"


def _kept_lines(data: bytes, edits: Edits, first_position: int) -> bytes:
    lines = enumerate(io.BytesIO(data), first_position)
    return b"".join(line for position, line in lines if edits.get(position, {}) is not None)
