"""Leaves each part of a conversation with the one step at which it entered, so that a change to it shows once."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from xxhash import xxh3_64_intdigest

from runlane.compare.mentions import HOLDERS, LEFT_OUT
from runlane.compare.ordered_tree import Branch
from runlane.model import jsontext
from runlane.model.loose import Record, mapping, objects

#: What a call sends again each time, beside the history.
_STANDING = ("system", "tools")

Encode = Callable[[Record], bytes]


class _ModelCall:
    """A step whose facts hold a request."""

    def __init__(self, branch: Branch, facts: Record, holder: str) -> None:
        self.branch, self.facts, self.holder = branch, facts, holder
        self.request: Record = facts[holder]
        self.standing = {key: self.request.get(key) for key in _STANDING}
        #: The digest of its first message, of its first two, and so on.
        self.histories: list[int] = []
        for message in self.request["messages"]:
            self.histories.append(xxh3_64_intdigest(jsontext.encode(message), *self.histories[-1:]))

    def rewrite(self, request: Record, encode: Encode) -> None:
        others = {key: value for key, value in self.facts.items() if key != self.holder}
        self.branch.content = encode(others | {self.holder: request} if request else others)


def keep_what_is_added(run: Branch, encode: Encode) -> None:
    """Rewrite the contents of a run's steps, which `encode` made from facts that are `by_meaning`.

    The result does not depend on the order of the calls, which can vary where they overlap.
    """
    if not any(b'"messages":[{' in branch.content for branch in run.walk()):
        return
    for calls in _innermost_calls(run, encode):
        ending_with: dict[int, list[_ModelCall]] = defaultdict(list)
        openings = [call for call in calls if not call.request.get("continues")]
        for call in openings:
            ending_with[call.histories[-1]].append(call)
        for call in calls:
            if call.request.get("continues") == LEFT_OUT:  # in a snapshot
                continue
            if call.request.get("continues"):  # the provider keeps the history
                kept, before = 0, openings
            else:
                lengths = range(len(call.histories) - 1, 0, -1)
                kept = next((length for length in lengths if call.histories[length - 1] in ending_with), 0)
                before = ending_with[call.histories[kept - 1]] if kept else []
            if before:
                call.rewrite(_added(call, kept, before), encode)


def _added(call: _ModelCall, kept: int, before: list[_ModelCall]) -> Record:
    request = call.request | {"messages": call.request["messages"][kept:], "continues": LEFT_OUT}
    for key, value in call.standing.items():
        if any(earlier.standing[key] == value for earlier in before):
            request.pop(key, None)
        elif value is None and kept:
            request[key] = False  # it was there, and is gone
    return request


def _innermost_calls(run: Branch, encode: Encode) -> Iterator[list[_ModelCall]]:
    """Each lane's calls. A step around such a call, such as an agent, loses its copy of the messages."""
    branches = run.walk()
    lane_of = {run: run}
    for branch in branches:
        lane_of |= dict.fromkeys(branch.children, lane_of[branch]) | {lane: lane for lane in branch.lanes}
    by_lane: dict[str, list[_ModelCall]] = defaultdict(list)
    holding: set[Branch] = set()
    for branch in reversed(branches):
        call = _call(branch)
        if not (holding.isdisjoint(branch.children) and holding.isdisjoint(branch.lanes)):
            holding.add(branch)
            if call:
                dropped = ("messages", "continues", *_STANDING)
                call.rewrite({key: value for key, value in call.request.items() if key not in dropped}, encode)
        elif call:
            holding.add(branch)
            by_lane[lane_of[branch].key].append(call)
    return iter(by_lane.values())


def _call(branch: Branch) -> _ModelCall | None:
    if b'"messages":[{' not in branch.content:
        return None
    facts = jsontext.parse(branch.content)
    for holder in HOLDERS:
        if any("role" in message for message in objects(mapping(facts, holder).get("messages"))):
            return _ModelCall(branch, facts, holder)
    return None
