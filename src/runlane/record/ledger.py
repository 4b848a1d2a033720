"""What a logger's steps have cost, added up exactly and by the same rules as every reader."""

from collections.abc import Iterable
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from importlib import import_module

from runlane.model import aliases
from runlane.model.columns import Columns, Reading
from runlane.model.fields import ObjectFields
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder
from runlane.record.values import plain

_EXACT = Context(prec=MAX_PREC)  # the program may have lowered the precision of its own
_READING = Reading()


def total(amounts: Iterable[Decimal | float | None]) -> Decimal:
    """A float counts as the decimal that it is logged as, so three times 0.10 is 0.30."""
    return reduce(_EXACT.add, (Decimal(str(amount)) for amount in amounts if amount), Decimal(0))


def costs(rows: list[Row]) -> list[float | None]:
    """None where a row has no cost, or a negative one: nothing may raise the budget."""
    spent = Columns(ObjectFields(rows), len(rows), _READING, "").cost_usd
    return [None if usd is None or usd < 0 else usd for usd in spent]


def cost_fields(fields: Row) -> Row:
    """All that decides the cost of a step that is still open."""
    return {key: plain(fields.get(key)) for key in (*aliases.COST, "kind") if key in fields}


class Ledger:
    """Construct and use it under the recorder's lock."""

    def __init__(self, recorder: Recorder, resumed: bool) -> None:
        self._recorder = recorder
        self._ended = Decimal(0)
        self.earlier_calls = 0
        if resumed or recorder.has_written:
            amounts, self.earlier_calls = import_module("runlane.resume").earlier_use(recorder, resumed)
            self._ended = total(amounts)
        recorder.watchers.append(self._add)

    def spent(self) -> Decimal:
        """Including what the open steps have cost or reserved so far."""
        open_costs = costs([cost_fields(step.fields) for step in self._recorder.open_steps.copy()])
        return total([self._ended, *open_costs])

    def _add(self, row: Row) -> None:
        if not row.keys().isdisjoint(aliases.COST):
            self._ended = total([self._ended, *costs([row])])
