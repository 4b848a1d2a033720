"""Hermes Agent's `state.db`."""

from collections.abc import Iterator

from runlane.formats.rows import Row
from runlane.model.errors import RunlaneError


def translate(path: str) -> Iterator[Row]:
    raise RunlaneError("this SQLite database is not one that runlane reads", path)
