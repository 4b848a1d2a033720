"""Sets of things that pairs join."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


class Joined:
    """Which things some pairs join, straight or through others."""

    def __init__(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> None:
        self._leaders: dict[Hashable, Hashable] = {}
        for pair in pairs:
            one, other = map(self.leader, pair)
            if one != other:
                self._leaders[one] = other
                self._leaders.setdefault(other, other)

    def leader(self, thing: Hashable) -> Hashable:
        """The one that stands for all that are joined with `thing`."""
        leaders = self._leaders
        while (above := leaders.get(thing, thing)) != thing:
            leaders[thing] = leaders[above]
            thing = leaders[thing]
        return thing

    def with_fellows(self, things: Iterable[T]) -> set[Hashable]:
        """`things`, and all that are joined with any of them."""
        found: set[Hashable] = set(things)
        leaders = set(map(self.leader, found))
        return found.union(thing for thing in self._leaders if self.leader(thing) in leaders)

    def sets(self, things: Iterable[T]) -> list[list[T]]:
        """`things` in their order, with those that are joined in one list."""
        found: dict[Hashable, list[T]] = {}
        for thing in things:
            found.setdefault(self.leader(thing), []).append(thing)
        return list(found.values())


def alike(keyed: Iterable[tuple[T, Hashable]]) -> Iterator[tuple[T, T]]:
    """Pairs that join the things with equal keys. A thing may come several times, with different keys."""
    first: dict[Hashable, T] = {}
    return ((thing, other) for thing, key in keyed if (other := first.setdefault(key, thing)) != thing)
