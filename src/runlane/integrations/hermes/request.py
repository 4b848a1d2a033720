"""One message from the user and all the work that it starts. They share a logger and the limits."""

import logging
import os
from typing import Any

from runlane.formats.rows import Row
from runlane.formats.values import mapping
from runlane.integrations.hermes.settings import Settings
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.errors import RunlaneError
from runlane.model.prices import Prices
from runlane.record.guard import Denied, Guard
from runlane.record.logger import guest_logger
from runlane.record.step import OpenStep


class HermesRequest:
    """Its logger closes with its last agent, so that an idle Hermes is neither running nor, if killed, interrupted."""

    def __init__(self, path: str, settings: Settings) -> None:
        try:
            self.log = guest_logger(path)
        except RunlaneError as error:
            logging.getLogger(__name__).error("runlane records nothing, but its limits hold: %s", error)
            self.log = guest_logger(os.devnull)
        self.agents = 0
        self._settings, self._prices = settings, Prices(settings.prices)
        self._guard = Guard(self.log, max_calls=settings.max_calls, allowed_hosts=settings.allowed_hosts)
        # Hermes tells plugins no cost. An estimate must not be logged as one, so the guard cannot count it.
        self._estimated_usd = 0.0
        self._unpriced: str | None = None

    def charge(self, model: str, tokens: Row) -> None:
        if self._settings.max_usd is not None:
            usd = self._prices.estimate(model, None, *(tokens.get(name, 0) for name in TOKEN_COUNTS))
            self._estimated_usd += usd or 0
            if usd is None or not tokens:
                self._unpriced = f"{model} has no price" if tokens else f"{model} reported no tokens"

    def admit(self, tool: str, args: Any, place: Row) -> OpenStep:
        """Open a tool call, or record why not and raise Denied."""
        if objection := self._objection():
            self.log.event("budget_denied", tool=tool, args=args, error=objection, **place)
            raise Denied(f"{tool}: {objection}")
        if self._settings.allowed_hosts is not None:
            for url in _urls(mapping(args)):
                self._guard.check_url(url, tool=tool, **place)
        return self._guard.begin(tool, args, **place)

    def _objection(self) -> str | None:
        limit = self._settings.max_usd
        if limit is not None and self._unpriced:
            return f"max_usd cannot be kept, as {self._unpriced}; see `prices` under plugins.entries.runlane"
        if limit is not None and self._estimated_usd > limit:
            return f"about {self._estimated_usd:.4f} USD is spent, and that is past the budget of {limit:g} USD"
        return self._settings.fault


def _urls(args: Row) -> list[object]:
    """What Hermes's web, browser and media tools are about to fetch. An `image_url` may also be a local path."""
    urls = []
    for key, value in args.items():
        for each in value if isinstance(value, list) else [value]:
            url = (each.get("url") or each.get("href")) if isinstance(each, dict) else each
            if url and (key in ("url", "urls") or (key.endswith(("_url", "_urls")) and "://" in str(url))):
                urls.append(url)
    return urls
