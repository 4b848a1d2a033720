"""The rules of the gate. Each says by how much it was broken, and where."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from runlane.check.each_run import judge_each
from runlane.check.limits import Limits
from runlane.diagnose import findings, measures
from runlane.diagnose.diagnosis import Run, diagnose, known_to_be_ok
from runlane.diagnose.doubts import Doubt
from runlane.diagnose.warnings import CACHE_MISS, CUT, WarningFinding
from runlane.engine.open.notices import listed
from runlane.engine.query import Query
from runlane.engine.select.conditions import Like
from runlane.engine.select.selection import Selection
from runlane.model import figures, rules
from runlane.model.names import event_name
from runlane.model.times import MS
from runlane.model.totals import Totals, add_up, money
from runlane.model.values import one_line
from runlane.run import timing
from runlane.run.shape import Shape
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.run.totals import regrouped, totals_by_shape

if TYPE_CHECKING:
    from runlane.compare.baseline import Header
    from runlane.run.sharing import Sharing

_MOST_PLACES = 10
_LONGEST_ERROR = 300


class Citation(msgspec.Struct, omit_defaults=True):
    what: str
    file: str | None = None
    line: int | None = None
    lane: str | None = None


class Outcome(msgspec.Struct):
    """What one rule found. `actual` is None where the log does not hold the figure."""

    rule: str
    passed: bool
    message: str
    limit: float | None = None
    actual: float | None = None
    where: list[Citation] = []
    #: How many more places there are.
    more: int = 0


class Gate:
    """Applies `limits` to the selected rows of a query's `table`. A `snapshot` has made-up times and no costs."""

    def __init__(self, query: Query, table: RunTable, limits: Limits, snapshot: "Header | None" = None) -> None:
        self._query = query
        self._table, self._limits, self._is_snapshot = table, limits, snapshot is not None
        self._stated_verdict = snapshot.verdict if snapshot and snapshot.version > 1 else None
        self._diagnosis = diagnose(table, with_warnings=bool(limits.forbid))
        if self._stated_verdict == rules.OK:
            self._diagnosis = known_to_be_ok(self._diagnosis)
        self._parts = totals_by_shape(table, table.selected_rows())
        self.total = add_up(self._parts.values())

    @cached_property
    def _sharing(self) -> "Sharing":
        """Made only once something from the logs is to be quoted, as it reads them again."""
        from runlane.run.sharing import Sharing

        return Sharing.from_index(self._table.inputs)

    @property
    def verdict(self) -> str:
        return self._stated_verdict or self._diagnosis.verdict

    def outcomes(self) -> Iterator[Outcome]:
        """The first three pass together only if the verdict is `ok`."""
        fatal = [each for each in self._diagnosis.findings if each.fatal]
        yield self._readable()
        yield self._none_of("failures", "fatal failure", [each for each in fatal if each.kind == findings.FAILED])
        yield self._finished([each for each in fatal if each.kind == rules.INTERRUPTED])
        if self.verdict != self._diagnosis.verdict:
            yield Outcome("verdict", False, f"the run of this snapshot was {self.verdict}")
        is_incomplete = any(doubt.hides_rows for doubt in self._diagnosis.doubts)
        is_incomplete |= self._stated_verdict == rules.UNKNOWN
        is_blind = any(map(measures.saw_nothing, self._diagnosis.runs))
        is_unclosed = any(run.unclosed for run in self._diagnosis.runs)
        for outcome in self._upper_limits():
            if outcome.passed and is_blind and outcome.rule != "max-duration":
                outcome = Outcome(outcome.rule, False, f"unknown: {measures.NOTHING_CAPTURED}", outcome.limit)
            if outcome.passed and is_incomplete:
                message = f"unknown: rows are missing or were not understood; of the others, {outcome.message}"
                outcome = Outcome(outcome.rule, False, message, outcome.limit)
            if outcome.passed and is_unclosed and outcome.rule.startswith("max-"):
                message = f"unknown: {measures.UNCLOSED}; so far, {outcome.message}"
                outcome = Outcome(outcome.rule, False, message, outcome.limit)
            yield outcome
        yield from map(self._required, self._limits.require_tool)

    def _upper_limits(self) -> Iterator[Outcome]:
        """The rules that one more row could break."""
        limits, found = self._limits, self._diagnosis.findings
        if limits.no_errors:
            survived = [each for each in found if each.kind in (findings.HANDLED, findings.RECOVERED)]
            yield self._none_of("no-errors", "recovered or handled failure", survived)
        if limits.no_denials:
            yield self._none_of("no-denials", "denial", [each for each in found if each.kind == rules.DENIED])
        if limits.max_cost is not None:
            yield self._noting_replays(self._cost(limits.max_cost))
        if limits.max_duration is not None:
            yield self._duration(limits.max_duration)
        if limits.max_calls is not None:
            yield self._calls(limits.max_calls)
        yield from map(self._forbidden, limits.forbid_tool)
        yield from map(self._no_warning, limits.forbid)
        yield from map(self._no_row, limits.forbid_where)

    def _readable(self) -> Outcome:
        if doubts := [doubt for doubt in self._diagnosis.doubts if doubt.kind != "end_missing"]:
            logs = figures.count(len({doubt.file for doubt in doubts}), "log")
            return self._in_doubt("readable", f"{logs} could not be read in full", doubts)
        # An empty selection is most likely a slip, unless the limit asks for just that.
        if not self.total.events and not (self._limits.max_calls == 0 and len(self._table)):
            message = "the selection matches no row" if self._table.has_selection else "no rows"
            return Outcome("readable", False, message)
        logs = figures.count(len(self._table.inputs.logs), "log")
        return Outcome("readable", True, f"{figures.count(self.total.events, 'row')} in {logs}")

    def _finished(self, interrupted: Sequence[Step]) -> Outcome:
        outcome = self._none_of("finished", "interrupted or running step", [*interrupted, *self._innermost_running()])
        if outcome.passed and (doubts := [doubt for doubt in self._diagnosis.doubts if doubt.kind == "end_missing"]):
            return self._in_doubt(
                "finished", f"unknown: {figures.count(len(doubts), 'end is', 'ends are')} missing", doubts
            )
        return outcome

    def _in_doubt(self, rule: str, message: str, doubts: Sequence[Doubt]) -> Outcome:
        mask = self._sharing
        shown = doubts[:_MOST_PLACES]
        places = [
            Citation(f"{mask.value(each.reason)}; {each.hint}", mask.name(each.file), each.line) for each in shown
        ]
        return Outcome(rule, False, message, 0, len(doubts), places, len(doubts) - len(places))

    def _innermost_running(self) -> list[Step]:
        running = self._diagnosis.running
        parents = {step.table.parent(step.row) for step in running}
        return [step for step in running if step.row not in parents] or running

    def _none_of(self, rule: str, noun: str, steps: Sequence[Step]) -> Outcome:
        message = figures.count(len(steps), noun) if steps else f"no {noun}"
        places = list(map(self._place, steps[:_MOST_PLACES]))
        return Outcome(rule, not steps, message, 0, len(steps), places, len(steps) - len(places))

    def _place(self, step: Step) -> Citation:
        mask = self._sharing.name
        what = " > ".join(map(mask, step.path[-4:]))
        if step.status not in (rules.OK, rules.ERROR):
            what += f" ({step.status})"
        if isinstance(step, WarningFinding):
            what += f": {step.masked_detail(self._sharing.value)[:_LONGEST_ERROR]}"
        elif step.error:
            what += f": {one_line(self._sharing.value(step.error), _LONGEST_ERROR)[:_LONGEST_ERROR]}"
        return Citation(what, mask(step.file), step.line, mask(step.lane))

    def _cost(self, limit: float) -> Outcome:
        if self._is_snapshot:
            return Outcome("max-cost", False, "unknown: a snapshot holds no costs", limit)
        if self._is_per_run:
            return self._each_run("max-cost", measures.cost, limit, figures.usd)
        total = self.total
        unitemised = measures.unitemised_usd(self._table, self._table.sessions)
        uncounted = measures.uncounted_shapes(self._parts)
        spent = money(total.cost_usd + total.estimated_usd + unitemised)
        told = "~" * bool(total.estimated_usd) + figures.usd(spent)
        if spent > limit:
            costliest = self._largest(lambda each: each.cost_usd + each.estimated_usd)
            places = [Citation(f"{name}: {figures.usd(money(usd))}", lane=lane) for lane, name, usd in costliest]
            if unitemised:
                places.append(Citation(f"in the totals that sessions report, and in no row: {figures.usd(unitemised)}"))
            message = _against(told, figures.usd(limit), figures.usd(money(spent - limit)))
            return Outcome("max-cost", False, message, limit, spent, places)
        if unpriced := total.unpriced_calls + sum(self._parts[shape].events for shape in uncounted):
            largest = self._largest(lambda each: each.unpriced_calls)
            places = [
                Citation(f"{name}: {figures.count(int(calls), 'call')}", lane=lane) for lane, name, calls in largest
            ]
            message = (
                f"unknown: {told} and {figures.count(unpriced, 'unpriced call')}; log their cost, or give --prices"
            )
            for step in self._first_steps(uncounted):
                places.append(Citation(uncounted[step.shape], self._sharing.name(step.file), step.line))
            return Outcome("max-cost", False, message, limit, None, places)
        if unmetered := [run for run in self._diagnosis.runs if not measures.is_metered(run)]:
            message = f"unknown: in {figures.count(len(unmetered), 'run')}, no row states a cost or tokens"
            firsts = [Step(self._table, run.sessions[0].rows[0]) for run in unmetered[:_MOST_PLACES]]
            hint = "log cost_usd, even if it is 0, or a model and its tokens"
            places = [Citation(hint, self._sharing.name(step.file), step.line) for step in firsts]
            return Outcome("max-cost", False, message, limit, None, places, len(unmetered) - len(places))
        return Outcome("max-cost", True, _against(told, figures.usd(limit), False), limit, spent)

    def _noting_replays(self, cost: Outcome) -> Outcome:
        if replayed := measures.replayed_calls(self._table, self._table.selected_rows(), self._parts):
            calls = figures.count(replayed, "model call was", "model calls were")
            cost.message += f"; {calls} replayed for free, so this is not what the agent costs"
        return cost

    def _first_steps(self, shapes: Container[Shape]) -> list[Step]:
        table = self._table
        rows = (row for row in table.selected_rows() if table.shapes[row] in shapes)
        return [Step(table, row) for row in islice(rows, _MOST_PLACES)]

    @property
    def _is_per_run(self) -> bool:
        return self._limits.per_run and bool(self._diagnosis.runs)

    def _each_run(
        self, rule: str, measure: Callable[[Run], measures.Measure], limit: float, spell: Callable[[float], str]
    ) -> Outcome:
        message, largest, offenders = judge_each(self._diagnosis.runs, measure, limit, spell)
        firsts = [(Step(self._table, run.sessions[0].rows[0]), said) for run, said in offenders[:_MOST_PLACES]]
        places = [
            Citation(said, self._sharing.name(step.file), step.line, self._sharing.name(step.lane))
            for step, said in firsts
        ]
        return Outcome(rule, not offenders, message, limit, largest, places, len(offenders) - len(places))

    def _duration(self, limit: float) -> Outcome:
        if self._is_per_run and not self._is_snapshot:
            return self._each_run("max-duration", _seconds, limit, lambda seconds: figures.duration(1000 * seconds))
        spans = [] if self._is_snapshot else list(map(_length_and_last_step, self._diagnosis.runs))
        if not spans or None in spans:
            return Outcome("max-duration", False, "unknown: a run's rows lack times, or its clocks disagree", limit)
        ms, last = max(filter(None, spans), key=lambda span: span[0])
        over = ms - 1000 * limit
        message = _against(figures.duration(ms), figures.duration(1000 * limit), over > 0 and figures.duration(over))
        places = [self._place(last)] if over > 0 else []
        for place in places:
            place.what = f"last to end: {place.what}"
        return Outcome("max-duration", over <= 0, message, limit, ms / 1000, places)

    def _calls(self, limit: int) -> Outcome:
        if self._is_per_run:
            return self._each_run("max-calls", measures.calls, limit, lambda calls: figures.count(int(calls), "call"))
        calls = self.total.calls
        message = _against(figures.count(calls, "call"), f"{limit:,}", calls > limit and f"{calls - limit:,}")
        if calls <= limit and any(session.lacks_model_calls for session in self._table.sessions):
            return Outcome("max-calls", False, f"unknown: a log lists no model calls; of the others, {message}", limit)
        busiest = self._largest(lambda each: each.calls) if calls > limit else []
        places = [
            Citation(f"{name}: {figures.count(int(number), 'call')}", lane=lane) for lane, name, number in busiest
        ]
        return Outcome("max-calls", calls <= limit, message, limit, calls, places)

    def _forbidden(self, pattern: str) -> Outcome:
        """An attempt counts, even if a guard denied it."""
        parts = self._of_tool(pattern)
        tried = add_up(parts.values())
        if not (tries := tried.calls + tried.denied or tried.events):
            return Outcome("forbid-tool", True, f"{pattern} was not called", 0, 0)
        places = list(map(self._place, self._first_steps(parts)[:tries]))
        message = f"{pattern} was tried {figures.count(tries, 'time')}"
        return Outcome("forbid-tool", False, message, 0, tries, places, tries - len(places))

    def _no_warning(self, kind: str) -> Outcome:
        outcome = self._none_of(
            "forbid", f"{kind} warning", [each for each in self._diagnosis.findings if each.kind == kind]
        )
        if outcome.passed and (lack := self._unmeasured(kind)):
            return Outcome("forbid", False, f"{kind} is unknown: {lack}", 0)
        return outcome

    def _unmeasured(self, kind: str) -> str | None:
        """Why the logs could not show a warning of this kind, if so."""
        calls = [shape for shape in self._parts if shape.is_call and shape.model]
        if self._is_snapshot and kind != findings.LOOP:
            return "a snapshot does not show it"
        if calls and kind == CUT and not self._table.conversations.states_finish:
            return "no model call says why its reply ended"
        if calls and kind == CACHE_MISS and not any(shape.has_tokens for shape in calls):
            return "no model call states its tokens"
        return None

    def _no_row(self, expression: str) -> Outcome:
        matching = Query(self._query.inputs, (*self._query.selections, Selection(where=expression))).events()
        mask = self._sharing.name if (first := list(islice(matching, _MOST_PLACES))) else str
        places = [Citation(mask(event_name(each)), mask(each.file), each.line, mask(each.lane)) for each in first]
        more = sum(1 for _ in matching)
        rows = figures.count(len(first) + more, "row meets", "rows meet") if first else "no row meets"
        return Outcome("forbid-where", not first, f"{rows} {expression}", 0, len(first) + more, places, more)

    def _required(self, pattern: str) -> Outcome:
        by_status = regrouped(self._of_tool(pattern), lambda shape: shape.status)
        if done := by_status.get(rules.OK, Totals()).calls:
            return Outcome("require-tool", True, f"{pattern} succeeded {figures.count(done, 'time')}", 1, done)
        if by_status:
            statuses = ", ".join(sorted(by_status))
            return Outcome("require-tool", False, f"{pattern} was tried, but never succeeded ({statuses})", 1, 0)
        tools = sorted({self._sharing.name(shape.tool) for shape in self._parts if shape.tool})
        others = f"; the run called {listed(tools, 10)}" if tools else ""
        return Outcome("require-tool", False, f"{pattern} was never called{others}", 1, 0)

    def _of_tool(self, pattern: str) -> dict[Shape, Totals]:
        like = Like("tool", pattern)
        return {shape: part for shape, part in self._parts.items() if like.fits(shape.tool)}

    def _largest(self, measure: Callable[[Totals], float]) -> list[tuple[str, str, float]]:
        """The lanes and names that have most of some measure, with the amount."""
        groups = regrouped(self._parts, lambda shape: (shape.lane, shape.tool, shape.model))
        largest = Counter({key: measure(each) for key, each in groups.items()}).most_common(3)
        mask = self._sharing.name
        return [
            (mask(lane), " on ".join(map(mask, filter(None, names))) or "other rows", amount)
            for (lane, *names), amount in largest
            if amount
        ]


def _length_and_last_step(run: Run) -> tuple[float, Step] | None:
    """The milliseconds that a run's selected rows span, and the row that ends last."""
    table = run.table
    rows = [row for each in run.on_clock for row in table.selected_among(each.rows) if table.shapes[row].has_time]
    if not (span := timing.bounds(table, rows)) or run.wall_ms is None:
        return None
    ms = (span[1] - span[0]) / MS
    # A call may log how long it took, and not when.
    untimed = {shape for shape in run.totals_by_shape if shape.is_call and shape.has_duration and not shape.has_time}
    for session in run.sessions if untimed else ():
        calls = (row for row in table.selected_among(session.rows) if table.shapes[row] in untimed)
        ms = max([ms, *(table.figure("duration_ms", row) for row in calls)])
    return ms, Step(table, max(rows, key=table.ends.__getitem__))


def _seconds(run: Run) -> measures.Measure:
    span = _length_and_last_step(run)
    return measures.Measure(span[0] / 1000, measures.length(run).gap) if span else measures.Measure(0, measures.UNTIMED)


def _against(actual: str, limit: str, over: str | bool) -> str:
    return f"{actual} is {over} over the limit of {limit}" if over else f"{actual}, within {limit}"
