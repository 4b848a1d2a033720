"""Two outlines as one listing, in which each step is equal, added, removed, moved or changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from runlane.compare.align import align
from runlane.compare.content import Facts, Terms
from runlane.compare.ordered_tree import MAIN, Item, by_content
from runlane.compare.similarity import Likeness, best_pairs
from runlane.compare.words import FieldChange, field_changes
from runlane.model import jsontext, rules
from runlane.model.event import Event

Op = Literal["equal", "added", "removed", "moved", "changed"]
_Pair = tuple[Item | None, Item | None, bool]

_OUTCOMES = ("status", "error", "output")


class Entry(msgspec.Struct, eq=False, gc=False):
    """One line of the listing. Its own text is masked; what its events hold is not."""

    op: Op
    #: The tool or step; for other rows, their name or kind.
    name: str
    lane: str
    #: How many steps it lies under.
    depth: int
    #: The entry of the step that it lies under.
    parent: "Entry | None"
    before: Item | None
    after: Item | None
    terms: Terms
    #: What differs, if `op` is `changed`.
    fields: Sequence[FieldChange] = ()
    #: True if `op` is `moved`, and for a changed step that moved as well.
    moved: bool = False

    @property
    def old(self) -> Event | None:
        """Its row in the old run. An entry for a lane that was renamed has no row in either."""
        return self.before.event if self.before else None

    @property
    def new(self) -> Event | None:
        return self.after.event if self.after else None

    @property
    def facts(self) -> Facts:
        """What was compared, masked, from the new run if the step is in it."""
        step = self.after or self.before
        assert step is not None
        return _facts(step, self.terms)

    @property
    def is_new_denial(self) -> bool:
        was_denied = self.old is not None and self.old.status == rules.DENIED
        return self.new is not None and self.new.status == rules.DENIED and not was_denied

    def path(self, most: int = 8) -> list[str]:
        """The names of the nearest steps that it lies under, and then its own."""
        names, entry = [self.name], self.parent
        while entry is not None and len(names) < most:
            names.append(entry.name)
            entry = entry.parent
        return names[::-1]

    def __repr__(self) -> str:
        return f"Entry({self.op} {self.name!r} in lane {self.lane!r})"


def listing(old: Item, new: Item, terms: Terms) -> list[Entry]:
    """Every step of two digested runs, each before those under it, in the new run's order."""
    likeness = Likeness()
    entries: list[Entry] = []
    levels: list[tuple[Iterator[_Pair], str, Entry | None]] = [(_lane_pairs(old, new, likeness), "", None)]
    while levels:
        pairs, outer_lane, parent = levels[-1]
        depth = parent.depth + 1 if parent else 0
        for before, after, moved in pairs:
            step = after or before
            assert step is not None
            lane, entry = outer_lane, parent
            if step.event is not None:
                entry = Entry("equal", step.name, lane, depth, parent, before, after, terms)
                entries.append(entry)
                if before is None or after is None:
                    entry.op = "removed" if before else "added"
                elif moved or before.content != after.content:
                    entry.fields, entry.moved = field_changes(_facts(before, terms), _facts(after, terms)), moved
                    entry.op = "changed" if entry.fields else "moved" if moved else "equal"
            elif step.name:
                lane = _shown_lane(before, after, terms)
                if before and after and _is_renamed(before.name, after.name):
                    renamed = [FieldChange("lane", before.name, after.name)]
                    entries.append(Entry("changed", "lane", lane, depth, parent, before, after, terms, renamed))
            if step.children or step.lanes or (before and (before.children or before.lanes)):
                # A session has no line of its own, so its steps say that it moved.
                below = _pairs_below(before or Item(), after or Item(), likeness, moved and step.event is None)
                levels.append((below, lane, entry))
                break
        else:
            levels.pop()
    return entries


def _facts(step: Item, terms: Terms) -> Facts:
    facts: Facts = jsontext.parse(terms.masked(step.content))
    return facts


def _pairs_below(old: Item, new: Item, likeness: Likeness, all_moved: bool) -> Iterator[_Pair]:
    alignment = align(old.children, new.children, likeness)
    partner, moved = alignment.partner, alignment.moved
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
        yield from _lane_pairs(old, new, likeness)


def _lane_pairs(old: Item, new: Item, likeness: Likeness) -> Iterator[_Pair]:
    """Lanes pair by name and, where several share one or none has it, by what they did."""
    origin: dict[Item, Item] = {}

    def left() -> tuple[list[Item], list[Item]]:
        taken = set(origin.values())
        return [lane for lane in old.lanes if lane not in taken], [lane for lane in new.lanes if lane not in origin]

    for fields in (4, 3, 1):
        alike: dict[object, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, lanes in enumerate(left()):
            for lane in lanes:
                alike[by_content(lane)[:fields]][side].append(lane)
        origin |= {after: before for sides in alike.values() for before, after in best_pairs(*sides, likeness)}
    for before, after in best_pairs(*left(), likeness):
        if len(old.lanes) == len(new.lanes) == 1 or likeness.below(before, after) > 0:
            origin[after] = before
    yield from ((origin.get(lane), lane, False) for lane in new.lanes)
    yield from ((lane, None, False) for lane in left()[0])


def _is_renamed(old: str, new: str) -> bool:
    return old != new and MAIN not in (old, new) and "*" not in old + new


def _shown_lane(before: Item | None, after: Item | None, terms: Terms) -> str:
    """The lane as its log calls it."""
    step = after or before
    assert step is not None
    while step.event is None and (step.children or step.lanes):
        step = (step.children or step.lanes)[0]
    return terms.masker.mask_text(step.event.lane) if step.event else step.name


def first_divergence(entries: Sequence[Entry]) -> Entry | None:
    """The change that came first in the new run or, if that has no times, in the listing."""
    timed: list[tuple[float, int]] = []
    for index, entry in enumerate(entries):
        if entry.op != "equal":
            if entry.after is not None and entry.new is not None:
                only_outcome = entry.fields and all(change.field.startswith(_OUTCOMES) for change in entry.fields)
                time = entry.after.end_ns if only_outcome else entry.after.start_ns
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
    if previous is not None and previous.after and (previous is entry.parent or previous.lane == entry.lane):
        return previous.after.start_ns if previous is entry.parent else previous.after.end_ns
    following = (entries[at] for at in range(index, len(entries)))
    return next(
        (each.after.start_ns for each in following if each.after and each.new and each.lane == entry.lane), None
    )
