"""Photographs the pages for docs/images: `uv run python tools/page_pictures.py`. It needs chromium on the PATH."""

import os
import random
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import runlane
from runlane.demo import run_demo

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
TASKS = ("Answer refund requests", "Triage new tickets")


def write_nights(folder: str) -> None:
    """Thirty nights of two tasks. With a new commit, one searches more and the other begins to fail."""
    rng = random.Random(3)
    for night in range(30):
        for number, task in enumerate(TASKS):
            now, is_late = 1780279200.0 + night * 86400 + number * 600, night >= 20
            tags = {"sha": "b7e14c2" if is_late else "a03f9d1"}
            with runlane.StepLogger(f"{folder}/{night:02}-{number}.jsonl", tags=tags) as log:
                root = log.begin(task, started_at=now)
                for page in range(rng.randint(3, 4) + 4 * (is_late and number)):
                    cost = round(rng.uniform(0.01, 0.03), 3)
                    step = log.begin("search", parent_span_id=root.span_id, started_at=now, page=page, cost_usd=cost)
                    step.end(ended_at=(now := now + rng.uniform(1, 3)))
                fails = is_late and not number and rng.random() < 0.7
                root.end(ended_at=now, error=f"order {rng.randint(100, 999)} is locked" if fails else None)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.chdir(scratch)
        run_demo("runlane-demo")
        write_nights("nightly")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, logs, address, ready, height in [
            ("report", "runlane-demo", "", ".detail h2", 860),
            ("runs", "nightly", "", ".run-title", 440),
            ("trends", "nightly", "#view=trends", ".trend", 760),
        ]:
            runlane.load(logs, tz="UTC").report().write(f"{name}.html")
            page = browser.new_page(viewport={"width": 1366, "height": height})
            page.goto(Path(f"{name}.html").resolve().as_uri() + address)
            page.wait_for_selector(ready)
            page.wait_for_timeout(500)
            page.screenshot(path=IMAGES / f"{name}.png")
        os.chdir(IMAGES)


if __name__ == "__main__":
    main()
