"""Langfuse's observations: in a trace from its page or API, in a page of the API, or a line each from an export."""

from collections.abc import Iterator

from runlane.formats.langfuse_usage import detailed_tokens
from runlane.formats.outcomes import score_rows
from runlane.formats.rows import Records, Row, known, other
from runlane.formats.spans import span_row
from runlane.formats.trace_exports import account, exported_fields, settled, utc_times
from runlane.formats.values import Record, first, mapping, objects, parsed, string
from runlane.model.loose import parsed_exactly

_ROLES = {"GENERATION": "llm", "EMBEDDING": "embedding", "TOOL": "tool", "AGENT": "agent", "CHAIN": "chain"}


def translate(records: Records, path: str) -> Iterator[Row]:
    spans, scores = [], []
    for line, record in records:
        trace = mapping(record, "trace") or record
        observations = objects(record.get("observations") or record.get("data"))
        for observation in observations or [record]:
            # The API writes `traceId`, and exports to a bucket `trace_id`.
            fields = {key.replace("_", "").lower(): value for key, value in observation.items()}
            if "starttime" in fields:
                spans.append(_span(fields, line))
            else:
                yield other(observation, line)
        stated = {
            str(score.get("name")): score.get("value")
            for score in objects(trace.get("scores"))
            if score.get("dataType") != "CATEGORICAL"
        }
        scores += score_rows(stated, line, run_id=string(trace.get("id")))
    yield from settled(spans, scores)


def _span(observed: Record, line: int) -> Row:
    kind, about = str(observed.get("type")), mapping(parsed(observed.get("metadata")))
    own = {key: value for key, value in about.items() if key not in ("attributes", "resourceAttributes", "scope")}
    attributes = mapping(parsed(about.get("attributes"))) | known(metadata=own or None)
    given, output = parsed_exactly(observed.get("input")), observed.get("output")
    fields = exported_fields(string(observed.get("name")) or kind.lower(), _ROLES.get(kind), attributes, given, output)
    cost = mapping(parsed(observed.get("costdetails"))).get("total") or first(
        observed, "totalcost", "calculatedtotalcost"
    )
    used = mapping(parsed(observed.get("usagedetails"))) or mapping(observed, "usage")
    account(fields, string(first(observed, "model", "providedmodelname")), detailed_tokens(used), cost)
    start = observed.get("starttime")
    return span_row(
        fields,
        string(observed.get("traceid")),
        string(observed.get("id")),
        string(observed.get("parentobservationid")),
        line,
        **utc_times(start, start if kind == "EVENT" else observed.get("endtime")),
        error=(string(observed.get("statusmessage")) or "error") if observed.get("level") == "ERROR" else None,
    )
