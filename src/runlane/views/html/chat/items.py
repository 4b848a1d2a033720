"""The conversation as a flat list of items, each with an address. A subagent's thread is a page of its own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runlane.conversation.transcript import Dialogue, Entry, Said, Turn
from runlane.model import figures
from runlane.run.step import Step
from runlane.views.html.listing import Listing
from runlane.views.html.shown_run import ShownRun


class Item(NamedTuple):
    """`key` is its step's place, as in `a.jsonl:3` or `a.json:1~2`. What lies before a step's own item adds `/1`."""

    key: str
    #: A `Dialogue` stands for its heading.
    entry: Entry | Dialogue
    dialogue: Dialogue


class ChatPage(NamedTuple):
    """The items from `start` to `end`, and the key of the call that started them, if they are a subagent's."""

    start: int
    end: int
    caller: str | None


class Items:
    def __init__(self, shown: ShownRun, tops: Sequence[Dialogue]) -> None:
        self.all: list[Item] = []
        self.pages: list[ChatPage] = []
        #: By a step's place: the key of the item that holds that tool call, or else of the first item under the step.
        self.holders: dict[str, str] = {}
        #: The key of each thread's heading, by the `id` of its dialogue.
        self.headings: dict[int, str] = {}
        self._shown, self._taken = shown, Counter[str]()
        self._ordinals = _ordinals(shown.listing)
        waiting: list[tuple[Sequence[Dialogue], str | None]] = [(tops, None)]
        while waiting:
            dialogues, caller = waiting.pop()
            start = len(self.all)
            called = [each for dialogue in dialogues for each in self._add(dialogue)]
            self.pages.append(ChatPage(start, len(self.all), caller))
            waiting += reversed(called)

    def place(self, step: Step | None) -> str | None:
        """None for a step that is not in the page."""
        listing = self._shown.listing
        if step is None or (at := listing.step_of.get(step.row)) is None:
            return None
        place = figures.place(self._shown.names.name(listing.step_files[at]), listing.lines[at])
        return place + (f"~{self._ordinals[at]}" if self._ordinals[at] > 1 else "")

    def _add(self, dialogue: Dialogue) -> Iterator[tuple[Sequence[Dialogue], str | None]]:
        """Add a thread's items. Gives each of its subagents, with the key of the call that started it."""
        places = [self._first_place(entry) for entry in dialogue.entries]
        # A reply that only a history holds goes with the next step.
        for at in reversed(range(len(places) - 1)):
            places[at] = places[at] or places[at + 1]
        self.headings[id(dialogue)] = heading = self._numbered(places[0] if places else None)
        self.all.append(Item(heading, dialogue, dialogue))
        for entry, place in zip(dialogue.entries, places):
            key = place if place and _has_own_row(entry, dialogue) else self._numbered(place)
            self.all.append(Item(key, entry, dialogue))
            for above in entry.step.ancestors() if entry.step else ():
                if (outer := self.place(above)) is None or outer in self.holders:
                    break
                self.holders[outer] = key
            for use in entry.uses if isinstance(entry, Turn) else ():
                if own := self.place(use.step):
                    self.holders[own] = key
                yield from (([each], own or key) for each in use.subagents)

    def _first_place(self, entry: Entry) -> str | None:
        steps = [entry.step, *(use.step for use in (entry.uses if isinstance(entry, Turn) else ()))]
        return next(filter(None, map(self.place, steps)), None)

    def _numbered(self, place: str | None) -> str:
        self._taken[place or ""] += 1
        return f"{place or ''}/{self._taken[place or '']}"


def _has_own_row(entry: Entry, dialogue: Dialogue) -> bool:
    if isinstance(entry, Turn):
        return entry.step is not None
    return isinstance(entry, Said) and dialogue.thread.session is not None


def _ordinals(listing: Listing) -> list[int]:
    """Which of the steps on its line each step is, from 1."""
    seen, found = Counter[tuple[str, int]](), []
    for line in zip(listing.step_files, listing.lines):
        seen[line] += 1
        found.append(seen[line])
    return found
