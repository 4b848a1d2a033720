"""A snapshot in the form of a log, for the gate."""

from array import array

from runlane.compare.baseline import timed_rows
from runlane.compare.content import Terms
from runlane.compare.load import Side
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Content, Log
from runlane.model import jsontext


def as_log(query: Query) -> Query:
    """A snapshot in the form that a diagnosis reads, still citing its own lines."""
    rows = list(timed_rows(Side(Query(query.inputs), Terms()).run))
    data = jsontext.encode_lines(row for _, row in rows)
    content = Content(data, len(data), source_lines=array("q", [event.line or 0 for event, _ in rows]))
    [log] = query.inputs.logs
    inputs = query.inputs.only([Log(log.source, content, log.lane, log.renamed)])
    inputs.sources = query.inputs.sources
    return Query(inputs, query.selections)
