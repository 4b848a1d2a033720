"""Time `runlane diff` on two large runs, beside `runlane tree` on each, and count the edits that it reports.

python benchmarks/diff.py /tmp/diff-runs [--calls 100000] [--repeat 3]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

TOOLS = ["search", "fetch_url", "summarize", "read_file", "run_tests", "sql", "send"]
Call = tuple[str, str]


def call(number: int) -> Call:
    return TOOLS[number % len(TOOLS)], f"topic {number}"


def edited(calls: list[Call], rng: random.Random, fresh: Callable[[], Call]) -> Iterator[Call]:
    """`calls` with 1% of them removed, changed or preceded by a new one."""
    edits = set(rng.sample(range(len(calls)), len(calls) // 100))
    for index, (tool, query) in enumerate(calls):
        op = rng.choice(["added", "removed", "changed"]) if index in edits else "equal"
        if op == "added":
            yield fresh()
        if op != "removed":
            yield tool, f"{query} again" if op == "changed" else query


def write(path: Path, calls: list[Call], rng: random.Random) -> None:
    now, run = 1.78e9 + rng.random() * 1e5, rng.randbytes(3).hex()
    with path.open("w") as file:
        for tool, query in calls:
            ms = round(rng.uniform(1, 400), 3)
            row = {"name": tool, "started_at": round(now, 6), "duration_ms": ms, "run_id": run, "args": {"q": query}}
            print(json.dumps(row | {"cost_usd": 0.001, "span_id": rng.randbytes(8).hex()}), file=file)
            now += ms / 1000 + 0.001


def workloads(size: int, rng: random.Random) -> Iterator[tuple[str, list[Call], list[Call]]]:
    distinct = list(map(call, range(size)))
    yield "distinct", distinct, list(edited(distinct, rng, lambda: call(size + rng.randrange(10**9))))
    for name, kinds in (("50-repeating", 50), ("one-repeated", 1)):
        calls = [call(rng.randrange(kinds)) for _ in range(size)]
        yield name, calls, list(edited(calls, rng, lambda kinds=kinds: call(rng.randrange(kinds))))
    yield "unrelated", distinct, [call(size + rng.randrange(10**9)) for _ in range(size)]
    yield "shuffled", distinct, rng.sample(distinct, size)


def measure(repeat: int, *arguments: object) -> tuple[float, float, float, str]:
    """The least wall and CPU seconds of a command, its peak MB, and its output."""
    walls, cpus = [], []
    for _ in range(repeat):
        began = time.perf_counter()
        with subprocess.Popen([sys.executable, "-m", "runlane", *map(str, arguments)], stdout=subprocess.PIPE) as child:
            assert child.stdout
            output = child.stdout.read().decode()
            usage = os.wait4(child.pid, 0)[2]
        walls.append(time.perf_counter() - began)
        cpus.append(usage.ru_utime + usage.ru_stime)
    return min(walls), min(cpus), usage.ru_maxrss / 1024, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(7)
    for name, *runs in workloads(args.calls, rng):
        paths = [args.folder / f"{name}-{side}.jsonl" for side in ("old", "new")]
        for path, calls in zip(paths, runs):
            write(path, calls, rng)
        wall, cpu, peak, output = measure(args.repeat, "diff", *paths)
        trees = [measure(args.repeat, "tree", path) for path in paths]
        tree_wall, tree_cpu = (sum(tree[at] for tree in trees) for at in (0, 1))
        print(f"{name}: {output.splitlines()[2]}")
        print(
            f"  diff {wall:.2f} s ({cpu:.2f} CPU), {peak:.0f} MB; tree on both {tree_wall:.2f} s ({tree_cpu:.2f} CPU)"
        )


if __name__ == "__main__":
    main()
