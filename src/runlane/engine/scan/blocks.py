"""Logs, cut into blocks that can each be read alone."""

import os
from array import array
from collections.abc import Iterator
from itertools import accumulate

import msgspec

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.storage import Store, read_range
from runlane.sources.urls import is_url

BLOCK_BYTES = 1 << 20
#: Inputs from this size on are worth a pool of workers and the import of numpy.
LARGE_BYTES = 8 << 20

_REMOTE_BLOCKS = 8  # a request costs as much as several blocks of transfer
_FIRST_LOOK_BYTES = 1 << 13


class Block(msgspec.Struct):
    """The lines that begin from `start` up to `end`. Cutting so needs no look at the file."""

    store: Store
    start: int
    end: int
    size: int
    number: int
    file: str
    lane: str
    renamed: bool

    @property
    def is_last(self) -> bool:
        return self.end == self.size

    def read(self) -> tuple[int, bytes]:
        """The offset of the block's first line, and its lines."""
        first = self._next_line(self.start, self.end) if self.start else 0
        if first == self.end:
            return first, b""
        last = self._next_line(self.end, min(self.size, self.end + jsontext.ROW_LIMIT + 1))
        if last - first > jsontext.ROW_LIMIT:
            head = read_range(self.store, first, self.end - 1)
            if last - (first + head.rfind(b"\n") + 1) > jsontext.ROW_LIMIT + 1:
                raise jsontext.row_too_large(line=head.count(b"\n"))
        return first, read_range(self.store, first, last)

    def loaded(self) -> "Block":
        """A copy of this block that carries its bytes."""
        data = self.read()[1]
        return msgspec.structs.replace(self, store=data, start=0, end=len(data), size=len(data))

    def _next_line(self, at: int, limit: int) -> int:
        """The first offset from `at` at which a line begins, or else `limit`."""
        step = _FIRST_LOOK_BYTES
        while at < limit:
            if (newline := read_range(self.store, at - 1, min(limit, at + step) - 1).find(b"\n")) >= 0:
                return at + newline
            at, step = at + step, min(4 * step, 16 << 20)
        return limit


class Content(msgspec.Struct):
    """A file's rows as plain JSON lines: the file itself, or a spooled form of it."""

    store: Store
    size: int
    format: str | None = None
    #: For each line here, its line in the file, where they differ.
    source_lines: "array[int] | None" = None
    #: The keys of its first row.
    keys: tuple[str, ...] = ()
    #: The line and the reason, if its translator is known to have missed something.
    unread: tuple[int, str] | None = None
    #: False if runlane chose every row's keys, so that none can be unknown to it.
    has_foreign_fields: bool = True
    #: Of each block, once the index has asked.
    digests: list[bytes] | None = None
    #: Changes whenever the rows do, and is known without reading them. None if there is no such thing.
    state: bytes | None = None

    def version(self) -> bytes | None:
        """Changes whenever the rows do. None if it would take reading them to tell."""
        return self.state or (None if self.digests is None else digest(b"".join(self.digests)))

    def block_digests(self, block_bytes: int | None = None) -> list[bytes]:
        step, size = block_bytes or BLOCK_BYTES, self.size
        blocks = (Block(self.store, at, min(size, at + step), size, 0, "", "", False) for at in range(0, size, step))
        return list(map(_digest_of, blocks))

    def with_keys(self) -> "Content":
        rows = jsontext.salvage(read_range(self.store, 0, min(self.size, BLOCK_BYTES)).partition(b"\n")[0])[0]
        return msgspec.structs.replace(self, keys=tuple(jsontext.parse(rows[0])) if rows else ())


class Log:
    """One input, ready to be scanned."""

    def __init__(self, source: Source, content: Content, lane: str = "", renamed: bool = False) -> None:
        self.source, self.name, self.lane, self.renamed = source, source.name, lane, renamed
        #: Rows for the steps that have not ended. They follow the log's own, as they will once they are moved into it.
        self.open_rows = source.open_rows
        #: Whether a block's result was kept out of the index. Nothing that is made of that result may go in either.
        self.is_withheld = False
        self.times_edited = 0
        self.replace(content)

    def replace(self, content: Content) -> None:
        self.content = content
        self._line_counts: dict[int, int] = {}
        self._first_lines = [0]

    @property
    def size(self) -> int:
        return self.content.size + len(self.open_rows)

    @property
    def is_spooled(self) -> bool:
        """Whether its content is a translated, unpacked or edited form of its file."""
        return self.content.store != self.source.path

    @property
    def is_recorded(self) -> bool:
        """Whether it looks like a log of runlane's own recorder."""
        return not self.content.format and "run_id" in self.content.keys and "span_id" in self.content.keys

    def blocks(self) -> Iterator[Block]:
        number = 0
        for store, size in ((self.content.store, self.content.size), (self.open_rows, len(self.open_rows))):
            step = BLOCK_BYTES * (_REMOTE_BLOCKS if is_url(store) else 1)
            for start in range(0, size, step):
                yield Block(store, start, min(size, start + step), size, number, self.name, self.lane, self.renamed)
                number += 1

    def is_open(self, block: Block) -> bool:
        """Whether a block holds the rows of open steps, and none of the content."""
        return block.store is self.open_rows

    def note_lines(self, block: int, count: int) -> None:
        self._line_counts[block] = count

    def position(self, block: int, place: int) -> int:
        """How many lines come before this one. Blocks that no scan has counted are counted now."""
        if block >= len(self._first_lines):
            known = len(self._first_lines) - 1
            if any(number not in self._line_counts for number in range(known, block)):
                for each in self.blocks():
                    if each.number < block and each.number not in self._line_counts:
                        self._line_counts[each.number] = count_lines(each.read()[1])
            counts = map(self._line_counts.__getitem__, range(known, block))
            self._first_lines[known:] = accumulate(counts, initial=self._first_lines[known])
        return self._first_lines[block] + place

    def line(self, block: int, place: int) -> int:
        """The line of the file that holds a block's line."""
        position, lines = self.position(block, place), self.content.source_lines
        if not lines:
            return position + 1
        return lines[position] if position < len(lines) else lines[-1] + position - len(lines) + 1


def rewritten(file: str) -> RunlaneError:
    return RunlaneError("this log was rewritten while it was being read", file, hint="read it again")


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (not data.endswith(b"\n") and bool(data))


def digest(data: bytes | bytearray) -> bytes:
    from xxhash import xxh3_128_digest

    return xxh3_128_digest(data)


def _digest_of(block: Block) -> bytes:
    try:
        return digest(block.read()[1])
    except RunlaneError:
        return os.urandom(16)  # the scan says what is wrong, and where
