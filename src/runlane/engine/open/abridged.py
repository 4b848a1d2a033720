"""One session in two logs: an agent's stream beside its tool's own store, or the streams of a run that was resumed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Log
from runlane.formats.stated_totals import FIGURES, Spending, added
from runlane.model import aliases, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Rows
from runlane.model.loose import mapping
from runlane.model.times import SECOND

#: A row's log and its position there, and None to leave the row out or else the fields to change in it.
Edit = tuple[Log, int, dict[str, Any] | None]
_NumberedEdit = tuple[int, int, dict[str, Any] | None]

#: The formats of the logs that may hold more of a session than an abridged one does.
_FULLER = ("claude-code", "codex", "copilot", "cursor-stream", "opencode", "pi", "qwen")
_COMPARED_LETTERS = 40
#: A store may stamp a response when it is asked for, and a stream when it begins to arrive.
_PRINTING_DELAY_NS = 60 * SECOND


class _Row(NamedTuple):
    position: int
    session: str
    lane: str
    kind: str | None
    #: Of the agent that the user spoke to.
    is_main: bool
    is_prompt: bool
    #: The end of what the model said, if it spoke here.
    words: str
    end_ns: int | None
    is_abridged: bool
    #: For a `total`, its figures by model. For a session's last row, the running total that the log states.
    spending: Spending


class _Telling(NamedTuple):
    """The rows that one log has of one session."""

    log: Log
    rows: list[_Row]


def _sessions(rows: Rows) -> set[str]:
    return set(filter(None, rows.session))


_SESSIONS = Part("sessions", _sessions, set[str])


def logs_of_sessions(inputs: Inputs, sessions: set[str]) -> list[Log]:
    """The logs that have a row of one of `sessions`."""
    found = inputs.kept(_SESSIONS) if sessions else ()
    return list(dict.fromkeys(log for log, _, own in found if not sessions.isdisjoint(own)))


def retold_rows(inputs: Inputs, abridged: Collection[Log]) -> list[Edit]:
    """The edits that make the sessions of the `abridged` logs count once. Of two for one row, the later stands."""
    logs = [log for log in inputs.logs if log in abridged or log.content.format in _FULLER]
    own = inputs.only([log for log in logs if log in abridged]).kept(_SESSIONS) if len(logs) > 1 else ()
    logs = logs_of_sessions(inputs.only(logs), {session for _, _, sessions in own for session in sessions})
    if len(logs) < 2:
        return []

    def numbered_edits() -> list[_NumberedEdit]:
        numbers = {log: number for number, log in enumerate(logs)}
        return [(numbers[log], position, change) for log, position, change in _edits(inputs.only(logs))]

    key, version = ("retold", logs[0].source.path), list(map(inputs.version, logs))
    found = inputs.remembered(key, list[_NumberedEdit], numbered_edits, version)
    return [(logs[number], position, change) for number, position, change in found]


def _edits(inputs: Inputs) -> Iterator[Edit]:
    found: dict[str, dict[Log, list[_Row]]] = defaultdict(lambda: defaultdict(list))
    for log, block, rows in inputs.scan(_rows, blocks=inputs.blocks()):
        for row in rows:
            found[row.session][log].append(row._replace(position=log.position(block.number, row.position)))
    for by_log in found.values():
        tellings = [_Telling(*each) for each in by_log.items()]
        short = [each for each in tellings if any(row.is_abridged for row in each.rows)]
        yield from _less_earlier_totals(short)
        rows = [row for each in tellings if each not in short for row in each.rows if row.is_main]
        fuller = [row for row in rows if row.lane == rows[0].lane]
        for telling in short if fuller else ():
            yield from _give_way(telling, fuller)


def _less_earlier_totals(tellings: list[_Telling]) -> Iterator[Edit]:
    """A resumed run's total may run on from the last run's. It does if it holds that much beyond its responses."""
    stating = [each for each in tellings if each.rows[-1].spending]
    stating.sort(key=lambda each: added(each.rows[-1].spending.values()).get("output_tokens", 0))
    for earlier, (log, rows) in pairwise(stating):
        totals = {model: row for row in reversed(rows[:-1]) for model in row.spending}
        rests = {
            model: {
                name: round(totals[model].spending[model].get(name, 0) - amount, 9) for name, amount in spent.items()
            }
            for model, spent in earlier.rows[-1].spending.items()
            if model in totals
        }
        if len(rests) == len(earlier.rows[-1].spending) and all(min(rest.values()) >= 0 for rest in rests.values()):
            yield from ((log, totals[model].position, rest) for model, rest in rests.items())


def _give_way(telling: _Telling, fuller: list[_Row]) -> Iterator[Edit]:
    """Leave out each turn that `fuller` holds too. A stated outcome moves there, unless the session went on."""
    prompts = [at for at, row in enumerate(telling.rows) if row.is_prompt][1:]
    for start, end in pairwise([0, *prompts, len(telling.rows)]):
        turn = telling.rows[start:end]
        if (held_at := _last_held(turn, fuller)) is None:
            continue
        yield from ((telling.log, row.position, None) for row in turn)
        last = turn[-1]
        if last.kind in (rules.CLOSING, rules.END_MISSING) and not any(row.is_prompt for row in fuller[held_at + 1 :]):
            place = {"lane": fuller[0].lane, "started_at": max(row.end_ns or 0 for row in fuller) or None}
            # It can be set beside the rows only if it covers them all, and they state no total of their own.
            is_whole = sum(row.is_prompt or row.kind == rules.TOTAL for row in fuller) == 1
            stated = added(last.spending.values()) if is_whole else {}
            yield telling.log, last.position, place | dict.fromkeys(TOKEN_COUNTS) | stated


def _last_held(turn: list[_Row], fuller: list[_Row]) -> int | None:
    """Where `fuller` has the end of a turn. None if it lacks that, as a copy that was made too early would."""
    times = [row.end_ns for row in turn if row.end_ns]
    if times and 0 < max(row.end_ns or 0 for row in fuller) < min(times) - _PRINTING_DELAY_NS:
        return None
    later = (at for at, row in enumerate(fuller) if times and row.is_prompt and (row.end_ns or 0) > max(times))
    before = range(next(later, len(fuller)))
    words = next((row.words for row in reversed(turn) if row.words and row.is_main), "")
    # One log may join the parts of a reply that the other keeps apart.
    said = [at for at in before if (own := fuller[at].words) and (own.endswith(words) or words.endswith(own))]
    return max(said if words else before, default=None)


def _rows(rows: Rows) -> list[_Row]:
    marks, running = rows.field(aliases.ABRIDGED), rows.field(aliases.RUNNING_TOTAL)

    def spending(row: int) -> Spending:
        if rows.kind[row] != "span":
            return dict(mapping(running[row]))
        figures = {name: amount for name in FIGURES if (amount := getattr(rows, name)[row]) is not None}
        return {rows.model[row] or "unknown": figures}

    def words(row: int) -> str:
        is_reply = rows.kind[row] == "model_call" or rows.name[row] == "assistant"
        return "".join(str(rows.text[row] or "").split())[-_COMPARED_LETTERS:] if is_reply else ""

    return [
        _Row(
            position=rows.places[row],
            session=session,
            lane=rows.lane[row],
            kind=rows.kind[row],
            is_main=rows.parent[row] is None,
            is_prompt=rows.parent[row] is None and rows.kind[row] == "message" and rows.name[row] == "user",
            words=words(row),
            end_ns=rows.end_ns[row],
            is_abridged=bool(marks[row]),
            spending=spending(row),
        )
        for row, session in enumerate(rows.session)
        if session
    ]
