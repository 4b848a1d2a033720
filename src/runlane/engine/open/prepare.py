"""Bringing any input to plain JSON lines that can be read again and again."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import msgspec

from runlane import formats
from runlane.engine.cache.packing import Ints
from runlane.engine.open.understanding import WHOLE_BYTES, WINDOW_BYTES, lost_in_translation
from runlane.engine.scan.blocks import Content
from runlane.formats.clues import clues_in, looks_like_a_run
from runlane.formats.detect import is_log_row
from runlane.model import aliases, jsontext
from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.output import is_stamped
from runlane.sources.pieces import SQLITE, ZIP, Piece, PieceReader, is_indented, numbered
from runlane.sources.spool import Scratch, Spool
from runlane.sources.storage import open_stream, os_errors
from runlane.sources.urls import is_url

PLAIN = "jsonl"
EMPTY = "empty file"

#: Matches the name of a file that says it is JSON. The group is "json" for a single document.
JSON_NAME = re.compile(r"\.(jsonl|ndjson|json)(?:\.(?:gz|zst|zstd|bz2|xz))?$", re.IGNORECASE)

#: A line without this holds no row, and is not worth salvaging. JSON in a CSV cell has its quotes doubled.
_OBJECT_START = re.compile(rb'\{(?!""\w)')
_WORDS_OF_JSON = re.compile(b"(?:true|false|null)+")
_SAMPLE_RECORDS = 20
_PIECE_ROWS = 128
#: How far into a file found in a folder its first row may lie.
_SEARCH_BYTES = 1 << 20

#: The first damaged line, what is wrong with it, and how many there are.
Damage = tuple[int | None, str, int]


class Calls(msgspec.Struct, array_like=True, gc=False):
    """The translated rows that another file may repeat."""

    #: A digest of what each has in common with its copies.
    keys: Ints = msgspec.field(default_factory=lambda: array("Q"))
    #: The rest of `rows`, as JSON columns. It is seldom needed, and then quick to pickle and to keep.
    details: bytes = b"[[],[],[]]"
    #: Whether some key is there twice.
    has_repeats: bool = False
    #: Whether another file may tell one of its sessions more fully.
    is_abridged: bool = False

    def rows(self) -> Iterator[tuple[int, int, Any, Any]]:
        """Each one's key, position, fullness and time.

        Fullness is the output tokens of a response, whether a tool call has its result, or -1 if a fork inherited it.
        """
        return zip(self.keys, *jsontext.parse(self.details))

    @property
    def has_text(self) -> bool:
        """Whether a log had words in place of some time or count."""
        return bool(_WORDS_OF_JSON.sub(b"", self.details.translate(None, b'0123456789TZ:+-., []"')))


class Prepared(msgspec.Struct):
    """What a file turned out to be."""

    #: None if the file is not a log; `unfit` then says why.
    content: Content | None = None
    unfit: str = ""
    calls: Calls | None = None
    #: Lines that were lost before the content was spooled.
    damage: Damage | None = None
    #: runlane made it from other logs.
    is_result: bool = False
    #: It cannot be read as a log, though it seems to hold an agent's run.
    looks_like_a_run: bool = False


class Opened:
    """A stream whose first records have been looked at, and that can still be read from its start."""

    def __init__(self, reader: PieceReader, source: Source, forced_format: str | None) -> None:
        self._reader, self._source = reader, source
        self.damage: list[tuple[int, str]] = []
        self.calls = Calls()
        #: The keys of the translated rows so far, and the pieces of the file that the first of them came from.
        self._written_keys: set[str] = set()
        self._head: list[Piece] = []
        self.is_empty = True
        self._reshaped = False
        self._pieces = self._reshape(iter(reader))
        self.sample = self._look_ahead()
        self.format = forced_format or (formats.recognise(self.sample) if self.sample else None)
        if self.format == PLAIN:
            self.format = None

    @property
    def is_verbatim(self) -> bool:
        return self._reader.verbatim and not self._reshaped and self.format is None

    @property
    def is_document(self) -> bool:
        """Whether the file is indented JSON."""
        return self._reshaped

    @property
    def unfit(self) -> str:
        """Why there is no sample."""
        return self._reader.cut or (EMPTY if self.is_empty else "not a log: no line is a JSON row")

    @property
    def lost(self) -> Damage | None:
        """What was lost on the way to the pieces, once they have all been read."""
        if self._reader.cut:
            return None, self._reader.cut, 1
        return (*self.damage[0], len(self.damage)) if self.damage else None

    def pieces(self, kept_bytes: int = 0) -> Iterator[Piece]:
        """The file as plain rows. The first `kept_bytes` of a file that is translated are kept for `unread`."""
        if self.format is None:
            return self._pieces
        pieces = self._keeping_head(kept_bytes)
        records = _records(numbered(pieces), formats.record_type(self.format), self._source.name, self.damage)
        rows = formats.translate(self.format, records, self._source.name)
        return encoded(rows, self.calls, self._written_keys, eager=self._source.size is None)

    def describe(self, content: Content) -> None:
        """Note in the spooled `pieces` what is known of the file that they came from."""
        content.format, content.keys = self.format, () if self.format else tuple(self.sample[0])
        if self.format and self.format not in formats.KEEP_FIELDS:
            content.has_foreign_fields = "record" in self._written_keys
            content.unread = lost_in_translation(self._head, self._written_keys | formats.only_mentioned(self.format))

    def _keeping_head(self, room: int) -> Iterator[Piece]:
        for piece in self._pieces:
            if room > 0:
                self._head.append(Piece(piece.data[: piece.data.find(b"\n", room) + 1 or None], piece.source_lines))
                room -= len(piece.data)
            yield piece

    def _reshape(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        head, size = [], 0
        for piece in pieces:
            head.append(piece)
            size += len(piece.data)
            self.is_empty &= piece.data.isspace()
            indented = is_indented(piece.data)
            if indented:
                from runlane.sources.documents import one_per_line

                self._reshaped = True
                return one_per_line(chain(head, pieces), self._source.name)
            if indented is not None or size > _SEARCH_BYTES:
                break
        return chain(head, pieces)

    def _look_ahead(self) -> list[dict[str, Any]]:
        head: list[Piece] = []

        def heard() -> Iterator[Piece]:
            size = 0
            for piece in self._pieces:
                head.append(piece)
                yield piece
                size += len(piece.data)
                # A pipe may have no more to give for a long time.
                enough = sample and (self._source.size is None or size > _SEARCH_BYTES)
                if enough or (size > _SEARCH_BYTES and not self._source.named):
                    return

        sample: list[dict[str, Any]] = []
        lines = (each for each in numbered(heard()) if _OBJECT_START.search(each[1]))
        for _, record in islice(_records(lines, None, self._source.name, []), _SAMPLE_RECORDS):
            sample.append(record)
        self._pieces = chain(head, self._pieces)
        return sample


class Preparer(msgspec.Struct):
    """Takes files as they were found, and gives each one's rows as plain JSON lines, or why it has none."""

    scratch: Scratch
    format: str | None
    ts_key: str | None
    #: Spool to disk from the first byte, as a worker must.
    on_disk: bool = False
    #: If set, what is spooled gets the digests of its blocks of this size, for the index.
    block_bytes: int | None = None
    #: Leave out what was written after the file was measured.
    stops_at_size: bool = False

    def __call__(self, sources: Iterable[Source]) -> list[Prepared]:
        return [self.prepare(source) for source in sources]

    def prepare(self, source: Source, tick: Callable[[int], None] | None = None) -> Prepared:
        prepared = self._prepare(source, tick, may_spool=True)
        assert prepared is not None
        if self.block_bytes and prepared.content and prepared.content.store != source.path:
            prepared.content.digests = prepared.content.block_digests(self.block_bytes)
        return prepared

    def look(self, source: Source) -> Prepared | None:
        """What `prepare` gives, or None if that takes more than a look at the file's start."""
        return self._prepare(source, None, may_spool=False)

    def _prepare(self, source: Source, tick: Callable[[int], None] | None, may_spool: bool) -> Prepared | None:
        with os_errors(source.name), open_stream(source.path) as stream:
            reader = PieceReader(stream, source.name, source.size if self.stops_at_size else None)
            if reader.magic.startswith((SQLITE, ZIP)):
                return self._container(source, stream, reader) if may_spool else None
            if not source.named and reader.is_binary:
                return Prepared(unfit="not a log")
            opened = Opened(reader, source, self.format)
            if not opened.sample:
                return Prepared(unfit=opened.unfit)
            is_result = formats.is_result(opened.sample[0]) or (is_stamped(source) and opened.is_document)
            is_snapshot = "runlane_snapshot" in opened.sample[0]
            if not (source.named or opened.format or is_snapshot or self._is_log(source, opened.sample)):
                is_run = not is_result and any(map(looks_like_a_run, opened.sample))
                unfit = "an unknown format" if is_run else "not a log: no time, kind or call"
                return Prepared(unfit=unfit, is_result=is_result, looks_like_a_run=is_run)
            if opened.is_verbatim and source.size is not None:
                content = Content(source.path, source.size)
            elif may_spool:
                # Workers are started for much input, and of that only a little from each file is judged.
                pieces = opened.pieces(WINDOW_BYTES if self.on_disk else WHOLE_BYTES)
                content = spooled(pieces, Spool(self.scratch, self.on_disk), tick)
            else:
                return None
        opened.describe(content)
        if is_result:
            content.unread, content.has_foreign_fields = None, False
        return Prepared(content, calls=opened.calls, damage=opened.lost, is_result=is_result)

    def _is_log(self, source: Source, sample: list[dict[str, Any]]) -> bool:
        """Whether a file found in a folder, of no known format, is to be read."""
        pinned = {self.ts_key, self.ts_key.partition(".")[0]} if self.ts_key else set()
        is_document = names_document(source.name)
        if any(is_log_row(row, is_document) or not pinned.isdisjoint(row) for row in sample):
            return True
        return not is_document and any(clue.is_sure for row in sample for clue in clues_in(row))

    def _container(self, source: Source, stream: BinaryIO, reader: PieceReader) -> Prepared:
        """A SQLite database or a ZIP archive, neither of which can be read from start to end."""
        is_local = source.size is not None and not is_url(source.path)
        calls = Calls()
        try:
            if reader.magic.startswith(SQLITE):
                if not is_local:
                    return Prepared(unfit="a SQLite database, which can be read only from a local file")
                name = formats.database_format(source.path)
                rows = formats.translate_database(name, source.path)
            elif source.named or source.name.endswith(".eval"):
                name = "inspect"
                rows = formats.translate_archive(stream if is_local else reader.in_memory(), source.name)
            else:
                return Prepared(unfit="not a log")
            content = spooled(encoded(rows, calls, set()), Spool(self.scratch, self.on_disk))
        except RunlaneError as error:
            if source.named:
                raise
            return Prepared(unfit=error.cause, looks_like_a_run=reader.magic.startswith(ZIP))
        content.format, content.has_foreign_fields = name, False
        return Prepared(content, calls=calls)


def names_document(name: str) -> bool:
    """Whether a file is called `.json`, perhaps compressed, as against JSON lines or anything else."""
    return (suffix := JSON_NAME.search(name)) is not None and suffix[1].lower() == "json"


def spooled(pieces: Iterable[Piece], spool: Spool, tick: Callable[[int], None] | None = None) -> Content:
    """Write pieces to `spool`, and give what they make there. `tick` gets the bytes written so far."""
    source_lines = array("q")
    for piece in pieces:
        spool.write(piece.data)
        source_lines.extend(piece.source_lines or ())
        if tick:
            tick(spool.size)
    return Content(spool.finish(), spool.size, source_lines=source_lines or None)


def encoded(
    rows: Iterable[tuple[int, dict[str, Any]]], calls: Calls, keys: set[str], eager: bool = False
) -> Iterator[Piece]:
    """Translated rows as pieces, with their `calls` and `keys` noted. If `eager`, each row is passed on at once."""
    from xxhash import xxh3_64_intdigest

    rest, first = iter(rows), 0
    positions, fullnesses, times = [], [], []
    while batch := list(islice(rest, 1 if eager else _PIECE_ROWS)):
        numbers, translated = zip(*batch)
        for position, row in enumerate(translated, first):
            if (key := row.get("call_key")) and isinstance(key, str):
                calls.keys.append(xxh3_64_intdigest(key.encode("utf-8", "replace")))
                positions.append(position)
                fullness = row.get("output_tokens") or "output" in row or "error" in row
                fullnesses.append(-1 if "inherited" in row else fullness)
                times.append(row.get("started_at"))
        first += len(batch)
        keys.update(*translated)
        yield Piece(jsontext.encode_lines(translated), numbers)
    calls.details, calls.has_repeats = (
        jsontext.encode([positions, fullnesses, times]),
        len(set(calls.keys)) < len(times),
    )
    calls.is_abridged = aliases.ABRIDGED in keys


def _records(
    lines: Iterable[tuple[int, bytes]], record_type: type | None, file: str, damage: list[tuple[int, str]]
) -> Iterator[tuple[int, Any]]:
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(record_type or dict).decode
    for number, line in lines:
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            record = None
        if record:
            yield number, record
            continue
        try:
            rows, fault = jsontext.salvage(line)
        except RunlaneError:
            raise jsontext.row_too_deep(file, number) from None
        if fault:
            damage.append((number, fault))
        for row in rows:
            yield number, msgspec.json.decode(jsontext.strict_form(row))
