"""OTLP/JSON: a trace for each run and a span for each row, in requests that a collector will take."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

import runlane
from runlane.conversation.threads import Threads
from runlane.diagnose.diagnosis import Run, diagnose
from runlane.exports.otlp_attributes import RowDescriber, pairs
from runlane.exports.otlp_messages import MessageAttributes
from runlane.exports.otlp_runs import run_description
from runlane.exports.timeline import TimedRows
from runlane.model import aliases, endings, jsontext
from runlane.model.event import Event
from runlane.model.times import SECOND
from runlane.model.values import pick
from runlane.run.parents import NO_ROW

# Below the defaults of the Collector's receivers, of gRPC behind them, and of nginx in front.
_BATCH_BYTES = 1_000_000
_SPAN_ID, _TRACE_ID = re.compile(r"(?!0{16})[0-9a-f]{16}"), re.compile(r"(?!0{32})[0-9a-f]{32}")


class Traces:
    """The spans of the selected rows, and a root span for each of their runs."""

    def __init__(self, timed: TimedRows) -> None:
        self._timed, self._threads = timed, Threads(timed.table)
        self._traces = [_RunTrace(run, timed) for run in reversed(diagnose(timed.table).runs)]
        self.span_count = len(timed.rows) + len(self._traces)

    def batches(self) -> Iterator[tuple[bytes, int]]:
        """Export requests of one line each, with how many spans each holds. There is always one."""
        resource = {"attributes": pairs({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "runlane"})}
        scope = {"name": "runlane", "version": runlane.__version__}
        opening = b'{"resourceSpans":[{"resource":%b,"scopeSpans":[{"scope":%b,"spans":['
        opening %= jsontext.encode(resource), jsontext.encode(scope)
        for spans in _grouped(self._spans(), _BATCH_BYTES - len(opening)):
            yield b"%b%b]}]}]}\n" % (opening, b",".join(spans)), len(spans)

    def _spans(self) -> Iterator[bytes]:
        yield from _RowSpans(self._timed, self._threads, self._traces)
        # Last, as an SDK sends them: some back ends take a trace for complete once its root is there.
        for trace in self._traces:
            yield jsontext.encode(trace.root_span())


class _RowSpans:
    """The encoded span of each selected row, in time order."""

    def __init__(self, timed: TimedRows, threads: Threads, traces: "Sequence[_RunTrace]") -> None:
        self._timed, self._table, table = timed, timed.table, timed.table
        self._trace_of = {session: trace for trace in traces for session in trace.run.sessions}
        self._describer = RowDescriber(threads, [trace.run for trace in traces])
        self._messages = MessageAttributes(threads, timed)
        marks = (table.text.whole_mark(each.mark) for each in table.writers)
        self._ends = {mark.writer: msgspec.structs.replace(mark, alone=False) for mark in marks}
        self._taken: dict[str, int] = {}
        # A child can come before its parent, and a parent that is not selected still has its id.
        parents = table.in_time_order(sorted(set(pick(table.parents, timed.rows)) - {NO_ROW}))
        ids = chain.from_iterable(timed.spread(lambda rows, events: list(map(self._span_id, rows, events)), parents))
        self._parent_ids = dict(zip(parents, map(self._unique, ids)))

    def __iter__(self) -> Iterator[bytes]:
        for span_id, span in chain.from_iterable(self._timed.spread(self._encoded, self._timed.rows)):
            # Only here, where all the spans come by, can an id be seen to repeat.
            if span_id and (unique := self._unique(span_id)) != span_id:
                span = span.replace(f'"spanId":"{span_id}"'.encode(), f'"spanId":"{unique}"'.encode(), 1)
            yield span

    def _encoded(self, rows: list[int], events: Iterator[Event]) -> list[tuple[str | None, bytes]]:
        """Each row's span, after its id if that is yet to be made unique."""
        spans = zip(rows, starmap(self._span, self._messages.of(rows, events)))
        return [(None if row in self._parent_ids else span["spanId"], jsontext.encode(span)) for row, span in spans]

    def _span(self, row: int, event: Event, messages: dict[str, str]) -> dict[str, Any]:
        table, parent_ids = self._table, self._parent_ids
        trace, parent = self._trace_of[table.session_of[row]], table.parents[row]
        span_id, (start, end) = parent_ids.get(row) or trace.span_id(event), self._timed.interval(row)
        parent_id = trace.top_parent_id(row) if parent == NO_ROW else parent_ids[parent]
        carried = _self_contained(event)
        # The row that tells how a writer ended is no span, so the row that promised it carries what it says.
        if endings.KEY in carried and (mark := endings.parse_mark(carried[endings.KEY])) and mark.writer in self._ends:
            carried[endings.KEY] = self._timed.sharing.value(msgspec.to_builtins(self._ends[mark.writer]))
        # Steps with no ids are nested by the order of their rows, which an export does not keep.
        if row in parent_ids and not event.id:
            carried["span_id"] = span_id
        if parent != NO_ROW and not event.parent and table.selected[parent]:
            carried["parent_span_id"] = parent_id
        return {
            "traceId": trace.id,
            "spanId": span_id,
            "parentSpanId": parent_id,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(end),
            **self._describer.describe(row, event, carried, messages),
        }

    def _span_id(self, row: int, event: Event) -> str:
        return self._trace_of[self._table.session_of[row]].span_id(event)

    def _unique(self, span_id: str) -> str:
        earlier = self._taken.get(span_id, 0)
        self._taken[span_id] = earlier + 1
        return xxh3_64_hexdigest(f"{span_id} {earlier}".encode()) if earlier else span_id


class _RunTrace:
    """The ids of one run's trace. They follow from its rows, so that exporting a run again makes no second trace."""

    def __init__(self, run: Run, timed: TimedRows) -> None:
        self.run, self._timed = run, timed
        sessions = [each for each in run.sessions if each not in run.table.first_called_rows] or run.sessions
        self._lead = lead = min(sessions, key=lambda each: (not each.has_time, each.start, each.lane))
        own = lead.id and timed.sharing.name(lead.id)
        seed = jsontext.encode([timed.sharing.name(lead.lane), own, lead.ordinal, str(lead.start)])
        self.id = own if own and _TRACE_ID.fullmatch(own) else xxh3_128_hexdigest(seed)
        self._root_id = xxh3_64_hexdigest(seed)

    def span_id(self, event: Event) -> str:
        """A row keeps its id if that has the right form."""
        if (own := event.id) and _SPAN_ID.fullmatch(own):
            return own
        # Phoenix drops a span whose id it has seen in any trace, and many runs have a step "1".
        place = jsontext.encode([self.id, event.lane, event.session, own])
        return xxh3_64_hexdigest(place if own else place + event.raw)

    def top_parent_id(self, row: int) -> str:
        """The parent of a row that has none in the logs: the root, or the span of another service that it names."""
        table = self.run.table
        if (lost := table.missing_parents.get(row)) and table.session_of[row].id == self.id:
            lost = self._timed.sharing.name(lost)
            return lost if _SPAN_ID.fullmatch(lost) else self._root_id
        return self._root_id

    def root_span(self) -> dict[str, Any]:
        rows = [row for session in self.run.sessions for row in self.run.table.selected_among(session.rows)]
        starts, ends = zip(*map(self._timed.interval, rows))
        return {
            "traceId": self.id,
            "spanId": self._root_id,
            "startTimeUnixNano": str(min(starts)),
            "endTimeUnixNano": str(max(ends)),
            **run_description(self.run, self._lead, self._timed.sharing),
        }


def _grouped(spans: Iterable[bytes], room: int) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for span in spans:
        if group and size + len(span) > room:
            yield group
            group, size = [], 0
        group.append(span)
        size += len(span) + 1
    yield group


def _self_contained(event: Event) -> dict[str, Any]:
    """The row, changed to mean the same without its file's name, this machine's zone and the flags it was read with."""
    row, reading, time = event.row | {"lane": event.lane}, event.rows.reading, event.time_ns
    if time is not None:
        # A number below 1e18 would be taken for a coarser unit than nanoseconds.
        row["started_at" if event.is_step else "ts"] = time if time >= 10**18 else time / SECOND
    pins = (reading.session_key, aliases.SESSION, event.session), (reading.parent_key, aliases.PARENT, event.parent)
    for pinned, usual, value in pins:
        if pinned:
            row = {key: each for key, each in row.items() if key not in usual} | {usual[0]: value}
    return row
