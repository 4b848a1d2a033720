"""Which sessions a file that gave no row may have belonged to, such as that of a worker that died at once."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from runlane import formats
from runlane.engine.scan.blocks import Log
from runlane.model.times import SECOND
from runlane.run.sessions import Session
from runlane.run.table import RunTable

#: A worker may make its file this long before its run's first row, or after the last.
_SLACK_NS = 60 * SECOND


class Setting(NamedTuple):
    """Where and when such a file was written."""

    file: str
    written_ns: int | None
    #: The logs in its folder or, if there is none, all logs.
    neighbours: set[Log]
    #: Those of them that were written nearest to then, of the formats in which a run has many files.
    nearest: set[Log]

    def may_belong(self, log: Log, session_ids: Iterable[str | None]) -> bool:
        """Whether the file may belong to one of some sessions in `log`, whenever they ran."""
        # An agent's empty transcript is a session that never began, and takes nothing from the others.
        return log in self.neighbours and (not _has_own_files(log) or any(id and id in self.file for id in session_ids))


class Rowless:
    """Judges each session by itself, so that a table of only some gives the same answers for them."""

    def __init__(self, table: RunTable) -> None:
        self._table = table

    def suspects(self, file: str) -> list[Session]:
        """The neighbouring sessions that were at work when the file was written, and the last of the nearest log."""
        setting, text = self.setting(file), self._table.text
        written = setting.written_ns

        def is_suspect(session: Session) -> bool:
            if not setting.may_belong(log := text.log(row := session.rows[-1]), [session.id]):
                return False
            if _has_own_files(log) or written is None:
                return True
            was_at_work = session.start - _SLACK_NS <= written <= session.end + _SLACK_NS
            return was_at_work or (log in setting.nearest and text.is_last(row))

        return list(filter(is_suspect, self._table.sessions))

    def setting(self, file: str) -> Setting:
        written = self._written.get(file)
        near = self._by_folder.get(os.path.dirname(file)) or set().union(*self._by_folder.values())
        times = {log: self._written.get(log.name) for log in near if not _has_own_files(log)}
        gaps = {log: abs(time - written) if time and written else 0 for log, time in times.items()}
        least = min(gaps.values(), default=0)
        return Setting(file, written, near, {log for log in gaps if gaps[log] == least})

    @cached_property
    def _written(self) -> dict[str, int]:
        return {source.name: source.stamp[0] for source in self._table.inputs.sources if source.stamp}

    @cached_property
    def _by_folder(self) -> dict[str, set[Log]]:
        found = defaultdict(set)
        for log in self._table.inputs.logs:
            if log.name in self._table.extent.files:
                found[os.path.dirname(log.name)].add(log)
        return found


def _has_own_files(log: Log) -> bool:
    return log.content.format in formats.OWN_FILES
