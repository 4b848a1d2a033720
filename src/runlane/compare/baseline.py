"""A run's tree as the rows of a snapshot, and back."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

import msgspec

from runlane.compare.content import FACTS, MODEL_CALL, DiffOptions, is_telling
from runlane.compare.ordered_tree import MAIN, Branch, by_content, parallel_groups
from runlane.compare.snapshots import MARK, is_snapshot
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.model.names import UNNAMED
from runlane.model.rules import OK
from runlane.run.sharing import Sharing
from runlane.run.step import Step
from runlane.run.table import RunTable

#: Version 1 holds steps that have no ids side by side, gives a step's key for its name, and was masked by older rules.
VERSION = 2
_REWRITE = "write it again with `runlane snapshot`"
_SESSION = "session"
#: A branch with its lane, its depth and the marks of what it overlapped.
_Placed = tuple[Branch, str, int, dict[str, Any]]


class Header(msgspec.Struct):
    version: int = msgspec.field(name=MARK)
    ignore: list[str] = []
    outputs: bool = False
    #: In version 1, how many lines of the logs could not be read.
    damaged_lines: int = 0
    #: The run's verdict, which its steps alone may not show. Only one other than `ok` is written.
    verdict: str = OK


class _Position(msgspec.Struct):
    """What a snapshot's row says of its place in the tree."""

    lane: str
    tool: str | None = None
    name: str | None = None
    #: Its key, where that is not its name.
    pairs_as: str | None = None
    depth: int = 0
    #: It overlapped the sibling above it.
    parallel: bool = False
    #: How many of the siblings after its group ran while it did.
    spans: int = 0


def snapshot_lines(
    table: RunTable, run: Branch, options: DiffOptions, version: int, mask: Callable[[str], str], verdict: str
) -> Iterator[bytes]:
    """A header, then each step of `run` before those under it."""

    def as_row(step: Branch, lane: str, depth: int, marks: dict[str, Any]) -> dict[str, Any]:
        if step.row is None:
            return {"lane": lane, "kind": _SESSION} | marks
        return {"lane": lane} | ({"depth": depth} if depth else {}) | _as_row(step, Step(table, step.row), mask) | marks

    lane = min((lane.key for lane in run.lanes), default=MAIN)
    header = {"lane": lane, "kind": "snapshot", MARK: version, "ignore": options.ignore, "outputs": options.outputs}
    yield jsontext.encode_lines([header if verdict == OK else header | {"verdict": verdict}])
    yield from table.text.spread(lambda steps: jsontext.encode_lines(starmap(as_row, steps)), _top_down(run))


def _top_down(run: Branch) -> Iterator[_Placed]:
    """The steps, and the sessions of the lanes that have several."""
    waiting = list(_below(run, "", -1))[::-1]
    while waiting:
        step, lane, depth, marks = placed = waiting.pop()
        if step.row is not None or marks.pop("one_of_several"):
            yield placed
        if step.children or step.lanes:
            waiting += reversed(list(_below(step, lane, depth)))


def _below(step: Branch, lane: str, depth: int) -> Iterator[_Placed]:
    """The branches straight under `step`."""
    sequences, seen = [(lane, step.children)], Counter([lane])
    for other in sorted(step.lanes, key=by_content):
        name = other.key
        while seen[name]:
            seen[other.key] += 1
            name = f"{other.key} #{seen[other.key]}"
        seen[name] += 1
        sequences.append((name, other.children))
    for name, siblings in sequences:
        for group, spans in parallel_groups(siblings):
            for index, child in enumerate(group):
                marks: dict[str, Any] = ({"parallel": True} if index else {}) | ({"spans": spans} if spans else {})
                if child.row is None:
                    yield child, name, -1, marks | {"one_of_several": len(siblings) > 1}
                else:
                    yield child, name, depth + 1, marks


def _as_row(branch: Branch, step: Step, mask: Callable[[str], str]) -> dict[str, Any]:
    """A step in the words of an ordinary log, so that selections and counts of calls work on a snapshot."""
    facts, key, shape = jsontext.parse(branch.content), branch.key, step.shape
    kind = mask(shape.kind or key)
    if not step.table.selected[step.row] or ("kind" not in facts and is_telling(kind, key)):
        kind = "span"
    row = {} if kind in (shape.tool and key, UNNAMED) else {"kind": kind}
    # A model that is not compared must not come back as a name.
    name = key if branch.name == shape.model and "model" not in facts else branch.name
    row["tool" if shape.tool else "name"] = name
    if name != key:
        row["pairs_as"] = key
    return row | {fact: facts[fact] for fact in FACTS if fact in facts}


def header_of(table: RunTable) -> Header | None:
    """The header of a snapshot, or None if `table` is of logs."""
    if not is_snapshot(table.inputs):
        return None
    first = Step(table, 0)
    try:
        header = msgspec.convert(first.event.row, Header)
    except msgspec.ValidationError as error:
        raise RunlaneError(f"a damaged snapshot: {error}", first.file, first.line, _REWRITE) from None
    if not 1 <= header.version <= VERSION:
        raise RunlaneError("a snapshot from another version of runlane", first.file, hint=_REWRITE)
    if damage := table.inputs.notices.damaged.get(first.file):
        hint = f"resolve any merge conflict in it, or {_REWRITE}"
        raise RunlaneError("a damaged snapshot", first.file, damage[1], hint)
    return header


def restore(table: RunTable, options: DiffOptions, sharing: Sharing) -> Branch:
    """The tree that the snapshot in `table` was written from."""
    from runlane.compare.conversations import by_meaning

    run, is_version_1 = Branch(), Step(table, 0).event.get(MARK) == 1
    # The open session, then the open step at each depth, with their lanes.
    path: list[tuple[Branch, str]] = []
    lanes: dict[tuple[Branch, str], Branch] = {}
    siblings: dict[Branch, list[tuple[Branch, _Position]]] = {}

    def hang(step: Branch, at: _Position, parent: Branch, parents_lane: str | None) -> None:
        if at.lane != parents_lane:
            if (parent, at.lane) not in lanes:
                name, _, number = at.lane.rpartition(" #")
                lanes[parent, at.lane] = Branch(name if name and number.isdecimal() else at.lane, at.lane)
                parent.lanes = [*parent.lanes, lanes[parent, at.lane]]
            parent = lanes[parent, at.lane]
        siblings.setdefault(parent, []).append((step, at))
        path.append((step, at.lane))

    lines = (line for _, block in table.text.blocks(range(1, len(table))) for line in sharing.rows(block)[0].lines)
    for number, row in enumerate(map(jsontext.parse, lines), 1):
        at = _position(Step(table, number), row, deepest=max(0, len(path) - 1))
        name = at.tool or at.name
        if name is None or not path or (at.depth == 0 and at.lane != path[0][1]):
            path.clear()
            hang(Branch(), at if name is None else _Position(at.lane), run, None)
        if name is not None:
            del path[at.depth + 1 :]
            key = at.pairs_as or name
            if name == MODEL_CALL:  # version 1's word for a call that is named for its model
                name = sharing.name(table.shapes[number].name)
            facts = _facts(row, key, options.outputs)
            content = options.content(by_meaning(facts) if is_version_1 else facts)
            hang(Branch(key, name, content, number), at, *path[-1])
    for parent, found in siblings.items():
        parent.children = [step for step, _ in found]
        group_end = len(found) - 1
        for index, (step, at) in reversed(list(enumerate(found))):
            step.place, step.last_overlap = index, group_end + max(0, at.spans)
            group_end = group_end if at.parallel else index - 1
    return run


def _facts(row: dict[str, Any], key: str, with_outputs: bool) -> dict[str, Any]:
    facts = {fact: row[fact] for fact in FACTS if fact in row and (fact != "output" or with_outputs)}
    if "kind" in facts and not is_telling(facts["kind"], key):
        del facts["kind"]
    # Version 1 repeats the name of a secret beside its value.
    if isinstance(fields := facts.get("fields"), dict) and fields.get("name") == key:
        del fields["name"]
    return facts


def _position(step: Step, row: dict[str, Any], deepest: int) -> _Position:
    try:
        at = msgspec.convert(row, _Position)
    except msgspec.ValidationError as error:
        raise RunlaneError(f"not a row of a snapshot: {error}", step.file, step.line, _REWRITE) from None
    if not 0 <= at.depth <= deepest or not (at.tool or at.name or step.shape.kind == _SESSION):
        raise RunlaneError("this row has no place in the snapshot", step.file, step.line, _REWRITE)
    return at
