"""The calls that several translated logs hold, as a resumed or forked session repeats those of the one before."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from runlane.engine.open.edits import Edits
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import Calls
from runlane.engine.scan.blocks import Log, digest
from runlane.model.times import Clock

#: For some files, each known by a digest of its path and its calls' keys, the number of its family.
_Families = dict[bytes, int]


class _Copy(NamedTuple):
    #: Its log's place in the family.
    member: int
    position: int
    fullness: int
    time: Any


def drop_repeated_calls(inputs: Inputs, calls: Mapping[Log, Calls], edits: dict[Log, Edits]) -> None:
    """Add to `edits` those that keep one of the remaining rows for each key."""
    for family in _families(inputs, calls):
        members = [(calls[log], {at for at, change in edits.get(log, {}).items() if change is None}) for log in family]
        version = [(digest(bytes(each.keys) + each.details), sorted(gone)) for each, gone in members]
        key = "repeated calls", family[0].source.path
        found = inputs.remembered(key, list[Edits], partial(_edits_among, members), version)
        for log, changes in zip(family, found):
            for position, change in changes.items():
                own = edits.setdefault(log, {})
                own[position] = change and (own.get(position) or {}) | change


def _families(inputs: Inputs, calls: Mapping[Log, Calls]) -> list[list[Log]]:
    """Groups of logs, such that every key which occurs twice does so within one group."""
    if not calls:
        return []
    names = {log: digest(os.fsencode(log.source.path) + bytes(each.keys)) for log, each in calls.items()}
    key = "families", os.path.dirname(next(iter(calls)).source.path)
    index = inputs.index
    before: _Families = (index and index.recall(key, _Families)) or {}
    numbers = _numbered(calls, {log: before[name] for log, name in names.items() if name in before})
    if index and not before.keys() >= set(names.values()):
        index.remember(key, {names[log]: number for log, number in numbers.items()})
    families = defaultdict(list)
    for log in calls:
        families[numbers[log]].append(log)
    return [family for family in families.values() if len(family) > 1 or calls[family[0]].has_repeats]


def _numbered(calls: Mapping[Log, Calls], known: Mapping[Log, int]) -> dict[Log, int]:
    """Each log's family, given those of the logs that were compared with one another before."""
    new = [log for log in calls if log not in known]
    numbers = {**known, **{log: number for number, log in enumerate(new, max(known.values(), default=0) + 1)}}
    holders: dict[int, Log] = {}
    for log in [*new, *known] if new else ():
        for other in {holders[key] for key in filter(holders.__contains__, calls[log].keys)}:
            if (joining := numbers[log]) != numbers[other]:
                numbers |= {each: numbers[other] for each, number in numbers.items() if number == joining}
        if log not in known:
            holders.update(dict.fromkeys(calls[log].keys, log))
    return numbers


def _edits_among(members: Sequence[tuple[Calls, set[int]]]) -> list[Edits]:
    """For each log's calls, less those at some positions, the edits that keep one row per key.

    That is the fullest, at the earliest of their times. Of equals, the earliest is the original.
    """
    counts = Counter(key for calls, _ in members for key in calls.keys)
    copies = defaultdict(list)
    for member, (calls, gone) in enumerate(members):
        for key, position, fullness, time in calls.rows():
            if counts[key] > 1 and position not in gone:
                copies[key].append(_Copy(member, position, fullness, time))
    edits: list[Edits] = [{} for _ in members]
    for group in copies.values():
        times = Clock().read([copy.time for copy in group])
        by_time = [group[index] for index in sorted(range(len(group)), key=lambda i: (times[i] is None, times[i]))]
        kept, earliest = max(by_time, key=lambda copy: copy.fullness), by_time[0].time
        for copy in group:
            if copy is not kept:
                edits[copy.member][copy.position] = None
            elif copy.time != earliest:
                edits[copy.member][copy.position] = {"started_at": earliest}
    return edits
