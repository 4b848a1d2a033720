"""Picks the writer for a target. Each is imported only when it is asked for."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from runlane.engine.query import Query
from runlane.model.errors import RunlaneError
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks

if TYPE_CHECKING:
    from runlane.exports.collector import Collector
    from runlane.run.table import RunTable

TARGETS = ("perfetto", "otlp", "parquet", "csv")

Target = str | os.PathLike[str] | BinaryIO


def export(
    query: Query,
    table: "Callable[[], RunTable]",
    to: str,
    target: Target | None,
    endpoint: str | None = None,
    mask: bool = True,
    send: bool = False,
    protocol: str | None = None,
) -> int:
    """Write the selected rows to `target`, send them to an OTLP `endpoint`, or both. Returns the secrets masked.

    `table` gives the model of the query's rows. CSV and Parquet stream, and do not call it. `send` sends to the
    address in the standard variables, if there is no `endpoint`. `protocol` is "http/protobuf" or "http/json".
    """
    if to not in TARGETS:
        raise RunlaneError(f'cannot export to "{to}"', hint=f"choose one of {', '.join(TARGETS)}")
    send = send or endpoint is not None
    if protocol is not None and not send:
        raise RunlaneError("a protocol is only for sending; a file is always JSON", hint="add --endpoint URL")
    if send and to != "otlp":
        raise RunlaneError(f"an endpoint takes otlp, not {to}", hint="write to a file instead")
    if target is None and not send:
        raise RunlaneError("the export has nowhere to go", hint="give a path, a URL or an open binary file")
    if target is not None and to in ("csv", "parquet"):
        return _export_columns(query, to, target, mask)
    collector = _collector(endpoint, protocol, query.inputs.notices.say) if send else None
    with no_collections():
        return _export_spans(table, to, target, collector, mask)


def _export_columns(query: Query, to: str, target: Target, mask: bool) -> int:
    from runlane.exports.columns import MaskedBlocks

    if to == "csv":
        from runlane.exports.spreadsheet import csv_chunks as chunks
    else:
        from runlane.exports.arrow import parquet_chunks as chunks
    blocks = MaskedBlocks(query, mask)
    write_chunks(target, chunks(blocks))
    return blocks.secrets


def _export_spans(
    table: "Callable[[], RunTable]", to: str, target: Target | None, collector: "Collector | None", mask: bool
) -> int:
    from runlane.exports.timeline import TimedRows

    timed = TimedRows(table(), mask)
    if target is not None and to == "perfetto":
        from runlane.exports.perfetto import trace_chunks

        write_chunks(target, trace_chunks(timed))
        return timed.secrets
    from runlane.exports.otlp import Traces

    traces = Traces(timed)
    if target is not None:
        write_chunks(target, (body for body, _ in traces.batches()))
    if collector:
        collector.send(traces.batches(), traces.span_count)
    return timed.secrets


def _collector(endpoint: str | None, protocol: str | None, notify: Callable[[str], None]) -> "Collector":
    from runlane.exports.collector import Collector
    from runlane.exports.destination import Destination

    return Collector(Destination(endpoint, protocol, notify), notify)
