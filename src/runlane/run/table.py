"""Every row of the input as a few columns. A row is its index in them, so a million rows make no million objects."""

import copy
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, count, groupby
from typing import Any

from runlane.engine.order import inherited
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.scan import BlockRows
from runlane.model.calls import CallDigests
from runlane.model.disputes import Reported
from runlane.model.event import Rows
from runlane.model.memory import no_collections
from runlane.model.values import pick
from runlane.run import parents, sessions
from runlane.run.build import FIGURES, BlockColumns, block_columns, error_texts, instant
from runlane.run.conversation_facts import ConversationFacts
from runlane.run.parents import NO_ROW, Outliving
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.text import RowText
from runlane.run.writers import PlacedMark, Writer, writers_of


class SideJob:
    """Work to do on each block's rows as a table is built, which spares reading and decoding them again.

    Workers run `job`, so it must pickle. `take` is given each result, in the table's order.
    """

    def __init__(self, job: Callable[[Rows], Any], take: Callable[[Any], object]) -> None:
        self.job, self.take = job, take


class RunTable:
    """The rows of a query's logs, in input order, with their sessions and parents.

    It also holds the rows that the selection leaves out, as they decide what became of the others. It holds no free
    text: `text` fetches that. Unless `with_calls`, the calls' digests and `conversations` stay empty.
    """

    def __init__(self, query: Query, side_job: SideJob | None = None, with_calls: bool = True) -> None:
        self.inputs, self.text = query.inputs, RowText(query.inputs)
        self.has_selection, self.selections = query.condition is not None, query.selections

        # Each of these has a value for every row.
        self.shapes: list[Shape] = []
        self.session_of: list[Session] = []
        self.selected = bytearray()
        #: The time that orders a row, and when its work began and ended. A row with no time has its neighbour's.
        self.times, self.starts, self.ends = array("q"), array("q"), array("q")
        #: See `CallDigests`.
        self.calls, self.has_arguments = array("Q"), bytearray()
        #: `NO_ROW` for a row with no parent here.
        self.parents = array("i")
        #: Those of `FIGURES` that some row has.
        self.figures: dict[str, array[Any]] = {}

        #: For each row whose status is not ok, the digest of its error, or 0 if it has none.
        self.troubled: dict[int, int] = {}
        #: Those of them that a logger called fatal.
        self.grave: set[int] = set()
        #: What each row that states a session's totals reports.
        self.reported: dict[int, Reported] = {}
        #: See `CallDigests`.
        self.unfinished_rows, self.unfinished_calls = array("i"), array("Q")
        #: The parent id of each row whose parent is in no log, and the rows whose link was cut as it led back to them.
        self.missing_parents: dict[int, str] = {}
        self.in_cycle: set[int] = set()
        self.conversations = ConversationFacts()
        #: In the order in which the logs first name them.
        self.sessions: list[Session] = []
        #: Those that wrote log format 2.
        self.writers: list[Writer] = []

        #: Each session's value for the user's run key, if it has one.
        self.run_keys: dict[Session, str] = {}

        self._errors: dict[int, str | None] = {}
        with no_collections():
            _Builder(self).read(_scan(query, side_job, with_calls))

    def __len__(self) -> int:
        return len(self.shapes)

    def figure(self, name: str, row: int) -> Any:
        """One of `FIGURES`, or 0 if the row has none."""
        return self.figures[name][row] if name in self.figures else 0

    def parent(self, row: int) -> int | None:
        return None if self.parents[row] == NO_ROW else self.parents[row]

    @cached_property
    def children(self) -> dict[int, Sequence[int]]:
        """The children of each row that has some, in time order."""
        found: dict[int, array[int]] = defaultdict(partial(array, "i"))
        for row, parent in enumerate(self.parents) if max(self.parents, default=NO_ROW) != NO_ROW else ():
            if parent != NO_ROW:
                found[parent].append(row)
        times = self.times.__getitem__
        return {
            parent: array("i", sorted(rows, key=times)) if len(rows) > 1 else rows for parent, rows in found.items()
        }

    @cached_property
    def outliving(self) -> Outliving:
        return Outliving(self.parents if self.children else (), self.session_of, self.starts, self.ends)

    @cached_property
    def called_rows(self) -> list[int]:
        """The rows whose parent is in another session, in time order."""
        owner = self.session_of
        rows = enumerate(zip(self.parents, owner)) if len(self.sessions) > 1 and self.children else ()
        return self.in_time_order(row for row, (parent, own) in rows if parent != NO_ROW and owner[parent] is not own)

    @cached_property
    def first_called_rows(self) -> dict[Session, int]:
        """The first of those in each session."""
        return {self.session_of[row]: row for row in reversed(self.called_rows)}

    @cached_property
    def causes(self) -> dict[str | None, int]:
        """The row with each span id that a writer names as the cause of its end."""
        wanted = {writer.mark.cause for writer in self.writers} - {None}
        return {id: row for row, id in enumerate(self.text.ids()) if id in wanted} if wanted else {}

    @cached_property
    def marked_sessions(self) -> set[Session]:
        """Those that were written in log format 2."""
        return {session for writer in self.writers for session in writer.sessions}

    def is_one_recording(self, session: Session) -> bool:
        """Whether the recorder wrote all of a session's rows, and they lie in one file."""
        is_in_one_file = self.text.file(session.rows[0]) == self.text.file(session.rows[-1])
        return all(shape.is_recorded for shape in session.shapes) and is_in_one_file

    def top_rows(self, session: Session) -> Sequence[int]:
        """The rows of a session that have no parent, in input order."""
        return [row for row in session.rows if self.parents[row] == NO_ROW] if self.children else session.rows

    def in_time_order(self, rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=self.times.__getitem__)

    def selected_among(self, rows: Sequence[int]) -> Sequence[int]:
        return list(compress(rows, pick(self.selected, rows))) if self.has_selection else rows

    def selected_rows(self) -> Iterable[int]:
        return compress(count(), self.selected)

    def files_without_times(self) -> set[str]:
        files = self.text.files().items()
        return {file for file, rows in files if not any(self.shapes[row].has_time for row in rows)}

    def error(self, row: int) -> str | None:
        """The error of a row whose status is not ok. The other errors of its block are fetched with it."""
        if self.troubled.get(row) and row not in self._errors:
            for rows, block in self.text.blocks(filter(self.troubled.get, self.text.block_of(row))):
                self._errors.update(zip(rows, error_texts(block)))
        return self._errors.get(row)

    def without_selection(self) -> "RunTable":
        """The same table, with every row selected."""
        whole = copy.copy(self)
        whole.has_selection, whole.selected = False, bytearray(b"\1") * len(self)
        return whole

    def without_parents_by_time(self) -> "RunTable":
        """The same table, with only the parents that ids give."""
        flat = copy.copy(self)
        flat.parents = self.parents[:]
        for session in filter(parents.nests_by_time, self.sessions):
            for row in session.rows:
                flat.parents[row] = NO_ROW
        flat.children = {row: below for row, below in self.children.items() if flat.parents[below[0]] == row}
        return flat

    def without_parents(self) -> "RunTable":
        """The same table, with every row straight under its session."""
        flat = copy.copy(self)
        flat.parents = array("i", [NO_ROW]) * len(self)
        flat.children, flat.missing_parents, flat.in_cycle = {}, {}, set()
        return flat


_Scanned = Iterator[tuple[Log, Block, BlockColumns]]


def _scan(query: Query, side_job: SideJob | None, with_calls: bool) -> _Scanned:
    columns = partial(block_columns, query.condition, with_calls)
    if side_job is None:
        yield from query.inputs.scan(columns)
        return
    for log, block, (found, result) in query.inputs.scan(partial(_both, columns, side_job.job)):
        side_job.take(result)
        yield log, block, found


def _both(first: Callable[[BlockRows], Any], second: Callable[[Rows], Any], rows: BlockRows) -> tuple[Any, Any]:
    return first(rows), second(rows)


class _Builder:
    """Fills a table a file at a time, and then works out what spans files: sessions and parents."""

    def __init__(self, table: RunTable) -> None:
        self._table = table
        self._shapes: dict[tuple[Any, ...], Shape] = {}
        self._sessions: dict[tuple[str, str | None], Session] = {}
        self._parent_ids: list[str | None] = []
        self._marks: list[PlacedMark] = []

    def read(self, scanned: _Scanned) -> None:
        for log, blocks in groupby(scanned, key=lambda each: each[0]):
            self._add_file(log, [(block, found) for _, block, found in blocks])
        for column in self._table.figures.values():
            self._pad(column, len(self._table))
        self._make_sessions()
        self._link()
        table = self._table
        table.writers += writers_of(self._marks, table.sessions, table.session_of, table.text.files())
        self._follow_clocks()

    def _add_file(self, log: Log, blocks: list[tuple[Block, BlockColumns]]) -> None:
        neighbours = inherited([found.times.edges for _, found in blocks])
        for (block, found), time in zip(blocks, neighbours):
            first = len(self._table)
            for each in found.marks:
                line, row = log.line(block.number, each.place), first + bisect_left(found.places, each.place)
                self._marks.append(PlacedMark(each.mark, each.lane, each.session_id, log.name, line, row))
            self._table.text.add(log, block, found)
            if not found.places:
                continue
            self._add_rows(found, first)
            self._add_to_sessions(found, first)
            for column in (self._table.times, self._table.starts, self._table.ends):
                untimed = found.times.untimed_first
                column[first : first + untimed] = array("q", [instant(time)]) * untimed

    def _add_rows(self, found: BlockColumns, first: int) -> None:
        table, known = self._table, self._shapes
        shapes = [known.get(values) or known.setdefault(values, Shape(*values)) for values in found.shapes.values]
        table.shapes += pick(shapes, found.shapes.codes)
        self._parent_ids += pick([id for (id,) in found.parent_ids.values], found.parent_ids.codes)
        table.selected += found.selected
        table.times += found.times.stated
        table.starts += found.times.starts
        table.ends += found.times.ends
        if found.calls:
            self._add_calls(*found.calls, first)
        table.reported.update((first + row, report) for row, report in found.reported.items())
        table.troubled.update(zip(map(first.__add__, found.troubled), found.troubled.values()))
        table.grave.update(map(first.__add__, found.grave))
        for name, values in found.figures.items():
            column = table.figures.setdefault(name, array(FIGURES[name]))
            self._pad(column, first)
            column += values

    def _add_calls(self, calls: CallDigests, facts: ConversationFacts, first: int) -> None:
        table = self._table
        table.calls += calls.digests
        table.has_arguments += calls.has_arguments
        table.unfinished_rows.extend(map(first.__add__, calls.unfinished_rows))
        table.unfinished_calls += calls.unfinished_digests
        table.conversations.add(facts, first)

    def _add_to_sessions(self, found: BlockColumns, first: int) -> None:
        named = [
            self._sessions.get((lane, id)) or self._sessions.setdefault((lane, id), Session(lane, id, resumed_from))
            for lane, id, resumed_from in found.sessions.values
        ]
        owners = pick(named, found.sessions.codes)
        self._table.session_of += owners
        for session, stretch in groupby(owners):
            end = first + len(list(stretch))
            session.rows.extend(range(first, end))
            first = end

    def _pad(self, column: "array[Any]", length: int) -> None:
        column += array(column.typecode, [0]) * (length - len(column))

    def _make_sessions(self) -> None:
        table = self._table
        for whole in self._sessions.values():
            for session in sessions.split_at_openings(whole, table.shapes, table.times):
                self._add_session(session, whole)

    def _add_session(self, session: Session, whole: Session) -> None:
        """Take in `whole` itself, or a part of it."""
        table = self._table
        for row in session.rows if session is not whole else ():
            table.session_of[row] = session
        sessions.measure(session, table.shapes, table.starts, table.ends)
        table.sessions.append(session)

    def _link(self) -> None:
        table, parent_ids = self._table, self._parent_ids
        table.parents = array("i", [NO_ROW]) * len(table)
        if any(parent_ids):
            table.parents = parents.parents_by_id(table.text.ids(), parent_ids, table.session_of, table.starts)
            orphans = compress(count(), map(NO_ROW.__eq__, table.parents))
            table.missing_parents = {row: id for row in orphans if (id := parent_ids[row])}
            table.in_cycle = parents.cut_cycles(table.parents)
        if run_key := table.inputs.options.run_key:
            self._split_by_key(run_key)
        for session in filter(parents.nests_by_time, table.sessions):
            for child, parent in parents.parents_by_time(session, table.shapes, table.starts, table.ends):
                table.parents[child] = parent

    def _split_by_key(self, name: str) -> None:
        from runlane.run.keys import row_keys, split_by_key

        table = self._table
        keys, wholes, table.sessions = row_keys(table.inputs, table.text, name), table.sessions, []
        for whole in wholes:
            for key, session in split_by_key(whole, keys, table.parents).items():
                self._add_session(session, whole)
                table.run_keys |= {session: key} if key else {}

    def _follow_clocks(self) -> None:
        """Keep a writer's rows in the order in which it wrote them. Any program may have sorted rows with no mark."""
        table = self._table
        for session in filter(table.is_one_recording, table.marked_sessions):
            sessions.keep_written_order(session.rows, table.times, table.starts, table.ends)
