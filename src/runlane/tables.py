"""Chooses the table that a question needs: of every row or, where the index allows, of only some sessions."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from runlane.engine.query import Query
from runlane.model.memory import slow_property
from runlane.run.catalogue import Catalogue
from runlane.run.groups import SessionGroups, families, run_groups
from runlane.run.pieces import SideJob
from runlane.run.table import RunTable

if TYPE_CHECKING:
    from runlane.run.sharing import Sharing
    from runlane.run.step import Step
    from runlane.trends.known_runs import KnownRuns


class Tables:
    """The tables of one query. Each gives the same answers as `whole` about the sessions that it holds."""

    def __init__(self, query: Query) -> None:
        self._query = query

    @slow_property
    def whole(self) -> RunTable:
        return RunTable(self._query)

    @property
    def is_narrowed(self) -> bool:
        """Whether the selection spares loading some sessions."""
        return self._query.condition is not None and self._catalogue is not None

    def of_selection(self, grouping: Callable[[Catalogue], SessionGroups]) -> RunTable:
        """A table of the sessions that have a selected row, and those that `grouping` joins with them."""
        if self._query.condition is None or (catalogue := self._catalogue) is None:
            return self.whole
        return RunTable(self._query, only=grouping(catalogue).around(catalogue.selecting(self._query)))

    def of_runs(self) -> RunTable:
        """A table that has the whole of each run with a selected row."""
        from runlane.diagnose.doubts import Doubts

        table = self.of_selection(run_groups)
        return self.whole if table.excerpt and Doubts(table, ()).need_other_sessions() else table

    def steps(self, name: str) -> "list[Step]":
        """The steps that a `FILE:LINE`, or the start of a span id, names."""
        from runlane.run.lookup import NoSuchStep, find_steps, sessions_to_search

        if catalogue := self._catalogue:
            only = families(catalogue).around(sessions_to_search(catalogue, name))
            with suppress(NoSuchStep):  # the hint is taken from the whole table
                return find_steps(RunTable(self._query, only=only), name)
        return find_steps(self.whole, name)

    def sharing(self) -> "Sharing":
        """What masks the rows. If the whole table is still to be built, one pass serves both."""
        from runlane.run.sharing import Sharing, survey_elsewhere

        inputs = self._query.inputs
        if self.is_narrowed:
            return Sharing.from_index(inputs)
        if "whole" in vars(self):
            return Sharing(inputs)
        sharing, surveys = Sharing(), [survey_elsewhere(inputs)]
        self.whole = RunTable(self._query, SideJob(sharing.survey, surveys.append))
        sharing.learn(surveys)
        return sharing

    @slow_property
    def known_runs(self) -> "KnownRuns | None":
        """None where the runs are to be found in the whole table."""
        from runlane.diagnose.doubts import DoubtedInputs

        if isinstance(self._query.inputs, DoubtedInputs) or self._catalogue is None:
            return None
        from runlane.trends.known_runs import KnownRuns

        return KnownRuns(self._catalogue)

    @slow_property
    def _catalogue(self) -> Catalogue | None:
        """None where the whole table is the shorter way, as it is at hand or the input has no index."""
        if "whole" in vars(self) or self._query.inputs.index is None:
            return None
        _ = self._query.condition  # its notices come first, as they do for the whole table
        return Catalogue(self._query.inputs)
