"""Picks the writer for a target. Each is imported only when it is asked for."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from runlane.engine.query import Query
from runlane.model.errors import RunlaneError
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks

if TYPE_CHECKING:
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
) -> int:
    """Write the selected rows to `target`, send them to an OTLP `endpoint`, or both. Returns the secrets masked.

    `table` gives the model of the query's rows. CSV and Parquet stream, and do not call it.
    """
    if to not in TARGETS:
        raise RunlaneError(f'cannot export to "{to}"', hint=f"choose one of {', '.join(TARGETS)}")
    if endpoint is not None and to != "otlp":
        raise RunlaneError(f"an endpoint takes otlp, not {to}", hint="write to a file instead")
    if target is None and endpoint is None:
        raise RunlaneError("the export has nowhere to go", hint="give a path, a URL or an open binary file")
    if target is not None and to in ("csv", "parquet"):
        return _export_columns(query, to, target, mask)
    with no_collections():
        return _export_spans(table, to, target, endpoint, mask)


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
    table: "Callable[[], RunTable]", to: str, target: Target | None, endpoint: str | None, mask: bool
) -> int:
    from runlane.exports import otlp, perfetto
    from runlane.exports.timeline import TimedRows

    collector = None
    if endpoint is not None:
        from runlane.exports.collector import Collector

        collector = Collector(endpoint)
    timed = TimedRows(table(), mask)
    if target is not None:
        chunks = (body for body, _ in otlp.batches(timed)) if to == "otlp" else perfetto.trace_chunks(timed)
        write_chunks(target, chunks)
    if collector:
        collector.send(otlp.batches(timed), len(timed.rows))
    return timed.secrets
