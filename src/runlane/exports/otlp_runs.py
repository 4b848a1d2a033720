"""What the root span of a run says: its prompt, its verdict and cause, and what it cost."""

import os
from collections.abc import Iterator
from typing import Any

from runlane.conversation.threads import MESSAGE
from runlane.diagnose import measures
from runlane.diagnose.diagnosis import Run
from runlane.diagnose.doubts import INCOMPLETE
from runlane.diagnose.findings import FAILED, Finding
from runlane.exports.otlp_attributes import INTERNAL, STATUS_ERROR, STATUS_OK, pairs, shown
from runlane.formats.otel_rows import ROW, RUN_VERDICT
from runlane.model import figures, jsontext
from runlane.model.rules import INTERRUPTED, OK, UNKNOWN
from runlane.model.times import SECOND
from runlane.model.totals import MONEY
from runlane.run.sessions import Session
from runlane.run.sharing import Sharing
from runlane.run.step import Step


def run_description(run: Run, lead: Session, sharing: Sharing) -> dict[str, Any]:
    """The root span's name, kind, attributes and status. `lead` is the session that began the run."""
    cause = _cause(run.cause, sharing) if run.cause else None
    prompt = _prompt(run, lead)
    attributes = {
        "openinference.span.kind": "AGENT",
        "gen_ai.conversation.id": lead.id and sharing.name(lead.id),
        RUN_VERDICT: run.verdict,
        "runlane.run.cause": cause,
        # Not under the conventions' names, or a back end that adds up spans would count the run twice.
        **{f"runlane.run.{name}": getattr(run.totals, name) or None for name in (*MONEY, "unpriced_calls")},
        **(shown("input", sharing.value(prompt)) if prompt else {}),
        **shown("output", "\n\n".join(_outcome(run, cause, sharing))),
        ROW: _incomplete_row(run, lead, sharing),
    }
    span = {"name": f"run {sharing.name(lead.lane)}", "kind": INTERNAL, "attributes": pairs(attributes)}
    if run.verdict in (FAILED, INTERRUPTED):
        span["status"] = {"code": STATUS_ERROR, "message": cause or run.verdict}
    elif run.verdict == OK:
        span["status"] = {"code": STATUS_OK}
    return span


def _outcome(run: Run, cause: str | None, sharing: Sharing) -> Iterator[str]:
    totals = run.totals
    facts = [run.verdict, *measures.spending(totals, [measures.cost(run)]), figures.count(totals.calls, "call")]
    if totals.denied:
        attempted = f" ({figures.usd(totals.attempted_usd)} attempted)" if totals.attempted_usd else ""
        facts.append(f"{totals.denied:,} denied{attempted}")
    if run.is_incomplete:
        facts.append("totals incomplete")
    if run.table.has_selection:
        facts.append("totals of the selected rows")
    yield ", ".join(facts)
    if cause:
        yield f"cause: {cause}"
    for doubt in run.doubts:
        yield f"doubt: {sharing.value(doubt.reason)}"


def _incomplete_row(run: Run, lead: Session, sharing: Sharing) -> str | None:
    """A row that keeps the verdict `unknown` when the export is read back. No other shows what could not be read."""
    reasons = [doubt.reason for doubt in run.doubts if doubt.kind in ("not_understood", "rows_lost")]
    if run.verdict != UNKNOWN or not reasons or lead.has_kind(INCOMPLETE):
        return None
    place = {"lane": sharing.name(lead.lane), "run_id": lead.id and sharing.name(lead.id)}
    times = {"ts": lead.end / SECOND} if lead.has_time else {}
    return jsontext.encode({"kind": INCOMPLETE, "msg": sharing.value(reasons[0]), **place, **times}).decode()


def _cause(cause: Finding, sharing: Sharing) -> str:
    path = " > ".join(map(sharing.name, cause.path))
    place = figures.place(sharing.name(os.path.basename(cause.file)), cause.line)
    return f"{sharing.name(cause.lane)}: {path}: {sharing.value(cause.error) or cause.kind} ({place})"


def _prompt(run: Run, lead: Session) -> Any:
    """What the user first said, or else what the session's only top step was given. Not yet masked."""
    table = run.table
    if lead.has_kind(MESSAGE):
        said = (row for row in table.selected_among(lead.rows) if table.shapes[row].kind == MESSAGE)
        return next((Step(table, row).event.text for row in said if table.shapes[row].logged_name == "user"), None)
    tops = table.top_rows(lead)
    return Step(table, tops[0]).args if len(tops) == 1 and table.selected[tops[0]] else None
