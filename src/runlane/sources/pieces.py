"""A file as pieces of whole UTF-8 lines, however it was compressed, encoded or indented."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from stringzilla import count

from runlane.model import jsontext

# A read that meets the cut in a torn archive loses its data, so reads are small.
_READ_BYTES = 1 << 16
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"BZh", b"\xfd7zXZ\x00")
SQLITE = b"SQLite format 3\x00"
ZIP = b"PK\x03\x04"


class Piece(NamedTuple):
    """Some whole lines of a file."""

    data: bytes
    #: Each line's number in the file, where that is not simply its position.
    source_lines: Sequence[int] | None = None


class PieceReader:
    """Reads a stream once. Each piece comes as soon as its last line is whole. At most `size` bytes are read."""

    def __init__(self, stream: BinaryIO, name: str, size: int | None = None) -> None:
        self._name = name
        self._stream: Any = io.BufferedReader(_Nameless(stream, size))
        self.magic: bytes = self._stream.peek(len(SQLITE))
        #: False once the pieces differ from the bytes on disk.
        self.verbatim = True
        #: Why a compressed stream ended early, if it did.
        self.cut: str | None = None

    @property
    def is_binary(self) -> bool:
        """Whether the start shows that this is no text. A compressed stream's header shows nothing."""
        return not self.magic.startswith(_COMPRESSED) and b"\0\0\0\0" in self.magic[:512] and b'{"' not in self.magic

    def __iter__(self) -> Iterator[Piece]:
        held: list[bytes] = []
        size = lines = 0
        for chunk in self._as_utf8(self._decompressed()):
            end = chunk.rfind(b"\n") + 1
            if size + (chunk.find(b"\n") if end else len(chunk)) > jsontext.ROW_LIMIT:
                raise jsontext.row_too_large(self._name, lines + 1)
            if end:
                data, held, size = b"".join([*held, memoryview(chunk)[:end]]), [], 0
                yield Piece(data)
                lines += count(data, b"\n")
            held.append(chunk[end:])
            size += len(chunk) - end
        if size:
            yield Piece(b"".join(held))

    def in_memory(self) -> BinaryIO:
        """The whole stream as it is, in place of its pieces."""
        return io.BytesIO(self._stream.read())

    def _decompressed(self) -> Iterator[bytes]:
        if not self.magic.startswith(_COMPRESSED):
            yield from _reads(self._stream)
            return
        from xopen import xopen

        self.verbatim = False
        try:
            # With threads, xopen may run an outside program, which can end a torn archive without an error.
            yield from _reads(xopen(self._stream, "rb", threads=0))
        except Exception as error:  # each codec has its own error type
            self.cut = "the archive is cut short" if isinstance(error, EOFError) else f"the archive is corrupt: {error}"

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        encoding = json.detect_encoding(first)
        if encoding.startswith("utf-8"):
            return chain([first], chunks)
        self.verbatim = False
        return map(str.encode, codecs.iterdecode(chain([first], chunks), encoding, errors="replace"))


class _Nameless(io.RawIOBase):
    """A stream without its name, whose suffix xopen would trust over its content. Its opener closes it."""

    def __init__(self, stream: Any, size: int | None) -> None:
        self._read, self._left = getattr(stream, "readinto1", stream.readinto), size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._left is None:
            return int(self._read(buffer))
        count = int(self._read(memoryview(buffer)[: self._left]))
        self._left -= count
        return count


def _reads(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_READ_BYTES), b"")


def numbered(pieces: Iterable[Piece]) -> Iterator[tuple[int, bytes]]:
    """Each line with its number in the file."""
    seen = 0
    for piece in pieces:
        lines = io.BytesIO(piece.data).readlines()
        yield from zip(piece.source_lines or range(seen + 1, seen + len(lines) + 1), lines)
        seen += len(lines)


def compressed_lines(path: str) -> Iterator[bytes] | None:
    """The lines inside a local file, or None if it is not compressed."""

    def lines() -> Iterator[bytes]:
        with open(path, "rb") as file:
            yield from (line for _, line in numbered(PieceReader(file, path)))

    with open(path, "rb") as file:
        return lines() if file.read(16).startswith(_COMPRESSED) else None


def is_indented(data: bytes) -> bool | None:
    """Whether the first JSON here is an array or spans lines. None if there is no JSON yet."""
    first = _FIRST_JSON.search(data)
    return first and first["spread"] is not None


_FIRST_JSON = re.compile(
    rb"""^(?:\xef\xbb\xbf)?[ \t]*(?:
        (?P<spread> \[ \s* (?: \{ \s* (?:"|\Z) | \Z )
                  | \{ [ \t\r]* \n
                  | \{ [ \t]* " [^\n]* [,{\[] [ \t\r]* \n [ \t] )
        | \{ [ \t]* " )""",
    re.MULTILINE | re.VERBOSE,
)
