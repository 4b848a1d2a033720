"""Translators from other tools' logs to our rows.

Each format is the module of its name, with `translate(records, path)`. A module is imported only when a file needs it.
"""

from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import msgspec

from runlane.formats.detect import NAMES, is_result, recognise

#: The formats whose rows keep the fields that their user chose, for the rules of plain rows to read.
KEEP_FIELDS = ("steps", "loguru", "eliot")

__all__ = ["KEEP_FIELDS", "NAMES", "is_result", "recognise", "record_type", "translate", "translate_database"]


def record_type(name: str) -> type[msgspec.Struct] | None:
    """What the format's records are best decoded into, if not dicts. `translate` always takes dicts as well."""
    return getattr(_translator(name), "RECORD", None)


def translate(name: str, records: Iterable[tuple[int, Any]], path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Our rows for one file's (line, record) pairs, each with its source line. An odd record never raises."""
    for row in _translator(name).translate(records, path):
        yield row["source_line"], row


def translate_database(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Our rows for a SQLite file, which must be Hermes's `state.db`. A message's id stands for its line."""
    from runlane.formats.hermes_database import translate

    for row in translate(path):
        yield row["source_line"], row


def _translator(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name.replace('-', '_')}")
