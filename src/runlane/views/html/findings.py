"""The diagnosis, as the top of a report tells it. The page takes each error from its step's details."""

from collections.abc import Iterator
from typing import Any

from runlane.diagnose.critical_path import CriticalPath
from runlane.diagnose.diagnosis import Diagnosis
from runlane.diagnose.findings import Finding
from runlane.model import figures, rules
from runlane.model.times import MS
from runlane.run.shape import ENDINGS
from runlane.views.html.names import Names
from runlane.views.html.steps import Steps
from runlane.views.html.tracks import Span

_MOST_FINDINGS = 100
_LONGEST_PATH = 4
_LEAST_PAUSE = 0.01


def findings_data(diagnosis: Diagnosis, steps: Steps, names: Names) -> dict[str, Any]:
    held = [finding for finding in diagnosis.findings if finding.row in steps.of_row]
    listed = [_told(finding, steps, names) for finding in held[:_MOST_FINDINGS]]
    cause = None
    if diagnosis.findings and (first := diagnosis.findings[0]).fatal:
        cause = {"kind": first.kind, "path": "A step outside this selection"}
        if first.row in steps.of_row:
            cause = listed.pop(0) | {"note": _how(first, steps)}
    more = len(held) - _MOST_FINDINGS
    return {
        "verdict": diagnosis.verdict,
        "cause": cause,
        "findings": listed,
        "more_findings": f"and {more:,} more; the status filters show their steps" if more > 0 else None,
    }


def _told(finding: Finding, steps: Steps, names: Names) -> dict[str, Any]:
    step = steps.of_row[finding.row]
    node = steps.nodes[step]
    event = node.event
    assert event is not None
    path = [names.event(event)]
    for above in node.ancestors():
        if above.event is None or above.event.lane != event.lane:
            break
        if len(path) == _LONGEST_PATH:
            path.append("…")
            break
        path.append(names.event(above.event))
    took = None if event.duration_ms is None else figures.duration(event.duration_ms)
    notes = [figures.count(len(finding.repeats), "time")] if finding.repeats else [took, *figures.event_money(event)]
    return {
        "step": step,
        "kind": finding.kind,
        "path": f"{names.lane(event.lane)}: {' › '.join(reversed(path))}",
        "note": ", ".join(filter(None, notes)),
        "place": f"{names.name(steps.files.relative[event.file])}:{event.line}",
    }


def _how(cause: Finding, steps: Steps) -> str:
    span = steps.spans[steps.of_row[cause.row]]
    at = f" {figures.duration(span[1])} into the timeline" if span and span[1] else ""
    if cause.kind != rules.INTERRUPTED:
        return f"It failed{at}." if at else ""
    where = "between steps" if cause.event.kind in ENDINGS else "inside this step"
    return f"Its process died {where}{f', and was last seen{at}' if at else ''}."


def critical_data(diagnosis: Diagnosis, steps: Steps) -> dict[str, Any]:
    paths = [run.critical_path for run in diagnosis.runs]
    is_inferred = any(wait.inferred for path in paths for wait in path.waits)
    return {
        "critical": [stretch for path in paths for stretch in _stretches(path, steps)],
        "critical_label": "critical path (waits inferred)" if is_inferred else "critical path",
    }


def _stretches(path: CriticalPath, steps: Steps) -> Iterator[tuple[int, float, float]]:
    """Each stretch of the path, on the deepest step that it runs through, or on the step that ends a pause."""
    for row, ns in zip(path.gap_rows, path.gap_ns):
        if (step := steps.of_row.get(row)) is not None and (span := steps.spans[step]):
            yield step, span[0] - ns / MS, span[0]
    legs: dict[int, list[Span]] = {}
    holders: list[list[Span]] = []
    for leg in path:
        step = steps.of_row.get(leg.step.row, -1)
        del holders[leg.depth :]
        below: list[Span] = []
        if leg.step.row in steps.of_row and (span := steps.spans[step]):
            legs[step] = below
            if holders:
                holders[-1].append(span)
        holders.append(below)
    for step, below in legs.items():
        start, end = steps.spans[step] or (0, 0)
        # The moments between a step's children would only be specks.
        least = (end - start) * _LEAST_PAUSE if below else 0
        for child_start, child_end in (*below, (end, end)):
            if child_start - start > least:
                yield step, start, child_start
            start = max(start, child_end)
