"""Running one job on one block. This is what a worker does."""

import io
import threading
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import msgspec
from stringzilla import count

from runlane.engine.scan.blocks import Block
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.select.conditions import Condition, Needles
from runlane.engine.select.prefilter import candidate_lines
from runlane.model import jsontext
from runlane.model.columns import Reading
from runlane.model.errors import RunlaneError
from runlane.model.event import Origin, Rows
from runlane.sources.urls import is_url

#: A crash tears the end of a file, so every line there is read, also by a scan that skips lines.
END_BYTES = 1 << 12

_thread = threading.local()


class Flaw(msgspec.Struct):
    """How often something was wrong in a block, and the first time."""

    count: int
    place: int
    what: str


class BlockNotes(msgspec.Struct):
    """What a scan noticed, apart from the job's result."""

    #: None if lines were skipped unread.
    line_count: int | None = None
    #: By "damage", or by the concept that had an unusable value.
    flaws: dict[str, Flaw] = {}
    met_zoneless: bool = False
    met_zoned: bool = False
    #: Why the job cannot go on. Its `line` is a place in the block.
    refusal: RunlaneError | None = None


#: A job's result for one block, and what the scan noticed there.
Scanned = tuple[Any, BlockNotes]


class BlockRows(Rows):
    """Every row of a block."""

    def __init__(self, decoded: DecodedLines, origin: Origin, offset: int | None = None, is_crlf: bool = False) -> None:
        super().__init__(decoded, decoded.lines, decoded.places, origin)
        self.offset = offset if decoded.verbatim and not is_crlf else None
        #: The same for lines that lie there unchanged but for a carriage return before each line end.
        self.crlf_offset = offset if decoded.verbatim and is_crlf else None


class Scan(msgspec.Struct):
    """Takes blocks, and gives for each the result of `job` on its selected rows, and what it noticed there."""

    job: Callable[[Any], Any]
    reading: Reading
    condition: Condition | None
    #: Measure the nesting of every line, and not only where it matters.
    thorough: bool
    #: Tells one scan from another, so that a worker can keep what it has learned.
    token: bytes
    #: Keep the rows that hold nothing but a writer's mark, which are no steps and which nothing counts.
    every_row: bool = False
    #: Skip, unread, the lines that cannot meet the condition.
    skips_lines: bool = False

    def __call__(self, blocks: Sequence[Block]) -> list[Scanned]:
        if getattr(_thread, "token", None) != self.token:
            _thread.token, _thread.plan = self.token, Plan()
        return [self.one(block, _thread.plan) for block in blocks]

    def one(self, block: Block, plan: Plan) -> Scanned:
        notes = BlockNotes()
        try:
            offset, data = block.read()
            whole = self._decode(block, offset, data, plan, notes)
            rows = self._selected(whole)
            result = self.job(rows)
        except RunlaneError as error:
            return None, BlockNotes(refusal=error)
        _note(whole, notes)
        _note(rows, notes)
        return result, notes

    def needles(self) -> Needles:
        """What a line must hold to be decoded at all, if the scan skips lines."""
        return self.condition.needles() if self.condition and self.skips_lines else None

    def _selected(self, whole: Rows) -> Rows:
        chosen = None if self.condition is None else matching(self.condition, whole)
        if not self.every_row and (marks := whole.mark) is not whole.nothing:
            among = range(whole.count) if chosen is None else chosen
            kept = [index for index in among if marks[index] is None or not marks[index].alone]
            if len(kept) < len(among):
                chosen = kept
                whole.origin.mark_rows = whole.take(sorted(set(among).difference(kept)))
        return whole if chosen is None else whole.take(chosen)

    def _decode(self, block: Block, offset: int, data: bytes, plan: Plan, notes: BlockNotes) -> BlockRows:
        needles, has_cr, is_crlf = self.needles(), b"\r" in data, False
        places: Sequence[int]
        if needles and (candidates := candidate_lines(data, needles, END_BYTES * block.is_last)):
            lines, places = candidates
        else:
            plain = _without_crlf(data) if has_cr else None
            lines, is_crlf = io.BytesIO(plain or data).readlines(), plain is not None
            places, notes.line_count = range(len(lines)), len(lines)
        decoded = DecodedLines(lines, places, plan, block.file, has_cr and not is_crlf)
        if decoded.damage:
            notes.flaws["damage"] = Flaw(len(decoded.damage), *decoded.damage[0])
        if self.thorough:
            for index, line in enumerate(decoded.lines):
                if len(line) > 2 * jsontext.NESTING_LIMIT and jsontext.is_too_deep(line):
                    raise jsontext.row_too_deep(line=decoded.places[index])
        origin = Origin(block.file, block.lane, block.renamed, self.reading)
        origin.data = data
        return BlockRows(decoded, origin, None if is_url(block.store) else offset, is_crlf)


def matching(condition: Condition, rows: Rows) -> list[int]:
    """The indices of the rows that meet `condition`."""
    return list(compress(range(rows.count), condition.test(rows)))


def _without_crlf(data: bytes) -> bytes | None:
    """`data` with plain line ends, if it has a carriage return before each and nowhere else."""
    plain = data.replace(b"\r", b"")  # several times as quick as replacing the pair
    return plain if len(data) - len(plain) == count(data, b"\r\n") == count(data, b"\n") else None


def _note(rows: Rows, notes: BlockNotes) -> None:
    notes.met_zoneless |= rows.clock.met_zoneless
    notes.met_zoned |= rows.clock.met_zoned
    for concept, unusable in rows.unusable.items():
        key, value = unusable[min(unusable)]
        shown = jsontext.encode(value).decode()[:60]
        notes.flaws.setdefault(concept, Flaw(len(unusable), rows.places[min(unusable)], f'"{key}": {shown}'))
