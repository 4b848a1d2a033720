"""The limits on money and calls that all processes of a run share."""

from runlane.capturing.settings import ProcessSettings
from runlane.capturing.shared import Shared
from runlane.messages.message import Usage
from runlane.messages.usage import usage_fields
from runlane.model import figures
from runlane.model.prices import Prices
from runlane.record.spend import estimated_usd

_LONGEST_NAME = 100
_NO_RATE = "used a speed or an advisor that has no price; give it one with --prices"
_HOW_TO_METER = 'for an OpenAI stream, pass stream_options={"include_usage": True}, and read it to its end'


class Budget:
    def __init__(self, settings: ProcessSettings, shared: Shared) -> None:
        self._max_usd, self._max_calls = settings.max_usd, settings.max_calls
        self._prices, self._shared = Prices(settings.prices), shared

    def admit(self, model: str) -> str | None:
        """Count a request that is about to be sent. Gives the reason instead if it must not be."""
        is_unpriced = self._max_usd is not None and self._price(model, Usage()) is None
        with self._shared.tally() as tally:
            if self._max_calls is not None and tally.sent >= self._max_calls:
                return f"the limit of {figures.count(self._max_calls, 'call')} is reached"
            if self._max_usd is not None:
                budget = f"the budget of {self._max_usd:g} USD"
                if is_unpriced:
                    return f"{budget} cannot be kept, as {model} has no price; give it one with --prices"
                if tally.unpriced:
                    return f"{budget} cannot be kept, as {tally.unpriced}"
                if tally.spent_usd >= self._max_usd:
                    return f"{budget} is spent"
            tally.sent += 1
        return None

    def charge(self, asked_for: str, answered_by: str, usage: Usage | None) -> None:
        """Add what a model's answer cost, at the price of the model that answered or else of the one asked for."""
        if self._max_usd is None:
            return
        is_stated = usage is not None and usage.output_tokens is not None
        prices = (self._price(model, usage) for model in (answered_by, asked_for) if usage and is_stated)
        usd = next((price for price in prices if price is not None), None)
        with self._shared.tally() as tally:
            if usd is None and is_stated:
                tally.unpriced = f"a reply of {asked_for[:_LONGEST_NAME]} {_NO_RATE}"
            elif usd is None:
                tally.unpriced = f"a reply of {asked_for[:_LONGEST_NAME]} states no tokens; {_HOW_TO_METER}"
            else:
                tally.spent_usd = round(tally.spent_usd + usd, 12)

    def _price(self, model: str, usage: Usage) -> float | None:
        return estimated_usd(self._prices, model, usage_fields(usage))
