"""Model requests through httpx that cannot be recorded: the run is told of each, and a strict run refuses it."""

from __future__ import annotations

import json
import sys
from typing import Any

from runlane.capturing.early import state
from runlane.capturing.early.endpoints import is_model_request, refusal


class BlindTap:
    """Stands in for the tap in a Python that cannot load runlane."""

    def __init__(self, httpx: Any, transport: Any) -> None:
        self._httpx, self._transport = httpx, transport
        self._why = f"{sys.executable} cannot load runlane"

    def handle_request(self, request: Any) -> Any:
        request.read()
        return refusal_of(self._httpx, request, self._why) or self._transport.handle_request(request)

    async def handle_async_request(self, request: Any) -> Any:
        await request.aread()
        return refusal_of(self._httpx, request, self._why) or await self._transport.handle_async_request(request)


def refusal_of(httpx: Any, request: Any, why: str) -> Any:
    """Tell the run of a model request, whose body has been read. Gives its refusal, or None if it may be sent."""
    try:
        body = json.loads(request.content)
    except ValueError:
        body = None
    if request.method != "POST" or not is_model_request(request.url.path, body):
        return None
    reason = state.unrecorded(why)
    return reason and refusal(httpx, reason)
