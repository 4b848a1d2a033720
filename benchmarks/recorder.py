"""What one step costs, beside an Eliot action and an OpenTelemetry span, each written at once to a file.

uv run --group bench python benchmarks/recorder.py [--steps N] [--memory]
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import eliot
import psutil
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from runlane import StepLogger

QUESTION = "What is the capital of France?"
SENTENCES = (
    "The user's order shipped on Monday, but the well-known carrier lost it near Lyon.",
    "I checked https://example.com/orders/{} and found two scans.",
    "Next step: offer a refund, or resend it by Friday.\n",
    "The customer has written {} times this year and has never asked for money back before.",
    "Our policy allows a full refund when a parcel has not moved for more than a week.",
    "If the warehouse still has the same model in stock, a replacement would arrive sooner.",
    "There is a second address on the account, so it is worth asking which one to use.",
    "Nothing in the earlier messages suggests that the matter is urgent.\n\n",
    "The invoice comes to {} euros, including tax and delivery.",
    "A colleague in Paris handled a similar case last month, and her notes were useful here.",
)
ROUNDS = 15


def prose(seed: int) -> str:
    """2 KB of text, which is different for every step."""
    chance = random.Random(seed)
    return " ".join(sentence.format(chance.randrange(10_000)) for sentence in chance.choices(SENTENCES, k=50))[:2048]


def writers(folder: Path) -> dict[str, Callable[[str], None]]:
    log = StepLogger(folder / "runlane.jsonl")
    eliot.to_file((folder / "eliot.jsonl").open("wb"))
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=(folder / "otel.json").open("w"))))
    tracer = provider.get_tracer("benchmark")

    def runlane_step(output: str) -> None:
        with log.step("process_task") as step:
            step.input = QUESTION
            step.model = "hermes-3"
            step.output = output
            step.cost_usd = 0.0012

    def eliot_action(output: str) -> None:
        with eliot.start_action(action_type="process_task", input=QUESTION, model="hermes-3") as action:
            action.add_success_fields(output=output, cost_usd=0.0012)

    def otel_span(output: str) -> None:
        with tracer.start_as_current_span("process_task", attributes={"input": QUESTION, "model": "hermes-3"}) as span:
            span.set_attributes({"output": output, "cost_usd": 0.0012})

    return {"runlane": runlane_step, "eliot": eliot_action, "opentelemetry": otel_span}


def microseconds(write: Callable[[str], None], outputs: list[str]) -> float:
    start = time.process_time()
    for output in outputs:
        write(output)
    return (time.process_time() - start) / len(outputs) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="steps in each timed round")
    parser.add_argument("--memory", action="store_true", help="also watch memory over a million steps")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tools = writers(Path(folder))
        for title, output in {"the article's step": lambda _: "Paris", "2 KB of text": prose}.items():
            batches = (list(map(output, range(n * options.steps, (n + 1) * options.steps))) for n in range(ROUNDS))
            # The tools take turns, so that a busy moment on the machine does not fall on one of them.
            rounds = [[microseconds(write, outputs) for write in tools.values()] for outputs in batches]
            best = dict(zip(tools, map(min, zip(*rounds))))
            print(f"{title} (CPU time, best of {ROUNDS} rounds)")
            for name, cost in best.items():
                print(f"  {name:14}{cost:7.1f} us   runlane costs {best['runlane'] / cost:.2f} of it")
        for tenth in range(1, 11) if options.memory else ():
            microseconds(tools["runlane"], ["Paris"] * 100_000)
            print(f"{tenth * 100_000:>9,} steps: {psutil.Process().memory_info().rss / 2**20:.1f} MiB resident")


if __name__ == "__main__":
    main()
