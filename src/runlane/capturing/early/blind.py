"""Stands in for the tap in a Python that cannot load runlane."""

from __future__ import annotations

import json
import sys
from typing import Any

from runlane.capturing.early import state
from runlane.capturing.early.endpoints import is_model_request, refusal


class BlindTap:
    """An httpx transport that tells the run of each model request, and refuses it if the run is strict."""

    def __init__(self, httpx: Any, transport: Any) -> None:
        self._httpx, self._transport = httpx, transport

    def handle_request(self, request: Any) -> Any:
        return self._refusal(request, request.read()) or self._transport.handle_request(request)

    async def handle_async_request(self, request: Any) -> Any:
        return self._refusal(request, await request.aread()) or await self._transport.handle_async_request(request)

    def _refusal(self, request: Any, content: bytes) -> Any:
        try:
            body = json.loads(content)
        except ValueError:
            body = {}
        if request.method != "POST" or not is_model_request(request.url.path, body):
            return None
        reason = state.unrecorded(f"{sys.executable} cannot load runlane")
        return reason and refusal(self._httpx, reason)
