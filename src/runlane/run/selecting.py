"""A query's condition, tested as far as it can be on what the index holds, so that no text need be read for it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from operator import and_
from typing import cast

from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.select.conditions import All, Between, CompareTime, Condition, Failed, OnName, Search, joined
from runlane.model import rules
from runlane.model.event import Rows
from runlane.model.values import Column
from runlane.run.build import BlockColumns
from runlane.run.compact import LATEST_NS
from runlane.run.shape import Shape
from runlane.run.synopsis import SessionSynopsis

_OF_SESSIONS = frozenset({"lane", "session"})
_OF_SHAPES = frozenset({"kind", "tool", "model", "status"})


class Selector:
    """Splits a condition into the terms that need only a session's name, those that need columns, and the rest."""

    def __init__(self, inputs: Inputs, condition: Condition | None) -> None:
        self._inputs = inputs
        terms = list(_terms(condition)) if condition else []
        self._on_names = [term for term in terms if all(_is_on(_OF_SESSIONS, leaf) for leaf in term.parts())]
        self._on_columns = [term for term in terms if all(map(_is_on_columns, term.parts()))]
        self._on_text = [term for term in terms if not all(map(_is_on_columns, term.parts()))]
        #: Whether `candidates` are just the sessions that have a selected row.
        self.goes_by_names = len(self._on_names) == len(terms)

    def candidates(self, sessions: Sequence[SessionSynopsis]) -> Sequence[int]:
        """The indices of those of `sessions` that may have a selected row."""
        found: Sequence[int] = range(len(sessions))
        if self._on_names:
            passed = joined(All, self._on_names).test(cast(Rows, _Names(sessions)))
            found = [at for at, is_passed in enumerate(passed) if is_passed]
        for term in self._on_columns:
            if isinstance(term, Between):
                found = [at for at in found if term.overlaps(sessions[at].span)]
        return found

    def with_selected(
        self, blocks: Sequence[tuple[Log, Block]], found: Iterable[tuple[Log, Block, BlockColumns]]
    ) -> Iterator[tuple[Log, Block, BlockColumns, bytes]]:
        """What was `found` for some blocks, and for each of their rows whether it is selected."""
        by_text = None
        if self._on_text:
            condition = joined(All, self._on_text)
            part = Part(("selected", _spelled(condition)), partial(selected, condition), bytes)
            by_text = iter([passed for _, _, passed in self._inputs.kept(part, blocks)])
        for log, block, columns in found:
            passed = next(by_text) if by_text else None
            if self._on_columns:
                own = selected(joined(All, self._on_columns), cast(Rows, _Concepts(columns)))
                passed = own if passed is None else bytes(map(and_, own, passed))
            yield log, block, columns, b"\1" * len(columns.places) if passed is None else passed


def selected(condition: Condition | None, rows: Rows) -> bytes:
    """1 for each row that meets `condition`, and 0 for the others."""
    return b"\1" * rows.count if condition is None else bytes(map(bool, condition.test(rows)))


class _Names:
    """Stands in for rows where a condition is tested, with a session for each row."""

    def __init__(self, sessions: Sequence[SessionSynopsis]) -> None:
        self.lane, self.session = ([each.key[at] for each in sessions] for at in (0, 1))


class _Concepts:
    """Stands in for a block's rows where a condition is tested. It has the concepts that `_is_on_columns` allows."""

    def __init__(self, columns: BlockColumns) -> None:
        self._columns = columns

    def __getattr__(self, concept: str) -> Column:
        at, shapes = Shape.__struct_fields__.index(concept), self._columns.shapes
        return list(shapes.spread([values[at] for values in shapes.values]))

    @cached_property
    def session(self) -> Column:
        sessions = self._columns.sessions
        return list(sessions.spread([id for _, id, _ in sessions.values]))

    @cached_property
    def failed(self) -> Column:
        return list(map(rules.FAILED.__contains__, self.status))

    @cached_property
    def time_ns(self) -> Column:
        return [time if has_time else None for time, has_time in zip(self._columns.times.stated, self.has_time)]


def _terms(condition: Condition) -> Iterator[Condition]:
    """Conditions that a row meets all of just if it meets this one."""
    if type(condition) is All:
        for term in condition.terms:
            yield from _terms(term)
    else:
        yield condition


def _is_on(concepts: frozenset[str], leaf: Condition) -> bool:
    return isinstance(leaf, OnName) and not isinstance(leaf, CompareTime) and leaf.name in concepts


def _is_on_columns(leaf: Condition) -> bool:
    if isinstance(leaf, Between):
        return all(abs(bound) < LATEST_NS or math.isinf(bound) for bound in (leaf.since, leaf.until))
    return isinstance(leaf, Failed) or _is_on(_OF_SESSIONS | _OF_SHAPES, leaf)


def _spelled(condition: Condition) -> tuple[str, list[str]]:
    """A name for a condition. `repr` alone would cut a long regular expression short."""
    return repr(condition), [leaf.pattern.pattern for leaf in condition.parts() if isinstance(leaf, Search)]
