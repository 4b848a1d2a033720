"""A finding about trouble that raised nothing. It never changes the verdict."""

from collections.abc import Callable, Sequence
from typing import Any

from runlane.diagnose.findings import LOOP, Finding
from runlane.model.values import spelled_arguments
from runlane.run.table import RunTable

CUT, BAD_CALL, SUSPECT_RESULT, CACHE_MISS, CONTEXT = "cut", "bad_call", "suspect_result", "cache_miss", "context"
WARNINGS = (CUT, BAD_CALL, SUSPECT_RESULT, CACHE_MISS, CONTEXT, LOOP)


class WarningFinding(Finding):
    """Whatever needs text from the log is given as a function, and is fetched only if it is shown."""

    __slots__ = ("_quote", "_reason", "evidence", "extra_usd", "spent")

    def __init__(
        self,
        table: RunTable,
        row: int,
        kind: str,
        reason: str | Callable[[], str],
        spent: Sequence[int] | None = None,
        quote: Callable[[], Any] | None = None,
        evidence: Sequence[int] = (),
    ) -> None:
        super().__init__(table, row, kind)
        self._reason, self._quote = reason, quote
        #: The rows whose time and money it took.
        self.spent = [row] if spent is None else spent
        #: The other rows that show it, besides those in `spent` and `repeats`.
        self.evidence = evidence
        #: An estimate of what it added to the price of calls that were needed anyway. None if that has no price.
        self.extra_usd: float | None = 0.0

    @property
    def reason(self) -> str:
        """The evidence in a sentence, which holds figures and names but no logged text."""
        if not isinstance(self._reason, str):
            self._reason = self._reason()
        return self._reason

    @property
    def detail(self) -> str:
        """The reason, and any result or arguments that show it."""
        return self.masked_detail(lambda value: value)

    def masked_detail(self, mask: Callable[[Any], Any]) -> str:
        """The quoted value is masked whole, before it is cut to a line."""
        quoted = self._quote and self._quote()
        return f"{mask(self.reason)}: {spelled_arguments(mask(quoted))}" if quoted else str(mask(self.reason))
