"""Where the totals that a session reports differ from what its rows add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from runlane.model import figures
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Rows
from runlane.model.totals import Totals, add_up, money

#: `cost_usd` and the token counts, as far as a log states them.
Reported = dict[str, int | float]

_CENT_DUST = 1e-6
#: Two price lists round differently, so an estimate this close agrees.
_ESTIMATE_MARGIN = 0.01
_TOKEN_WORDS = dict(zip(TOKEN_COUNTS, ("in", "out", "cache read", "cache write")))


class Account(NamedTuple):
    """One session's two sides."""

    lane: str
    session: str | None
    reported: Reported
    #: Whether `reported` is known to include the lanes that share the session's id. Otherwise it may or may not.
    covers_subagents: bool
    add_rows: Callable[[], Totals]


class Dispute(NamedTuple):
    """A session that reports other totals than its rows add up to."""

    lane: str
    session: str | None
    reported: Reported
    totals: Totals

    @property
    def unitemised_usd(self) -> float:
        """What the session spent that no row accounts for."""
        return max(0.0, money(self.reported.get("cost_usd", 0) - self.totals.cost_usd - self.totals.estimated_usd))

    @property
    def differing(self) -> list[str]:
        """The names of the reported figures that the rows do not bear out."""
        margin = _CENT_DUST + _ESTIMATE_MARGIN * self.totals.estimated_usd
        return [name for name in self.reported if self._gap(name) > (margin if name == "cost_usd" else 0)]

    @property
    def distance(self) -> list[float]:
        """For telling which of two sets of rows is nearer to what was reported."""
        return list(map(self._gap, self.reported))

    def _gap(self, name: str) -> float:
        estimate = self.totals.estimated_usd if name == "cost_usd" else 0
        return float(abs(self.reported[name] - getattr(self.totals, name) - estimate))

    def sides(self) -> Iterator[tuple[str, str]]:
        """The reported side and the rows' side in words: for the cost, then for the tokens, where each differs."""
        differing = self.differing
        if "cost_usd" in differing:
            yield figures.usd(self.reported["cost_usd"]), " + ".join(figures.spending(self.totals)) or figures.usd(0)
        if names := [name for name in differing if name in TOKEN_COUNTS]:
            yield (
                _tokens({name: self.reported[name] for name in names}),
                _tokens({name: getattr(self.totals, name) for name in names}),
            )

    def data(self) -> dict[str, Any]:
        counted = {name: getattr(self.totals, name) for name in ("cost_usd", "estimated_usd", *TOKEN_COUNTS)}
        sides = {"reported": self.reported, "counted": counted, "differing": self.differing}
        return {"lane": self.lane, "session": self.session, **sides}


def _tokens(counts: Reported) -> str:
    return "tokens " + " / ".join(f"{number:,} {_TOKEN_WORDS[name]}" for name, number in counts.items())


def reported_by(rows: Rows, indices: Sequence[int]) -> list[Reported]:
    """What each of the rows at `indices`, which state totals, reports."""
    if not indices:
        return []
    stating = rows.take(indices)
    stating.spend = ["spent"] * len(indices)  # so that the usual rules read their figures
    names = ("cost_usd", *TOKEN_COUNTS)
    columns = [getattr(stating, name) for name in names]
    return [{name: value for name, value in zip(names, values) if value is not None} for values in zip(*columns)]


def add_reports(reports: Iterable[Reported]) -> Reported:
    """The sum of several reports, as of a session that was opened again."""
    added: Reported = {}
    for report in reports:
        added |= {name: added.get(name, 0) + value for name, value in report.items()}
    return added | ({"cost_usd": money(added["cost_usd"])} if "cost_usd" in added else {})


def disputes_among(accounts: Sequence[Account]) -> Iterator[tuple[int, Dispute]]:
    """The place of each account whose sides differ, with the dispute."""
    reporters = Counter(account.session for account in accounts if account.reported)
    subagents: dict[str | None, list[Account]] = defaultdict(list)
    for account in accounts:
        if account.session is not None and not account.reported and reporters[account.session] == 1:
            subagents[account.session].append(account)
    for place, (lane, session, reported, covers_subagents, add_rows) in enumerate(accounts):
        if not reported:
            continue
        dispute = Dispute(lane, session, reported, add_rows())
        if session in subagents:
            whole = dispute._replace(totals=add_up([dispute.totals, *(each.add_rows() for each in subagents[session])]))
            dispute = whole if covers_subagents or whole.distance < dispute.distance else dispute
        if dispute.differing:
            yield place, dispute
