"""Picks the writer for a target. Each is imported only when it is asked for."""

import os
from typing import BinaryIO

from runlane.engine.query import Query
from runlane.model.errors import RunlaneError
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks

TARGETS = ("perfetto", "otlp", "parquet", "csv")

Target = str | os.PathLike[str] | BinaryIO


def export(query: Query, to: str, target: Target | None, endpoint: str | None = None, mask: bool = True) -> int:
    """Write the selected rows to `target`, send them to an OTLP `endpoint`, or both. Returns the secrets masked."""
    if to not in TARGETS:
        raise RunlaneError(f'cannot export to "{to}"', hint=f"choose one of {', '.join(TARGETS)}")
    if endpoint is not None and to != "otlp":
        raise RunlaneError(f"an endpoint takes otlp, not {to}", hint="write to a file instead")
    if to == "otlp" and (target is not None or endpoint is not None):
        return _export_spans(query, target, endpoint, mask)
    if target is None:
        raise RunlaneError("the export has nowhere to go", hint="give a path, a URL or an open binary file")
    return _export_trace(query, target, mask) if to == "perfetto" else _export_table(query, to, target, mask)


def _export_table(query: Query, to: str, target: Target, mask: bool) -> int:
    from runlane.exports.table import Table

    table = Table(query, mask)
    if to == "csv":
        from runlane.exports.spreadsheet import csv_chunks

        write_chunks(target, csv_chunks(table))
    else:
        from runlane.exports.arrow import parquet_chunks

        write_chunks(target, parquet_chunks(table))
    return table.secrets


def _export_trace(query: Query, target: Target, mask: bool) -> int:
    from runlane.exports.perfetto import trace_chunks
    from runlane.exports.timeline import timeline

    with no_collections():
        steps, secrets = timeline(query, mask)
        write_chunks(target, trace_chunks(steps))
    return secrets


def _export_spans(query: Query, target: Target | None, endpoint: str | None, mask: bool) -> int:
    from runlane.exports.otlp import batches
    from runlane.exports.timeline import timeline

    collector = None
    if endpoint is not None:
        from runlane.exports.collector import Collector

        collector = Collector(endpoint)
    with no_collections():
        steps, secrets = timeline(query, mask)
        if target is not None:
            write_chunks(target, (body for body, _ in batches(steps)))
        if collector:
            collector.send(batches(steps), len(steps))
    return secrets
