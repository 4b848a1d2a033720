#!/usr/bin/env python3
"""Time runlane beside DuckDB and Polars on one workload, as whole processes, and check that they agree.

usage: race.py {audit,steps} DIR [--jobs merge filter stats] [--runs N] [--repeat] [--need RATIO]

Run it with a Python that has duckdb, polars and psutil, and with `runlane` on PATH.
DIR comes from workloads.py. Memory is the peak of the whole process tree, taken in a separate run.
Each run starts with an empty cache or, under --repeat, with what one `stats --by session` left in it.
Install with `--compile-bytecode`: where Python may not write bytecode, every import compiles again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from statistics import median
from typing import Any

import psutil

Row = dict[str, Any]
HERE = Path(__file__).parent
FILTER = {"audit": ["--kind", "tool_denied"], "steps": ["--where", "duration_ms > 2000"]}


def commands(job: str, shape: str, files: list[str], scratch: Path) -> dict[str, list[str]]:
    flags = {"merge": [], "filter": FILTER[shape], "stats": ["--by", "tool", "--json"]}[job]
    ours = ["runlane", job, *flags, "-o", str(scratch / "ours"), *files]
    peer = [sys.executable, str(HERE / "peers.py")]
    return {"ours": ours} | {
        name: [*peer, name, job, shape, str(scratch / name), *files] for name in ("duckdb", "polars")
    }


def reset_cache(scratch: Path) -> None:
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    shutil.copytree(scratch / "primed", scratch / "cache")
    os.environ["RUNLANE_CACHE_DIR"] = str(scratch / "cache")


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def peak_megabytes(command: list[str], quiet: bool = False) -> float:
    sink = subprocess.DEVNULL if quiet else None
    process, peak = psutil.Popen(command, stdout=sink, stderr=sink), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    return peak / 1e6


def rows(path: Path) -> Iterator[Row]:
    with open(path, "rb") as lines:
        yield from map(json.loads, lines)


def agrees(job: str, ours: Path, duckdb: Path, truth: Row) -> bool:
    if job == "merge":
        return all(a == b for a, b in zip_longest(rows(ours), rows(duckdb)))
    if job == "filter":  # we add a lane, and DuckDB does not
        return all(a and b and a == b | {"lane": a.get("lane")} for a, b in zip_longest(rows(ours), rows(duckdb)))
    stats = json.loads(ours.read_text())
    groups = {group["key"]["tool"]: group for group in stats["groups"]}
    pairs = [(stats["total"], truth)] + [(groups.get(theirs.pop("tool"), {}), theirs) for theirs in rows(duckdb)]
    return all(abs(got.get(key, -1) - value) < 0.01 for got, want in pairs for key, value in want.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=list(FILTER))
    parser.add_argument("dir", type=Path)
    parser.add_argument("--jobs", nargs="+", default=["merge", "filter", "stats"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--repeat", action="store_true", help="time a second question about the same logs")
    parser.add_argument("--need", type=float, default=0, help="exit 1 unless every job is this many times faster")
    args = parser.parse_args()
    files, truth = sorted(map(str, args.dir.glob("*.jsonl"))), json.loads((args.dir / "truth.json").read_text())
    ratios = {}
    for job in args.jobs:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            runners = commands(job, args.shape, files, scratch)
            (scratch / "primed").mkdir(mode=0o700)
            if args.repeat:
                os.environ["RUNLANE_CACHE_DIR"] = str(scratch / "primed")
                subprocess.run(["runlane", "stats", "--by", "session", *files], check=True, stdout=subprocess.DEVNULL)
            reset_cache(scratch)
            memory = {name: peak_megabytes(command) for name, command in runners.items()}
            if not agrees(job, scratch / "ours", scratch / "duckdb", truth):
                print(f"{args.shape} {job}: WRONG RESULT")
                return 1
            samples: dict[str, list[float]] = {name: [] for name in runners}
            for _ in range(args.runs):
                reset_cache(scratch)
                for name, command in runners.items():
                    (scratch / name).unlink()
                    samples[name].append(seconds(command))
        took = {name: median(values) for name, values in samples.items()}
        ratios[job] = min(took["duckdb"], took["polars"]) / took["ours"]
        print(f"{job:7}", *(f"{name} {took[name]:.2f} s {memory[name]:4.0f} MB  " for name in runners))
    print(
        args.shape,
        "repeat" if args.repeat else "first",
        "read:",
        ", ".join(f"{job} {ratio:.2f}x" for job, ratio in ratios.items()),
    )
    return int(min(ratios.values()) < args.need)


if __name__ == "__main__":
    sys.exit(main())
