"""One message from the user and all the work that it starts. They share a logger and the limits."""

import logging
import os
from typing import Any

from runlane.formats.rows import Row
from runlane.formats.values import mapping
from runlane.integrations.hermes.settings import Settings
from runlane.model.errors import RunlaneError
from runlane.record.guard import Denied, Guard
from runlane.record.logger import guest_logger
from runlane.record.step import OpenStep


class _PluginGuard(Guard):
    _pricing_advice = "see `prices` under plugins.entries.runlane"


class HermesRequest:
    """Its logger closes with its last agent, so that an idle Hermes is neither running nor, if killed, interrupted."""

    def __init__(self, path: str, settings: Settings) -> None:
        try:
            self.log = guest_logger(path)
        except RunlaneError as error:
            logging.getLogger(__name__).error("runlane records nothing, but its limits hold: %s", error)
            self.log = guest_logger(os.devnull)
        self.agents = 0
        self._settings = settings
        self._guard = _PluginGuard(
            self.log, settings.max_usd, settings.max_calls, settings.allowed_hosts, settings.prices
        )

    def admit(self, tool: str, args: Any, place: Row) -> OpenStep:
        """Open a tool call, or record why not and raise Denied."""
        if objection := self._settings.fault:
            self.log.event("budget_denied", tool=tool, args=args, error=objection, **place)
            raise Denied(f"{tool}: {objection}")
        if self._settings.allowed_hosts is not None:
            for url in _urls(mapping(args)):
                self._guard.check_url(url, tool=tool, **place)
        return self._guard.begin(tool, args, **place)


def _urls(args: Row) -> list[object]:
    """What Hermes's web, browser and media tools are about to fetch. An `image_url` may also be a local path."""
    urls = []
    for key, value in args.items():
        for each in value if isinstance(value, list) else [value]:
            url = (each.get("url") or each.get("href")) if isinstance(each, dict) else each
            if url and (key in ("url", "urls") or (key.endswith(("_url", "_urls")) and "://" in str(url))):
                urls.append(url)
    return urls
