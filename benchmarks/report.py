"""Times `runlane report` beside `runlane tree --all`, then the page in Chromium.

usage: python benchmarks/report.py LOGS
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

ROUNDS = 3

# The milliseconds from each frame to the next, while something happens in every one.
FRAMES = """async (what) => {
  const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const act = {
    zoom: (frame) => press(frame % 40 < 20 ? "w" : "s"),
    scroll: () => (document.getElementById("tree").scrollTop += 400),
  }[what];
  const times = [];
  for (let frame = 0; frame <= 120; frame++) {
    act(frame);
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  return times.slice(1).map((time, at) => time - times[at]);
}"""


def timed(*words: str | Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    before, start = os.times(), time.perf_counter()
    subprocess.run([sys.executable, "-m", "runlane", *words], check=True, capture_output=True)
    wall, after = time.perf_counter() - start, os.times()
    return wall, after.children_user + after.children_system - before.children_user - before.children_system


def in_browser(path: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{path.as_uri()}#sort=calls", wait_until="commit")
        opened = page.wait_for_function("() => document.querySelector('.detail h2, .run-title') && performance.now()")
        print(f"opens in {opened.json_value() / 1000:.2f} s")
        if (runs := page.locator(".run-title")).count():
            start = time.perf_counter()
            runs.first.click()
            page.wait_for_selector(".detail h2")
            print(f"from the list, the run with most calls opens in {time.perf_counter() - start:.2f} s")
        for what in ("zoom", "scroll"):
            frames = page.evaluate(FRAMES, what)
            print(f"{what}: median {statistics.median(frames):.0f} ms a frame, p95 {sorted(frames)[113]:.0f} ms")
        for label, text in (("first search", "retry"), ("later search", "fetch")):
            start = time.perf_counter()
            page.fill("#search", text)
            page.wait_for_function("() => document.getElementById('matches').value.match(/ of |match/)")
            print(f"{label}: {time.perf_counter() - start:.2f} s")


def main(logs: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page, text = Path(folder, "run.html"), Path(folder, "tree.txt")
        rounds = [(timed("tree", "--all", logs, "-o", text), timed("report", logs, "-o", page)) for _ in range(ROUNDS)]
        tree, report = map(min, zip(*rounds))
        print(f"tree --all: {tree[0]:.2f} s ({tree[1]:.2f} s of CPU)")
        print(f"report: {report[0]:.2f} s ({report[1]:.2f} s of CPU), {report[0] / tree[0]:.2f} times as long")
        print(f"page: {page.stat().st_size / 1e6:.1f} MB")
        in_browser(page)


if __name__ == "__main__":
    main(*sys.argv[1:])
