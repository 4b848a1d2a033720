"""A block in brief: its sessions, and all that may tie them to rows elsewhere. This is what a worker does."""

from array import array
from collections.abc import Iterator, Sequence

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.engine.cache.packing import Ints
from runlane.engine.cache.parts import Part
from runlane.model import aliases, rules
from runlane.model.event import Rows
from runlane.model.values import pick, pick_ascending
from runlane.run.build import BlockColumns, BlockMark, shared_columns
from runlane.run.compact import AFTER_ID
from runlane.run.exchange import sought_in_own_session
from runlane.run.sessions import SessionKey, SessionPart
from runlane.run.shape import Shape


class Talk(msgspec.Struct, array_like=True, gc=False):
    """The model calls among some rows."""

    #: The row and the start of each. Empty if `needs_threads`.
    rows: Ints
    starts: Ints
    #: Whether it takes rows elsewhere to tell which of them count, or when they began.
    needs_threads: bool
    #: Their `Exchange.keys`, and the digests by which they seek, in any session, a call that they continue or repeat.
    keys: Ints
    links: Ints


class SessionSynopsis(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One session's rows in one block."""

    key: SessionKey
    #: See `SessionPart`.
    span: tuple[int, int] | None
    #: Their ids, each between two of `AFTER_ID`.
    ids: str = ""
    talk: Talk | None = None
    #: The parent ids that may mean a row outside them.
    parents: tuple[str, ...] = ()
    resumed_from: str | None = None
    has_running: bool = False
    #: The digests of the traces that runlane's export put them in.
    traces: tuple[int, ...] = ()


class Synopsis(msgspec.Struct, array_like=True, gc=False):
    sessions: list[SessionSynopsis]
    rows: int
    #: See `Times`.
    edges: tuple[int, int] | None
    marks: list[BlockMark]


def synopsis(rows: Rows) -> Synopsis:
    found = shared_columns(rows)
    shapes = found.shapes.spread([Shape(*values) for values in found.shapes.values])
    sessions = []
    for (lane, id, resumed_from), part in zip(found.sessions.values, found.session_parts):
        own = SessionSynopsis((lane, id), part.span, talk=_talk(found, shapes, part), resumed_from=resumed_from)
        own.has_running = any(shapes[row].status == rules.RUNNING for row in part.examples)
        ids = list(filter(None, pick_ascending(rows.id, part.rows))) if found.ids else []
        own.ids = AFTER_ID.join(["", *ids, ""]) if ids else ""
        if found.parent_ids:
            # Rows with no session id may be several sessions, and then a parent among them need not be the nearest.
            near = {None} if id is None else {None, *ids}
            own.parents = tuple(each for each in dict.fromkeys(pick(rows.parent, part.rows)) if each not in near)
        own.traces = tuple(_traces(rows, part.rows))
        sessions.append(own)
    return Synopsis(sessions, rows.count, found.times.edges, found.marks)


SYNOPSIS = Part("synopsis", synopsis, Synopsis)


def _talk(found: BlockColumns, shapes: Sequence[Shape], part: SessionPart) -> Talk | None:
    assert found.calls
    every = found.calls[1].exchanges
    exchanges = [every[row] for row in part.rows if row in every] if every else []
    calling = {shape for shape in pick(shapes, part.examples) if shape.is_turn}
    if not (exchanges or calling):
        return None
    needs_threads = bool(exchanges) or not all(shape.has_time for shape in calling)
    rows = [] if needs_threads else [row for row in part.rows if shapes[row] in calling]
    keys = array("Q", {key for each in exchanges for key in each.keys})
    seeking = set(part.rows).intersection(every).difference(sought_in_own_session(part.rows, every)) if every else ()
    ids = {id for each in exchanges for id in (each.continues, each.reply_id, each.captured_id) if id}
    links = array("Q", ids.union(*(every[row].clues for row in seeking)))
    return Talk(array("i", rows), array("q", pick(found.times.columns()[1], rows)), needs_threads, keys, links)


def _traces(rows: Rows, among: Sequence[int]) -> Iterator[int]:
    if (traces := rows.field(aliases.TRACE)) is not rows.nothing:
        for trace in dict.fromkeys(map(str, filter(None, pick(traces, among)))):
            yield xxh3_64_intdigest(trace.encode(errors="replace"))
