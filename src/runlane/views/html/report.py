"""A whole run as one offline page."""

import os
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from runlane.diagnose.diagnosis import Diagnosis
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.views.html import page
from runlane.views.html.details import Spread
from runlane.views.html.limits import NoPage, refuse_too_many
from runlane.views.html.run_packs import RunPacks, embedded


class Report:
    """Secrets are masked. With `content=False`, prompts, arguments, outputs, messages and errors are left out."""

    def __init__(
        self,
        table: RunTable,
        diagnosis: Diagnosis,
        sharing: Sharing,
        spread: Spread,
        write: Callable[[Any, Iterable[bytes]], None],
        content: bool = True,
        title: str | None = None,
    ) -> None:
        refuse_too_many(selected := table.selected.count(1))
        if not selected:
            raise NoPage("no step is selected, so there is nothing to show", hint="widen the selection")
        run = RunPacks("all", table, diagnosis, sharing, content, title)
        #: How many secrets were masked, and how many steps had content cut for size.
        packs, self.masked, self.cut = embedded([run], spread)
        self._html, self._write = page.offline_page(run.title, packs.items(), "run=all"), write

    def html(self) -> str:
        return self._html

    def write(self, target: "str | os.PathLike[str] | BinaryIO") -> None:
        self._write(target, [self._html.encode()])

    def _repr_html_(self) -> str:
        return page.framed(self._html, "runlane report")
