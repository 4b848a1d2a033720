"""What a logger's steps have cost, added up exactly and by the same rules as every reader."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from itertools import compress, islice
from typing import TYPE_CHECKING

from runlane.model import aliases, rules
from runlane.model.columns import Columns, Reading
from runlane.model.fields import ObjectFields
from runlane.model.loose import mapping
from runlane.model.prices import Prices
from runlane.model.values import number
from runlane.record.fields import RESUME_KEY
from runlane.record.open_steps import Row
from runlane.record.own_log import read_own_log
from runlane.record.recorder import Recorder
from runlane.record.spend import stated_usage
from runlane.record.values import plain

if TYPE_CHECKING:
    from runlane.record.step_state import StepState

_EXACT = Context(prec=MAX_PREC)  # the program may have lowered the precision of its own
_READING = Reading()
_PRICED_BY = (*aliases.RECORDED_COST, *aliases.MODEL)
_ESTIMATE_PLACES = 12
#: In a row's notes for resume: what captured calls, whose rows are in another log, have added since the last such note.
_CAPTURED_USD = "captured_usd"
_HOW_TO_PRICE = "pass prices= to the Guard, or set step.cost_usd"
_HOW_TO_METER = "make the reply its step's output, with include_usage for an OpenAI stream, or set step.cost_usd"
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


def _earlier_rows(recorder: Recorder, resumed: bool) -> Iterator[Row]:
    """For a new guard: the rows of its logger that the log already holds, and those of earlier attempts."""
    own_id = recorder.every_row["run_id"]
    rows = (row for _, row in read_own_log(recorder.log) if isinstance(row, dict))
    return (row for row in rows if row.get("status") != rules.RUNNING and (resumed or row.get("run_id") == own_id))


class Ledger:
    """Construct and use it under the recorder's lock."""

    def __init__(self, recorder: Recorder, resumed: bool, prices: Prices) -> None:
        self._recorder = recorder
        self.prices = prices
        self._ended = Decimal(0)
        # By span id, since a later row may state what these calls cost.
        self._estimates: dict[str | None, float] = {}
        self._unpriced: dict[str | None, tuple[str, str]] = {}
        #: The captured calls that are yet to be charged, and by response id, those that no row of the log has stated.
        self._captured: deque[Row] = deque()
        self._unstated: dict[str, list[str]] = {}
        #: By span id, all the ledgers that were charged for a call; and the calls that another's log has since claimed.
        self._sharers: dict[str, Collection[Ledger]] = {}
        self._claimed: deque[str] = deque()
        self._captured_usd: dict[str, float] = {}
        self._unnoted = Decimal(0)
        self.earlier_calls = 0
        own_id = recorder.every_row["run_id"]
        earlier = _earlier_rows(recorder, resumed) if resumed or recorder.has_written else iter(())
        while block := list(islice(earlier, 1000)):
            self._charge(block)
            self._ended = total([self._ended, *(number(mapping(row, RESUME_KEY).get(_CAPTURED_USD)) for row in block)])
            self.earlier_calls += sum(row.get("run_id") != own_id and row.get("guarded") is True for row in block)
        recorder.watchers.append(self._add)
        self._open: dict[StepState, Decimal] = {}
        self._open_total = Decimal(0)
        for step in recorder.open_steps.copy():
            self.reprice(step)

    @property
    def unpriced(self) -> tuple[str, str] | None:
        """Why the spend is not known and what to do, once a model has answered at a cost that nothing tells."""
        self._charge_captured()
        return next(iter(self._unpriced.values()), None)

    def spent(self) -> Decimal:
        """Including what the open steps have cost or reserved so far."""
        self._charge_captured()
        return _EXACT.add(self._ended, self._open_total)

    def note_captured(self, call: Row, sharers: "Collection[Ledger]") -> None:
        """Take in a model call that was captured inside one of the logger's steps. This alone needs no lock.

        If it may have been that of any of `sharers`, each is charged until the log of one states the call.
        """
        if self._recorder.loaded_model_calls().has_response(call.get("response_id")):
            return
        self._captured.append(call)
        if len(sharers) > 1:
            self._sharers[call["span_id"]] = sharers

    def reprice(self, step: "StepState") -> None:
        """Call this when `step` has begun, has ended or was given a cost, so that no call has to price every step."""
        self._open_total = _EXACT.subtract(self._open_total, self._open.pop(step, 0))
        if step in self._recorder.open_steps and any(key in step.fields for key in aliases.RECORDED_COST):
            usd = self._open[step] = total(costs([cost_fields(step.fields)]))
            self._open_total = _EXACT.add(self._open_total, usd)
        if not self._open:
            self._open_total = Decimal(0)  # sheds the decimal places of amounts that are gone

    def _add(self, row: Row) -> None:
        self._charge_captured()
        if not row.keys().isdisjoint(_PRICED_BY):
            self._charge([row])
            self._refund(row.get(aliases.STANDS_FOR) or self._same_response(row))
        if self._unnoted:
            row[RESUME_KEY] = {**mapping(row, RESUME_KEY), _CAPTURED_USD: float(self._unnoted)}
            self._unnoted = Decimal(0)

    def _charge_captured(self) -> None:
        while self._captured:
            self._charge([call := self._captured.popleft()])
            usd = self._captured_usd[call["span_id"]] = self._estimates.get(call["span_id"], 0)
            self._unnoted = total([self._unnoted, usd])
            if response_id := call.get("response_id"):
                self._unstated.setdefault(response_id, []).append(call["span_id"])
        while self._claimed:
            self._sharers.pop(span_id := self._claimed.popleft(), None)
            self._refund([span_id])

    def _same_response(self, row: Row) -> list[str]:
        """The id of the captured call, if any, whose reply this row holds and is charged for."""
        calls = self._unstated.get(str(row.get("response_id")))
        return [calls.pop()] if calls and stated_usage(row) else []

    def _charge(self, rows: list[Row]) -> None:
        read = Columns(ObjectFields(rows), len(rows), Reading(prices=self.prices), "")
        estimates = [usd and round(usd, _ESTIMATE_PLACES) for usd in read.estimated_usd]
        self._estimates.update(compress(zip(read.id, estimates), estimates))
        self._ended = total([self._ended, *read.cost_usd, *estimates])
        for index in compress(range(len(rows)), read.unpriced):
            model, span_id = read.model[index], read.id[index]
            if read.output_tokens[index] is not None or read.input_tokens[index] is not None:
                self._unpriced[span_id] = f"{model} has no price", _HOW_TO_PRICE
            elif read.status[index] == rules.OK or read.output[index]:  # one with no answer may be tried again
                self._unpriced[span_id] = f"a call to {model} states no tokens", _HOW_TO_METER
        self._refund((*read.paid_for, *read.counted_for))

    def _refund(self, span_ids: Iterable[str]) -> None:
        """Take back the estimates for calls that another row is charged for."""
        for span_id in span_ids:
            self._unpriced.pop(span_id, None)
            self._ended = _EXACT.subtract(self._ended, total([self._estimates.pop(span_id, None)]))
            self._unnoted = total([self._unnoted, -self._captured_usd.pop(span_id, 0)])
            for ledger in self._sharers.pop(span_id, ()):
                ledger._claimed.append(span_id)
