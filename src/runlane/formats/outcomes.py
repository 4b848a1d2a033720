"""What a log says of how its run went: a result, a score, or nothing where a last record was promised."""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

from runlane.formats.rows import Row, known, row
from runlane.formats.stated_totals import StatedTotals
from runlane.formats.transcript import Time, Transcript
from runlane.model import aliases, rules

_GRADES = {"true": 1, "yes": 1, "pass": 1, "correct": 1, "false": 0, "no": 0, "fail": 0, "incorrect": 0}


class Ending:
    """The end of a session whose writer promises one. Each turn may state an outcome, and the last one stands."""

    def __init__(self, promised: str) -> None:
        """`promised` names the last record, for the message that says it is missing."""
        self._promised = promised
        self._earlier: list[Row] = []
        self.closing: Row | None = None
        self.totals = StatedTotals()

    def state(self, line: int, time: Time, **fields: Any) -> None:
        """A turn has ended. `fields` may hold an `error`, or the `status` of one that was stopped."""
        self.reopen()
        self.closing = closing(line, time, **fields)

    def reopen(self) -> None:
        """The session goes on, so the outcome so far was only a turn's."""
        ended, self.closing = self.closing, None
        if ended is not None and ("error" in ended or "status" in ended):
            notice = known(status=ended.get("status") and rules.CANCELLED, error=ended.get("error"), msg="")
            self._earlier.append(
                row("message", "system", ended["source_line"], started_at=ended.get("started_at")) | notice
            )

    def close(self, rows: list[Row], last_line: int, shared: Row) -> list[Row]:
        """A session's `rows` and then its end, or the row that says it has none. `shared` has its id and lane."""
        # The promised record, or its lack, says more than a call with no result, or a prompt with no reply.
        rows = [each for each in rows if (each["kind"], each.get("msg")) != (rules.END_MISSING, rules.UNANSWERED)]
        for each in rows:
            each.pop(aliases.AWAITS_REPLY, None)
        spans, stated = self.totals.square(rows)
        added = [each | shared for each in (*self._earlier, *spans)]
        last = (
            self.closing | stated if self.closing else missing_end(f"the log stops before {self._promised}", last_line)
        )
        rows = [*sorted([*_missing_prompts(rows), *rows, *added], key=itemgetter("source_line")), last := last | shared]
        untimed, time = {id(each) for each in (*added, last) if "started_at" not in each}, None
        for each in rows:
            time = each.get("started_at", time)
            if id(each) in untimed:
                each |= known(started_at=time)
        return rows

    def close_stream(self, rows: list[Row], last_line: int, shared: Row) -> list[Row]:
        """As `close`, for what a tool prints of a session that it also stores."""
        *rows, last = self.close(rows, last_line, shared)
        return [*rows, last | {aliases.ABRIDGED: True} | known(**{aliases.RUNNING_TOTAL: self.totals.running or None})]


def _missing_prompts(rows: list[Row]) -> Iterator[Row]:
    """A note at the start of each agent's conversation, if the stream leaves out what that agent was asked."""
    prompted = {each.get("lane") for each in rows if each["kind"] == "message" and each.get("name") == "user"}
    acts = [each for each in rows if each["kind"] in ("model_call", "tool_call") or each.get("name") == "assistant"]
    firsts = {each.get("lane"): each for each in reversed(acts)}
    for lane in (lane for lane in firsts if lane not in prompted):
        place = {key: firsts[lane].get(key) for key in ("run_id", "lane", "parent_span_id", "started_at")}
        yield row("message", "context", firsts[lane]["source_line"], msg="(the prompt is not in this log)", **place)


def closing(line: int, time: Time, **fields: Any) -> Row:
    """The row that ends a session, and decides its verdict."""
    return row(rules.CLOSING, None, line, started_at=time, **fields)


def missing_end(reason: str, line: int, **fields: Any) -> Row:
    """The row that keeps a run from being called ok."""
    return row(rules.END_MISSING, None, line, msg=reason, **fields)


def finished(transcript: Transcript) -> list[Row]:
    """The last rows of a session that logs each call's result, and a missing end if it stops before one."""
    if not (is_cut := transcript.stops_in_a_call()):
        transcript.mark_owed_reply()
    rows = transcript.finish()
    if is_cut:
        line = max(each["source_line"] for each in rows)
        rows.append(missing_end(rules.UNANSWERED, line, started_at=last_time(rows), **transcript.shared))
    return rows


def last_time(rows: list[Row]) -> Time:
    return next((each["started_at"] for each in reversed(rows) if "started_at" in each), None)


def score_of(value: object) -> float | None:
    """A number, or a word or flag for passing or failing, as a number."""
    if isinstance(value, str):
        try:
            value = _GRADES[value.lower()] if value.lower() in _GRADES else float(value)
        except ValueError:
            return None
    return float(value) if isinstance(value, (int, float)) and abs(value) < 1e15 else None


def score_rows(stated: Mapping[Any, object], line: int, **fields: Any) -> list[Row]:
    """A row for each of the `stated` values, by scorer, that is a score."""
    scores = ((str(scorer), score_of(value)) for scorer, value in stated.items())
    return [
        row(rules.SCORE, None, line, scorer=scorer, score=score, msg=f"{scorer} {score:g}", **fields)
        for scorer, score in scores
        if score is not None
    ]


def graded(scores: list[Row]) -> str | None:
    """The error of a task whose first score is 0 or less. A partial score is no failure."""
    if not scores or scores[0]["score"] > 0:
        return None
    return f"{scores[0]['scorer']} is {scores[0]['score']:g}: the task was not solved"


def rewarded(rewards: Mapping[Any, object], line: int, rows: list[Row], shared: Row) -> list[Row]:
    """The rows that follow a trajectory's `rows` if it states `rewards`: those, and the end that they decide."""
    scores = score_rows(rewards, line, started_at=last_time(rows), **shared)
    return scores and [*scores, closing(line, last_time(rows), error=graded(scores), **shared)]
