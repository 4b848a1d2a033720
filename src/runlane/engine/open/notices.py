"""Telling the user, once, what was odd about the input."""

from collections.abc import Callable, Sequence
from datetime import tzinfo

from runlane.engine.open.understanding import NotUnderstood
from runlane.engine.scan.blocks import Log
from runlane.engine.scan.scan import BlockNotes, Flaw
from runlane.model.errors import RunlaneError
from runlane.model.times import zone_name

_MOST_PLACES_NAMED = 10


class Notices:
    """Passes each message to `notify` once. If `strict`, damage raises an error instead."""

    def __init__(self, notify: Callable[[str], None], strict: bool) -> None:
        self._notify, self._strict = notify, strict
        self.said: list[str] = []
        #: For each damaged file: how many lines, the first of them, and what is wrong with it.
        self.damaged: dict[str, tuple[int, int | None, str]] = {}
        #: The files in a folder that seem to hold an agent's run, and that could not be read as logs.
        self.skipped_runs: list[NotUnderstood] = []
        self._topics: set[object] = set()
        self._damage_places: set[tuple[str, int | None]] = set()
        self._flaws: dict[tuple[Log, str], dict[int, Flaw]] = {}
        self._partly_read: set[Log] = set()
        self._zoneless: dict[str, None] = {}
        self._zoned = False

    def say(self, message: str, topic: object = None) -> None:
        if message not in self._topics and topic not in self._topics:
            self._topics.update((message, topic or message))
            self.said.append(message)
            self._notify(message)

    def damage(self, file: str, line: int | None, what: str, count: int = 1, at_least: bool = False) -> None:
        if self._strict:
            raise RunlaneError(what, file, line, "repair the file, or leave out --strict to read what is whole")
        self.damaged[file] = count, line, what
        self._damage_places.add((file, line))
        if line is None:
            self.say(f"{file}: {what}; read the rows before that point")
        elif len(self._damage_places) > _MOST_PLACES_NAMED and (file, line) not in self._topics:
            self.say("there are more damaged lines; --strict stops at the first")
        else:
            total = f"{'at least ' * at_least}{count:,} damaged line{'s' * (count > 1)}"
            self.say(f"{file}:{line}: {what}; skipped {total}, kept every whole row", (file, line))

    def not_understood(self, logs: Sequence[NotUnderstood]) -> None:
        for log in logs[:_MOST_PLACES_NAMED]:
            self.say(str(log), ("not understood", log.file))
        if rest := [log.file for log in logs[_MOST_PLACES_NAMED:]]:
            self.say(f"not understood either: {listed(rest)}")

    def take(self, log: Log, block: int, notes: BlockNotes, is_partial: bool = False) -> None:
        """Take what a scan noticed in one block. Flaws are told at `flush`, when their number is known.

        If `is_partial`, the scan was free to skip lines.
        """
        if (error := notes.refusal) is not None:
            line = error.line if error.file or error.line is None else log.line(block, error.line)
            raise RunlaneError(error.cause, error.file or log.name, line, error.hint)
        if is_partial:
            self._partly_read.add(log)
        if notes.line_count is not None:
            log.note_lines(block, notes.line_count)
        for concept, flaw in notes.flaws.items():
            self._flaws.setdefault((log, concept), {})[block] = flaw
            if self._strict and concept == "damage":
                self.damage(log.name, log.line(block, flaw.place), flaw.what)
        if notes.met_zoneless:
            self._zoneless[log.name] = None
        self._zoned |= notes.met_zoned

    def flush(self, assumed_zone: tzinfo | None) -> None:
        for (log, concept), flaws in self._flaws.items():
            first, count = flaws[min(flaws)], sum(flaw.count for flaw in flaws.values())
            line = log.line(min(flaws), first.place)
            if concept == "damage":
                self.damage(log.name, line, first.what, count, at_least=log in self._partly_read)
            else:
                rows = "this row counts" if count == 1 else f"{count:,} such rows count"
                message = f"{log.name}:{line}: {first.what} is not a usable {concept}, so {rows} as having none"
                if concept == "status":
                    message = f"{log.name}:{line}: {first.what} is not a known status, so {rows} as unknown"
                self.say(message, (concept, log.name))
        if self._zoneless and self._zoned and assumed_zone is None:
            files = listed(list(self._zoneless))
            self.say(f"{files}: times with no zone were taken as {zone_name(None)}; --tz sets another", "zone")
        self._flaws.clear()
        self._partly_read.clear()


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def nearest(name: str, known: Sequence[str]) -> str | None:
    """The known name that was most likely meant, if any is close."""
    from difflib import get_close_matches

    # A nested key is easily taken for a top-level one.
    nested = [each for each in known if each.endswith(f".{name}")]
    return next(iter(nested or get_close_matches(name, known, n=1, cutoff=0.5)), None)
