"""What a diagnosis says went wrong."""

from collections.abc import Sequence

from runlane.model.endings import Mark
from runlane.run.step import Step
from runlane.run.table import RunTable

#: With `interrupted`, `denied` and `cancelled`, which are statuses too, these are the kinds of finding.
FAILED, HANDLED, RECOVERED, LOOP = "failed", "handled", "recovered", "loop"


class Finding(Step):
    """Something that went wrong, at the deepest step that shows it."""

    __slots__ = ("ending", "fatal", "kind", "repeats", "retry", "top")

    def __init__(self, table: RunTable, row: int, kind: str, fatal: bool = False) -> None:
        self.table, self.row, self.kind, self.fatal = table, row, kind, fatal
        #: The last row that it was passed up to, or else its own.
        self.top = row
        #: The row of the call that made up for a recovered failure.
        self.retry: int | None = None
        #: The rows of a loop's calls, this one first.
        self.repeats: Sequence[int] = ()
        #: How its process ended, if that was because of this.
        self.ending: Mark | None = None

    @property
    def exit_status(self) -> int | None:
        return self.ending.exit_status if self.ending else None
