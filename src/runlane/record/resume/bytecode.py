"""What a function's code does with the variables around it. This reads bytecode, since there may be no source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

from runlane.record.resume.digests import digest

_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")
_STORES_OUTER = ("STORE_DEREF", "STORE_GLOBAL")
_ENDS_PHRASE = ("POP_TOP", "STORE_", "RETURN_", "RAISE_", "POP_JUMP", "JUMP_IF")
#: Calls that only show a value, and do no work.
_SHOWING = frozenset(("str", "repr", "int", "len", "type", "id", "tuple", "list", "dict", "sorted"))
_STOPPING = frozenset(("kill", "exit", "_exit", "abort", "raise_signal"))


@dataclass
class Use:
    """What some code does with one variable."""

    is_assigned: bool = False
    #: In any other way than to add to it, or to decide whether to stop, as in `if len(ran) == 3: raise`.
    is_read: bool = False
    decides_stop: bool = False
    #: The code appends what a call returned, and not only what the step was given.
    collects_work: bool = False

    @property
    def only_notes_calls(self) -> bool:
        """True for `ran.append(n)` and for `calls += 1`."""
        return not (self.is_read or self.collects_work)


@dataclass
class _Phrase:
    """The instructions of a statement or of a condition."""

    operations: list[str] = field(default_factory=list)
    operands: list[Any] = field(default_factory=list)
    #: By how many values each operation raises the stack.
    effects: list[int] = field(default_factory=list)

    def of(self, *starts: str) -> list[Any]:
        """The operands of the operations whose names have one of these starts."""
        return [one for name, one in zip(self.operations, self.operands) if name.startswith(starts)]

    @property
    def variables(self) -> list[str]:
        return self.of(*_LOADS)

    @property
    def is_whole(self) -> bool:
        """False if it ends among the arguments of a call, as at the `or` in `found.append(search() or None)`."""
        first = next(at for at, name in enumerate(self.operations) if name.startswith(_LOADS))
        last = -2 if self.operations[-2:-1] == ["COPY"] else -1  # a condition keeps a copy of its value
        return sum(self.effects[first:last]) <= 1

    @property
    def is_condition(self) -> bool:
        return self.operations[-1].startswith("POP_JUMP")

    @property
    def stops(self) -> bool:
        called = self.of("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL")
        return self.operations[-1].startswith("RAISE_") or not _STOPPING.isdisjoint(called)

    @property
    def appends(self) -> bool:
        """Whether it calls `append` or `add` on its first variable, or on a part of that."""
        before_call = self.operations.index("CALL") if "CALL" in self.operations else None
        return any(
            name in ("LOAD_ATTR", "LOAD_METHOD") and one in ("append", "add")
            for name, one in zip(self.operations[:before_call], self.operands)
        )

    @property
    def counts(self) -> bool:
        """Whether it adds 1 to its first variable, or to a part of that."""
        if "+=" not in self.operations or not self.operations[-1].startswith("STORE_"):
            return False
        before = self.operations.index("+=") - 1
        return self.operations[before] in ("LOAD_CONST", "LOAD_SMALL_INT") and self.operands[before] == 1

    def holds_work(self, worked: set[str], own_calls: int = 0) -> bool:
        """Whether it makes more than `own_calls` calls, or uses one of the variables in `worked`."""
        showing = sum(name in _SHOWING for name in self.of("LOAD_GLOBAL"))
        return len(self.of("CALL")) - showing > own_calls or not worked.isdisjoint(self.variables)


@lru_cache(maxsize=1024)
def uses_in(code: CodeType) -> dict[str, Use]:
    """What some code, with the functions inside it, does with each variable."""
    uses: defaultdict[str, Use] = defaultdict(Use)
    phrases = [phrase for one in _nested(code) for phrase in _phrases(one)]
    worked = _variables_with_work(phrases)
    for number, phrase in enumerate(phrases):
        names = phrase.variables
        for name in phrase.of(*_STORES_OUTER):
            uses[name].is_assigned = True
            uses[name].is_read |= not phrase.counts
        if names and (phrase.appends or phrase.counts):
            is_whole = phrase.counts or phrase.is_whole
            uses[names.pop(0)].collects_work |= not is_whole or phrase.holds_work(worked, own_calls=phrase.appends)
        branch = next((one for one in phrases[number:] if not one.is_condition), phrase)
        decides_stop = phrase.is_condition and branch.stops and bool(phrase.of("COMPARE_OP"))
        for name in names:
            uses[name].decides_stop |= decides_stop
            uses[name].is_read |= not decides_stop
    return dict(uses)


@lru_cache(maxsize=1024)
def globals_in(code: CodeType) -> list[str]:
    phrases = (phrase for one in _nested(code) for phrase in _phrases(one))
    return sorted({name for phrase in phrases for name in phrase.of("LOAD_GLOBAL", "STORE_GLOBAL")})


@lru_cache(maxsize=1024)
def body_of(code: CodeType) -> str:
    """A digest of a function's code, which stays the same when only its line numbers move."""
    return digest(repr([(one.co_code, one.co_names, list(map(_constant, one.co_consts))) for one in _nested(code)]))


def _variables_with_work(phrases: list[_Phrase]) -> set[str]:
    """The variables that are assigned what a call returned, or something made from that."""
    worked: set[str] = set()
    holds_work = False
    for phrase in phrases:
        if phrase.variables:  # or else it goes on unpacking the value of the phrase before
            holds_work = phrase.holds_work(worked)
        if holds_work:
            worked.update(phrase.of("STORE_FAST", *_STORES_OUTER))
    return worked


def _phrases(code: CodeType) -> Iterator[_Phrase]:
    phrase = _Phrase()
    for operation, operand, effect in _instructions(code):
        phrase.operations.append(operation)
        phrase.operands.append(operand)
        phrase.effects.append(effect)
        is_inner_assignment = operation.startswith("STORE_") and phrase.operations[-2:-1] in (["COPY"], ["DUP_TOP"])
        if operation.startswith(_ENDS_PHRASE) and not is_inner_assignment:
            yield phrase
            phrase = _Phrase()
    if phrase.operations:
        yield phrase


def _instructions(code: CodeType) -> Iterator[tuple[str, Any, int]]:
    """Each operation with its operand and its effect on the stack, in the same words for every version of Python."""
    from dis import get_instructions, stack_effect

    for one in get_instructions(code):
        effect = stack_effect(one.opcode, one.arg)
        if one.opname == "INPLACE_ADD" or (one.opname == "BINARY_OP" and one.argrepr == "+="):
            yield "+=", None, effect
        elif one.opname.startswith("CALL") and "INTRINSIC" not in one.opname:
            yield "CALL", None, effect
        elif one.opname.count("_FAST") == 2:  # two operations in one
            for name, operand in zip(re.findall("[A-Z]+_FAST", one.opname), one.argval):
                yield name, operand, 1 if name == "LOAD_FAST" else -1
        elif not one.opname.startswith(("CALL", "TO_BOOL")):
            yield one.opname, one.argval, effect


def _constant(value: Any) -> str:
    if type(value) is frozenset:  # whose order differs from process to process
        return repr(sorted(map(repr, value)))
    return "code" if type(value) is CodeType else hex(value) if type(value) is int else repr(value)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _nested(constant)
