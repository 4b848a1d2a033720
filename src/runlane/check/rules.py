"""The rules of the gate. Each says by how much it was broken, and where."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import fsum

import msgspec

from runlane.check.limits import Limits
from runlane.check.unread import unread_logs
from runlane.compare.baseline import timed_rows
from runlane.compare.content import Terms
from runlane.compare.load import Side
from runlane.compare.snapshots import is_snapshot
from runlane.diagnose import findings
from runlane.diagnose.diagnosis import Run, diagnose
from runlane.engine.open.notices import listed
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Content, Log
from runlane.engine.select.conditions import Like
from runlane.engine.stats.totals import Group, totals
from runlane.model import jsontext, rules
from runlane.model.event import Rows
from runlane.model.times import MS
from runlane.model.totals import money
from runlane.run.sessions import CENT_DUST
from runlane.secrets.masker import Masker
from runlane.views import figures
from runlane.views.style import one_line

_MOST_PLACES = 10
_LONGEST_ERROR = 300


class Place(msgspec.Struct, omit_defaults=True):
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
    where: list[Place] = []
    #: How many more places there are.
    more: int = 0


class Gate:
    def __init__(self, query: Query, limits: Limits) -> None:
        self._limits, self._masker, self._is_snapshot = limits, Masker(), is_snapshot(query)
        self._query = query = _as_log(query) if self._is_snapshot else query
        self._diagnosis = diagnose(query, thorough=True)
        self.total, self._groups = totals(query, ("lane", "session", "tool", "model", "status"))

    def outcomes(self) -> Iterator[Outcome]:
        limits, found = self._limits, self._diagnosis.findings
        yield self._readable()
        yield self._none_of("failures", "fatal failure", [f for f in found if f.fatal and f.kind == findings.FAILED])
        unfinished = [*(f for f in found if f.fatal and f.kind == rules.INTERRUPTED), *self._innermost_running()]
        yield self._none_of("finished", "interrupted or running step", unfinished)
        if limits.no_errors:
            survived = [each for each in found if each.kind in (findings.HANDLED, findings.RECOVERED)]
            yield self._none_of("no-errors", "recovered or handled failure", survived)
        if limits.no_denials:
            yield self._none_of("no-denials", "denial", [each for each in found if each.kind == rules.DENIED])
        if limits.max_cost is not None:
            yield self._cost(limits.max_cost)
        if limits.max_duration is not None:
            yield self._duration(limits.max_duration)
        if limits.max_calls is not None:
            yield self._calls(limits.max_calls)
        yield from map(self._forbidden, limits.forbid_tool)
        yield from map(self._required, limits.require_tool)

    def _readable(self) -> Outcome:
        inputs = self._query.inputs
        places = [Place(reason, file) for file, reason in unread_logs(inputs)]
        for file, (count, line, what) in inputs.notices.damaged.items():
            places.append(Place(f"{what} ({figures.count(count, 'damaged line')})", file, line))
        if places:
            message = f"{figures.count(len(places), 'log')} could not be read in full"
            more = max(0, len(places) - _MOST_PLACES)
            return Outcome("readable", False, message, 0, len(places), places[:_MOST_PLACES], more)
        if not self.total.events:
            return Outcome("readable", False, "the selection matches no row" if self._query.condition else "no rows")
        told = f"{figures.count(self.total.events, 'row')} in {figures.count(len(inputs.logs), 'log')}"
        return Outcome("readable", True, told)

    def _innermost_running(self) -> list[findings.Step]:
        running = self._diagnosis.running
        parents = {step.table.parents.get(step.row) for step in running}
        return [step for step in running if step.row not in parents] or running

    def _none_of(self, rule: str, noun: str, steps: Sequence[findings.Step]) -> Outcome:
        message = figures.count(len(steps), noun) if steps else f"no {noun}"
        places = list(map(self._place, steps[:_MOST_PLACES]))
        return Outcome(rule, not steps, message, 0, len(steps), places, len(steps) - len(places))

    def _place(self, step: findings.Step) -> Place:
        mask = self._masker.mask_text
        what = mask(" > ".join(step.path[-4:]))
        if step.status not in (rules.OK, rules.ERROR):
            what += f" ({step.status})"
        if step.error:
            self._masker.mask(step.event.row)  # an error may quote an argument that only its name shows to be secret
            what += f": {one_line(self._masker.mask_error(step.error), _LONGEST_ERROR)[:_LONGEST_ERROR]}"
        return Place(what, step.file, step.line, mask(step.lane))

    def _cost(self, limit: float) -> Outcome:
        if self._is_snapshot:
            return Outcome("max-cost", False, "unknown: a snapshot holds no costs", limit)
        total = self.total
        unitemised, uncounted = self._beyond_the_totals()
        spent = money(total.cost_usd + total.estimated_usd + unitemised)
        told = "~" * bool(total.estimated_usd) + figures.usd(spent)
        if spent > limit:
            costliest = self._largest("cost_usd", "estimated_usd")
            places = [Place(f"{name}: {figures.usd(money(usd))}", lane=lane) for lane, name, usd in costliest]
            if unitemised:
                places.append(Place(f"in the totals that sessions report, and in no row: {figures.usd(unitemised)}"))
            message = _against(told, figures.usd(limit), figures.usd(money(spent - limit)))
            return Outcome("max-cost", False, message, limit, spent, places)
        if unpriced := total.unpriced_calls + len(uncounted):
            largest = self._largest("unpriced_calls")
            places = [Place(f"{name}: {figures.count(int(calls), 'call')}", lane=lane) for lane, name, calls in largest]
            message = (
                f"unknown: {told} and {figures.count(unpriced, 'unpriced call')}; log their cost, or give --prices"
            )
            return Outcome("max-cost", False, message, limit, None, places + uncounted[:_MOST_PLACES])
        message = _against(told, figures.usd(limit), False) if spent else "no row has a cost"
        return Outcome("max-cost", True, message, limit, spent)

    def _beyond_the_totals(self) -> tuple[float, list[Place]]:
        """What sessions say at their close that they spent beyond their rows, and the rows whose cost is lost."""
        excess: dict[tuple[str, str | None], float] = defaultdict(float)
        uncounted = []
        for log, block, (closings, lost) in self._query.run(_loose_ends):
            for session, usd in closings:
                excess[session] += usd
            uncounted += [Place(what, log.name, log.line(block.number, place)) for place, what in lost]
        for group in self._groups:
            excess[group.key["lane"], group.key["session"]] -= group.cost_usd + group.estimated_usd
        return money(fsum(usd for usd in excess.values() if usd > CENT_DUST)), uncounted

    def _duration(self, limit: float) -> Outcome:
        spans = [] if self._is_snapshot else list(map(_first_and_last, self._diagnosis.runs))
        if not spans or None in spans:
            return Outcome("max-duration", False, "unknown: a run's rows lack times", limit)
        ms, last = max(filter(None, spans), key=lambda span: span[0])
        ms = max(ms, self.total.max_ms or 0)  # a call may log how long it took, and not when
        over = ms - 1000 * limit
        message = _against(figures.duration(ms), figures.duration(1000 * limit), over > 0 and figures.duration(over))
        places = [self._place(last)] if over > 0 else []
        for place in places:
            place.what = f"last to end: {place.what}"
        return Outcome("max-duration", over <= 0, message, limit, ms / 1000, places)

    def _calls(self, limit: int) -> Outcome:
        calls = self.total.calls
        message = _against(figures.count(calls, "call"), f"{limit:,}", calls > limit and f"{calls - limit:,}")
        busiest = self._largest("calls") if calls > limit else []
        places = [Place(f"{name}: {figures.count(int(number), 'call')}", lane=lane) for lane, name, number in busiest]
        return Outcome("max-calls", calls <= limit, message, limit, calls, places)

    def _forbidden(self, pattern: str) -> Outcome:
        """An attempt counts, even if a guard denied it."""
        groups = self._of_tool(pattern)
        tries = sum(group.calls + group.denied for group in groups) or sum(group.events for group in groups)
        if not tries:
            return Outcome("forbid-tool", True, f"{pattern} was not called", 0, 0)
        table, tools = self._diagnosis.runs[0].table, {group.key["tool"] for group in groups}
        rows = [row for row, trait in enumerate(table.traits) if trait.tool in tools and not trait.unselected]
        places = [self._place(findings.Step(table, row)) for row in rows[: min(tries, _MOST_PLACES)]]
        message = f"{pattern} was tried {figures.count(tries, 'time')}"
        return Outcome("forbid-tool", False, message, 0, tries, places, tries - len(places))

    def _required(self, pattern: str) -> Outcome:
        groups = self._of_tool(pattern)
        if done := sum(group.calls for group in groups if group.key["status"] == rules.OK):
            return Outcome("require-tool", True, f"{pattern} succeeded {figures.count(done, 'time')}", 1, done)
        if groups:
            statuses = ", ".join(sorted({group.key["status"] for group in groups}))
            return Outcome("require-tool", False, f"{pattern} was tried, but never succeeded ({statuses})", 1, 0)
        others = f"; the run called {self._masker.mask_text(listed(self._tools, 10))}" if self._tools else ""
        return Outcome("require-tool", False, f"{pattern} was never called{others}", 1, 0)

    @cached_property
    def _tools(self) -> list[str]:
        return sorted({group.key["tool"] for group in self._groups} - {None})

    def _of_tool(self, pattern: str) -> list[Group]:
        like = Like("tool", pattern)
        return [group for group in self._groups if like.fits(group.key["tool"])]

    def _largest(self, *measures: str) -> list[tuple[str, str, float]]:
        """The lanes and names that have most of some measures."""
        sums: Counter[tuple[str, str]] = Counter()
        for group in self._groups:
            names = [name for name in (group.key["tool"], group.key["model"]) if name]
            sums[group.key["lane"], " on ".join(names) or "other rows"] += sum(getattr(group, m) for m in measures)
        mask = self._masker.mask_text
        return [(mask(lane), mask(name), amount) for (lane, name), amount in sums.most_common(3) if amount]


def _against(actual: str, limit: str, over: str | bool) -> str:
    return f"{actual} is {over} over the limit of {limit}" if over else f"{actual}, within {limit}"


def _loose_ends(rows: Rows) -> tuple[list[tuple[tuple[str, str | None], float]], list[tuple[int, str]]]:
    """A block's closing totals, and the places of rows that cost something and yet count as neither priced nor not."""
    columns = zip(rows.lane, rows.session, rows.spend, rows.amount_usd)
    closings = [((lane, session), usd) for lane, session, spend, usd in columns if spend == "total" and usd]
    lost = dict.fromkeys(rows.unusable.get("cost", ()), "its cost is not a number")
    columns = zip(rows.input_tokens, rows.output_tokens, rows.model, rows.amount_usd)
    for index, (fresh, output, model, usd) in enumerate(columns):
        if (fresh or output) and model is None and usd is None:
            lost[index] = "has tokens, but neither a model nor a cost"
    return closings, [(rows.places[index], what) for index, what in lost.items() if not rows.unpriced[index]]


def _first_and_last(run: Run) -> tuple[float, findings.Step] | None:
    """The milliseconds that a run's selected rows span, and the row that ends last."""
    table = run.table
    traits = table.traits
    rows = [row for each in run.strands for row in each.rows if not (traits[row].untimed or traits[row].unselected)]
    if not rows or run.wall_ms is None:
        return None
    last = max(rows, key=table.ends.__getitem__)
    return (table.ends[last] - min(map(table.starts.__getitem__, rows))) / MS, findings.Step(table, last)


def _as_log(query: Query) -> Query:
    """A snapshot in the form that a diagnosis reads, still citing its own lines."""
    rows = list(timed_rows(Side(Query(query.inputs), Terms()).run))
    data = jsontext.encode_lines(row for _, row in rows)
    content = Content(data, len(data), source_lines=array("q", [event.line or 0 for event, _ in rows]))
    [log] = query.inputs.logs
    inputs = query.inputs.only([Log(log.source, content, log.lane, log.renamed)])
    inputs.sources = query.inputs.sources
    return Query(inputs, query.selections)
