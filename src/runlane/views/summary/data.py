"""A summary as JSON."""

from typing import Any

import msgspec

from runlane.diagnose.briefs import Failure, Overview, RunBrief
from runlane.diagnose.critical_path import Leg
from runlane.diagnose.diagnosis import Run, took
from runlane.diagnose.findings import Finding
from runlane.diagnose.other_lanes import meanwhile
from runlane.diagnose.warnings import WarningFinding
from runlane.model.rules import UNKNOWN
from runlane.model.times import MS, SECOND
from runlane.model.totals import MONEY, Totals
from runlane.run.step import Step

Data = dict[str, Any]


def summary_data(overview: Overview) -> Data:
    """The run that is explained, and then a few facts about every run."""
    run, briefs = overview.newest, overview.runs
    explained = _explained(run, briefs[0]) if run else {"verdict": UNKNOWN, "findings": []}
    runs = [_facts(each) | {"cause": each.cause and finding_data(each.cause)} for each in briefs]
    explained.setdefault("doubts", msgspec.to_builtins(overview.doubts))
    return explained | {"worst_verdict": overview.verdict, "runs": runs}


def _explained(run: Run, brief: RunBrief) -> Data:
    findings = list(map(finding_data, run.findings))
    if cause := run.cause:
        others = meanwhile(run.table, run.sessions, cause)
        doing = [{"lane": each.lane, "state": each.state, **(_step(each.step) if each.step else {})} for each in others]
        findings[0] |= {
            "args": cause.args,
            "meanwhile": doing,
            "never_redone": list(map(finding_data, run.never_redone)),
        }
    kinds: dict[str, list[Finding]] = {}
    for finding in run.findings:
        kinds.setdefault(finding.kind, []).append(finding)
    path = run.critical_path
    return {
        "verdict": run.verdict,
        "findings": findings,
        **_facts(brief),
        "took": {kind: _took(run, alike) for kind, alike in kinds.items()},
        "running": list(map(_step, run.running)),
        "unclosed": list(map(_step, run.unclosed)),
        "off_clocks": [_step(each.step) | {"offset_ms": each.offset_ns / MS} for each in run.off_clocks],
        "critical_path": list(map(_leg, path)),
        "waits": [{"lane": w.lane, "on": w.on, "duration_ms": w.ns / MS, "inferred": w.inferred} for w in path.waits],
        "money": {by: {name: _money(each) for name, each in groups.items()} for by, groups in run.money.items()},
    }


def _facts(run: RunBrief) -> Data:
    return {
        "verdict": run.verdict,
        "lanes": run.lanes,
        "sessions": run.session_ids,
        "start": None if run.start_ns is None else run.start_ns / SECOND,
        "wall_ms": run.wall_ms,
        "events": run.totals.events,
        "calls": run.totals.calls,
        **_money(run.totals),
        **({"score": run.score, "scores": run.scores} if run.scores else {}),
        "disputes": run.disputes,
        "warnings": sum(run.warnings.values()),
        "incomplete": run.is_incomplete,
        "doubts": msgspec.to_builtins(run.doubts),
    }


def _step(step: Step | Failure) -> Data:
    return {
        "lane": step.lane,
        "path": step.path,
        "file": step.file,
        "line": step.line,
        "id": step.id,
        "duration_ms": step.duration_ms,
    }


def finding_data(finding: Finding | Failure) -> Data:
    data = {"kind": finding.kind, **_step(finding), "error": finding.error, "fatal": finding.fatal}
    if finding.exit_status is not None:
        data["exit_status"] = finding.exit_status
    if isinstance(finding, WarningFinding):
        ns, totals = took(finding.table, [finding])
        data |= {"detail": finding.detail, "took": {"duration_ms": ns / MS, **_money(totals)}}
        data |= {"count": len(finding.repeats)} if finding.repeats else {}
    return data


def _leg(leg: Leg) -> Data:
    return _step(leg.step) | {"self_ms": leg.self_ms, "waiting_ms": leg.waiting_ms}


def _took(run: Run, findings: list[Finding]) -> Data:
    ns, totals = took(run.table, findings)
    return {"findings": len(findings), "duration_ms": ns / MS, **_money(totals)}


def _money(totals: Totals) -> Data:
    return {name: getattr(totals, name) for name in (*MONEY, "unpriced_calls")}
