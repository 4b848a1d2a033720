"""What changed between two runs."""

from collections import Counter
from collections.abc import Iterable

from runlane.compare.content import DiffOptions
from runlane.compare.expense import MEASURES, contributions, expenses
from runlane.compare.listing import first_divergence, listing
from runlane.compare.load import ComparedRun, read_runs
from runlane.engine.query import Query
from runlane.model.memory import no_collections


def compare(old: Query, new: Query, ignore: str | Iterable[str], outputs: bool) -> "RunComparison":
    with no_collections():
        (before, after), options = read_runs([old, new], ignore, outputs)
        return RunComparison(before, after, options)


class RunComparison:
    """Two runs, aligned. Every text here is masked, except what is read from an entry's steps and events."""

    def __init__(self, old: ComparedRun, new: ComparedRun, options: DiffOptions) -> None:
        self.runs, self.options = (old, new), options
        #: Every step of both runs, equal ones too, each before the steps under it.
        self.entries = listing(old, new)
        self.changes = [entry for entry in self.entries if entry.op != "equal"]
        self.first = first_divergence(self.entries) if self.changes else None
        #: Whether the runs are known to have behaved alike. Cost and time do not count.
        self.same = not (self.changes or old.gaps or new.gaps)

        found = Counter(entry.op for entry in self.changes)
        self.counts: dict[str, int] = {op: found[op] for op in ("changed", "added", "removed", "moved")}
        self.counts["equal"] = len(self.entries) - len(self.changes)
        self.counts["new_denials"] = sum(entry.is_new_denial for entry in self.changes)

        # Version 1 holds only keys, so its steps are totalled under the names of their equals.
        for entry in self.entries if old.is_version_1 else ():
            if entry.before and entry.op == "equal":
                entry.before.name = entry.name
        #: Each run's totals and, for each measure that both hold, the steps that changed it most.
        (self.old, old_steps), (self.new, new_steps) = expenses(old), expenses(new)
        known = [name for name in MEASURES if None not in (getattr(self.old, name), getattr(self.new, name))]
        self.shares = {measure: contributions(measure, old_steps, new_steps) for measure in known}
