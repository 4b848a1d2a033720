"""Which rows a question is about."""

import math
import time
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo

import msgspec

from runlane.engine.select.conditions import All, Between, Condition, Either, Failed, Grep, Like, joined
from runlane.model.errors import RunlaneError
from runlane.model.rules import STATUSES
from runlane.model.times import Clock, parse_span

Names = str | int | Iterable[str | int] | None
Moment = str | float | datetime | None

NAMED = ("lane", "session", "kind", "tool", "model", "status")


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """A row is selected if it meets every part that is given. Several names for one part are alternatives."""

    lane: Names = None
    session: Names = None
    kind: Names = None
    tool: Names = None
    model: Names = None
    status: Names = None
    errors: bool = False
    since: Moment = None
    until: Moment = None
    grep: str | None = None
    where: str | None = None

    def condition(self, zone: tzinfo | None, run_start: Callable[[], int]) -> Condition | None:
        terms: list[Condition] = []
        for concept in NAMED:
            if likes := [_like(concept, str(name)) for name in _listed(getattr(self, concept))]:
                terms.append(joined(Either, [*likes]))
        if self.errors:
            terms.append(Failed())
        if self.since is not None or self.until is not None:
            since = -math.inf if self.since is None else _instant("since", self.since, zone, run_start)
            until = math.inf if self.until is None else _instant("until", self.until, zone, run_start)
            terms.append(Between(since, until))
        if self.where is not None:
            from runlane.engine.select.where import parse_where

            terms.append(parse_where(self.where))
        if self.grep:
            terms.append(Grep(self.grep))
        return joined(All, terms) if terms else None


def _listed(names: Names) -> Iterable[str | int]:
    return [names] if isinstance(names, (str, int)) else names or ()


def _like(concept: str, pattern: str) -> Like:
    like = Like(concept, pattern)
    if concept == "status" and not any(map(like.fits, STATUSES)):
        raise RunlaneError(f'"{pattern}" is not a status', hint=f"use one of: {', '.join(STATUSES)}")
    return like


def _instant(flag: str, moment: str | float | datetime, zone: tzinfo | None, run_start: Callable[[], int]) -> int:
    text = moment.isoformat() if isinstance(moment, datetime) else str(moment).strip()
    if text.startswith("+"):
        offset = parse_span(f"{text[1:]}s" if text[-1].isdigit() else text[1:])
        found = None if offset is None else run_start() + offset
    elif (ago := parse_span(text.removesuffix("ago"))) is not None:
        found = time.time_ns() - ago
    else:
        found = Clock(zone).read([text])[0]
    if found is None:
        hint = "give 2026-05-24T16:03, epoch seconds, +1.2s (into the run) or 10m (ago)"
        raise RunlaneError(f'--{flag}: "{text}" is not a time', hint=hint)
    return found
