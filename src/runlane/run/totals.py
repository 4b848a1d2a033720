"""Where a run's money went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from math import fsum
from operator import attrgetter

import msgspec

from runlane.diagnose.findings import LOOP, Finding
from runlane.model import rules
from runlane.model.totals import MONEY, Totals, money
from runlane.run.build import Trait
from runlane.run.sessions import disagree
from runlane.run.table import Strand, Table, gather

BY = ("lane", "model", "tool")
_LIKENESS = attrgetter("lane", "kind", "tool", "model", "status", "unpriced", "unselected")
#: Of some rows that are alike: how many they are, their logged amount and their estimate.
_Figures = tuple[int, float, float]


class Spending(msgspec.Struct):
    """Totals of events, calls and money. Tokens and percentiles are not worked out."""

    total: Totals
    #: For each of `BY`, the totals of each name that has money, costliest first.
    by: dict[str, dict[str, Totals]]
    #: How often each tool was called, and "model" for the calls that name none.
    calls: Counter[str] = msgspec.field(default_factory=Counter)


def spending(table: Table, strands: Sequence[Strand]) -> Spending:
    """Of the selected rows."""
    total, calls = Totals(), Counter[str]()
    by: dict[str, dict[str, Totals]] = {concept: defaultdict(Totals) for concept in BY}
    for trait, figures in _sums(table, (strand.rows for strand in strands)):
        if not trait.unselected:
            _add(total, trait, figures)
            if rules.is_call(trait.kind, trait.tool, trait.model, trait.status):
                calls[trait.tool or "model"] += figures[0]
            for concept in BY:
                if name := getattr(trait, concept):
                    _add(by[concept][name], trait, figures)
    return Spending(_rounded(total), {concept: _costliest(groups) for concept, groups in by.items()}, calls)


def took(table: Table, findings: Iterable[Finding]) -> tuple[int, Totals]:
    """The time and the money that went into some findings: whole failed tries, and a loop's calls after its first."""
    tops = set(chain.from_iterable(each.repeats[1:] if each.kind == LOOP else (each.top,) for each in findings))
    below: set[int] = set()
    waiting = [child for row in tops & table.children.keys() for child in table.children[row]]
    while waiting:
        if (row := waiting.pop()) not in below:
            below.add(row)
            waiting += table.children.get(row, ())
    total = Totals()
    for trait, figures in _sums(table, [sorted(tops | below)]):
        _add(total, trait, figures)
    return sum(table.ends[row] - table.starts[row] for row in tops - below), _rounded(total)


def disputed(table: Table, strands: Sequence[Strand]) -> Iterator[tuple[int, float, float]]:
    """Each closing row whose total is not what its session's rows add up to: the row, its figure and theirs."""
    for strand in strands:
        if strand.ending is not None and table.amounts and (reported := table.amounts[strand.ending]):
            total = Totals()
            for trait, figures in _sums(table, [strand.rows]):
                _add(total, trait, figures)
            if table.traits[strand.ending].kind == rules.CLOSING and disagree(reported, total.cost_usd):
                yield strand.ending, reported, money(total.cost_usd)


def has_money(totals: Totals) -> bool:
    return any((totals.cost_usd, totals.attempted_usd, totals.estimated_usd, totals.unpriced_calls))


def _sums(table: Table, groups: Iterable[Sequence[int]]) -> Iterator[tuple[Trait, _Figures]]:
    """Rows that differ only in session or block are added together."""
    counts: Counter[Trait] = Counter()
    amounts: dict[Trait, float] = defaultdict(float)
    estimates: dict[Trait, float] = defaultdict(float)
    for rows in groups:
        traits = gather(table.traits, rows)
        counts.update(traits)
        for sums, column in ((amounts, table.amounts), (estimates, table.estimates)):
            if column:
                for trait, usd in zip(traits, gather(column, rows)):
                    sums[trait] += usd
    alike: dict[object, list[Trait]] = defaultdict(list)
    for trait, key in zip(counts, map(_LIKENESS, counts)):
        alike[key].append(trait)
    for same in alike.values():
        amount, estimate = (fsum(map(sums.get, same, repeat(0.0))) for sums in (amounts, estimates))
        yield same[0], (sum(map(counts.__getitem__, same)), amount, estimate)


def _add(totals: Totals, trait: Trait, figures: _Figures) -> None:
    count, amount, estimate = figures
    totals.events += count
    totals.calls += count * rules.is_call(trait.kind, trait.tool, trait.model, trait.status)
    if (spend := rules.spend(trait.kind, trait.status)) == "spent":
        totals.cost_usd += amount
        totals.estimated_usd += estimate
        totals.unpriced_calls += count if trait.unpriced else 0
    elif spend == "attempted":
        totals.attempted_usd += amount


def _rounded(totals: Totals) -> Totals:
    return msgspec.structs.replace(totals, **{name: money(getattr(totals, name)) for name in MONEY})


def _costliest(groups: dict[str, Totals]) -> dict[str, Totals]:
    ordered = sorted(groups.items(), key=lambda item: (-item[1].cost_usd - item[1].estimated_usd, item[0]))
    return {name: _rounded(totals) for name, totals in ordered if has_money(totals)}
