"""The user's say in how logs are read."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import msgspec

from runlane import formats
from runlane.engine.open.notices import Notices, listed
from runlane.engine.open.prepare import PLAIN, Preparer
from runlane.model.columns import Reading
from runlane.model.errors import RunlaneError, RunlaneWarning
from runlane.model.prices import Prices
from runlane.model.times import parse_zone
from runlane.sources.spool import Scratch
from runlane.sources.storage import os_errors

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Options(msgspec.Struct, kw_only=True):
    """How to read. Each of these is a keyword of `runlane.load`, and most are a flag of every command."""

    lane_names: Sequence[str] | None = None
    ts_key: str | None = None
    parent_key: str | None = None
    session_key: str | None = None
    run_key: str | None = None
    tz: str | tzinfo | None = None
    strict: bool = False
    format: str | None = None
    prices: "Mapping[str, Any] | str | os.PathLike[str] | None" = None
    cache: bool = True
    executor: "Executor | None" = None
    #: Gets each notice. By default they are warnings, and with `quiet` they are only kept.
    notify: Callable[[str], None] | None = None
    quiet: bool = False
    #: Gets the bytes done and the bytes in all, if those are known.
    progress: Callable[[int, int | None], None] | None = None
    #: Where the result will be written, so that it is not read as an input.
    output: str | None = None

    def reading(self) -> Reading:
        zone = parse_zone(self.tz) if isinstance(self.tz, str) else self.tz
        return Reading(self.ts_key, self.parent_key, self.session_key, zone, Prices(own_prices(self.prices)))

    def tick(self, done: int, total: int | None = None) -> None:
        if self.progress:
            self.progress(done, total)

    def notices(self) -> Notices:
        return Notices(self.notifier(), self.strict)

    def notifier(self) -> Callable[[str], None]:
        return self.notify or (_ignore if self.quiet else _warn)

    def lanes_for(self, files: Sequence[str]) -> Sequence[str] | None:
        given = self.lane_names.split(",") if isinstance(self.lane_names, str) else self.lane_names
        if given is not None and (len(given) != len(files) or not all(given)):
            cause = f"lane names: {len(list(filter(None, given)))} given, {len(files)} needed for {listed(files)}"
            raise RunlaneError(cause, hint="give one name for each file, in the same order")
        return given

    def preparer(self, scratch: Scratch) -> Preparer:
        if self.format not in (None, PLAIN, *formats.NAMES):
            raise RunlaneError(
                f'unknown format "{self.format}"', hint=f"use one of: {PLAIN}, {', '.join(formats.NAMES)}"
            )
        return Preparer(scratch, self.format, self.ts_key)


def own_prices(given: "Mapping[str, Any] | str | os.PathLike[str] | None") -> Any:
    """The user's prices, from their file if that is what was given."""
    if given is None or isinstance(given, Mapping):
        return given
    import json

    with os_errors(os.fspath(given)), open(given, "rb") as file:
        try:
            return json.load(file)
        except ValueError as error:
            hint = 'write it like {"my-model": {"input": 3, "output": 15}}'
            raise RunlaneError(f"not JSON: {error}", os.fspath(given), hint=hint) from error


def _warn(message: str) -> None:
    warnings.warn(message, RunlaneWarning, stacklevel=2)


def _ignore(message: str) -> None:
    pass
