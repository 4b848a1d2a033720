"""What a logger's steps have cost, added up exactly and by the same rules as every reader."""

from collections.abc import Iterable
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING

from runlane.model import aliases, rules
from runlane.model.columns import Columns, Reading
from runlane.model.fields import ObjectFields
from runlane.record.open_steps import Row
from runlane.record.own_log import read_own_log
from runlane.record.recorder import Recorder
from runlane.record.values import plain

if TYPE_CHECKING:
    from runlane.record.step_state import StepState

_EXACT = Context(prec=MAX_PREC)  # the program may have lowered the precision of its own
_READING = Reading()
_ANY_STEP = {"name": "step", "started_at": 0, "duration_ms": 0, "run_id": "run", "span_id": "span"}


def total(amounts: Iterable[Decimal | float | None]) -> Decimal:
    """A float counts as the decimal that it is logged as, so three times 0.10 is 0.30."""
    return reduce(_EXACT.add, (Decimal(str(amount)) for amount in amounts if amount), Decimal(0))


def costs(rows: list[Row]) -> list[float | None]:
    """What each row spent, or None if it has no usable cost."""
    return Columns(ObjectFields(rows), len(rows), _READING, "").cost_usd


def cost_fields(fields: Row) -> Row:
    """A row that costs what an open step with these fields does."""
    return _ANY_STEP | {key: plain(fields.get(key)) for key in (*aliases.RECORDED_COST, "kind") if key in fields}


def _earlier_use(recorder: Recorder, resumed: bool) -> tuple[list[float | None], int]:
    """For a new guard: the costs that the log already holds, and how many calls earlier attempts made."""
    own_id, amounts, calls = recorder.every_row["run_id"], [], 0
    rows = (row for _, row in read_own_log(recorder.log) if isinstance(row, dict))
    counted = (row for row in rows if row.get("status") != rules.RUNNING and (resumed or row.get("run_id") == own_id))
    while block := list(islice(counted, 1000)):
        amounts += costs(block)
        calls += sum(row.get("run_id") != own_id and row.get("guarded") is True for row in block)
    return amounts, calls


class Ledger:
    """Construct and use it under the recorder's lock."""

    def __init__(self, recorder: Recorder, resumed: bool) -> None:
        self._recorder = recorder
        self._ended = Decimal(0)
        self.earlier_calls = 0
        if resumed or recorder.has_written:
            amounts, self.earlier_calls = _earlier_use(recorder, resumed)
            self._ended = total(amounts)
        recorder.watchers.append(self._add)
        self._open: dict[StepState, Decimal] = {}
        self._open_total = Decimal(0)
        for step in recorder.open_steps.copy():
            self.reprice(step)

    def spent(self) -> Decimal:
        """Including what the open steps have cost or reserved so far."""
        return _EXACT.add(self._ended, self._open_total)

    def reprice(self, step: "StepState") -> None:
        """Call this when `step` has begun, has ended or was given a cost, so that no call has to price every step."""
        self._open_total = _EXACT.subtract(self._open_total, self._open.pop(step, 0))
        if step in self._recorder.open_steps and any(key in step.fields for key in aliases.RECORDED_COST):
            usd = self._open[step] = total(costs([cost_fields(step.fields)]))
            self._open_total = _EXACT.add(self._open_total, usd)
        if not self._open:
            self._open_total = Decimal(0)  # sheds the decimal places of amounts that are gone

    def _add(self, row: Row) -> None:
        if not row.keys().isdisjoint(aliases.RECORDED_COST):
            self._ended = total([self._ended, *costs([row])])
