"""Times `runlane serve` over 1,000 runs in Chromium, its cost when idle, and its OTLP receiver.

usage: python benchmarks/serve.py [app | receiver]
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.sync_api import Page, sync_playwright

import runlane

RUNS, TURNS, ROUNDS, IDLE_SECONDS = 1000, 10, 5, 10
SPANS, BATCH = 20_480, 512
WORDS = "the order was late so find a refund for this customer and check which warehouse sent it".split()  # noqa: SIM905

# Resolves to the time, in ms since 1970, of the first frame in which the page has the text.
SEEN = """(text) => new Promise((resolve) => {
  const look = () => document.body.innerText.includes(text) && (observer.disconnect(), shown());
  const shown = () => requestAnimationFrame(() => resolve(Date.now()));
  const observer = new MutationObserver(look);
  observer.observe(document.body, { childList: true, subtree: true, characterData: true });
  look();
})"""


def sentence(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words))


def write_runs(folder: Path) -> None:
    """Each run is a file of 21 steps: a root, and ten model calls that each ask for a tool."""
    chance, began = random.Random(0), time.time() - 86400 * 30
    folder.mkdir()
    for number in range(RUNS):
        at = began + number * 600
        with runlane.StepLogger(folder / f"run{number:04}.jsonl") as log:
            root = log.begin(f"task{number:04}", started_at=at, kind_of_task=number % 10)
            for _ in range(TURNS):
                usage = {"input_tokens": chance.randrange(500, 5000), "output_tokens": chance.randrange(20, 400)}
                for name, fields in (("chat", {"model": "gpt-5", **usage}), ("lookup", {"args": sentence(chance, 8)})):
                    step = log.begin(name, parent_span_id=root.span_id, started_at=at, **fields)
                    step.end(ended_at=(at := at + chance.random() * 3), output=sentence(chance, 60))
            root.end(ended_at=at)


@contextmanager
def served(*args: str | Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "runlane", "serve", "--no-open", "--port", "0", *args]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def cpu(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))


def until_seen(page: Page, text: str, since: float) -> float:
    return page.evaluate(SEEN, text) / 1000 - since


def tell(what: str, timings: list[tuple[float, float]]) -> None:
    walls, cpus = zip(*timings)
    spread = f"{min(walls) * 1000:.0f} to {max(walls) * 1000:.0f}"
    median, used = (statistics.median(each) * 1000 for each in (walls, cpus))
    print(f"{what}: {median:.0f} ms ({spread}), with {used:.0f} ms of the server's CPU")


def time_start(page: Page, folder: Path) -> tuple[float, float]:
    began = time.time()
    with served(folder) as (url, server):
        page.goto(url, wait_until="domcontentloaded")
        return until_seen(page, f"task{RUNS - 1:04}", began), cpu(server)


def time_opening(page: Page, server: psutil.Process, number: int) -> tuple[float, float]:
    link = page.get_by_role("link", name=f"task{number:04}").first.element_handle()
    time.sleep(0.5)
    used, began = cpu(server), time.time()
    link.evaluate("(link) => link.click()")
    timing = until_seen(page, "lookup", began), cpu(server) - used
    page.go_back()
    return timing


def time_steps(page: Page, server: psutil.Process, folder: Path) -> Iterator[tuple[float, float]]:
    with runlane.StepLogger(folder / "live.jsonl") as log, log.step("going"):
        page.get_by_role("link", name="going").first.click()
        page.wait_for_selector(".run-view .detail h2")
        for number in range(ROUNDS):
            time.sleep(1.5 + random.random())
            used, began = cpu(server), time.time()
            with log.step(name := f"fresh{number}x"):
                pass
            yield until_seen(page, name, began), cpu(server) - used


def tell_idle(what: str, server: psutil.Process) -> None:
    time.sleep(6)
    used = cpu(server)
    time.sleep(IDLE_SECONDS)
    memory = sum(each.memory_info().rss for each in (server, *server.children(recursive=True)))
    print(f"idle, {what}: {memory / 1e6:.0f} MB, {(cpu(server) - used) / IDLE_SECONDS:.1%} of a core")


def app(scratch: Path) -> None:
    write_runs(folder := scratch / "runs")
    time.sleep(2)  # the index trusts no file that has only just been written
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        tell("from the command to the list, with no index", [time_start(page, folder)])
        tell("from the command to the list", [time_start(page, folder) for _ in range(ROUNDS)])
        with served(folder) as (url, server):
            page.goto(url)
            tell("a run opens", [time_opening(page, server, RUNS - 1 - back) for back in range(ROUNDS)])
            tell("a new step shows", list(time_steps(page, server, folder)))
            tell_idle("with a page open", server)
            browser.close()
            tell_idle("with no page", server)


def requests(spans_per_trace: int) -> Iterator[bytes]:
    """Batches of model calls of about 1 KB, each with its messages as JSON and a dozen other attributes."""
    chance = random.Random(spans_per_trace)
    for first in range(0, SPANS, BATCH):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for number in range(first, first + BATCH):
            trace, place = divmod(number, spans_per_trace)
            span = spans.add(name="chat gpt-5", trace_id=random.Random(trace).randbytes(16))
            span.span_id, span.parent_span_id = (place + 1).to_bytes(8, "big"), (1).to_bytes(8, "big") * bool(place)
            span.start_time_unix_nano, span.end_time_unix_nano = (now := time.time_ns()), now + 10**6
            attributes = {
                "operation.name": "chat",
                "provider.name": "openai",
                "request.model": "gpt-5",
                "request.max_tokens": 1024,
                "response.model": "gpt-5-2025-08-07",
                "response.id": f"chatcmpl-{chance.randbytes(12).hex()}",
                "usage.input_tokens": chance.randrange(5000),
                "usage.output_tokens": chance.randrange(500),
            }
            for side, role in (("input", "user"), ("output", "assistant")):
                parts = [{"type": "text", "content": sentence(chance, 45)}]
                attributes[f"{side}.messages"] = json.dumps([{"role": role, "parts": parts}])
            for key, value in attributes.items():
                kind = "string_value" if isinstance(value, str) else "int_value"
                span.attributes.add(key=f"gen_ai.{key}", value={kind: value})
        yield request.SerializeToString()


def receiver(scratch: Path) -> None:
    for spans_per_trace in (1, 20):
        bodies, folder = list(requests(spans_per_trace)), scratch / f"spans{spans_per_trace}"
        with served(folder, "--otlp", folder) as (url, server), httpx.Client(trust_env=False, timeout=60) as client:
            client.get(url)
            address, used = url.partition("?")[0] + "v1/traces", cpu(server)
            for body in bodies:
                client.post(
                    address, content=body, headers={"Content-Type": "application/x-protobuf"}
                ).raise_for_status()
            rate = SPANS / (cpu(server) - used)
        assert sum(1 for _ in runlane.load(folder)) == SPANS
        size = sum(map(len, bodies)) / SPANS
        print(f"{rate:,.0f} spans of {size:,.0f} bytes per CPU-second, with {spans_per_trace} to a trace")


def main(*parts: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RUNLANE_CACHE_DIR"] = os.path.join(scratch, "cache")
        for part in parts or ("app", "receiver"):
            {"app": app, "receiver": receiver}[part](Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
