"""A run as a page may show it."""

from collections import defaultdict
from functools import cached_property

from runlane.diagnose.diagnosis import Diagnosis
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames


class ShownRun:
    """What every pack of one run is made from. Only the selected rows of `diagnosis.runs` may show their content."""

    def __init__(self, id: str, table: RunTable, diagnosis: Diagnosis, sharing: Sharing, content: bool) -> None:
        self.id, self.table, self.diagnosis, self.sharing, self.content = id, table, diagnosis, sharing, content
        self.sessions = [session for run in diagnosis.runs for session in run.sessions]
        self.names = PageNames(sharing.name, content, table.file_lanes)

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.table, (doubt.file for doubt in self.diagnosis.doubts), self.sessions)

    @cached_property
    def asked(self) -> dict[int, list[int]]:
        """The selected tool calls of each model call in a transcript, where they are the rows that follow it."""
        table, found = self.table, defaultdict(list)
        for session in self.sessions:
            if session.has_kind("message") and session.has_kind("model_call"):
                call = None
                for row in sorted(session.rows, key=table.text.line):
                    shape = table.shapes[row]
                    if shape.kind == "model_call" or (shape.kind, shape.logged_name) == ("message", "user"):
                        call = row
                    elif shape.kind == "tool_call" and call is not None and table.selected[row]:
                        found[call].append(row)
        return {row: tools for row, tools in found.items() if table.shapes[row].kind == "model_call"}
