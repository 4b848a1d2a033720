"""Decides whether a call is one that finished before: the same, plainly another, or in doubt."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass

from runlane.record.resume.attempts import Attempts, EarlierStep, LoggedRun
from runlane.record.resume.identity import CallIdentity
from runlane.record.resume.notes import CODE, CREDENTIALS, KEYWORD, RECEIVER, UNREAD, Notes, bare_name


@dataclass(frozen=True)
class Match:
    is_other: bool = False
    #: Why runlane cannot tell, and the name to give to `ignore_args` if that difference does not matter.
    doubt: str = ""
    ignore: str = ""


SAME, OTHER = Match(), Match(is_other=True)


def outline_of(notes: Notes, ignored: Collection[str]) -> Hashable:
    """Calls whose outlines differ are plainly different. `self` is left out: it may hold a time or a random id."""
    compared = (item for item in notes.given.items() if item[0] != RECEIVER and item[0].lstrip(KEYWORD) not in ignored)
    return tuple(sorted((name, found.partition(" ")[0]) for name, found in compared))


class CallMatcher:
    """Compares the calls of one step name with those of earlier attempts that have the same outline."""

    def __init__(self, attempts: Attempts, steps: list[EarlierStep], changed_by_any_step: set[str]) -> None:
        self._key = attempts.key
        self._changed_by_any_step = changed_by_any_step
        self._changed_by_this_step = {name for step in steps for name in step.notes.changed}
        self._given = {(step.run, *item) for step in steps for item in step.original.notes.given.items()}
        self._orders = {(step.run, step.original.notes.call, step.original.notes.order) for step in steps}
        self._in_run: defaultdict[tuple[str, LoggedRun], set[str]] = defaultdict(set)
        self._in_equal_calls: defaultdict[tuple[str, int, str | None], set[str]] = defaultdict(set)
        self._unfinished: set[tuple[str, str | None, str]] = set()
        self._first_in_this_attempt: dict[str, str] = {}
        in_attempt: defaultdict[tuple[str, object], set[str]] = defaultdict(set)
        for step in steps:
            call = step.original.notes.call
            for name in step.notes.variables:
                value = self._value(step.notes, name)
                self._in_run[name, step.run].add(value)
                self._in_equal_calls[name, step.run.attempt, call].add(value)
                in_attempt[name, step.run if self._is_unread(value) else step.run.attempt].add(value)
                if not step.finished:
                    self._unfinished.add((name, call, value))
        self._varied = {name for (name, _), values in in_attempt.items() if len(values) > 1}

    def observe(self, call: Notes) -> None:
        """Note a call of this attempt, whose variables may vary though they did not before."""
        for name in call.variables:
            if self._first_in_this_attempt.setdefault(name, value := call.variable_as_set(name)) != value:
                self._varied.add(name)

    def compare(self, identity: CallIdentity, call: Notes, step: EarlierStep) -> Match:
        """`call` is the notes of `identity`, in the form in which they can be compared."""
        then = step.original.notes
        if call.order != then.order and (step.run, call.call, call.order) in self._orders:
            return OTHER
        results = [self._compare_input(call, identity.reading.unread, step, name) for name in call.given]
        for name in self._varied:
            variable = identity.variables.get(name)
            if variable is None or variable.use.is_read or variable.use.decides_stop:
                results.append(self._compare_variable(call, step, name))
        if OTHER in results:
            return OTHER
        return next((result for result in results if result.doubt), SAME)

    def notices(self, call: Notes, step: EarlierStep) -> Iterator[str]:
        """What the user should know when `step` is reused for a call. Each ends the sentence "it is reused, though"."""
        if call.call == step.original.notes.call and call.order != step.original.notes.order:
            yield "the keys of a dict that it was given were in another order"
        for name in call.variables.keys() & step.notes.variables.keys():
            now, then = self._value(call, name), self._value(step.notes, name)
            if name in step.original.notes.changed:
                yield f"it changed `{name}` when it ran, and that change is not made again"
            elif self._is_unread(now) or self._is_unread(then):
                yield f"{_title(name)} cannot be compared with what it was"
            elif now != then:
                yield f"{_title(name)} has changed since it ran"

    def _compare_input(self, call: Notes, unread: dict[str, str], step: EarlierStep, name: str) -> Match:
        shown = name.lstrip(KEYWORD)
        if call.given[name] == step.original.notes.given.get(name):
            if name in unread:
                return Match(doubt=f"`{shown}` holds a {unread[name]}, so it cannot be compared", ignore=shown)
            return SAME
        if (step.run, name, call.given[name]) in self._given:
            return OTHER
        # An object that holds a time or a random id differs in every attempt, and would repeat every call.
        return Match(doubt=f"`{shown}` was an object whose attributes differ from this one's", ignore=shown)

    def _compare_variable(self, call: Notes, step: EarlierStep, name: str) -> Match:
        if name not in call.variables or name not in step.notes.variables:
            return SAME
        now, then = self._value(call, name), self._value(step.notes, name)
        ignore = "" if name in (CODE, CREDENTIALS) else bare_name(name)
        if self._is_unread(now) or self._is_unread(then):
            return Match(doubt=f"{_title(name)} varies from call to call, and cannot be compared", ignore=ignore)
        if now == then:
            return SAME
        if (name, step.original.notes.call, now) in self._unfinished:
            return OTHER
        if bare_name(name) in self._changed_by_any_step:
            return Match(doubt=f"`{name}` differs, perhaps because reused steps did not change it", ignore=ignore)
        if now in self._in_run[name, step.run]:
            return OTHER
        if ignore and len(self._in_equal_calls[name, step.run.attempt, step.original.notes.call]) > 1:
            return OTHER  # nothing else told those calls apart, so a new value is a new call
        return Match(doubt=f"{_title(name)} varies from call to call, and had another value then", ignore=ignore)

    def _value(self, notes: Notes, name: str) -> str:
        """What a step does to a variable itself, as to a list of its calls, does not tell its calls apart."""
        return notes.variable_as_set(name) if name in self._changed_by_this_step else notes.variables[name]

    def _is_unread(self, value: str) -> bool:
        return value.startswith(UNREAD) or self._key.is_foreign(value)


def _title(variable: str) -> str:
    return {CODE: "its function's code", CREDENTIALS: "its client's key"}.get(variable, f"`{variable}`")
