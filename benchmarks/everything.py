"""Time every command and its Python call on logs of three sizes and of awkward shapes, beside the faster peer.

usage: everything.py DIR [--only WORD ...] [--corpus FOLDER] [--seed N]

DIR holds the inputs, which are written on first use (about 4 GB). `--only` keeps the lines that have every WORD.
Every run is a first read, of a whole process. Memory is the peak of the command's process tree, from a run of its own.
"""

import argparse
import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

from race import peak_megabytes
from workloads import audit_rows

HERE = Path(__file__).parent

#: For each job, its command and its Python call. `t` is the loaded trace, and `out` the output's path.
STREAMING = {
    "merge": ("merge", "t.write_jsonl(out)"),
    "filter": ("filter --kind tool_denied", "t.filter(kind='tool_denied').write_jsonl(out, merge=False)"),
    "stats": ("stats --by tool", "str(t.stats(by='tool'))"),
    "gantt": ("gantt", "str(t.gantt())"),
    "summary": ("summary", "str(t.summary())"),
}
ROW_BY_ROW = {
    "merge --text": ("merge --text", "t.write_text(out)"),
    "filter --grep": ("filter --grep policy", "t.filter(grep='policy').write_jsonl(out, merge=False)"),
    "check": ("check", "str(t.check())"),
    "list": ("list", "str(t.runs())"),
    "trends": ("trends", "str(t.trends())"),
    "export csv": ("export --to csv", "t.export('csv', out)"),
    "export parquet": ("export --to parquet", "t.export('parquet', out)"),
    "tree": ("tree", "str(t.tree())"),
    "tree --all": ("tree --all", "str(t.tree(all=True))"),
    "gantt --steps": ("gantt --steps", "str(t.gantt(steps=True))"),
    "show": ("show {folder} agent0.jsonl:1", "str(t.show('agent0.jsonl:1'))"),
    "chat": ("chat", "str(t.chat())"),
    "diff": ("diff {folder} {folder}", "str(runlane.diff(t, runlane.load(paths)))"),
    "snapshot": ("snapshot", "t.write_snapshot(out)"),
    "report": ("report", "t.report().write(out)"),
    "export otlp": ("export --to otlp", "t.export('otlp', out)"),
    "export perfetto": ("export --to perfetto", "t.export('perfetto', out)"),
}
EVERY_JOB = STREAMING | ROW_BY_ROW
Writer = Callable[[Path, int], None]


def workload(shape: str, events: int, lanes: int = 8) -> Writer:
    def write(folder: Path, seed: int) -> None:
        flags = ["--events", str(events), "--lanes", str(lanes), "--seed", str(seed)]
        subprocess.run([sys.executable, HERE / "workloads.py", shape, folder, *flags], check=True)
        (folder / "truth.json").unlink()

    return write


def altered(change: Callable[[bytes], bytes], suffix: str = "") -> Writer:
    def write(folder: Path, seed: int) -> None:
        workload("audit", 1_000_000)(folder, seed)
        for path in sorted(folder.iterdir()):
            data = change(path.read_bytes())
            path.unlink()
            Path(f"{path}{suffix}").write_bytes(data)

    return write


def one_file(rows: Callable[[random.Random], Iterable[dict[str, object]]]) -> Writer:
    def write(folder: Path, seed: int) -> None:
        with open(folder / "agent.jsonl", "w") as log:
            log.writelines(json.dumps(row) + "\n" for row in rows(random.Random(seed)))

    return write


def torn_every_500(data: bytes) -> bytes:
    return b"".join(line if n % 500 else line[:60] + b"\n" + line for n, line in enumerate(data.splitlines(True), 1))


def wide(rng: random.Random) -> Iterable[dict[str, object]]:
    return (row | {f"field_{n}": rng.randrange(1000) for n in range(100)} for row in audit_rows(rng, 100_000))


def deep(rng: random.Random) -> Iterable[dict[str, object]]:
    return (
        row | {"id": n + 1, "parent": n or None, "session_id": "s"} for n, row in enumerate(audit_rows(rng, 100_000))
    )


#: For each input: how to write it, its jobs, and whether the peers can read it.
INPUTS: dict[str, tuple[Writer, dict[str, tuple[str, str]], bool]] = {
    "small": (workload("audit", 200), EVERY_JOB, True),
    "20k": (workload("audit", 20_000), ROW_BY_ROW, False),
    "200k": (workload("audit", 200_000), ROW_BY_ROW, False),
    "1M": (workload("audit", 1_000_000), STREAMING, True),
    "10M": (workload("audit", 10_000_000), STREAMING, True),
    "2000-files": (workload("audit", 1_000_000, lanes=2000), STREAMING, True),
    "one-file": (workload("audit", 1_000_000, lanes=1), STREAMING, True),
    "gzip": (altered(lambda data: gzip.compress(data, 6), ".gz"), STREAMING, True),
    "crlf": (altered(lambda data: data.replace(b"\n", b"\r\n")), STREAMING, True),
    "iso-times": (workload("mixed", 1_000_000), STREAMING, False),
    "damaged": (altered(torn_every_500), STREAMING, False),
    "wide-100k": (one_file(wide), STREAMING, True),
    "deep-100k": (one_file(deep), STREAMING | {"tree": ROW_BY_ROW["tree"]}, False),
}


def seconds(command: list[str], scratch: Path) -> float:
    """The median of as many runs as fit in a few seconds."""
    samples: list[float] = []
    while not samples or (sum(samples) < 2 and len(samples) < 7):
        empty(scratch)
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        samples.append(time.perf_counter() - start)
        if done.returncode > 1 or "Traceback" in done.stderr:
            sys.exit(f"{' '.join(command[:4])} failed:\n{done.stderr}")
    return median(samples)


def empty(scratch: Path) -> None:
    shutil.rmtree(scratch)
    scratch.mkdir()


def measure(name: str, job: str, folder: Path, has_peers: bool, scratch: Path) -> str:
    flags, call = EVERY_JOB[job]
    files, out = sorted(str(path) for path in folder.rglob("*") if path.is_file()), str(scratch / "out")
    words = [word.format(folder=folder) for word in (flags if "{folder}" in flags else f"{flags} {{folder}}").split()]
    command, paths = ["runlane", *words, "-o", out], [str(folder)]
    script = f"import runlane; paths, out = {paths!r}, {out!r}; t = runlane.load(paths, quiet=True); {call}"
    took, in_python = seconds(command, scratch), seconds([sys.executable, "-c", script], scratch)
    empty(scratch)
    line = f"{name:11} {job:16} {took:7.2f} {in_python:7.2f} {peak_megabytes(command, quiet=True):6.0f}"
    if has_peers and job in ("merge", "filter", "stats"):
        peers = [
            [sys.executable, str(HERE / "peers.py"), peer, job, "audit", out, *files] for peer in ("duckdb", "polars")
        ]
        best, peer = min((seconds(peer, scratch), peer) for peer in peers)
        line += f"  {peer[2]:7}{best:6.2f} {peak_megabytes(peer):6.0f} {best / took:6.2f}x"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="WORD")
    parser.add_argument("--corpus", type=Path, help="also time a folder of real logs")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    inputs = dict(INPUTS)
    if args.corpus:
        jobs = STREAMING | {job: ROW_BY_ROW[job] for job in ("tree", "report")}
        inputs["corpus"] = lambda folder, _: shutil.copytree(args.corpus, folder, dirs_exist_ok=True), jobs, False
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ["RUNLANE_CACHE_DIR"] = str(scratch / "cache")
        print(f'python -c "import msgspec": {seconds([sys.executable, "-c", "import msgspec"], scratch):.3f} s')
        print(f"{'input':11} {'job':16} command  Python     MB  faster peer, s     MB   ratio")
        for name, (write, jobs, has_peers) in inputs.items():
            folder = args.dir / name
            for job in (job for job in jobs if set(args.only) <= {name, *job.split()}):
                if not folder.exists():
                    draft = args.dir / f"{name}.draft"
                    draft.mkdir(parents=True, exist_ok=True)
                    write(draft, args.seed)
                    draft.rename(folder)
                print(measure(name, job, folder, has_peers, scratch), flush=True)


if __name__ == "__main__":
    main()
