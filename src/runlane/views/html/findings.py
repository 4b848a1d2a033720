"""The diagnosis, as the top of a report tells it."""

from collections.abc import Iterator
from typing import Any

from runlane.analysis.critical_path import CriticalPath
from runlane.analysis.diagnosis import Diagnosis
from runlane.analysis.findings import Finding
from runlane.model import rules
from runlane.model.times import MS
from runlane.views import figures
from runlane.views.html.names import Names, masked_beside
from runlane.views.html.steps import Steps

_MOST_FINDINGS = 100
_LONGEST_PATH = 4
_LONGEST_ERROR = 300


def findings_data(diagnosis: Diagnosis, steps: Steps, names: Names) -> dict[str, Any]:
    held = [finding for finding in diagnosis.findings if finding.row in steps.of_row]
    listed = [_told(finding, steps, names) for finding in held[:_MOST_FINDINGS]]
    cause = None
    if diagnosis.findings and (first := diagnosis.findings[0]).fatal:
        cause = listed.pop(0) if first.row in steps.of_row else {"path": "A step outside this selection"}
        cause |= {"kind": first.kind, "heading": "Interrupted in" if first.kind == rules.INTERRUPTED else "Failed at"}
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
    error = None
    if names.content and event.error:
        error = " ".join(names.quote(masked_beside(event.error, event), _LONGEST_ERROR).split())
    took = None if event.duration_ms is None else figures.duration(event.duration_ms)
    notes = [figures.count(len(finding.repeats), "time")] if finding.repeats else [took, *figures.event_money(event)]
    return {
        "step": step,
        "kind": finding.kind,
        "path": f"{names.lane(event.lane)}: {' › '.join(reversed(path))}",
        "error": error,
        "note": ", ".join(filter(None, notes)),
        "place": f"{names.name(steps.files.relative[event.file])}:{event.line}",
    }


def critical_data(diagnosis: Diagnosis, steps: Steps) -> dict[str, Any]:
    paths = [run.critical_path for run in diagnosis.runs]
    is_inferred = any(wait.inferred for path in paths for wait in path.waits)
    return {
        "critical": [stretch for path in paths for stretch in _stretches(path, steps)],
        "critical_label": "critical path (waits inferred)" if is_inferred else "critical path",
    }


def _stretches(path: CriticalPath, steps: Steps) -> Iterator[tuple[int, float, float]]:
    """Each stretch of the path, on the deepest step that it runs through."""
    for gap in path.gaps:
        if (step := steps.of_row.get(gap.row)) is not None and (span := steps.spans[step]):
            yield step, span[0] - gap.ns / MS, span[0]
    # Each step that the path is inside: its depth, its number, how far it has been marked, and its end.
    inside: list[tuple[int, int, float, float]] = []
    for leg in path:
        step = steps.of_row.get(leg.row)
        if step is None or (span := steps.spans[step]) is None:
            continue
        while inside and inside[-1][0] >= leg.depth:
            if (ended := inside.pop())[2] < ended[3]:
                yield ended[1:]
        if inside:
            depth, holder, reached, end = inside.pop()
            if reached < span[0]:
                yield holder, reached, span[0]
            inside.append((depth, holder, max(reached, span[1]), end))
        inside.append((leg.depth, step, *span))
    yield from (ended[1:] for ended in inside if ended[2] < ended[3])
