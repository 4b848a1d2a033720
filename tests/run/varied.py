"""Varied runs whose truth is known: each row's parent, name, self time and cost, worked out second by second."""

import json
import random
from dataclasses import dataclass, field
from itertools import count

START = 1_779_638_600


@dataclass(eq=False)
class Planted:
    name: str
    lane: str
    start: int
    end: int
    parent: "Planted | None"
    cost: float | None
    is_timed: bool
    row: dict = field(default_factory=dict)
    children: list = field(default_factory=list)
    #: Steps further down that outlive their parent, and for which this one waits.
    awaited: list = field(default_factory=list)
    file: str = ""
    line: int = 0

    @property
    def self_ms(self):
        inner = [*self.children, *self.awaited] if self.is_timed else []
        return 1000 * sum(not any(each.start <= at < each.end for each in inner) for at in range(self.start, self.end))


def plant(seed, folder):
    """Writes a run into `folder`, and gives its steps by name. No two have the same name."""
    rng = random.Random(seed)
    has_ids, is_timed = rng.choice([(True, True), (True, True), (False, True), (True, False), (False, False)])
    deepest = rng.choice([0, 1, 3]) if has_ids or is_timed else 0
    numbers, ended = count(), []

    def grow(start, end, depth, parent, lane):
        name = f"n{next(numbers)}x"
        step = Planted(name, lane, start, end, parent, rng.choice([None, rng.randint(1, 99) / 100]), is_timed)
        if parent:
            parent.children.append(step)
        at = start + 1
        while depth and at + 3 < end and rng.random() < 0.8:
            until = rng.randint(at + 1, end - 2)
            is_elsewhere = has_ids and rng.random() < 0.2
            child = grow(at, until, depth - 1, step, f"{lane}w" if is_elsewhere else lane)
            if has_ids and not child.children and end - until > 2 * (until - at) and rng.random() < 0.4:
                step.awaited.append(grow(until - 1, end - 1, 0, child, f"{lane}s"))
            # Without ids, only steps that follow one another can be told from steps that nest.
            at = rng.randint(at, until) if has_ids and rng.random() < 0.3 else until + 1
        ended.append(step)
        return step

    at = 0
    for lane in rng.sample("abc", rng.randint(1, 3)):
        for _ in range(rng.randint(1, 3)):
            grow(at, at := at + rng.randint(5, 60), deepest, None, lane)
            at += 1

    lines = {}
    for step in ended:
        step.row = _row(rng, step, has_ids)
        lines.setdefault(step.lane, []).append(json.dumps(step.row) + "\n")
        step.file, step.line = f"{step.lane}.jsonl", len(lines[step.lane])
    folder.mkdir()
    for lane, rows in lines.items():
        (folder / f"{lane}.jsonl").write_text("".join(rows))
    return {step.name: step for step in ended}


def _row(rng, step, has_ids):
    spellings = [{"name": step.name}, {"name": "call", "tool": step.name, "kind": "tool_call"}]
    spellings += [{"name": step.name, "kind": "span", "model": "gpt-5"}]
    if step.is_timed:
        spellings += [{"name": step.name, "kind": "model_call", "model": "gpt-5"}]
    row = rng.choice(spellings) | {"duration_ms": 1000 * (step.end - step.start), "cost_usd": step.cost}
    if step.is_timed:
        row["started_at"] = START + step.start
    if has_ids:
        row |= {"run_id": step.lane, "span_id": f"id-{step.name}"}
        row |= {"parent_span_id": f"id-{step.parent.name}"} if step.parent else {}
    return row
