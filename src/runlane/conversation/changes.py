"""How what a call was given differs from what the call before it was given, by digests alone."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import Literal, NamedTuple

from runlane.conversation.threads import REPLY, Place, Threads

How = Literal["same", "added", "changed", "dropped"]


class Change(NamedTuple):
    """One message. `old` is None for one that was added, and `new` for one that was dropped."""

    how: How
    old: Place | None
    new: Place | None


def changes(threads: Threads, row: int) -> list[Change]:
    """Every message of a call that holds its request, and every message that it lost, in order."""
    new = threads.given(row)
    before = threads.before.get(row)
    old = [] if before is None else threads.given(before)
    return list(_aligned(old, new))


def news(threads: Threads, row: int) -> list[Change]:
    """Those of `changes` that are not `same`. It takes no longer for a long history that only grew."""
    exchanges, before = threads.table.conversations.exchanges, threads.before.get(row)
    now = exchanges[row]
    given = now.given or ()
    old = None if before is None else exchanges[before]
    if old is None or (now.continues and not (now.has_system or now.drops)):
        kept = 0
    elif now.continues and not now.drops and old.has_system and old.given and given[:1] == old.given[:1]:
        kept = 1
    elif not (now.continues or old.continues) and given[: len(old.given or ())] == old.given:
        kept = len(old.given or ())
    else:
        return [
            each for each in changes(threads, row) if each.how != "same" and not (each.new and each.new.at == REPLY)
        ]
    return [Change("added", None, Place(row, at, given[at])) for at in range(kept, len(given))]


def same_start(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items, or characters, two sequences begin with in common."""
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _aligned(old: Sequence[Place], new: Sequence[Place]) -> Iterator[Change]:
    from difflib import SequenceMatcher

    start = same_start([each.digest for each in old], [each.digest for each in new])
    yield from (Change("same", one, other) for one, other in zip(old[:start], new))
    old, new = old[start:], new[start:]
    matcher = SequenceMatcher(None, [each.digest for each in old], [each.digest for each in new], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        gone, come = old[old_start:old_end], new[new_start:new_end]
        is_end = old_end == len(old) and new_end == len(new)
        # A message was edited if another stands in its place. At the end stand the new turn's messages.
        if tag == "equal" or (len(gone) == len(come) and not is_end):
            yield from (Change("same" if tag == "equal" else "changed", *pair) for pair in zip(gone, come))
            continue
        edited = len(gone) if len(gone) < len(come) - is_end else 0
        yield from (Change("changed", *pair) for pair in zip(gone[:edited], come))
        yield from (Change("dropped", each, None) for each in gone[edited:])
        yield from (Change("added", None, each) for each in come[edited:])
