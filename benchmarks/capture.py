"""What `runlane run` costs: on a long conversation beside reeltime's `tape run`, on a first token, and at a start.

uv run --group bench python benchmarks/capture.py [--rounds N] [--tape PATH]
"""

import argparse
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

AGENTS = Path(__file__).parent.parent / "tests/agents"
BIN = Path(sys.executable).parent
SERVER = runpy.run_path(str(AGENTS / "model_server.py"))

# A stream's first chunk, in a conversation that grows by 4 KB a turn. The transport answers at once, so that the
# difference is runlane's alone.
FIRST_TOKEN = """
import json, statistics, time, httpx, tools
def answer(request):
    chunk = {"choices": [{"delta": {"content": "Next."}, "finish_reason": "stop"}]}
    return httpx.Response(200, content=iter([f"data: {json.dumps(chunk)}\\n\\n".encode(), b"data: [DONE]\\n\\n"]))
client, messages, delays = httpx.Client(transport=httpx.MockTransport(answer)), [], []
for turn in range(150):
    messages.append({"role": "user", "content": tools.search(f"chapter {turn}")})
    body = {"model": "gpt-4o", "messages": messages, "stream": True}
    request = client.build_request("POST", "http://model.invalid/v1/chat/completions", json=body)
    began = time.thread_time()
    next(chunks := client.send(request, stream=True).iter_raw())
    delays.append(time.thread_time() - began)
    list(chunks)
    messages.append({"role": "assistant", "content": "Next."})
print(delays[0], statistics.median(delays[1:11]), statistics.median(delays[-10:]))
"""
START = """
import os, statistics, sys
def start():
    usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, "-c", "pass"], os.environ), 0)[2]
    return usage.ru_utime + usage.ru_stime
print(statistics.median(start() for _ in range(21)))
"""


def measured(command: list[object], environment: dict[str, str]) -> tuple[float, float, int]:
    """The CPU seconds and wall seconds of a command, and the bytes that it leaves in its folder."""
    with tempfile.TemporaryDirectory() as folder:
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(list(map(str, command)), env=environment, cwd=folder, capture_output=True, check=True)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall, size


def added_ms(source: str) -> list[float]:
    """How much larger each figure that a program prints is under `runlane run`, in milliseconds."""
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for under in ([], [BIN / "runlane", "run", "-o", folder]):
            printed = subprocess.run(
                [*under, sys.executable, "-c", source], cwd=AGENTS, capture_output=True, check=True
            )
            figures.append(map(float, printed.stdout.split()))
    return [1000 * (captured - alone) for alone, captured in zip(*figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tape", default=BIN / "tape")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    environment = SERVER["environment"](SERVER["start"](), "long")
    program = [sys.executable, AGENTS / "sdk_loop.py", "openai", "sync", "200"]
    ways = {"alone": [], "runlane run": [BIN / "runlane", "run"], "tape run": [args.tape, "run"]}
    rounds = [[measured(under + program, environment) for under in ways.values()] for _ in range(args.rounds)]
    results = [list(map(median, zip(*runs))) for runs in zip(*rounds)]
    for name, (cpu, wall, size) in zip(ways, results):
        added = f"+{cpu - results[0][0]:.2f} CPU s, +{wall - results[0][1]:.2f} s"
        print(f"{name:12} {cpu:6.2f} CPU s {wall:6.2f} s  ({added})  {size / 1e6:6.2f} MB")

    first, short, long = added_ms(FIRST_TOKEN)
    print(f"first token: +{first:.2f} ms on a process's first call, +{short:.2f} ms later, +{long:.2f} ms at 0.6 MB")
    print(f"a Python process under the run starts {added_ms(START)[0]:.1f} ms later")
    empty = [sys.executable, "-c", "pass"]
    alone, captured = (
        median(measured(under + empty, environment)[0] for _ in range(9)) for under in [*ways.values()][:2]
    )
    print(f"`runlane run` itself takes {1000 * (captured - alone):.0f} CPU ms, before the command and for its summary")


if __name__ == "__main__":
    main()
