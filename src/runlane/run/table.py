"""Every row of the input as a few columns. A row is its index in them, so a million rows make no million objects."""

import copy
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import compress, count
from typing import Any

from runlane.engine.query import Query
from runlane.model.calls import CallDigests
from runlane.model.disputes import Reported
from runlane.model.memory import no_collections
from runlane.model.values import pick
from runlane.run import parents, sessions
from runlane.run.build import FIGURES, BlockColumns, error_texts
from runlane.run.catalogue import Excerpt, Extent
from runlane.run.compact import instant
from runlane.run.conversation_facts import ConversationFacts
from runlane.run.parents import NO_ROW, Outliving
from runlane.run.pieces import SideJob, TablePiece, pieces
from runlane.run.sessions import Session, SessionKey
from runlane.run.shape import Shape
from runlane.run.text import RowText
from runlane.run.writers import PlacedMark, Writer, writers_of


class RunTable:
    """The rows of a query's logs, in input order, with their sessions and parents.

    It also holds the rows that the selection leaves out, as they decide what became of the others. It holds no free
    text: `text` fetches that. Unless `with_calls`, the calls' digests and `conversations` stay empty. Given `only`, it
    holds just those sessions.
    """

    def __init__(
        self, query: Query, side_job: SideJob | None = None, with_calls: bool = True, only: Excerpt | None = None
    ) -> None:
        self.inputs, self.text, self.excerpt = query.inputs, RowText(query.inputs, is_whole=only is None), only
        #: What all of the input holds, even if the table has only some of it.
        self.extent = only.catalogue.extent if only else Extent()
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
        #: Those that wrote log format 2. Their marks lack the exception, which `text.whole_mark` fetches.
        self.writers: list[Writer] = []

        #: Each session's value for the user's run key, if it has one.
        self.run_keys: dict[Session, str] = {}

        self._errors: dict[int, str | None] = {}
        with no_collections():
            _Builder(self).read(pieces(query, only, side_job, with_calls))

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
        for row, parent in enumerate(self.parents) if self.parents != _no_parents(len(self)) else ():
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
    def causes(self) -> dict[str, int]:
        """By a writer's name, the row that it names as the cause of its end. Other runs may use the same span id."""
        holders: dict[str | None, list[int]] = {each.mark.cause: [] for each in self.writers if each.mark.cause}
        for row, id in enumerate(self.text.ids() if holders else ()):
            if id in holders:
                holders[id].append(row)

        def nearness(writer: Writer, row: int) -> tuple[bool, bool, int]:
            return self.session_of[row] is writer.own, self.text.file(row) == writer.file, row

        named = ((each, holders.get(each.mark.cause)) for each in self.writers)
        return {each.mark.writer: max(rows, key=partial(nearness, each)) for each, rows in named if rows}

    @cached_property
    def marked_sessions(self) -> set[Session]:
        """Those that were written in log format 2."""
        return {session for writer in self.writers for session in writer.sessions}

    @cached_property
    def file_lanes(self) -> set[str]:
        """The lanes that are named for their files."""
        return {log.lane for log in self.inputs.logs}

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
        flat.parents = _no_parents(len(self))
        flat.children, flat.missing_parents, flat.in_cycle = {}, {}, set()
        return flat


def _no_parents(rows: int) -> "array[int]":
    return array("i", [NO_ROW]) * rows


class _Builder:
    """Fills a table a block at a time, and then works out what spans blocks: sessions and parents."""

    def __init__(self, table: RunTable) -> None:
        self._table = table
        self._shapes: dict[tuple[Any, ...], Shape] = {}
        self._sessions: dict[SessionKey, Session] = {}
        #: Ends with the last block in which some row has one.
        self._parent_ids: list[str | None] = []
        self._marks: list[PlacedMark] = []

    def read(self, found: Iterable[TablePiece]) -> None:
        for piece in found:
            self._add_piece(piece)
        for column in self._table.figures.values():
            self._pad(column, len(self._table))
        self._make_sessions()
        self._link()
        table = self._table
        table.writers += writers_of(self._marks, table.sessions, table.session_of, table.text.files())
        self._follow_clocks()

    def _add_piece(self, piece: TablePiece) -> None:
        table, log, found, first = self._table, piece.log, piece.columns, len(self._table)
        table.text.add(piece)
        for each in found.marks:
            line, row = log.line(piece.block.number, each.place), first + bisect_left(found.places, each.place)
            self._marks.append(PlacedMark(each.mark, each.lane, each.session_id, log.name, line, row))
        if not piece.held:
            return
        table.selected += piece.selected
        for column, times in zip((table.times, table.starts, table.ends), found.times.columns()):
            untimed = found.times.untimed_first
            column += times
            column[first : first + untimed] = array("q", [instant(piece.time_before)]) * untimed
        self._add_rows(found, first)
        self._add_to_sessions(found, first)
        if table.excerpt is None:
            table.extent.rows = len(table)
            table.extent.files.setdefault(log.name, set()).update(lane for lane, *_ in found.sessions.values)

    def _add_rows(self, found: BlockColumns, first: int) -> None:
        table, known = self._table, self._shapes
        shapes = [known.get(values) or known.setdefault(values, Shape(*values)) for values in found.shapes.values]
        table.shapes += found.shapes.spread(shapes)
        if found.parent_ids:
            self._parent_ids += [None] * (first - len(self._parent_ids))
            self._parent_ids += found.parent_ids.spread([id for (id,) in found.parent_ids.values])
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
        table, named = self._table, []
        for (lane, id, resumed_from), part in zip(found.sessions.values, found.session_parts):
            if (session := self._sessions.get((lane, id))) is None:
                session = self._sessions[lane, id] = Session(lane, id, resumed_from)
            session.add(part, first, table.shapes, table.ends)
            named.append(session)
        table.session_of += found.sessions.spread(named)

    def _pad(self, column: "array[Any]", length: int) -> None:
        column += array(column.typecode, [0]) * (length - len(column))

    def _make_sessions(self) -> None:
        table = self._table
        for whole in self._sessions.values():
            for ordinal, rows in enumerate(sessions.split_at_openings(whole, table.shapes, table.times), 1):
                self._add_session(whole, rows, ordinal, resumed_from=None)

    def _add_session(self, whole: Session, rows: Sequence[int], ordinal: int, resumed_from: str | None) -> Session:
        """Take in some of the rows of `whole` as a session, or `whole` itself if those are its own."""
        table, session = self._table, whole
        if rows is not whole.rows:
            session = Session(whole.lane, whole.id, resumed_from, ordinal)
            session.add(sessions.measured(rows, table.shapes, table.starts, table.ends), 0, table.shapes, table.ends)
            for row in rows:
                table.session_of[row] = session
        table.sessions.append(session)
        return session

    def _link(self) -> None:
        table, parent_ids = self._table, self._parent_ids
        table.parents = _no_parents(len(table))
        if any(parent_ids):
            parent_ids += [None] * (len(table) - len(parent_ids))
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
            for key, rows in split_by_key(whole, keys, table.parents).items():
                session = self._add_session(whole, rows, whole.ordinal, whole.resumed_from)
                table.run_keys |= {session: key} if key else {}

    def _follow_clocks(self) -> None:
        """Keep a writer's rows in the order in which it wrote them. Any program may have sorted rows with no mark."""
        table = self._table
        for session in filter(table.is_one_recording, table.marked_sessions):
            sessions.keep_written_order(session.rows, table.times, table.starts, table.ends)
