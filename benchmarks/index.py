"""Time the next question: each is asked once, and then again after a line was appended to one file.

    python benchmarks/workloads.py audit /tmp/audit
    python benchmarks/workloads.py audit /tmp/audit10 --events 10000000
    python benchmarks/transcripts.py /tmp/transcripts
    python benchmarks/index.py --audit /tmp/audit --tenfold /tmp/audit10 \
        --transcripts /tmp/transcripts/1000MB --ccusage /tmp/ccusage/node_modules/.bin/ccusage

It works on copies. `first` is the question's first time, when the index has only what the questions above it left.
`Python` is the same call in a process that has imported everything. Every answer is checked against the peer's, the
file itself, or runlane's own without the index.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import duckdb
from race import peak_megabytes
from transcripts import ccusage_tokens, runlane_tokens

import runlane

RUNLANE = str(Path(sys.executable).with_name("runlane"))
#: The index hashes a file again while it is younger than this.
SETTLING_SECONDS = 2.1
AUDIT_COLUMNS = (
    "{ts:'DOUBLE', session_id:'VARCHAR', kind:'VARCHAR', tool:'VARCHAR', args_hash:'VARCHAR', url:'VARCHAR', "
    "usd:'DOUBLE', error:'VARCHAR', extra:'STRUCT(latency_ms BIGINT)'}"
)


class Question(NamedTuple):
    name: str
    command: list[str]
    #: The same through Python, if there is such a way.
    call: Callable[[], object] | None = None


class Timing(NamedTuple):
    """Seconds, but for the peak memory."""

    first: float
    wall: float
    cpu: float
    megabytes: float
    python: float | None


def output(command: list[str]) -> bytes:
    """Status 1 is a verdict, and no fault."""
    done = subprocess.run(command, capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{' '.join(command)} failed: {done.stderr.decode()}")
    return done.stdout


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Wall seconds, and the CPU seconds of child processes."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    work()
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def race(questions: list[Question], append: Callable[[], None], runs: int) -> dict[str, Timing]:
    """The questions take turns, so that a change in the machine's load falls on all of them."""

    def after_append(work: Callable[[], object]) -> tuple[float, float]:
        append()
        return timed(work)

    asks = {each.name: lambda command=each.command: output(command) for each in questions}
    first = {name: timed(ask)[0] for name, ask in asks.items()}
    rounds = [{name: after_append(ask) for name, ask in asks.items()} for _ in range(runs)]
    found = {}
    for name, command, call in questions:
        wall, cpu = (median(each[name][at] for each in rounds) for at in (0, 1))
        append()
        peak = peak_megabytes(command, quiet=True)
        python = median([after_append(call)[0] for _ in range(runs + 1)][1:]) if call else None
        found[name] = Timing(first[name], wall, cpu, peak, python)
    return found


def tell(title: str, timings: dict[str, Timing], peer: str | None) -> None:
    print(f"\n{title}\n")
    print("| | first | wall | CPU | peak | Python | times as fast as the peer | in Python |\n" + "|---" * 8 + "|")
    for name, (first, wall, cpu, megabytes, python) in timings.items():
        theirs = timings[peer] if peer else None
        cells = [f"{first:.2f} s", f"{wall:.3f} s", f"{cpu:.3f} s", f"{megabytes:.0f} MB"]
        cells.append(f"{python:.3f} s" if python else "")
        cells.append(f"{theirs.wall / wall:.1f}" if theirs else "")
        cells.append(f"{(theirs.python or theirs.wall) / python:.1f}" if theirs and python else "")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def require(is_right: bool, what: str) -> None:
    if not is_right:
        sys.exit(f"the answers differ: {what}")


def require_same_without_index(question: Question) -> None:
    command = [*question.command, "--json"]
    require(output(command) == output([*command, "--no-cache"]), f"{question.name}, with and without the index")


def copied(folder: Path, scratch: Path, name: str) -> Path:
    copy = Path(shutil.copytree(folder, scratch / name, ignore=shutil.ignore_patterns("*.json")))
    time.sleep(SETTLING_SECONDS)
    return copy


def appender(file: Path, row: dict[str, Any], changes: Callable[[dict[str, Any]], None]) -> Callable[[], None]:
    """Each call appends `row` to `file`, after `changes` has made a new row of it."""

    def append() -> None:
        changes(row)
        with file.open("a", encoding="utf-8") as out:
            out.write(json.dumps(row, separators=(",", ":")) + "\n")

    return append


def rows_of(data: bytes) -> list[dict[str, Any]]:
    return [json.loads(line) for line in data.splitlines()]


def duckdb_question(name: str, database: str, source: str, session: str) -> Question:
    query = f"SELECT to_json(t) FROM {source} t WHERE session_id = '{session}'"
    connect = f"duckdb.connect({database!r}, read_only={database != ':memory:'})"
    script = f"import duckdb\nfor (row,) in {connect}.sql({query!r}).fetchall(): print(row)"

    def call() -> object:
        with duckdb.connect(database, read_only=database != ":memory:") as connection:
            return connection.sql(query).fetchall()

    return Question(name, [sys.executable, "-c", script], call)


def race_audit(source: Path, scratch: Path, runs: int, is_tenfold: bool) -> dict[str, Timing]:
    """At ten times the rows, only the questions that should hardly take longer."""
    folder = copied(source, scratch, "tenfold" if is_tenfold else "audit")
    files = sorted(folder.glob("*.jsonl"))
    lines = files[-1].read_bytes().splitlines()
    middle, last = len(lines) // 2, json.loads(lines[-1])
    shown, place = json.loads(lines[middle]), f"{files[-1].name}:{middle + 1}"
    session, database = shown["session_id"], str(scratch / f"{folder.name}.duckdb")
    del lines
    in_files = f"read_ndjson({list(map(str, files))}, columns={AUDIT_COLUMNS})"
    subprocess.run(
        [
            sys.executable,
            "-c",
            f"import duckdb; duckdb.connect({database!r}).sql({f'CREATE TABLE log AS FROM {in_files}'!r})",
        ],
        check=True,
    )

    def ours(name: str, *words: str, call: Callable[[Any], object]) -> Question:
        return Question(name, [RUNLANE, name.split()[0], str(folder), *words], lambda: call(runlane.load(folder)))

    selecting = "--session", session
    summary = ours("summary", call=lambda trace: str(trace.summary()))
    show = ours("show", place, call=lambda trace: str(trace.show(place)))
    tree = ours("tree --session", *selecting, call=lambda trace: str(trace.filter(session=session).tree()))
    lines_of = ours(
        "filter --session",
        *selecting,
        call=lambda trace: trace.filter(session=session).write_jsonl(BytesIO(), merge=False),
    )
    peer = duckdb_question("DuckDB on the files", ":memory:", in_files, session)
    imported = duckdb_question("DuckDB on its own table", database, "log", session)
    questions = [show, tree, *([] if is_tenfold else [lines_of, summary]), peer, imported]
    timings = race(questions, appender(files[-1], last, lambda row: row.update(ts=row["ts"] + 1)), runs)

    theirs = rows_of(output(peer.command))
    [drawn] = json.loads(output([*tree.command, "--json"]))["sessions"]
    require(json.loads(output([*show.command, "--json"]))["row"] == shown, "show and the file")
    require(len(drawn["children"]) == len(theirs), "tree and DuckDB, in rows")
    spent = sum(row["usd"] for row in theirs if row["kind"] == "tool_ok")
    require(abs(drawn["cost_usd"] - spent) < 1e-6, "tree and DuckDB, in cost")
    require(rows_of(output(imported.command)) == theirs, "DuckDB on the files and on its table")
    if not is_tenfold:
        selected = [{key: row[key] for key in shown} for row in rows_of(output(lines_of.command))]
        require(selected == theirs, "filter and DuckDB")
        require_same_without_index(summary)
    tell(f"{source}: {sum(file.stat().st_size for file in files) / 1e6:,.0f} MB of audit rows", timings, peer.name)
    return timings


def race_transcripts(source: Path, scratch: Path, runs: int, ccusage: str | None) -> None:
    home = copied(source, scratch, "transcripts")
    folder = home / "projects"
    os.environ["CLAUDE_CONFIG_DIR"] = str(home)
    files = sorted(folder.rglob("*.jsonl"), key=lambda file: (file.stat().st_size, file))
    # The session that is asked about is of the middling size, and it is the one that grows.
    file = files[len(files) // 2]
    rows = rows_of(file.read_bytes())
    line, prompt = next((line, row) for line, row in enumerate(rows, 1) if row["type"] == "user")
    place, session = f"{file.name}:{line}", file.stem

    def ours(name: str, *words: str, call: Callable[[Any], object]) -> Question:
        return Question(name, [RUNLANE, name.split()[0], str(folder), *words], lambda: str(call(runlane.load(folder))))

    stats = ours("stats --by day --by model", "--by", "day", "--by", "model", call=lambda t: t.stats(["day", "model"]))
    questions = [
        stats,
        ours("list", call=lambda trace: trace.runs()),
        ours("summary", call=lambda trace: trace.summary()),
        ours("show", place, call=lambda trace: trace.show(place)),
        ours("chat --session", "--session", session, call=lambda trace: trace.filter(session=session).chat()),
    ]
    peers = [Question("ccusage daily --offline", [ccusage, "daily", "--offline", "--json"])] if ccusage else []
    later = prompt | {"timestamp": rows[-1]["timestamp"], "uuid": rows[-1]["uuid"]}
    append = appender(file, later, lambda row: row.update(parentUuid=row["uuid"], uuid=str(uuid.uuid4())))
    timings = race(questions + peers, append, runs)

    for question in questions:
        require_same_without_index(question)
    for peer in peers:
        tokens = runlane_tokens(output([*stats.command, "--json"]))
        require(tokens == ccusage_tokens(output(peer.command)), "stats and ccusage")
    title = f"{source}: {sum(each.stat().st_size for each in files) / 1e6:,.0f} MB in {len(files):,} transcripts"
    tell(title, timings, peers[0].name if peers else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--audit", type=Path, help="a folder that workloads.py wrote")
    parser.add_argument("--tenfold", type=Path, help="another, with ten times the rows")
    parser.add_argument("--transcripts", type=Path, help="a folder with the `projects` that transcripts.py wrote")
    parser.add_argument("--ccusage", help="the ccusage command; without it, runlane runs alone")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if not (options.audit or options.transcripts) or (options.tenfold and not options.audit):
        parser.error("give --audit, with or without --tenfold, or --transcripts")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # An empty home leaves ccusage no other agent's logs to find.
        os.environ.update(HOME=name, RUNLANE_CACHE_DIR=str(scratch / "cache"), TZ="UTC")
        time.tzset()
        if options.transcripts:
            race_transcripts(options.transcripts, scratch, options.runs, options.ccusage)
        if options.audit:
            once = race_audit(options.audit, scratch, options.runs, is_tenfold=False)
        if options.tenfold:
            tenfold = race_audit(options.tenfold, scratch, options.runs, is_tenfold=True)
            print()
            for question in ("show", "tree --session"):
                print(f"{question} takes {tenfold[question].wall / once[question].wall:.1f} times as long")


if __name__ == "__main__":
    main()
