"""A run's page in the app: it grows under its reader's eyes, and moves nothing."""

import re

import pytest
from formats.samples import claude, claude_reply, claude_result, tool_use
from report.pages import step
from serve.test_app import append

import runlane

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

#: Where each thing is that a reader could be looking at.
SEEN = """async () => {
  await new Promise(requestAnimationFrame);
  const { left, top } = tree.getBoundingClientRect();
  const row = document.elementFromPoint(left + 200, top + 40).closest(".row");
  return {
    row: [row.textContent, row.getBoundingClientRect().top - top],
    chosen: [detail.querySelector(".facts").textContent, detail.scrollTop, String(getSelection())],
    focus: document.activeElement.dataset.key ?? document.activeElement.id,
    zoom: canvas.ariaLabel,
    address: location.hash,
  };
}"""
HOLD_REQUESTS = """() => {
  const [send, held] = [fetch, new Promise((resume) => (window.letRequestsGo = resume))];
  window.fetch = (...request) => held.then(() => send(...request));
}"""


@pytest.fixture
def open_run(serve, open_app):
    def open_page(path, fragment=""):
        app = serve(path)
        page = open_app(f"{app.url}#run={app.runs()[0]['id']}{fragment}")
        page.wait_for_selector(".detail h2")
        return page

    return open_page


def expect_steps(page, count):
    expect(page.locator("#headline dt:text-is('Steps') + dd")).to_have_text(f"{count:,}")


def test_steps_that_arrive_above_move_no_scroll_fold_zoom_filter_focus_or_selected_text(open_run, write_log):
    text = "\n".join(f"line {line}" for line in range(200))
    rows = [step("early", 0, 10, "early"), step("folded", 10, 10, "folded"), step("late", 20, 400, "late")]
    rows += [step("inner", 11, 1, "inner", "folded", output="keep")]
    rows += [step(f"s{n}", 20 + n, 1, f"s{n}", "late", output=f"keep {n}\n{text}") for n in range(400)]
    path = write_log("agent.jsonl", rows)
    page = open_run(path, "&q=keep")
    page.click(".row:has-text('folded') .twisty")
    page.evaluate("tree.scrollTop = 28 * 260 + 9")
    page.click(".row:has(.name:text-is('s262'))")
    expect(page.locator(".detail h2")).to_have_text("s262")
    page.keyboard.press("f")
    page.focus(".crumbs button >> nth=-1")
    page.evaluate("detail.scrollTop = 700; getSelection().selectAllChildren(detail.querySelector('.value'))")
    before = page.evaluate(SEEN)

    append(path, *(step("new", n, 1, f"n{n}", "early", output="keep" if n % 2 else "drop") for n in range(6)))

    expect_steps(page, 410)
    expect(page.locator("#matches")).to_have_text("267 of 404")
    assert page.evaluate(SEEN) == before and before["chosen"][1] == 700
    page.evaluate("tree.scrollTop = 0")
    expect(page.locator(".row .name").nth(6)).to_have_text("late")
    expect(page.locator(".row:has-text('folded')")).to_have_attribute("aria-expanded", "false")


def test_an_open_step_ticks_and_stays_chosen_as_it_ends(open_run, tmp_path):
    with runlane.StepLogger(tmp_path / "logs/agent.jsonl") as log, log.step("job"):
        with log.step("waiting") as waiting:
            page = open_run(tmp_path / "logs")
            page.click(".row:has-text('waiting')")
            expect(page.locator(".detail .facts")).to_contain_text(re.compile(r"Took\d+ s so far"))
            # Nothing is heard of the server meanwhile, and the page's clock alone moves on.
            page.evaluate(HOLD_REQUESTS)
            page.clock.set_system_time(page.evaluate("Date.now()") / 1000 + 7200)
            expect(page.locator(".row:has-text('waiting') .took")).to_have_text(re.compile(r"2h 0\dm"))
            page.evaluate("letRequestsGo()")
            waiting.output = "at last"

        expect(page.locator(".detail")).to_contain_text("at last")
        expect(page.locator('.row[aria-selected="true"]')).to_contain_text("waiting")
        source = page.inner_text(".facts dt:text-is('Source') + dd")
        expect(page).to_have_url(re.compile(f"step={source}$"))
    expect(page.locator("[data-since]")).to_have_count(0)


def test_a_link_to_a_step_that_is_yet_to_be_written_finds_it_when_it_is(serve, open_app, write_log):
    path = write_log("agent.jsonl", [step("first", 0, 1)])
    app = serve(path)
    page = open_app(f"{app.url}#run={app.runs()[0]['id']}&step=agent.jsonl:2")
    expect(page.locator("#missing-step")).to_be_visible()

    append(path, step("second", 1, 1))

    expect(page.locator(".detail h2")).to_have_text("second")
    expect(page.locator("#missing-step")).to_be_hidden()


def test_a_search_that_ends_after_its_run_was_left_changes_nothing(open_run, write_log):
    page, held = open_run(write_log("agent.jsonl", [step("first", 0, 1, error="no"), step("second", 1, 1)])), []
    page.route("**/search?*", lambda route: held.append(route))
    with page.expect_request("**/search?*"):
        page.fill("#search", "second")
    page.click("text=All runs")
    expect(page.locator("#run-search")).to_be_visible()

    with page.expect_event("requestfinished", lambda sent: "/search?" in sent.url):
        held[0].continue_()

    page.click("tbody a")
    expect(page.locator(".detail h2")).to_have_text("first")
    page.go_back()
    expect(page.locator("#run-search")).to_be_visible()
    assert "step=" not in page.url


def test_the_app_and_the_offline_page_find_the_same_steps(open_run, browser, write_log):
    path = write_log(
        "session.jsonl",
        [
            claude("user", 0, "Find the **Zürich** file"),
            claude_reply(1, "m1", {"type": "thinking", "thinking": "Perhaps under src."}),
            claude_reply(2, "m1", tool_use("c1", "Grep", pattern="zürich", limit=20)),
            claude_result(3, "c1", '{"404": ["src/a.py"], "took": 1.0}'),
            claude_reply(4, "m2", tool_use("c2", "Bash", command="false")),
            claude_result(5, "c2", "Exit code 1", is_error=True),
            claude_reply(6, "m3", "It is in `src/a.py`."),
        ],
    )
    served, offline = open_run(path), browser.new_page()
    offline.set_content(runlane.load(path).report().html())
    wanted = {"ZÜRICH": 2, "src": 3, "limit: 20": 1, '"404":': 1, '"took":': 1, "error": 1, "jsonl:5": 2}
    wanted |= {"session-": 1, "speaker": 0, "sonnet perhaps": 1, "c2": 1}

    for query, count in wanted.items():
        for page in (served, offline):
            page.fill("#search", "")
            expect(page.locator("#matches")).to_be_empty()
            page.fill("#search", query)
            expect(page.locator("#matches")).to_have_text(re.compile(rf"(of {count}|^{count} match(es)?)$"))
        names = [page.locator(".row:not(.context) .name").all_inner_texts() for page in (served, offline)]
        assert names[0] == names[1], query
    offline.close()


def test_a_run_too_tall_for_an_element_scrolls_to_its_end_and_loads_only_what_is_seen(open_run, tmp_path):
    count = 290_000
    path = tmp_path / "agent.jsonl"
    path.write_text("".join(f'{{"ts":{1_700_000_000 + n},"level":"info","msg":"m{n}"}}\n' for n in range(count)))
    page = open_run(path)

    page.evaluate("tree.scrollTop = tree.scrollHeight")
    expect(page.locator(f".row:has-text('m{count - 1}')")).to_be_in_viewport(ratio=0.9)
    page.evaluate("location.hash += '&step=agent.jsonl:150001'")
    expect(page.locator(".row[aria-selected='true']:has-text('m150000')")).to_be_in_viewport(ratio=0.9)

    loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert 3 <= sum("/steps/" in name for name in loaded) < 20
