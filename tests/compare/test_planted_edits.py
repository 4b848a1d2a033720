"""A run is generated, edits are planted in a copy, and each is written with its own ids, times and parallel order."""

import copy
import io
import itertools
import random
from collections import Counter

import pytest

import runlane
from runlane.trace import from_rows

TOOLS = ["search", "fetch", "sql"]


class Runs:
    """A sequence is a list of stages, a stage is a list of calls that run together, and a call has a sequence."""

    def __init__(self, seed, distinct=None, nested=True):
        self.nested = nested
        self.random, self.distinct, self.serial = random.Random(seed), distinct, itertools.count()

    def call(self, depth=2):
        number = self.random.randrange(self.distinct) if self.distinct else next(self.serial)
        tool = TOOLS[number % 3] if self.distinct else self.random.choice(TOOLS)
        words = random.Random(number).randbytes(12).hex(" ", 2)
        below = self.sequence(depth + 1) if self.nested and depth < 2 and self.random.random() < 0.25 else []
        return {"tool": tool, "n": number, "text": words, "below": below}

    def sequence(self, depth=0):
        widths = self.random.choices([1, 2, 4], [8, 1, 1], k=self.random.randint(1, 14 - 5 * depth))
        return [[self.call(depth) for _ in range(width)] for width in widths]

    def run(self):
        return {lane: self.sequence() for lane in ("a", "b")[: self.random.randint(1, 2)]}

    def sequences(self, run):
        found = list(run.values())
        for sequence in found:
            found += [call["below"] for stage in sequence for call in stage if call["below"]]
        return found

    def plant(self, run, apart):
        """Edit `run`, and give each edit as (op, n). Edits that are `apart` can be read in only one way."""
        planted = []
        for sequence in self.sequences(run):
            at = self.random.randrange(4)
            while at < len(sequence):
                stage, op = sequence[at], self.random.choice(["added", "removed", "changed", "moved"])
                call = self.random.choice(stage)
                if op == "added":
                    call = self.call()
                    stage.append(call) if self.random.random() < 0.3 else sequence.insert(at, [call])
                elif op == "changed":
                    call["text"] += " again"
                elif op == "removed" and not call["below"] and len(sequence) > 1:
                    stage[:] = [each for each in stage if each is not call]
                elif op == "moved" and len(stage) == 1 and at + 3 < len(sequence):
                    sequence.insert(at + 3, sequence.pop(at))
                    at += 3
                else:
                    op = None
                planted += [(op, call["n"])] if op else []
                at += self.random.randint(4, 8) if apart else self.random.randint(1, 5)
        return planted

    def written(self, run):
        rows, session = [], self.random.randbytes(3).hex()

        def write(sequence, lane, parent, now):
            for stage in filter(None, sequence):
                ends = []
                for call in stage:
                    start, span = now + self.random.uniform(0, 0.1), self.random.randbytes(8).hex()
                    ends.append(write(call["below"], lane, span, start + 0.01) + self.random.uniform(0.2, 1))
                    row = {"name": call["tool"], "started_at": start, "duration_ms": 1000 * (ends[-1] - start)}
                    row |= {"lane": lane, "run_id": session, "span_id": span, "parent_span_id": parent}
                    rows.append(row | {"args": {"n": call["n"], "text": call["text"]}, "usd": self.random.random()})
                now = max(ends) + self.random.uniform(0.001, 0.1)
            return now

        for lane, sequence in run.items():
            write(sequence, lane, None, self.random.uniform(1.7e9, 1.7e9 + 5))
        self.random.shuffle(rows)
        return from_rows(rows)


def snapshot(trace):
    trace.write_snapshot(written := io.BytesIO())
    return written.getvalue()


def reported(old, new):
    return Counter((change.op, change.facts["args"]["n"]) for change in runlane.diff(old, new).changes)


def check_distinct(seed):
    runs = Runs(seed)
    old = runs.run()
    planted = runs.plant(new := copy.deepcopy(old), apart=True)
    before, after = runs.written(old), runs.written(new)
    assert reported(before, after) == Counter(planted), seed
    assert reported(from_rows(snapshot(before).splitlines()), after) == Counter(planted), seed


def check_repeated(seed, distinct, nested=True):
    runs = Runs(seed, distinct, nested)
    old = runs.run()
    planted = runs.plant(new := copy.deepcopy(old), apart=False)
    found = reported(runs.written(old), runs.written(new))
    assert found.total() <= len(planted), seed
    # Whatever is reported must account for the calls that came and went.
    before, after = (
        Counter(c["text"] for s in runs.sequences(run) for stage in s for c in stage) for run in (old, new)
    )
    assert found.total() >= max((before - after).total(), (after - before).total()), seed


def test_the_diff_reports_the_planted_edits_and_nothing_else():
    for seed in range(150):
        check_distinct(seed)


@pytest.mark.parametrize(("distinct", "nested"), [(1, False), (3, False), (10, True), (50, True)])
def test_among_equal_calls_it_reports_no_more_edits_than_were_planted(distinct, nested):
    for seed in range(100):
        check_repeated(seed, distinct, nested)


@pytest.mark.parametrize("distinct", [None, 2])
def test_ids_times_costs_and_parallel_order_change_neither_diff_nor_snapshot(distinct):
    for seed in range(60):
        runs = Runs(seed, distinct)
        run = runs.run()
        one, other = runs.written(run), runs.written(run)
        assert runlane.diff(one, other).same, seed
        assert snapshot(one) == snapshot(other), seed
        assert runlane.diff(from_rows(snapshot(one).splitlines()), other).same, seed


def test_steps_are_out_of_order_only_if_neither_run_let_them_overlap():
    outcomes = Counter()
    for seed in range(400):
        rng = random.Random(seed)
        starts = [[place + rng.uniform(0, 2.5) for place in range(6)] for _ in "ab"]
        old, new = ([(start, start + rng.choice([0.1, 0.1, 1, 4])) for start in side] for side in starts)
        pairs = itertools.permutations(range(6), 2)
        is_reversed = any(old[a][1] <= old[b][0] and new[b][1] <= new[a][0] for a, b in pairs)
        rows = (
            [
                {"ts": start, "tool": "t", "args": n, "latency_ms": 1000 * (end - start)}
                for n, (start, end) in enumerate(side)
            ]
            for side in (old, new)
        )
        found = runlane.diff(*map(from_rows, rows))
        assert {change.op for change in found.changes} == ({"moved"} if is_reversed else set()), seed
        outcomes[is_reversed] += 1
    assert min(outcomes.values()) > 10


@pytest.mark.parametrize("distinct", [1, 50, 10**9])
def test_long_runs_are_aligned_exactly_however_few_calls_are_distinct(distinct):
    rng = random.Random(distinct)
    old = [rng.randrange(distinct) for _ in range(6000)]
    new = [-number - 1 if place % 200 == 100 else number for place, number in enumerate(old) if place % 200]
    rows = ([{"tool": "search", "args": {"n": number}} for number in run] for run in (old, new))

    counts = runlane.diff(*map(from_rows, rows)).counts

    assert counts == {"changed": 30, "added": 0, "removed": 30, "moved": 0, "equal": 5940, "new_denials": 0}
