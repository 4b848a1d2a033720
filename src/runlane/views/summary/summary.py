"""The verdict, what broke first, and where the time and money went, on one screen."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from functools import cached_property
from itertools import chain, islice, starmap
from typing import Any

import msgspec

from runlane.diagnose import measures
from runlane.diagnose.briefs import Overview, RunBrief
from runlane.diagnose.diagnosis import Diagnosis, Run
from runlane.diagnose.findings import Finding
from runlane.model import figures
from runlane.model.memory import no_collections
from runlane.model.rules import OK, UNKNOWN, is_call
from runlane.model.totals import Totals
from runlane.run.step import Step
from runlane.run.totals import disputes
from runlane.views.style import Style, cells, printable, wrap
from runlane.views.summary import parts as text
from runlane.views.summary.time import clock_lines, gantt_lines, share_lines, wait_lines
from runlane.views.summary.trouble import apart_lines, cause_lines, doubt_lines, open_lines, warning_lines
from runlane.views.view import View

_MOST_RUNS = 5
_SCREEN_LINES = 48
_SHORTENED = "(cut to fit this terminal; add `| less` for the rest)"


class Summary(View):
    """Explains the newest run, or the one that is still running. `diagnose` gives them all in full."""

    def __init__(
        self, overview: Overview, diagnose: Callable[[], Diagnosis], next_commands: Sequence[str], zone: tzinfo | None
    ) -> None:
        self.overview, self._diagnose, self.next_commands, self._zone = overview, diagnose, next_commands, zone
        #: None if the selection left no row.
        self.run = overview.newest

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return self._diagnose()

    @property
    def verdict(self) -> str:
        return self.run.verdict if self.run else UNKNOWN

    @property
    def findings(self) -> list[Finding]:
        return self.run.findings if self.run else []

    def lines(self, style: Style, height: int | None = None) -> list[str]:
        """Given a terminal's `height`, the lesser parts give way until the verdict stays in sight."""
        if (run := self.run) is None:
            return ["no rows are selected", *doubt_lines(self.overview.doubts, style)]
        columns, style = style.width, msgspec.structs.replace(style, width=min(style.width, text.WIDEST))
        with no_collections():
            verdict, opened = list(self._verdict_lines(run, style)), list(open_lines(run, style))
            cause, apart = list(cause_lines(run, style)), list(apart_lines(run, style))
            waits, shares = list(wait_lines(run, style)), list(share_lines(run, style))
            gantt, runs = list(gantt_lines(run, style)), list(self._run_lines(style))
            doubts, clocks = list(doubt_lines(run.doubts, style)), list(clock_lines(run, style))
            money, warned = list(self._money_lines(run, style)), list(warning_lines(run, style))
        gap: list[str] = [""]
        note: list[str] = []
        commands = [f"  {printable(command)}" for command in self.next_commands]
        sections = {
            "Open now": [opened],
            "What went wrong": [cause],
            "What is not known": [doubts],
            "Warnings": [warned],
            "Apart from that" if run.cause else "Along the way": [apart],
            "Time": [clocks, waits, shares, gantt],
            "Money, in USD": [money],
            f"All {len(self.overview.runs):,} runs, newest first": [runs],
        }

        def section(title: str, parts: list[list[str]]) -> list[str]:
            heading = style.paint(style.cut(title, style.width), "bold")
            return [*gap, heading, *chain.from_iterable(parts)] if any(parts) else []

        def assembled() -> list[str]:
            body = chain.from_iterable(starmap(section, sections.items()))
            return [*verdict, *body, *note, *section("Next", [commands])]

        # Each part in turn, and how many of its lines stay.
        cuts = [(gantt, 0), (runs, 0)]
        if height is not None:
            cuts += [(gap, 0), (shares, 2), (waits, 1), (money, 1), (shares, 0), (money, 0), (waits, 0)]
            cuts += [
                (part, kept) for part in (apart, warned, opened, doubts, cause) for kept in range(len(part))[:0:-1]
            ]
            cuts += [(apart, 0), (warned, 0), (commands, 0)]
        for part, kept in cuts:
            if text.height(assembled(), columns) <= (_SCREEN_LINES if height is None else height):
                break
            del part[kept:]
            note[:] = [] if height is None else [style.paint(style.cut(_SHORTENED, style.width), "dim")]
        return assembled()

    def _verdict_lines(self, run: Run, style: Style) -> Iterator[str]:
        total, word = run.totals, "STILL RUNNING" if run.running else run.verdict.upper()
        rows = sum(len(session.rows) for session in run.sessions)
        size = figures.count(total.calls, "call") if total.calls else figures.count(rows, "row")
        if total.calls and _lacks_model_calls(run):
            size += " and an unknown number to the model"
        lacking = "no times" if run.start_ns is None else "duration unknown"
        facts = [
            figures.count(len(run.lanes), "lane") if len(run.lanes) > 1 else style.cut_name(run.lanes[0], 24),
            size if total.events == rows else f"{total.events:,} of {rows:,} rows selected",
            lacking if run.wall_ms is None else figures.duration(run.wall_ms),
            *_score(run),
            *measures.spending(total, [measures.cost(run)]),
            *(["totals incomplete"] if run.is_incomplete else []),
            *_resumed(run),
        ]
        warned = f", {figures.count(len(run.warnings), 'warning')}" if run.warnings else ""
        said = style.cut(", ".join(facts), style.width - len(word) - 2 - len(warned))
        yield f"{style.paint(word, f'bold {text.COLOURS[run.verdict]}')}  {said}{style.paint(warned, 'yellow')}"
        if len(run.scores) > 1:
            scored = [printable(f"{scorer} {score:.4g}") for scorer, score in run.scores.items()]
            yield text.as_many_as_fit(scored, style.width, style)
        if not (run.cause or run.running) and (calls := run.calls_by_tool):
            called = [f"{name}{text.times(number)}" for name, number in calls.most_common()]
            yield style.paint(text.as_many_as_fit(called, style.width, style), "dim")
        if len(runs := self.overview.runs) > 1:
            others = Counter(each.verdict for each in runs[1:])
            tally = ", ".join(f"{number:,} {verdict}" for verdict, number in others.most_common())
            yield style.cut(f"This is the newest of {len(runs):,} runs. The rest: {tally}.", style.width)

    def _money_lines(self, run: Run, style: Style) -> Iterator[str]:
        total, room = run.totals, text.room_beside_label(style)
        for concept, groups in run.money.items():
            shares = [f"{name} {' + '.join(parts)}" for name, each in groups.items() if (parts := _amounts(each))]
            is_priced = any(each.cost_usd or each.estimated_usd for each in groups.values())
            if shares and is_priced and (concept != "lane" or len(run.lanes) > 1):
                yield text.beside(f"by {concept}", text.as_many_as_fit(shares, room, style), style)
        if total.attempted_usd:
            yield from text.labelled("attempted", f"{figures.amount(total.attempted_usd)}, denied and not spent", style)
        if total.estimated_usd:
            yield from text.labelled("estimated", f"~{figures.amount(total.estimated_usd)}, from token counts", style)
        if total.unpriced_calls:
            calls = "model calls" if _lacks_model_calls(run) else figures.count(total.unpriced_calls, "model call")
            said = f"{calls} with no cost logged and no estimate"
            yield from text.labelled("unknown", said, style)
        for row, dispute in islice(disputes(run.table, run.sessions).items(), 1):
            for theirs, ours in dispute.sides():
                said = f"a session reports {theirs}; its rows add up to {ours}".replace(" USD", "")
                *first, last = wrap(said, room)
                yield from (text.beside("note" * (at == 0), line, style) for at, line in enumerate(first))
                yield from text.cited("note" * (not first), last, Step(run.table, row), style, "dim")

    def _run_lines(self, style: Style) -> Iterator[str]:
        if len(runs := self.overview.runs) < 2:
            return
        # One that went wrong is worth a line more than the last few that went well.
        bad = [run for run in runs if run.verdict != OK][:2]
        listed = set([*dict.fromkeys([runs[0], *bad, *runs[:_MOST_RUNS]])][:_MOST_RUNS])
        for run in filter(listed.__contains__, runs):
            began = figures.moment(run.start_ns, self._zone)[:19] if run.start_ns is not None else ""
            lead = f"  {began:19}  {'' if run.wall_ms is None else figures.duration(run.wall_ms):>7}  "
            room = max(8, style.width - cells(lead) - 13)
            if cause := run.cause:
                about = text.lane_route(cause.lane, cause.path, style, room)
            else:
                about = text.as_many_as_fit(run.lanes, room, style)
            about += f": {run.doubts[0].reason}" if run.verdict == UNKNOWN else ""
            spent = [*_score(run), *measures.spending(run.totals, [run.cost])]
            verdict = style.paint(f"{run.verdict:11}", text.COLOURS[run.verdict])
            yield f"{lead}{verdict}  {style.cut(', '.join([about, *spent]), room)}"
        if len(runs) > len(listed):
            yield style.paint(f"  and {len(runs) - len(listed):,} more; `runlane list` has them all", "dim")

    def data(self) -> dict[str, Any]:
        from runlane.views.summary.data import summary_data

        with no_collections():
            return summary_data(self.overview) | {"next": self.next_commands}


def _resumed(run: Run) -> list[str]:
    """A call that a later attempt took from the log is in the count once more."""
    if not (sessions := [session for session in run.sessions if session.resumed_from]):
        return []
    shapes = (run.table.shapes[row] for session in sessions for row in session.rows if run.table.selected[row])
    reused = sum(is_call(*shape.outcome) for shape in shapes if shape.is_reused)
    return [f"resumed with {figures.count(reused, 'call')} reused" if reused else "resumed"]


def _lacks_model_calls(run: Run) -> bool:
    return any(session.lacks_model_calls for session in run.sessions)


def _score(run: Run | RunBrief) -> list[str]:
    return [] if run.score is None else [f"score {run.score:.4g}"]


def _amounts(totals: Totals) -> list[str]:
    """What was spent, without the currency that the heading names."""
    return [phrase.removesuffix(" USD") for phrase in figures.spending(totals)]
