import shutil
from itertools import count
from pathlib import Path

import pytest
from report.pages import BOSS, WORKER

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def run(write_log):
    write_log("run/boss.jsonl", BOSS)
    return write_log("run/w1.jsonl", WORKER).parent


# Playwright keeps an event loop running, which must be gone before any test of asyncio code.
@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the browser tests need chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """visit(html) opens it from a file. The test fails on any console message, dialog or request for anything else."""
    context = browser.new_context(viewport={"width": 1300, "height": 900})
    context.set_default_timeout(20_000)
    numbers, opened, faults = count(), set(), []
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url.partition("#")[0] in opened or faults.append(request.url))

    def open_page(html, fragment="", ready=".detail h2, .listing .captions span"):
        path = tmp_path / f"page{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        opened.add(path.as_uri())
        page = context.new_page()
        page.goto(path.as_uri() + fragment)
        page.wait_for_selector(ready)
        return page

    open_page.faults = faults
    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def serious_issues():
    if not AXE.exists():
        pytest.skip("axe-core is missing: run `npm ci`")

    def check(page):
        page.evaluate(AXE.read_text(encoding="utf-8"))
        violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        return [(each["id"], node["html"], node["failureSummary"]) for each in violations for node in each["nodes"]]

    return check
