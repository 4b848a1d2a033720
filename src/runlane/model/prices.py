"""What a model call cost, estimated from its tokens: from the user's own prices, else from genai-prices."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from runlane.model.errors import RunlaneError

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# USD per million tokens of input, output, cache read, cache write and one-hour cache write; then USD per call.
Rates = tuple[float, float, float, float, float, float]
# The rates of a call whose whole input exceeds each number of tokens, highest first.
Tiers = tuple[tuple[float, Rates], ...]

KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_EXAMPLE = 'give USD per million tokens, like {"my-model": {"input": 3, "output": 15, "cache_read": 0.3}}'
# Listed prices change at midnight UTC, and off-peak hours begin on the half hour.
_SLOT_SECONDS = 1800
_SLOT_NS = _SLOT_SECONDS * 10**9

# A model has few price lists and many slots. The lists are not hashable, so each is held here under its id.
_converted: dict[int, tuple[object, Tiers]] = {}

_LOCAL_PROVIDERS = re.compile(r"ollama|lm[-_ ]?studio|llama[-_.]?cpp|(hosted_)?vllm|local$")
#: OpenTelemetry's names for providers, where genai-prices knows them by another.
_PROVIDERS = {"x_ai": "x-ai", "xai": "x-ai", "azure.ai.openai": "azure", "azure.ai.inference": "azure"}
#: The makers of the models that genai-prices does not find by their bare names.
_MAKERS = {"text-embedding-": "openai", "glm-": "zai"}


class Service(NamedTuple):
    """Who served a call and how, as far as its row says."""

    provider: str | None = None
    speed: str | None = None
    service_tier: str | None = None


class Listed(NamedTuple):
    """What genai-prices says of a model under one service."""

    context_window: int | None
    #: Each slot from which new prices hold, with those prices. None if they change with the time of day.
    schedule: tuple[tuple[float, Tiers], ...] | None


#: What has been looked up so far. The index fills it beforehand, as importing genai-prices takes a fifth of a second.
LOOKED_UP: dict[tuple[str, Service], Listed] = {}


class Prices:
    """A price list. `own` maps model names to USD per million tokens by kind, and outranks the listed prices."""

    __slots__ = ("_own",)

    def __init__(self, own: Mapping[str, Mapping[str, float]] | None = None) -> None:
        if own is not None and not isinstance(own, Mapping):
            raise RunlaneError("prices must be an object with one entry per model", hint=_EXAMPLE)
        self._own = {model: _own_tiers(model, prices) for model, prices in (own or {}).items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prices) and self._own == other._own

    def __hash__(self) -> int:
        return hash(frozenset(self._own.items()))

    def __repr__(self) -> str:
        return f"Prices({sorted(self._own.items())})"

    def estimate(
        self,
        model: str,
        time_ns: int | None,
        input_tokens: int,
        output_tokens: int,
        cache_read_tokens: int,
        cache_write_tokens: int,
        cache_write_1h_tokens: int = 0,
        *,
        service: Service | None = None,
    ) -> float | None:
        """USD for one call at its time (else now), or None if the model has no price.

        `input_tokens` excludes cached tokens. `cache_write_1h_tokens` is the part of the writes kept for an hour.
        """
        tiers = self._own.get(model) or _listed_tiers(model, (time_ns or time.time_ns()) // _SLOT_NS, service)
        whole_input = input_tokens + cache_read_tokens + cache_write_tokens
        for above, (fresh, output, read, write, write_1h, per_call) in tiers:
            if whole_input > above:
                cached = cache_read_tokens * read + cache_write_tokens * write
                surcharge = cache_write_1h_tokens * (write_1h - write)
                return (input_tokens * fresh + output_tokens * output + cached + surcharge) / 1e6 + per_call
        return None


def context_window(model: str) -> int | None:
    """How many tokens a model can be given, if it is listed."""
    return _listed(model, Service()).context_window


def _rates(prices: Mapping[str, float], per_call: float = 0.0) -> Rates:
    """Cached tokens that have no price of their own cost what other input does."""
    fresh = prices.get("input", 0.0)
    write = prices.get("cache_write", fresh)
    read = prices.get("cache_read", fresh)
    return fresh, prices.get("output", 0.0), read, write, prices.get("cache_write_1h", write), per_call


def _own_tiers(model: str, prices: object) -> Tiers:
    if not isinstance(prices, Mapping) or not {"input", "output"} <= prices.keys():
        raise RunlaneError(f'the prices of {model!r} need at least "input" and "output"', hint=_EXAMPLE)
    for kind, price in prices.items():
        if kind not in KINDS:
            raise RunlaneError(f"{model!r} has a price for {kind!r}", hint=f"the kinds are {', '.join(KINDS)}")
        if isinstance(price, bool) or not isinstance(price, int | float) or not 0 <= price < 1e12:
            raise RunlaneError(f"the {kind} price of {model!r} is {price!r}, not an amount of USD", hint=_EXAMPLE)
    return ((-math.inf, _rates({kind: float(price) for kind, price in prices.items()})),)


@lru_cache(maxsize=1 << 16)
def _listed_tiers(model: str, slot: int, service: Service | None) -> Tiers:
    service = service or Service()
    if (schedule := _listed(model, service).schedule) is None:
        return _tiers_at(model, slot, service)
    return next(tiers for first, tiers in reversed(schedule) if slot >= first)


def _listed(model: str, service: Service) -> Listed:
    if (model, service) not in LOOKED_UP:
        listing = _listing(model, service.provider and service.provider.lower())
        changes = _price_changes(listing) if listing else []
        schedule = None
        if changes is not None:
            later = ((slot, _tiers_at(model, slot, service)) for slot in changes)
            schedule = (-math.inf, _tiers_at(model, 0, service)), *later
        LOOKED_UP[model, service] = Listed(listing.context_window if listing else None, schedule)
    return LOOKED_UP[model, service]


def _price_changes(listing: "ModelInfo") -> list[int] | None:
    """The slots in which a model's prices change for good, in order. None if they also change in some other way."""
    from calendar import timegm

    from genai_prices.types import StartDateConstraint

    conditional = listing.prices if isinstance(listing.prices, list) else []
    constraints = [each.constraint for each in conditional] + [each.constraint for each in listing.price_variants or ()]
    days = [each.start_date for each in constraints if isinstance(each, StartDateConstraint)]
    if len(days) + constraints.count(None) < len(constraints):
        return None
    return sorted({timegm(day.timetuple()) // _SLOT_SECONDS for day in days})


def _tiers_at(model: str, slot: int, service: Service) -> Tiers:
    from datetime import datetime, timedelta, timezone

    provider, speed, service_tier = service
    listing = _listing(model, provider and provider.lower())
    if listing is None:
        return ()
    moment = datetime.fromtimestamp(0, timezone.utc) + timedelta(seconds=slot * _SLOT_SECONDS)
    # genai-prices lists Anthropic's batch rates as a way of processing.
    terms = {"speed": speed, "service_tier": service_tier, "processing": service_tier}
    variants = [each for each in listing.price_variants or () if each.when.items() <= terms.items()]
    if speed == "fast" and "claude" in listing.id and not any("speed" in each.when for each in variants):
        return ()  # it costs several times the standard rate
    if variants:
        return _tiers(listing.get_prices(moment, {key: value for key, value in terms.items() if value}))
    listed = listing.get_prices(moment)
    if id(listed) not in _converted:
        _converted[id(listed)] = listed, _tiers(listed)
    return _converted[id(listed)][1]


def _tiers(listed: object) -> Tiers:
    prices = {kind: price for kind in KINDS if (price := getattr(listed, f"{kind}_mtok")) is not None}
    if not prices:  # billed by the page or the minute, or listed without a price
        return ()
    per_call = float(getattr(listed, "requests_kcount", None) or 0) / 1000
    starts = {tier.start for price in prices.values() for tier in getattr(price, "tiers", ())}
    return tuple(
        (start, _rates({kind: _price_above(start, price) for kind, price in prices.items()}, per_call))
        for start in sorted({-math.inf, *starts}, reverse=True)
    )


def _price_above(tokens: float, price: Any) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(price, "base", price))


@lru_cache(maxsize=4096)
def _listing(model: str, served_by: str | None = None) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price

    for name, provider in _spellings(model.lower(), served_by):
        try:
            listing = calc_price(Usage(), name, provider_id=provider).model
        except LookupError:
            continue
        # Names match by prefix there, which would give a version 4-59 the price of 4-5.
        if not re.match(re.escape(listing.id) + r"(?<=\d)\d", name):
            return listing
    return None


def _spellings(model: str, served_by: str | None) -> Iterator[tuple[str, str | None]]:
    """The names and providers to look a model up under, most exact first."""
    prefix, _, rest = model.partition("/")
    name = model.rpartition("/")[2]
    is_local = _LOCAL_PROVIDERS.match(prefix) or _LOCAL_PROVIDERS.match(served_by or "")
    if is_local or re.search(r":(\d+(\.\d+)?b|latest|free)\b", name):
        return  # run locally or given away, so the maker's price does not apply
    if served_by:
        yield model, _PROVIDERS.get(served_by, served_by)
    if rest:
        yield rest, prefix
    if re.match(r"([a-z-]+\.)+[a-z]", name):
        yield name, "aws"
    yield name, None
    yield from ((name, maker) for start, maker in _MAKERS.items() if name.startswith(start))
    if rest:
        yield model, "openrouter"
