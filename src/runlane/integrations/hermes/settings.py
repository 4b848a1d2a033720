"""The plugin's entry in Hermes's config.yaml."""

import logging
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from runlane.model.errors import RunlaneError
from runlane.model.prices import Prices
from runlane.record.hosts import Allowlist


class Settings(msgspec.Struct, frozen=True):
    dir: str | None = None
    max_calls: Annotated[int, Meta(ge=0)] | None = None
    max_usd: Annotated[float, Meta(ge=0)] | None = None
    allowed_hosts: list[str] | None = None
    prices: dict[str, Any] | None = None
    #: Why the entry cannot be used. Tools are then refused, as running on without a limit that was asked for is worse.
    fault: str | None = None

    @classmethod
    def read(cls, entry: Mapping[str, Any]) -> "Settings":
        try:
            # Hermes keeps keys of its own here, so only a near miss is taken for a mistake.
            for key in entry.keys() - cls.__struct_fields__:
                for meant in get_close_matches(str(key), cls.__struct_fields__, n=1, cutoff=0.75):
                    raise RunlaneError(f'"{key}" is no setting; did you mean "{meant}"?')
            settings = msgspec.convert(entry, cls, strict=False)
            Prices(settings.prices)
            Allowlist(settings.allowed_hosts or ())
        except (msgspec.ValidationError, RunlaneError) as error:
            fault = f"fix plugins.entries.runlane in config.yaml: {error}"
            logging.getLogger(__name__).error(fault)
            return cls(dir=entry["dir"] if isinstance(entry.get("dir"), str) else None, fault=fault)
        return settings
