"""One run, or a list of runs, as one offline page."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

from runlane.conversation.threads import MESSAGE
from runlane.diagnose.diagnosis import Diagnosis, Run
from runlane.diagnose.run_ids import run_ids
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.trends.entries import RunEntry
from runlane.views.html import page
from runlane.views.html.details import Spread
from runlane.views.html.limits import NoPage, refuse_too_many
from runlane.views.html.list.offline import OfflineList, is_in_part
from runlane.views.html.list.packs import ListPacks
from runlane.views.html.run_packs import RunPacks, embedded


class Report:
    """Secrets are masked. With `content=False`, prompts, arguments, outputs, messages and errors are left out.

    `entries` gives the runs as `runlane list` has them.
    """

    def __init__(
        self,
        table: RunTable,
        diagnosis: Diagnosis,
        entries: Callable[[], Sequence[RunEntry]],
        sharing: Sharing,
        spread: Spread,
        write: Callable[[Any, Iterable[bytes]], None],
        content: bool = True,
        title: str | None = None,
    ) -> None:
        refuse_too_many(selected := table.selected.count(1))
        if not selected:
            raise NoPage("no step is selected, so there is nothing to show", hint="widen the selection")
        if len(diagnosis.runs) > 1:
            listed = OfflineList(table, diagnosis, entries(), sharing, content, title)
            #: How many secrets were masked, and how many steps had content cut for size.
            packs, self.masked, self.cut = embedded(listed.runs, spread)
            self._html = page.offline_page(listed.title, packs | listed.packed(self.masked))
        else:
            id = run_ids(diagnosis.runs[0])[0]
            if content and not title and _is_conversation(diagnosis.runs[0]) and not is_in_part(diagnosis.runs[0]):
                title = ListPacks(entries(), None, sharing).titles()[id]
            run = RunPacks(id, table, diagnosis, sharing, content, title)
            packs, self.masked, self.cut = embedded([run], spread)
            self._html = page.offline_page(run.title, packs, f"run={id}")
        self._write = write

    def html(self) -> str:
        return self._html

    def write(self, target: "str | os.PathLike[str] | BinaryIO") -> None:
        self._write(target, [self._html.encode()])

    def _repr_html_(self) -> str:
        return page.framed(self._html, "runlane report")


def _is_conversation(run: Run) -> bool:
    """Then its first prompt says more than its file, which a tool has named."""
    table = run.table
    talking = set(map(table.session_of.__getitem__, table.conversations.exchanges))
    return any(session.has_kind(MESSAGE) or session in talking for session in run.sessions)
