"""The limits on money and calls that all processes of a run share."""

import msgspec

from runlane.capturing.answer import Received
from runlane.capturing.call import CapturedCall
from runlane.capturing.reserve import Reserve
from runlane.capturing.settings import ProcessSettings
from runlane.capturing.shared import Shared, Tally
from runlane.messages.message import Usage
from runlane.messages.usage import usage_fields
from runlane.model import figures
from runlane.model.loose import count, first, mapping
from runlane.model.prices import Prices
from runlane.record.spend import estimated_usd

_LONGEST_NAME = 100
_NO_RATE = "used a speed or an advisor that has no price; give it one with --prices"
_HOW_TO_METER = 'for an OpenAI stream, pass stream_options={"include_usage": True}'
#: For a request whose tokens nobody states: its input by its size, and its output if it sets no limit to that.
_BYTES_PER_TOKEN, _ASSUMED_OUTPUT = 3, 16_384
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")


class Budget:
    def __init__(self, settings: ProcessSettings, shared: Shared) -> None:
        self._max_usd, self._max_calls = settings.max_usd, settings.max_calls
        self._prices, self._shared = Prices(settings.prices), shared
        self._reserve = Reserve(shared)

    def admit(self, call: CapturedCall) -> str | None:
        """Count a request that is about to be sent. Gives the reason instead if it must not be."""
        most_usd = None if self._max_usd is None else self._price(call.model, _at_most(call, None))
        with self._shared.tally() as tally:
            if self._max_calls is not None and tally.sent >= self._max_calls:
                return f"the limit of {figures.count(self._max_calls, 'call')} is reached"
            if self._max_usd is not None:
                budget = f"the budget of {self._max_usd:g} USD"
                _add(tally, self._reserve.take_over_from_dead(), is_assumed=True)
                if most_usd is None:
                    return f"{budget} cannot be kept, as {call.model} has no price; give it one with --prices"
                if tally.unpriced:
                    return f"{budget} cannot be kept, as {tally.unpriced}"
                if tally.spent_usd >= self._max_usd:
                    assumed = f", with {tally.assumed_usd:.4g} USD assumed for requests that got no whole reply"
                    return f"{budget} is spent{assumed if tally.assumed_usd else ''}"
                self._reserve.hold(call.step.span_id, most_usd)
            tally.sent += 1
        return None

    def charge(self, call: CapturedCall, received: Received | None) -> None:
        """Add what an admitted request cost. `received` is None if its response could not be read."""
        if self._max_usd is None:
            return
        usage, reply = (received.usage, received.reply) if received else (None, None)
        is_assumed = received is not None and received.was_cut
        if is_assumed:
            usage = _at_most(call, usage)
        is_stated = usage is not None and usage.output_tokens is not None
        # The price is that of the model that answered, or else of the one that was asked for.
        models = (reply and reply.model) or call.model, call.model
        prices = (self._price(model, usage) for model in models if usage and is_stated)
        usd = 0 if received and received.was_turned_away else next((each for each in prices if each is not None), None)
        with self._shared.tally() as tally:
            self._reserve.release(call.step.span_id)
            if usd is None:
                why = _NO_RATE if is_stated else f"states no tokens; {_HOW_TO_METER}"
                tally.unpriced = f"a reply of {call.model[:_LONGEST_NAME]} {why}"
            else:
                _add(tally, usd, is_assumed)

    def close(self) -> None:
        self._reserve.close()

    def _price(self, model: str, usage: Usage) -> float | None:
        return estimated_usd(self._prices, model, usage_fields(usage))


def _add(tally: Tally, usd: float, is_assumed: bool) -> None:
    tally.spent_usd = round(tally.spent_usd + usd, 12)
    tally.assumed_usd += usd * is_assumed


def _at_most(call: CapturedCall, stated: Usage | None) -> Usage:
    """The tokens to charge for a reply that never ended, which the provider may have gone on writing."""
    settings = call.request.body.settings
    settings = settings | mapping(settings, "generationConfig")
    output = (count(first(settings, *_OUTPUT_LIMITS)) or _ASSUMED_OUTPUT) * (count(settings.get("n")) or 1)
    if stated is None or stated.input_tokens is None:
        stated = Usage(call.size // _BYTES_PER_TOKEN)
    return msgspec.structs.replace(stated, output_tokens=output)
