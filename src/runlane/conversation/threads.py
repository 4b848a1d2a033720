"""Which model calls continue which. This needs only the table's digests, and reads no text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

from runlane.conversation.numbering import numbers
from runlane.conversation.tool_rows import tool_rows
from runlane.model.rules import OK
from runlane.run.exchange import sought_in_own_session
from runlane.run.sessions import Session
from runlane.run.table import RunTable

MESSAGE, COMPACTION = "message", "compaction"
#: Stands for the reply among the messages of a row.
REPLY = -1
_MOST_RIVALS = 16
_REMEMBERED = 16
#: The calls that have each key, in one session or, under None, in all.
_ByKey = dict[tuple[Session | None, int], list[int]]


class Place(NamedTuple):
    """Where a message lies: in a row's request, at `at`, or else it is the row's `REPLY`."""

    row: int
    at: int
    digest: int


class Thread:
    """Model calls of which each continues the one before."""

    __slots__ = ("calls", "is_certain", "session")

    def __init__(self, calls: list[int], session: Session | None = None, is_certain: bool = True) -> None:
        #: In order.
        self.calls = calls
        #: Set if the messages are rows of their own in this session, and not in the calls' requests.
        self.session = session
        #: False for calls that only stand side by side, as the log holds nothing that they were given.
        self.is_certain = is_certain


class Threads:
    """Every model call of a table, in its thread."""

    def __init__(self, table: RunTable) -> None:
        self.table, self._exchanges = table, table.conversations.exchanges
        #: The call that each call continues. The first of a thread has one if it branches off from another thread.
        self.before: dict[int, int] = {}
        self.thread_of: dict[int, Thread] = {}
        #: The latest results of `given`, each with whether it has a system prompt. The next call tends to build on one.
        self._given: dict[int, tuple[list[Place], bool]] = {}
        self._held = self._held_once()
        self.all = [*self._linked(), *(each for session in table.sessions for each in self._of_session(session))]
        self.all.sort(key=lambda thread: self.moment(self.first_row(thread)))

    def moment(self, row: int) -> tuple[int, int]:
        return self.table.starts[row], row

    def first_row(self, thread: Thread) -> int:
        return thread.session.rows[0] if thread.session else thread.calls[0]

    def within(self, sessions: Iterable[Session]) -> list[Thread]:
        """The threads that have a row in some sessions, in order."""
        return [self.all[at] for at in sorted({at for each in sessions for at in self._by_session.get(each, ())})]

    @cached_property
    def _by_session(self) -> dict[Session, set[int]]:
        found = defaultdict(set)
        for at, thread in enumerate(self.all):
            for row in (self.first_row(thread), *thread.calls):
                found[self.table.session_of[row]].add(at)
        return found

    def transcript_rows(self, thread: Thread) -> list[int]:
        """The messages, replies and tool calls of a thread that has a `session`, as they stand in its log."""
        table, kinds = self.table, (MESSAGE, COMPACTION, "tool_call")
        every = thread.session.rows if thread.session else ()
        rows = [row for row in every if self.thread_of.get(row) is thread or table.shapes[row].kind in kinds]
        # A translator writes a call that waited long for its result after later rows.
        is_one_file = bool(rows) and table.text.file(rows[0]) == table.text.file(rows[-1])
        return sorted(rows, key=table.text.line) if is_one_file else rows

    def spending_rows(self, thread: Thread) -> list[int]:
        """A thread's calls and, in a transcript, the other rows of its session, such as an advisor's call."""
        if thread.session is None:
            return thread.calls
        return [row for row in thread.session.rows if self.thread_of.get(row, thread) is thread]

    @cached_property
    def calls(self) -> list[int]:
        """Every model call, in order."""
        return sorted(self.thread_of, key=self.moment)

    @cached_property
    def numbers(self) -> dict[int, int]:
        """Each model call's place among all those of the input, from 1."""
        return numbers(self.table, self.calls, lambda table: Threads(table).calls)

    @cached_property
    def tool_rows(self) -> dict[int, list[int | None]]:
        """See `tool_rows.tool_rows`."""
        return tool_rows(self.table, dict.fromkeys(self.calls), self.before)

    def model_calls(self, row: int) -> list[int]:
        """The model calls in the same file and lane as a row, in order."""
        return self._calls_by_lane.get((self.table.text.file(row), self.table.shapes[row].lane), [])

    @cached_property
    def _calls_by_lane(self) -> dict[tuple[str, str], list[int]]:
        found = defaultdict(list)
        for row in self.calls:
            found[self.table.text.file(row), self.table.shapes[row].lane].append(row)
        return found

    def compactions(self, thread: Thread) -> list[int]:
        if thread.session is None or not thread.session.has_kind(COMPACTION):
            return []
        return [row for row in thread.session.rows if self.table.shapes[row].kind == COMPACTION]

    def prompt_tokens(self, row: int) -> int:
        """All that a call read, cached or not. 0 if the log does not say."""
        figure = self.table.figure
        return int(figure("input_tokens", row) + figure("cache_read_tokens", row) + figure("cache_write_tokens", row))

    def holds_request(self, row: int) -> bool:
        return row in self._exchanges and self._exchanges[row].given is not None

    def chain(self, row: int) -> list[int]:
        """The calls whose rows hold this one's request, oldest first: itself, and any that it only adds to."""
        rows = [row]
        while self._exchanges[rows[-1]].continues and rows[-1] in self.before:
            rows.append(self.before[rows[-1]])
        return rows[::-1]

    def given(self, row: int) -> list[Place]:
        """Every message that a call was given. A request that only adds to an earlier one is made whole here."""
        rows = [row]
        while rows[-1] not in self._given and self._exchanges[rows[-1]].continues and rows[-1] in self.before:
            rows.append(self.before[rows[-1]])
        places: list[Place] = []
        has_system = False
        for each in reversed(rows):
            exchange = self._exchanges[each]
            if each in self._given:
                places, has_system = self._given[each][0].copy(), self._given[each][1]
            else:
                del places[slice(*exchange.drops or (0, 0))]
                own = [Place(each, at, digest) for at, digest in enumerate(exchange.given or ())]
                if exchange.has_system:  # it takes the place of the earlier one
                    places[:has_system], has_system = [own.pop(0)], True
                places += own
            if each != row and exchange.reply:
                places.append(Place(each, REPLY, exchange.reply))
        if len(self._given) >= _REMEMBERED:
            del self._given[next(iter(self._given))]
        self._given[row] = places.copy(), has_system
        return places

    @cached_property
    def tools_from(self) -> dict[int, int]:
        """For each call whose tools the log shows, the row that lists them."""
        found: dict[int, int] = {}
        for row in self._held:
            if self._exchanges[row].offered is not None:
                found[row] = row
            elif self._exchanges[row].continues and self.before.get(row) in found:
                found[row] = found[self.before[row]]
        return found

    def _held_once(self) -> list[int]:
        """The model calls that hold a request or a reply, in order, less the steps that only wrap or repeat one."""
        table, exchanges = self.table, self._exchanges
        best: dict[tuple[str, int], int] = {}
        captured = {each.reply_id for each in exchanges.values() if each.captured_id} - {0}

        def merit(row: int) -> tuple[bool, bool]:
            return bool(table.shapes[row].has_tokens), exchanges[row].given is not None

        for row, exchange in exchanges.items():
            # A step that a resumed job took from its log asked no model.
            if table.shapes[row].is_reused or not (exchange.reply or table.shapes[row].model or self._is_leaf(row)):
                continue
            if exchange.reply_id in captured and not exchange.captured_id:
                continue  # the program's own step around a captured call
            key = (table.shapes[row].lane, exchange.captured_id or exchange.reply_id or -row - 1)
            if key not in best or merit(row) > merit(best[key]):
                best[key] = row
        return sorted(best.values(), key=self.moment)

    def _is_leaf(self, row: int) -> bool:
        return row not in self.table.children

    def _linked(self) -> Iterator[Thread]:
        table = self.table
        by_key: _ByKey = defaultdict(list)
        for row in self._held:
            exchange = self._exchanges[row]
            if exchange.given is None:
                continue
            earlier = self._continued(row, by_key)
            thread = None if earlier is None else self.thread_of[earlier]
            if earlier is not None:
                self.before[row] = earlier
            if thread is None or not self._ends_with(thread, earlier):
                yield (thread := Thread([]))
            thread.calls.append(row)
            self.thread_of[row] = thread
            names = (exchange.reply_id, exchange.captured_id) if table.shapes[row].status == OK else ()
            for key in (*names, *exchange.keys):
                by_key[None, key].append(row)
                by_key[table.session_of[row], key].append(row)

    def _continued(self, row: int, by_key: _ByKey) -> int | None:
        table, exchange, session = self.table, self._exchanges[row], self.table.session_of[row]
        if exchange.continues:
            return next(reversed(by_key.get((None, exchange.continues), [])), None)

        def nearness(other: int) -> tuple[bool, ...]:
            is_last = self._ends_with(self.thread_of[other], other)
            is_same_file = table.text.file(other) == table.text.file(row)
            return table.session_of[other] is session, is_same_file, is_last

        for clue in exchange.clues:
            if rivals := by_key.get((session if row in self._in_own_session else None, clue)):
                return rivals[0] if len(rivals) == 1 else max(reversed(rivals[-_MOST_RIVALS:]), key=nearness)
        # A request that failed may be sent again as it was.
        for other in by_key.get((session, exchange.keys[-1]), [])[-1:]:
            if table.shapes[other].status != OK:
                return other
        return None

    @cached_property
    def _in_own_session(self) -> set[int]:
        sessions = set(map(self.table.session_of.__getitem__, self._exchanges))
        return {row for each in sessions for row in sought_in_own_session(each.rows, self._exchanges)}

    def _ends_with(self, thread: Thread, row: int | None) -> bool:
        """Whether no call of the thread was answered after this one."""
        shapes = self.table.shapes
        return next((each for each in reversed(thread.calls) if each == row or shapes[each].status == OK), None) == row

    def _of_session(self, session: Session) -> Iterator[Thread]:
        """The calls that hold no request: a transcript's, or else those under each parent."""
        table = self.table
        shapes = {shape for shape in session.shapes if shape.is_turn}
        is_transcript = session.has_kind(MESSAGE)
        if not (shapes or is_transcript):
            return
        rows = compress(session.rows, (table.shapes[row] in shapes for row in session.rows))
        calls = [row for row in rows if row not in self.thread_of and not self._is_repeat(row)]
        if is_transcript:
            threads = [Thread(calls, session)]
        else:
            by_parent: dict[int, list[int]] = defaultdict(list)
            for row in sorted(calls, key=self.moment):
                by_parent[table.parents[row]].append(row)
            threads = [Thread(each, is_certain=self._grows(each)) for each in by_parent.values()]
        for thread in threads:
            self.thread_of.update(dict.fromkeys(thread.calls, thread))
            self.before.update(zip(thread.calls[1:], thread.calls))
            yield thread

    def _is_repeat(self, row: int) -> bool:
        return row in self._exchanges and row not in self._held_set

    @cached_property
    def _held_set(self) -> set[int]:
        return set(self._held)

    def _grows(self, calls: Sequence[int]) -> bool:
        sizes = [size for size in map(self.prompt_tokens, calls) if size]
        return len(sizes) > 2 and all(one < other for one, other in pairwise(sizes))
