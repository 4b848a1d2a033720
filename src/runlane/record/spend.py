"""What a row says was spent, and whether that is only the spend of model calls that other rows have counted."""

import math
from collections.abc import Collection
from functools import cached_property

from runlane.messages.message import Usage
from runlane.messages.usage import read_usage, usage_fields
from runlane.model import aliases
from runlane.model.columns import Columns, Reading
from runlane.model.fields import ObjectFields
from runlane.model.loose import first, non_negative, string
from runlane.model.prices import Prices
from runlane.record.open_steps import Row

#: How far a program's own sum may lie from the list price, and still be known for that price.
_ROUNDING = 0.02
_PRICE_TERMS = (*aliases.PROVIDER, *aliases.SPEED, *aliases.SERVICE_TIER, aliases.SIDE_CALLS)


class Spend:
    """The tokens and the cost of one row."""

    def __init__(self, row: Row) -> None:
        usage = stated_usage(row) or Usage()
        self.span_id: str = row["span_id"]
        self.response_id, self.model = string(row.get("response_id")), string(first(row, *aliases.MODEL))
        self.started_at: float | None = row.get("started_at")
        self.duration_ms: float = row.get("duration_ms", 0) if "started_at" in row else 0
        self.fresh, self.output = usage.input_tokens or 0, usage.output_tokens or 0
        self.cached = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        self.whole_input = self.fresh + sum(self.cached)
        self._priced_by = usage_fields(usage) | {key: row[key] for key in _PRICE_TERMS if key in row}
        self.usd = non_negative(first(row, *aliases.RECORDED_COST))
        #: Whether this row or another states what the call cost.
        self.is_paid = self.usd is not None

    @property
    def has_tokens(self) -> bool:
        return bool(self.whole_input or self.output)

    def has_tokens_of(self, calls: "Collection[Spend]") -> bool:
        """Whether each count that the row states is that of the calls. Layers differ in what they say of the cache."""
        return _have_tokens_of([self], calls)

    def is_stated_by(self, rows: "Collection[Spend]") -> bool:
        """Whether the counts of `rows` add up to this call's."""
        return _have_tokens_of(rows, [self])

    def is_brief_beside(self, call: "Spend") -> bool:
        """Whether the row was over too soon to have made such a call itself."""
        return self.duration_ms < max(1, call.duration_ms / 10)

    def names_model_of(self, calls: "Collection[Spend]") -> bool:
        """A reply adds a date to the name that was asked for."""
        return bool(self.model) and any((call.model or "").startswith(str(self.model)) for call in calls)

    @cached_property
    def prices(self) -> tuple[float, float]:
        """The list price, and the plain one of input and output alone, as programs often work it out. 0 if unlisted."""
        listed = estimated_usd(Prices(), self.model or "", self._priced_by)
        return listed or 0, Prices().estimate(self.model or "", None, self.whole_input, self.output, 0, 0) or 0


def estimated_usd(prices: Prices, model: str, fields: Row) -> float | None:
    """The price that readers give a call to `model` whose row has these fields, or None if they give it none."""
    row = {"kind": "model_call", "model": model, "input_tokens": 0, **fields}
    usd: float | None = Columns(ObjectFields([row]), 1, Reading(prices=prices), "").estimated_usd[0]
    return usd


def with_side_calls(row: Row) -> Row:
    """`row`, with the side calls of a provider's `usage` that the program has put on it."""
    usage = stated_usage(row)
    return {**row, aliases.SIDE_CALLS: usage.side_calls} if usage and usage.side_calls else row


def token_count(rows: Collection[Spend]) -> int:
    return sum(row.whole_input + row.output for row in rows)


def _have_tokens_of(rows: Collection[Spend], calls: Collection[Spend]) -> bool:
    whole_input, output = sum(row.whole_input for row in rows), sum(row.output for row in rows)
    inputs = 0, sum(call.fresh for call in calls), sum(call.whole_input for call in calls)
    outputs = 0, sum(call.output for call in calls)
    return bool(whole_input or output) and whole_input in inputs and output in outputs


def is_price_of(usd: float | None, calls: Collection[Spend]) -> bool:
    if not usd:
        return False
    sums = map(sum, zip(*(call.prices for call in calls)))
    return any(math.isclose(usd, price, rel_tol=_ROUNDING) for price in sums)


def stated_usage(row: Row) -> Usage | None:
    return read_usage(row) or read_usage(row.get("usage"))


def states_cost(row: Row) -> bool:
    return first(row, *aliases.RECORDED_COST) is not None
