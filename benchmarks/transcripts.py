"""Race `runlane stats --by day --by model` against `ccusage daily --offline` on generated Claude Code transcripts.

    npm install --prefix /tmp/ccusage ccusage
    python benchmarks/transcripts.py /tmp/transcripts --ccusage /tmp/ccusage/node_modules/.bin/ccusage

Both must report the tokens that the generator wrote, for every day and model.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path

import psutil

MODELS = ["claude-opus-4-6", "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"]
TOOLS = ["Read", "Read", "Bash", "Bash", "Edit", "Grep", "Write", "TodoWrite"]
WORDS = 'the of return self import value test error "name": def if for const => { } // file line 12 naïve →'.split()  # noqa: SIM905
# Each kind of token, as Claude Code, runlane and ccusage name it.
TOKENS = [
    ("input_tokens", "input_tokens", "inputTokens"),
    ("output_tokens", "output_tokens", "outputTokens"),
    ("cache_read_input_tokens", "cache_read_tokens", "cacheReadTokens"),
    ("cache_creation_input_tokens", "cache_write_tokens", "cacheCreationTokens"),
]


class Session:
    """One transcript: a row per content block, each repeating the usage, and every tool result written twice."""

    def __init__(self, rng: random.Random, prose: str, totals: Counter[str]) -> None:
        self.rng, self.prose, self.totals = rng, prose, totals
        self.id, self.model = self.uuid(), rng.choice(MODELS)
        self.clock = 1_775_000_000 + rng.uniform(0, 60 * 86400)
        self.parent: str | None = None
        self.lines: list[str] = []

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def key(self, prefix: str) -> str:
        return f"{prefix}_01{self.rng.getrandbits(88):022x}"

    def text(self, typical: int) -> str:
        start = self.rng.randrange(len(self.prose) // 2)
        return self.prose[start : start + min(int(self.rng.lognormvariate(0, 1.1) * typical) + 1, 60_000)]

    def write(self, row: dict[str, object]) -> None:
        self.lines.append(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n")

    def entry(self, kind: str, **fields: object) -> None:
        self.clock += self.rng.uniform(0.05, 4)
        stamp = datetime.fromtimestamp(self.clock, timezone.utc).isoformat(timespec="milliseconds")
        own = self.uuid()
        self.write(
            {"parentUuid": self.parent, "isSidechain": False, **fields, "type": kind, "uuid": own}
            | {"timestamp": stamp.replace("+00:00", "Z"), "userType": "external", "entrypoint": "cli"}
            | {"cwd": "/home/user/projects/shop", "sessionId": self.id, "version": "2.1.119", "gitBranch": "main"}
        )
        self.parent = own

    def reply(self, blocks: list[dict[str, object]]) -> None:
        amounts = [self.rng.randint(1, top) for top in (12, 900, 150_000, 4000)]
        usage: dict[str, object] = {names[0]: amount for names, amount in zip(TOKENS, amounts)}
        usage |= {"cache_creation": {"ephemeral_1h_input_tokens": amounts[3], "ephemeral_5m_input_tokens": 0}}
        usage |= {"server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0}, "service_tier": "standard"}
        message = {"model": self.model, "id": self.key("msg"), "type": "message", "role": "assistant"}
        request = self.key("req")
        for block in blocks:
            so_far = usage if block is blocks[-1] else usage | {"output_tokens": 1}
            ending = {"stop_reason": None, "stop_sequence": None, "usage": so_far}
            self.entry("assistant", message=message | {"content": [block]} | ending, requestId=request)
        day = datetime.fromtimestamp(self.clock, timezone.utc).date()
        self.totals.update({f"{day} {self.model} {names[1]}": amount for names, amount in zip(TOKENS, amounts)})

    def tool_round(self) -> None:
        calls: list[dict[str, object]] = [
            {"type": "tool_use", "id": self.key("toolu"), "name": self.rng.choice(TOOLS)}
            | {"input": {"file_path": "/home/user/projects/shop/cart.py", "content": self.text(200)}}
            for _ in range(self.rng.choice([1, 1, 1, 2]))
        ]
        thought = {"type": "thinking", "thinking": self.text(200), "signature": self.key("sig") * 16}
        lead = [block for block in (thought, {"type": "text", "text": self.text(80)}) if self.rng.random() < 0.5]
        self.reply([*lead, *calls])
        for call in calls:
            output, failed = self.text(800), self.rng.random() < 0.04
            result = {"tool_use_id": call["id"], "type": "tool_result", "content": output, "is_error": failed}
            detail = f"Error: {output}" if failed else {"stdout": output, "stderr": "", "interrupted": False}
            self.entry("user", message={"role": "user", "content": [result]}, toolUseResult=detail)

    def turn(self) -> None:
        # A reply that ran over midnight could fairly be given to either day, so none does.
        if self.clock % 86400 > 86400 - 600:
            self.clock += 600
        self.write({"type": "file-history-snapshot", "messageId": self.uuid(), "snapshot": {"trackedFileBackups": {}}})
        self.entry("user", message={"role": "user", "content": self.text(150)})
        for _ in range(self.rng.randint(0, 16)):
            self.tool_round()
        self.reply([{"type": "text", "text": self.text(500)}])
        self.entry("system", subtype="turn_duration", durationMs=self.rng.randint(1000, 90_000))


def generate(folder: Path, size: float) -> Counter[str]:
    """Write about `size` bytes of sessions, and return their tokens by day, model and kind."""
    rng = random.Random(6)
    prose = "".join(rng.choice(WORDS) + rng.choice("        \n") for _ in range(100_000))
    totals: Counter[str] = Counter()
    while size > 0:
        session = Session(rng, prose, totals)
        for _ in range(int(rng.lognormvariate(2.2, 1)) + 1):
            session.turn()
        project = folder / "projects" / f"-home-user-projects-p{rng.randrange(20)}"
        project.mkdir(parents=True, exist_ok=True)
        size -= (project / f"{session.id}.jsonl").write_bytes("".join(session.lines).encode())
    return totals


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float, float, bytes]:
    """Wall seconds, CPU seconds, the peak MB of all its processes together, and the output."""
    with tempfile.TemporaryFile() as output:
        before, started, peak = os.times(), time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, env=environment)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
        wall, after = time.perf_counter() - started, os.times()
        if process.returncode:
            sys.exit(f"{command[0]} failed")
        output.seek(0)
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return wall, cpu, peak / 1e6, output.read()


def runlane_tokens(output: bytes) -> dict[str, int]:
    return {
        f"{group['key']['day']} {group['key']['model']} {ours}": group[ours]
        for group in json.loads(output)["groups"]
        for _, ours, _ in TOKENS
        if group[ours]
    }


def ccusage_tokens(output: bytes) -> dict[str, int]:
    return {
        f"{day.get('date') or day['period']} {model['modelName']} {ours}": model[theirs]
        for day in json.loads(output)["daily"]
        for model in day["modelBreakdowns"]
        for _, ours, theirs in TOKENS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the transcripts are written, or were by an earlier run")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--ccusage", help="the ccusage command; without it, runlane runs alone")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    folder = options.folder.resolve() / f"{options.megabytes:g}MB"
    answer = folder / "tokens.json"
    if not answer.exists():
        answer.write_text(json.dumps(generate(folder, options.megabytes * 1e6)))
    expected = json.loads(answer.read_text())

    stats = [str(Path(sys.executable).with_name("runlane")), "stats", str(folder / "projects")]
    racers = {"runlane": ([*stats, "--by", "day", "--by", "model", "--json"], runlane_tokens)}
    if options.ccusage:
        racers["ccusage"] = ([options.ccusage, "daily", "--offline", "--json"], ccusage_tokens)
    figures: dict[str, list[list[float]]] = {name: [] for name in racers}
    for _ in range(options.runs):
        for name, (command, tokens) in racers.items():
            # An empty home leaves ccusage no other agent's logs to find, and runlane no cache.
            with tempfile.TemporaryDirectory() as home:
                environment = {"PATH": os.environ["PATH"], "HOME": home, "TZ": "UTC", "CLAUDE_CONFIG_DIR": str(folder)}
                *figure, output = measure(command, environment)
                outputs = [output]
                if name == "runlane":
                    *again, output = measure(command, environment)
                    figures.setdefault("runlane, repeated", []).append(again)
                    outputs.append(output)
            if any(tokens(output) != expected for output in outputs):
                sys.exit(f"{name} did not report the tokens that were written")
            figures[name].append(figure)
    for name, runs in figures.items():
        wall, cpu, peak = zip(*runs)
        print(f"{name}: {statistics.median(wall):.2f} s, {statistics.median(cpu):.2f} s of CPU, {max(peak):.0f} MB")


if __name__ == "__main__":
    main()
