"""A selection, in words."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runlane.run.table import RunTable
from runlane.views.html.names import PageNames

#: The values of the other flags can be words of a prompt.
_NOT_CONTENT = ("tool", "model", "status", "since", "until")


def selection_flags(table: RunTable, names: PageNames) -> str:
    """The flags that selected a table's rows, such as `--tool draft`. It is empty if none did."""
    parts = (part for selection in table.selections for part in msgspec.structs.asdict(selection).items())
    return " ".join(flag for name, value in parts for flag in _flags(name, value, names))


def _flags(name: str, given: Any, names: PageNames) -> Iterator[str]:
    if given is True:
        yield f"--{name}"
    elif given is not None and given is not False and given != "":
        for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            text = names.name(str(value)) if names.content or name in _NOT_CONTENT else "…"
            yield f'--{name} "{text}"' if " " in text else f"--{name} {text}"
