"""Which sessions a file that gave no row may have belonged to, such as that of a worker that died at once."""

import os
from collections import defaultdict
from functools import cached_property

from runlane import formats
from runlane.model.times import SECOND
from runlane.run.sessions import Session
from runlane.run.table import RunTable

#: A worker may make its file this long before its run's first row, or after the last.
_SLACK_NS = 60 * SECOND


class Rowless:
    def __init__(self, table: RunTable) -> None:
        self._table = table

    def suspects(self, file: str) -> list[Session]:
        """In the file's folder, the sessions that were at work when it was written, and the last of the log that was
        written nearest to then. A folder with no other log stands for all folders."""
        table, written = self._table, self._written.get(file)
        near = self._by_folder.get(os.path.dirname(file)) or list(table.text.files())
        gaps = {each: abs(time - written) if written and (time := self._written.get(each)) else 0 for each in near}
        least = min(gaps.values(), default=0)

        def is_suspect(session: Session) -> bool:
            row = session.rows[-1]
            if (own := table.text.file(row)) not in gaps:
                return False
            if table.text.format(row) in formats.OWN_FILES:
                # An agent's empty transcript is a session that never began, and takes nothing from the others.
                return bool(session.id and session.id in file)
            if written is None or session.start - _SLACK_NS <= written <= session.end + _SLACK_NS:
                return True
            return gaps[own] == least and row == self._files[own][-1]

        return list(filter(is_suspect, table.sessions))

    @cached_property
    def _files(self) -> dict[str, range]:
        return self._table.text.files()

    @cached_property
    def _written(self) -> dict[str, int]:
        return {source.name: source.stamp[0] for source in self._table.inputs.sources if source.stamp}

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in self._files:
            found[os.path.dirname(file)].append(file)
        return found
