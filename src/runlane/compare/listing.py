"""Two runs as one listing, in which each step is equal, added, removed, moved or changed."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from runlane.compare.align import align, align_lanes
from runlane.compare.content import Facts
from runlane.compare.load import ComparedRun
from runlane.compare.ordered_tree import MAIN, Branch
from runlane.compare.similarity import Similarity
from runlane.compare.version_1 import as_version_1
from runlane.compare.words import FieldChange, field_changes
from runlane.model import jsontext, rules
from runlane.model.event import Event
from runlane.run.step import Step

Op = Literal["equal", "added", "removed", "moved", "changed"]
#: A branch in the old run and in the new, and whether it moved.
_Pair = tuple[Branch | None, Branch | None, bool]

_OUTCOMES = ("status", "error", "output")


class Entry(msgspec.Struct, eq=False, gc=False):
    """One line of the listing. Its own text is masked; what its events hold is not."""

    op: Op
    #: The step's name, in the new run if the step is in it.
    name: str
    lane: str
    #: How many steps it lies under.
    depth: int
    #: The entry of the step that it lies under.
    parent: "Entry | None"
    before: Branch | None
    after: Branch | None
    runs: tuple[ComparedRun, ComparedRun]
    #: What differs, if `op` is `changed`.
    fields: Sequence[FieldChange] = ()
    #: True if `op` is `moved`, and for a changed step that moved as well.
    moved: bool = False

    @property
    def old_step(self) -> Step | None:
        """Its step in the old run. An entry for a lane that was renamed has no step in either."""
        return self.runs[0].step(self.before)

    @property
    def new_step(self) -> Step | None:
        return self.runs[1].step(self.after)

    @property
    def old(self) -> Event | None:
        """The whole row of `old_step`, which is fetched from the log."""
        return self.runs[0].event(self.before)

    @property
    def new(self) -> Event | None:
        return self.runs[1].event(self.after)

    @property
    def facts(self) -> Facts:
        """What was compared, from the new run if the step is in it."""
        facts: Facts = jsontext.parse((self.after or self.before or Branch()).content)
        return facts

    @property
    def is_new_denial(self) -> bool:
        new = self.new_step
        if new is None or new.status != rules.DENIED:
            return False
        return self.old_step is None or self.old_step.status != rules.DENIED

    def path(self, most: int = 8) -> list[str]:
        """The names of the nearest steps that it lies under, and then its own."""
        names, entry = [self.name], self.parent
        while entry is not None and len(names) < most:
            names.append(entry.name)
            entry = entry.parent
        return names[::-1]

    def __repr__(self) -> str:
        return f"Entry({self.op} {self.name!r} in lane {self.lane!r})"


def listing(old: ComparedRun, new: ComparedRun) -> list[Entry]:
    """Every step of two runs, each before those under it, in the new run's order."""
    similarity, runs = Similarity(), (old, new)
    entries: list[Entry] = []
    # A stack in place of recursion, as a chain of steps can be 100,000 deep.
    levels: list[tuple[Iterator[_Pair], str, Entry | None]] = [(_pairs_below(old.tree, new.tree, similarity), "", None)]
    while levels:
        pairs, outer_lane, parent = levels[-1]
        depth = parent.depth + 1 if parent else 0
        for before, after, moved in pairs:
            branch = after or before
            assert branch is not None
            lane, entry = outer_lane, parent
            if branch.row is not None:
                entry = Entry("equal", branch.name, lane, depth, parent, before, after, runs)
                entries.append(entry)
                if before is None or after is None:
                    entry.op = "removed" if before else "added"
                elif moved or before.content != after.content:
                    entry.fields = _changes(jsontext.parse(before.content), entry.facts, old, new)
                    entry.op, entry.moved = "changed" if entry.fields else "moved" if moved else "equal", moved
            elif branch.key:
                lane = branch.name
                if before and after and _is_renamed(before.key, after.key):
                    renamed = [FieldChange("lane", before.key, after.key)]
                    entries.append(Entry("changed", "lane", lane, depth, parent, before, after, runs, renamed))
            if branch.children or branch.lanes or (before and (before.children or before.lanes)):
                # A session has no line of its own, so its steps say that it moved.
                below = _pairs_below(before or Branch(), after or Branch(), similarity, moved and branch.row is None)
                levels.append((below, lane, entry))
                break
        else:
            levels.pop()
    return entries


def _changes(before: Facts, after: Facts, old: ComparedRun, new: ComparedRun) -> list[FieldChange]:
    if old.is_version_1 and not new.is_version_1:
        after = as_version_1(after, before, new.is_translated)
    elif new.is_version_1 and not old.is_version_1:
        before = as_version_1(before, after, old.is_translated)
    return field_changes(before, after)


def _pairs_below(old: Branch, new: Branch, similarity: Similarity, all_moved: bool = False) -> Iterator[_Pair]:
    """The children of two branches in the order in which they are listed, and then their lanes."""
    partner, moved = align(old.children, new.children, similarity)
    origin = dict(zip(partner.values(), partner))
    removed = [step for step in reversed(old.children) if step not in partner]
    added: list[_Pair] = []
    for step in new.children:
        before = origin.get(step)
        if before is None or before in moved:
            added.append((before, step, before is not None))
            continue
        while removed and removed[-1].place < before.place:
            yield removed.pop(), None, False
        if added:
            yield from added
            added.clear()
        yield before, step, all_moved
    yield from ((step, None, False) for step in reversed(removed))
    yield from added
    if old.lanes or new.lanes:
        partner = align_lanes(old.lanes, new.lanes, similarity)
        origin = dict(zip(partner.values(), partner))
        yield from ((origin.get(lane), lane, False) for lane in new.lanes)
        yield from ((lane, None, False) for lane in old.lanes if lane not in partner)


def _is_renamed(old: str, new: str) -> bool:
    return old != new and MAIN not in (old, new) and "*" not in old + new


def first_divergence(entries: Sequence[Entry]) -> Entry | None:
    """The change that came first in the new run or, if that has no times, in the listing."""
    timed: list[tuple[float, int]] = []
    for index, entry in enumerate(entries):
        if entry.op != "equal":
            if step := entry.new_step:
                only_outcome = entry.fields and all(change.field.startswith(_OUTCOMES) for change in entry.fields)
                time = step.end_ns if only_outcome else step.start_ns
            elif timed and timed[-1][1] == index - 1 and entries[index - 1].after is None:
                time = None
            else:
                time = _when_missed(entries, index)
            timed.append((float("inf") if time is None else time, index))
    return entries[min(timed)[1]] if timed else None


def _when_missed(entries: Sequence[Entry], index: int) -> int | None:
    """When the new run would have taken a step that it lacks: as the one before ended, or as the next began."""
    entry = entries[index]
    previous = entries[index - 1] if index else None
    while previous is not None and previous.depth > entry.depth:
        previous = previous.parent
    if previous and (step := previous.new_step) and (previous is entry.parent or previous.lane == entry.lane):
        return step.start_ns if previous is entry.parent else step.end_ns
    following = (entries[at].new_step for at in range(index, len(entries)) if entries[at].lane == entry.lane)
    return next((step.start_ns for step in following if step), None)
