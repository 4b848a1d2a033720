"""Showing a followed row once, though its file is copied, compressed, rewritten or merged into another."""

import os
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

from runlane.engine.open.overlap import unlabelled
from runlane.model import aliases, jsontext
from runlane.sources.pieces import Piece


class SeenLines:
    """The lines that one file has given, as hashes."""

    def __init__(self, path: str) -> None:
        self._path, self._given = path, array("q")
        self.start_again()
        self._is_rewritten = False

    def start_again(self) -> None:
        """Let the file's next row decide whether it is a copy, perhaps of what it held before."""
        #: The files that it repeats, with how many lines of each have gone into `_repeatable`.
        self.originals: dict[SeenLines, int] = {}
        self._repeatable: Counter[int] = Counter()
        self._is_decided, self._is_rewritten = False, True

    def fresh(self, piece: Piece, earlier: "Iterable[SeenLines] | None") -> Piece:
        """`piece`, without the lines that it repeats from the `earlier` files."""
        lines = piece.data.split(b"\n")[:-1]
        if earlier is not None and not self._is_decided and (row := _first_row(lines)):
            self._decide(row, [each for each in earlier if each is not self or self._is_rewritten])
        if self.originals:
            self._catch_up()
            is_new = [not self._is_repeat(line.strip()) for line in lines]
            lines = list(compress(lines, is_new))
            piece = Piece(b"\n".join([*lines, b""]), list(compress(piece.source_lines or (), is_new)))
        self._given.extend(map(hash, map(bytes.strip, lines)))
        return piece

    def _decide(self, row: bytes, earlier: "list[SeenLines]") -> None:
        """Two agents can write the very same row, so a copy must also have ids, a lane or its original's name."""
        keys = jsontext.parse(row).keys()
        if "lane" not in keys and not keys >= {"run_id", "span_id"}:
            earlier = [each for each in earlier if _is_named_after(self._path, each._path)]
        if keys.isdisjoint(aliases.TIME):  # a job that is run again may well begin with the same untimed row
            earlier = [each for each in earlier if each._path != self._path]
        if any(hash(form) in each._given for form in {row, unlabelled(row)} for each in earlier):
            self.originals = dict.fromkeys(earlier, 0)
        self._is_decided = True

    def _catch_up(self) -> None:
        for original, taken in self.originals.items():
            # Its own rows are repeats only if they came before it was rewritten.
            if original is not self or not taken:
                self._repeatable.update(original._given[taken:])
                self.originals[original] = len(original._given)

    def _is_repeat(self, line: bytes) -> bool:
        key = hash(line) if self._repeatable[hash(line)] else hash(unlabelled(line))
        if found := self._repeatable[key] > 0:
            self._repeatable[key] -= 1
        return found


def _first_row(lines: Sequence[bytes]) -> bytes | None:
    return next((row for line in lines for row in jsontext.salvage(line)[0]), None)


def _is_named_after(path: str, original: str) -> bool:
    """As `a.jsonl.1`, `a-2026-05-24.jsonl.gz` and `a.jsonl` itself are after `a.jsonl`."""
    stem = os.path.splitext(original)[0]
    return path.startswith(stem) and re.match(r"$|\.|[-_]\d{4}-?\d\d-?\d\d", path[len(stem) :]) is not None
