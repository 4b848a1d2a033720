"""A short pass over each view in real Firefox."""

import shutil

import pytest
from conversation.talks import Agent, user
from report.nights import month, write_runs
from report.pages import step

import runlane
from runlane.trace import from_rows
from runlane.views.html.diff_page import DiffPage

pytestmark = pytest.mark.xdist_group("firefox")
#: With no names resolved, Firefox cannot make its own background requests.
OFFLINE = {"network.dns.disabled": True}


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    driver = pytest.importorskip("marionette_driver.marionette", reason="the Firefox tests need marionette-driver")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("the Firefox tests need firefox on the PATH")
    folder = tmp_path_factory.mktemp("firefox")
    browser = driver.Marionette(
        app="fxdesktop", bin=program, port=0, headless=True, prefs=OFFLINE, workspace=str(folder), gecko_log=str(folder)
    )
    try:
        browser.start_session()
        browser.timeout.implicit = 30
        browser.set_window_rect(width=1366, height=900)
        yield browser
    finally:
        browser.cleanup()


@pytest.fixture
def visit(firefox, tmp_path):
    """visit(html) gives find(class, text), which waits for such an element. No error may go uncaught meanwhile."""

    def find(name, text=""):
        has_class = f"contains(concat(' ', @class, ' '), ' {name} ')"
        return firefox.find_element("xpath", f"//*[{has_class} and contains(., '{text}')]")

    def open_page(html):
        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        firefox.navigate(path.as_uri())
        firefox.execute_script(
            "const note = (event) => (document.body.dataset.fault = event.message ?? event.reason ?? event.sample);"
            "for (const type of ['error', 'unhandledrejection', 'securitypolicyviolation'])"
            "  window.addEventListener(type, note);",
            sandbox=None,
        )
        return find

    yield open_page
    assert firefox.find_element("css selector", "body").get_attribute("data-fault") is None


def test_the_list_its_trends_a_run_and_back(firefox, visit, write_log):
    find = visit(runlane.load(write_runs(write_log, month())).report().html())

    find("chip", "failed").click()
    find("muted", "6 of 32 runs")
    find("run-title", "nightly migrate").click()
    assert "db-31 is silent" in find("detail", "db-31").text
    assert firefox.find_element("css selector", "canvas").rect["width"] > 500
    firefox.go_back()
    find("muted", "6 of 32 runs")
    firefox.find_element("id", "show-trends").click()
    assert "0.10 → 0.50 USD" in find("regression", "cost").text
    assert find("risen").is_displayed()


def test_a_conversation(firefox, visit):
    agent = Agent(user("Find **otters**."))
    agent.use("look", {"at": "river"}, "two otters")
    agent.use("look", {"at": "lake"}, "none")
    find = visit(from_rows(agent.rows).report().html())

    find("tabs").find_element("xpath", "*[contains(., 'Conversation')]").click()

    chat = find("chat", "two otters")
    assert chat.is_displayed() and chat.find_element("xpath", ".//strong[. = 'otters']")


def test_a_diff(firefox, visit):
    old, new = (from_rows([step("ask", 0, 1, args={"q": "a line\n" * 40 + word})]) for word in ("red", "blue"))
    find = visit(DiffPage(runlane.diff(old, new)).html())

    find("equal-fold", "equal lines")
    firefox.find_element("css selector", "body").send_keys("j")

    find("moves", "change 1 of 1")
    assert firefox.find_element("css selector", "ins").text == "blue"
