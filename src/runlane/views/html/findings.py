"""The diagnosis, as the top of a report tells it. The page takes each error from its step's details."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from runlane.diagnose.critical_path import CriticalPath
from runlane.diagnose.diagnosis import Diagnosis, took
from runlane.diagnose.doubts import Doubt, QuotingDoubt
from runlane.diagnose.findings import Finding
from runlane.diagnose.warnings import BAD_CALL, WarningFinding
from runlane.model import figures, rules
from runlane.model.times import MS
from runlane.run.table import RunTable
from runlane.views.html.listing import Listing
from runlane.views.html.names import Files, PageNames
from runlane.views.html.step_columns import cost_text
from runlane.views.html.tracks import Bar

_MOST_FINDINGS = 100
_MOST_EVIDENCE = 50
_LONGEST_PATH = 4
_LEAST_PAUSE = 0.01
#: For a doubt whose own words may quote a log.
_UNQUOTED = {
    "not_understood": "runlane did not understand its rows",
    "rows_lost": "some of its rows could not be read",
    "end_missing": "its end is missing",
}


def findings_data(diagnosis: Diagnosis, listing: Listing, names: PageNames) -> dict[str, Any]:
    held = [finding for finding in diagnosis.findings if finding.row in listing.step_of]
    listed = [_told(finding, listing, names) for finding in held[:_MOST_FINDINGS]]
    cause = None
    if diagnosis.findings and (first := diagnosis.findings[0]).fatal:
        cause = {"kind": first.kind, "path": "A step outside this selection"}
        if first.row in listing.step_of:
            cause = listed.pop(0) | {"note": _how(first, listing)}
    more, more_doubts = len(held) - _MOST_FINDINGS, len(diagnosis.doubts) - _MOST_FINDINGS
    return {
        "verdict": diagnosis.verdict,
        "cause": cause,
        "doubts": [
            doubt_data(doubt, listing.table, listing.files, names) for doubt in diagnosis.doubts[:_MOST_FINDINGS]
        ],
        "more_doubts": f"and {more_doubts:,} more; runlane summary --json lists them all" if more_doubts > 0 else None,
        "findings": listed,
        "finding_count": len(held) - bool(cause and "step" in cause),
        "more_findings": f"and {more:,} more; the status filters show their steps" if more > 0 else None,
    }


def _told(finding: Finding, listing: Listing, names: PageNames) -> dict[str, Any]:
    above = takewhile(lambda step: step.lane == finding.lane, finding.ancestors())
    path = [names.step(step.shape) for step in (finding, *islice(above, _LONGEST_PATH))]
    path[_LONGEST_PATH:] = ["…"] * (len(path) > _LONGEST_PATH)
    lasted = None if finding.duration_ms is None else figures.duration(finding.duration_ms)
    cost = cost_text(finding.table, finding.row)
    notes = [figures.count(len(finding.repeats), "time")] if finding.repeats else [lasted, cost]
    said, evidence = None, [] if finding.retry is None else [finding.retry]
    if isinstance(finding, WarningFinding):
        ns, totals = took(finding.table, [finding])
        notes = [*notes[: bool(finding.repeats)], figures.duration(ns / MS) if ns else None, *figures.spending(totals)]
        evidence = [*finding.evidence, *finding.repeats, *finding.spent]
        # A bad call's reason has the name that the model made up, which can be any of its words.
        said = names.sentence(finding.reason) if names.content or finding.kind != BAD_CALL else None
    others = sorted(listing.step_of[row] for row in set(evidence) - {finding.row} if row in listing.step_of)
    return {
        **({"detail": said} if said else {}),
        **({"evidence": others[:_MOST_EVIDENCE], "evidence_count": len(others)} if others else {}),
        "step": listing.step_of[finding.row],
        "kind": finding.kind,
        "path": f"{names.lane(finding.lane)}: {' › '.join(reversed(path))}",
        "note": ", ".join(filter(None, notes)),
        "place": figures.place(names.name(listing.files.relative[finding.file]), finding.line),
    }


def doubt_data(doubt: Doubt, table: RunTable, files: Files, names: PageNames) -> dict[str, str]:
    is_hidden = isinstance(doubt, QuotingDoubt) and (table.has_selection or not names.content)
    return {
        "reason": _UNQUOTED[doubt.kind] if is_hidden else names.sentence(doubt.reason),
        "hint": "runlane summary says more" if is_hidden else names.sentence(doubt.hint),
        "place": figures.place(names.name(files.relative[doubt.file]), doubt.line),
    }


def _how(cause: Finding, listing: Listing) -> str:
    bar = listing.bars[listing.step_of[cause.row]]
    at = f" {figures.duration(bar[1])} into the timeline" if bar and bar[1] else ""
    if cause.kind != rules.INTERRUPTED:
        if status := cause.ending and cause.ending.exit_status:
            return f"It failed{at}, and its process exited with status {status}."
        return f"It failed{at}." if at else ""
    if cause.status == rules.CANCELLED:
        return f"Its process was stopped inside this step{at and ','}{at}."
    where = "between steps" if cause.shape.is_ending else "inside this step"
    return f"Its process died {where}{f', and was last seen{at}' if at else ''}."


def critical_data(diagnosis: Diagnosis, listing: Listing) -> dict[str, Any]:
    paths = [run.critical_path for run in diagnosis.runs]
    is_inferred = any(wait.inferred for path in paths for wait in path.waits)
    return {
        "critical": [stretch for path in paths for stretch in _stretches(path, listing)],
        "critical_label": "critical path (waits inferred)" if is_inferred else "critical path",
    }


def _stretches(path: CriticalPath, listing: Listing) -> Iterator[tuple[int, float, float]]:
    """Each stretch of the path, on the deepest step that it runs through, or on the step that ends a pause."""
    for row, ns in zip(path.gap_rows, path.gap_ns):
        if (step := listing.step_of.get(row)) is not None and (bar := listing.bars[step]):
            yield step, bar[0] - ns / MS, bar[0]
    legs: dict[int, list[Bar]] = {}
    holders: list[list[Bar]] = []
    for row, depth in zip(path.rows, path.depths):
        del holders[depth:]
        below: list[Bar] = []
        if (step := listing.step_of.get(row)) is not None and (bar := listing.bars[step]):
            legs[step] = below
            if holders:
                holders[-1].append(bar)
        holders.append(below)
    for step, below in legs.items():
        start, end = listing.bars[step] or (0, 0)
        # The moments between a step's children would only be specks.
        least = (end - start) * _LEAST_PAUSE if below else 0
        for child_start, child_end in (*below, (end, end)):
            if child_start - start > least:
                yield step, start, child_start
            start = max(start, child_end)
