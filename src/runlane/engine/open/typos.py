"""Noticing a field or a lane that occurs nowhere, which is most likely a typing slip."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from runlane.engine.cache.parts import NAMES
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import Notices, listed, nearest
from runlane.engine.scan.blocks import Log
from runlane.engine.select.conditions import Condition, Like, OnName
from runlane.engine.select.names import CONCEPTS, is_field
from runlane.model import aliases, jsontext
from runlane.model.columns import Reading
from runlane.model.errors import RunlaneError
from runlane.model.event import Rows
from runlane.model.rules import STATUSES

_SAMPLE_ROWS = 200


class TypoCheck:
    """The names that a question uses, and which of them no row has had so far."""

    def __init__(self, reading: Reading, condition: Condition | None = None, fields: Sequence[str] = ()) -> None:
        tests = [part for part in condition.parts() if isinstance(part, OnName)] if condition else []
        names = {name.removeprefix(".") for name in [*fields, *(test.name for test in tests)] if is_field(name)}
        self._ts_key = reading.ts_key
        # A log may well have no parents, so their usual keys are no slip.
        pinned = {reading.parent_key, reading.session_key}.difference(aliases.PARENT) | {reading.ts_key}
        self._fields = names.union(filter(None, pinned)) - {"lane"}
        self._lanes = [test for test in tests if isinstance(test, Like) and test.name == "lane"]
        self._known_lanes: set[str] = set()
        self._known_fields: list[str] = []

    def look(self, inputs: Inputs) -> "TypoCheck":
        """Read until every name has been met, which is seldom further than the first row."""
        lanes = {log.lane for log in inputs.logs if log.renamed or "lane" not in log.content.keys}
        if self._meet({key for log in inputs.logs for key in log.content.keys}, lanes):
            return self
        todo = inputs.blocks()
        if not self._fields and (kept := inputs.kept_blocks):
            outlined = {
                at: names["lane"] for at, (names, _) in kept.held(NAMES, inputs.logs).items() if "lane" in names
            }
            if self._meet(set(), {lane for each in outlined.values() for lane in each}):
                return self
            todo = [(log, block) for log, block in todo if (log, block.number) not in outlined]
        found = inputs.scan(partial(_occurring, sorted(self._fields)), blocks=todo)
        if not any(self._meet(*names) for _, _, names in found) and self._fields:
            self._known_fields = self._known_fields or sample_keys(inputs.logs)
        return self

    def tell(self, notices: Notices) -> None:
        """Give a notice for each name that no row has. A time key that no row has is an error."""
        for like in self._lanes:
            notices.say(f'no lane is called "{like.pattern}"; {_suggestion(like.pattern, sorted(self._known_lanes))}')
        for name in sorted(self._fields):
            if name == self._ts_key:
                raise RunlaneError(f'no row has the time key "{name}"', hint=_suggestion(name, self._known_fields))
            known = [each for each in dict.fromkeys([*self._known_fields, *CONCEPTS]) if each != name]
            advice = f"the statuses are {', '.join(STATUSES)}" if name == "status" else _suggestion(name, known)
            notices.say(f'no row has the field "{name}"; {advice}')

    def _meet(self, fields: set[str], lanes: set[str]) -> bool:
        self._fields -= fields
        self._lanes = [like for like in self._lanes if not any(map(like.fits, lanes))]
        self._known_lanes |= lanes
        return not (self._fields or self._lanes)


def sample_keys(logs: Sequence[Log]) -> list[str]:
    """The dotted keys of the first rows of the first logs."""
    keys: dict[str, None] = {}
    for log in logs[:20]:
        for block in islice(log.blocks(), 1):
            for line in block.read()[1].split(b"\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]:
                for row in jsontext.salvage(line)[0]:
                    keys.update(dict.fromkeys(_paths(jsontext.parse(row))))
    return list(keys)


def _occurring(fields: Sequence[str], rows: Rows) -> tuple[set[str], set[str]]:
    def occurs(path: str) -> bool:
        # A key that is always null is no slip.
        return rows.fields.column(path) is not None or any(value is not None for value in rows.field(path))

    return set(filter(occurs, fields)), set(rows.lane)


def _paths(row: dict[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in row.items():
        yield key
        if isinstance(value, dict) and depth > 1:
            yield from (f"{key}.{path}" for path in _paths(value, depth - 1))


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = nearest(name, known)
    return f'did you mean "{close}"?' if close else f"there are: {listed(known, 12)}"
