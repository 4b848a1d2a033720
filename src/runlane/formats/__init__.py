"""Translators from other tools' logs to our rows.

Each format is the module of its name, with `translate(records, path)`. A module is imported only when a file needs it.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, BinaryIO

import msgspec

from runlane.formats.detect import BY_COLUMNS, NAMES, is_result, recognise
from runlane.model.errors import RunlaneError

#: The formats whose rows keep the fields that their user chose, for the rules of plain rows to read.
KEEP_FIELDS = ("steps", "loguru", "eliot")
#: The formats that may leave a run's agents unlinked, so that overlap in time joins them, as it does in plain logs.
UNLINKED = ("atif", "eliot", "loguru", "openai-chat")
#: The formats in which one session id stands for one run, in whichever file. Others may use a task's name.
UNIQUE_IDS = ("claude-code", "gemini", "otel-console", "otlp", "qwen")
#: The formats in which runlane's own export can come back.
CARRY_ROWS = ("jaeger", "otlp", "phoenix")
#: The formats in which each session has a file of its own, with any others in a folder that bears its id.
OWN_FILES = ("claude-code", "codex", "copilot", "cursor", "gemini", "pi", "qwen")

__all__ = [
    "CARRY_ROWS",
    "KEEP_FIELDS",
    "NAMES",
    "OWN_FILES",
    "UNIQUE_IDS",
    "UNLINKED",
    "database_format",
    "is_result",
    "only_mentioned",
    "recognise",
    "record_type",
    "translate",
    "translate_archive",
    "translate_database",
]


def record_type(name: str) -> type[msgspec.Struct] | None:
    """What the format's records are best decoded into, if not dicts. `translate` always takes dicts as well."""
    return getattr(_translator(name), "RECORD", None)


def only_mentioned(name: str) -> set[str]:
    """The row fields that the format's records may seem to hold, though there is nothing to read."""
    return set(getattr(_translator(name), "ONLY_MENTIONED", ()))


def translate(name: str, records: Iterable[tuple[int, Any]], path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Our rows for one file's (line, record) pairs, each with its source line. An odd record never raises."""
    for row in _translator(name).translate(records, path):
        yield row["source_line"], row


def database_format(path: str) -> str:
    """The format of a SQLite file."""
    from runlane.formats.database import open_database

    with open_database(path) as database:
        for name, columns in BY_COLUMNS.items():
            if all(database.has(*column) for column in columns):
                return name
    hint = "runlane reads ~/.hermes/state.db and ~/.local/share/opencode/opencode.db"
    raise RunlaneError("this SQLite database is not Hermes Agent's or OpenCode's", path, hint=hint)


def translate_database(name: str, path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Our rows for a SQLite file of this format. A message's number in its table stands for its line."""
    from runlane.formats.database import open_database

    with open_database(path) as database:
        for row in _translator(f"{name}_database").translate(database):
            yield row["source_line"], row


def translate_archive(stream: BinaryIO, path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Our rows for a ZIP file, which must be Inspect's. A document's number in it stands for its line."""
    from runlane.formats.inspect_archive import documents

    return translate("inspect", documents(stream, path), path)


@cache
def _translator(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name.replace('-', '_')}")
