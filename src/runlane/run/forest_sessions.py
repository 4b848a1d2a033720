"""Which rows belong together."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Event
from runlane.model.times import MS
from runlane.model.totals import MONEY, Totals, add_up, totals_of_alike

CENT_DUST = 1e-6
TOTALLED = ("is_call", "failed", "status", "unpriced", *MONEY, *TOKEN_COUNTS)


def totals_of(events: Iterable[Event]) -> Totals:
    return add_up(
        totals_of_alike(
            (e.kind, e.tool, e.model, e.status),
            1,
            e.amount_usd or 0,
            e.estimated_usd or 0,
            bool(e.unpriced),
            [getattr(e, name) or 0 for name in TOKEN_COUNTS],
        )
        for e in events
    )


class Session:
    """A lane's rows with one session value, in time order. Where they have none, each `session_open` starts one."""

    def __init__(self, lane: str, id: str | None, ordinal: int = 1) -> None:
        self.lane, self.id, self.ordinal = lane, id, ordinal
        self.events: list[Event] = []

    @property
    def name(self) -> str:
        name = self.id or (self.lane if self.ordinal == 1 else f"{self.lane} #{self.ordinal}")
        return name if name.startswith("session-") else f"session-{name}"

    @cached_property
    def closing(self) -> Event | None:
        return next((event for event in reversed(self.events) if event.kind == rules.CLOSING), None)

    @cached_property
    def start_ns(self) -> int | None:
        return min((start for event in self.events if (start := event.start_ns) is not None), default=None)

    @cached_property
    def end_ns(self) -> int | None:
        return max((end for event in self.events if (end := event.end_ns) is not None), default=None)

    @property
    def duration_ms(self) -> float | None:
        """Never a sum, as rows overlap and nest."""
        if self.closing and self.closing.duration_ms is not None:
            return self.closing.duration_ms
        return span_ms(self.start_ns, self.end_ns, (event.start_ns is None for event in self.events))

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self.events)

    @property
    def disputed_usd(self) -> float | None:
        """The total that the closing row reports, if the rows add up to something else."""
        reported = self.closing.amount_usd if self.closing else None
        return reported if reported is not None and disagree(reported, self.totals.cost_usd) else None


def span_ms(start_ns: int | None, end_ns: int | None, untimed: Iterable[object]) -> float | None:
    """How long some rows lasted. One time among rows that are `untimed` says when, and not how long."""
    if start_ns is None or end_ns is None or (start_ns == end_ns and any(untimed)):
        return None
    return (end_ns - start_ns) / MS


def disagree(reported_usd: float, added_usd: float) -> bool:
    return abs(reported_usd - added_usd) > CENT_DUST


def starts_session(session: str | None, kind: str | None) -> bool:
    """Where rows name no session, each opening row starts one."""
    return session is None and kind == rules.OPENING


def sessions_of(events: Iterable[Event]) -> list[Session]:
    """For each of `events`, which are in time order, its session."""
    current: dict[tuple[str, str | None], Session] = {}
    unnamed: Counter[str] = Counter()
    found = []
    for event in events:
        lane, name = key = event.lane, event.session
        session = current.get(key)
        if session is None or starts_session(name, event.kind):
            unnamed[lane] += name is None
            session = current[key] = Session(lane, name, unnamed[lane])
        session.events.append(event)
        found.append(session)
    return found
