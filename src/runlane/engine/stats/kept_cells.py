"""Cells in the index. Those that one question left can answer another, which tells fewer rows apart or selects some."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from types import SimpleNamespace
from typing import Any

from runlane.engine.cache.kept_blocks import Known
from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.select.conditions import Condition, Failed, Like
from runlane.engine.stats.cells import KEY_CONCEPTS, Cell, cells_of
from runlane.model.rules import FAILED

_KEYS = [(*KEY_CONCEPTS, *more) for more in ((), ("day",), ("session",), ("day", "session"))]


def cells_part(names: Sequence[str]) -> Part[list[Cell]]:
    return Part(("cells", names), partial(cells_of, names), list[Cell])


def derived_cells(inputs: Inputs, names: Sequence[str], condition: Condition | None) -> Known:
    """The cells by `names` that meet `condition`, for the blocks whose kept cells show what those are."""
    tests = list(condition.parts()) if condition else []
    if (kept := inputs.kept_blocks) is None or not all(isinstance(test, (Failed, Like)) for test in tests):
        return {}
    needed = {*names, *(test.name for test in tests if isinstance(test, Like))}
    fitting = (key for key in _KEYS if needed <= set(key))
    key = next((key for key in fitting if kept.holds_some(cells_part(key), inputs.logs[0])), None)
    if key is None or (key == names and condition is None):
        return {}
    held = kept.held(cells_part(key), inputs.logs)
    return {place: (_derived(cells, key, names, condition), notes) for place, (cells, notes) in held.items()}


def _derived(cells: list[Cell], key: Sequence[str], names: Sequence[str], condition: Condition | None) -> list[Cell]:
    if condition:
        columns: Any = SimpleNamespace(**{name: [cell.key[at] for cell in cells] for at, name in enumerate(key)})
        columns.failed = [status in FAILED for status in columns.status]
        cells = list(compress(cells, condition.test(columns)))
    places = [key.index(name) for name in names]
    for cell in cells:
        cell.key = tuple([cell.key[at] for at in places])
    return cells
