"""A snapshot in the form of a log, for the gate, which goes by ids and times."""

from array import array
from collections.abc import Iterator
from typing import Any

from runlane.compare.baseline import header_of, restore
from runlane.compare.content import DiffOptions
from runlane.compare.ordered_tree import Branch
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Content, Log
from runlane.model import jsontext
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable


def as_log(table: RunTable) -> Inputs:
    """The snapshot in `table` with made-up ids and times that keep its shape. Each row still cites its own line."""
    header, [log] = header_of(table), table.inputs.logs
    run = restore(table, DiffOptions(), Sharing(table.inputs, enabled=False))
    made_up = dict(_ids_and_times(table, run))
    rows = []
    for event, added in zip(table.text.events(made_up), made_up.values()):
        row = event.row
        row.pop("pairs_as", None)
        fields = row.pop("fields", None)
        rows.append((fields if isinstance(fields, dict) else {}) | row | added)
    data = jsontext.encode_lines(rows)
    content = Content(data, len(data), source_lines=array("q", map(table.text.line, made_up)))
    inputs = Inputs(table.inputs.options, [Log(log.source, content, log.lane, log.renamed)])
    inputs.sources = table.inputs.sources
    if header and header.damaged_lines:
        inputs.notices.damage(log.name, 1, "the run of this snapshot was damaged", header.damaged_lines)
    return inputs


def _ids_and_times(table: RunTable, run: Branch) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each step's row, and the fields to add to it. A second passes as each branch begins, and as it ends."""
    starts: dict[Branch, int] = {}
    ends: dict[Branch, int] = {}
    found = []
    # A branch, the one that it is a child of, the step that it lies under, and its session.
    waiting = [(run, run, run, run)]
    while waiting:
        branch, _, parent, session = waiting[-1]
        if branch in starts:
            ends[waiting.pop()[0]] = len(starts) + len(ends)
            continue
        starts[branch] = len(starts) + len(ends)
        found.append(waiting[-1])
        if branch.row is not None:
            parent = branch
        elif not branch.key:
            session = branch
        waiting += [(each, branch, parent, session) for each in reversed((*branch.children, *branch.lanes))]
    for step, holder, parent, session in found:
        if step.row is not None:
            start, end = starts[step], ends[holder.children[min(step.last_overlap, len(holder.children) - 1)]]
            added = {"name": step.name, "run_id": starts[session], "span_id": start, "started_at": start}
            if parent.row is not None:
                added["parent_span_id"] = starts[parent]
            # With a duration a row is a step, and is called by its name. Most kinds would then be tool calls too.
            if table.shapes[step.row].tool or step.name != table.shapes[step.row].name:
                added["duration_ms"] = 1000 * (end - start)
            yield step.row, added
