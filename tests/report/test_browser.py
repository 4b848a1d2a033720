"""The pages in real Chromium."""

import re

import pytest
from report.pages import BOSS, START, step

import runlane
from runlane.trace import from_rows
from runlane.views.html.diff_page import DiffPage

playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
playwright.expect.set_options(timeout=20_000)
expect = playwright.expect

ATTACKS = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    '"><svg onload=alert(3)><a href="javascript:alert(4)">x</a><!--',
    "javascript:alert(5)",
]
ATTACK = " ".join(ATTACKS)


@pytest.fixture
def page(visit, run):
    return visit(runlane.load(run).report().html())


def expect_chosen(page, name):
    expect(page.locator(".detail h2")).to_have_text(name)
    expect(page.locator('.row[aria-selected="true"] .name')).to_have_text(name)


def expect_view(page, start, end):
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(f"from {start:.1f} to {end:.1f} ms"))


def view(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return [float(ms) for ms in re.findall(r"\d+\.\d", page.locator("canvas").get_attribute("aria-label"))]


def point(page, share, y):
    """A place on the timeline: a share of its width, and pixels below its top."""
    box = page.locator("canvas").bounding_box()
    return box["x"] + share * box["width"], box["y"] + y


def test_the_page_opens_on_the_cause_and_a_finding_leads_to_its_step(page):
    expect(page.locator("#verdict")).to_contain_text("interrupted")
    expect(page.locator(".cause")).to_contain_text("w1: work › run_sql")
    expect(page.locator(".finding")).to_contain_text("over budget")
    expect_chosen(page, "run_sql")
    expect(page.locator(".detail")).to_contain_text("w1.jsonl:4")

    page.fill("#search", "otters")
    page.click(".finding")

    expect_chosen(page, "buy")
    expect(page.locator(".detail")).to_contain_text("7.00 USD attempted")
    expect(page.locator("#search")).to_have_value("")


def test_prompts_and_replies_read_as_text(page):
    page.click(".row:has-text('plan')")

    expect(page.locator(".detail .chat-speaker")).to_have_text("user")
    assert page.locator(".detail .chat-text").inner_text() == 'Line one\nsay "hello"'
    output = page.locator(".part:has(h3:text('Output')) .value").inner_text()
    assert output.split() == ["next", "search", "id", "9007199254740993"]
    expect(page.locator(".facts")).to_contain_text("1,200 in, 30 out")


def test_a_model_call_is_listed_with_what_it_said_and_all_that_it_read(visit):
    said = {"role": "assistant", "content": "Refunded."}
    reply = {"id": "chatcmpl-1", "object": "chat.completion", "choices": [{"message": said}]}
    tokens = {"input_tokens": 200, "cache_read_tokens": 1000, "output_tokens": 30}

    page = visit(from_rows([{"kind": "model_call", "model": "m", "output": reply, **tokens}]).report().html())

    expect(page.locator(".row .preview").last).to_have_text("Refunded.")
    expect(page.locator("body")).to_contain_text("1,200 in (1,000 cached), 30 out")


def test_a_click_on_a_bar_chooses_its_step_also_after_zooming_and_panning(page):
    # The second lane's rows: work, then its children, then the search that overlaps another.
    children, overlapping = 120, 143
    page.mouse.click(*point(page, 0.35, overlapping))
    expect(page.locator(".detail")).to_contain_text("beavers")

    page.mouse.move(*point(page, 0.75, children))
    expect(page.locator("#tooltip")).to_contain_text("run_sql")
    page.keyboard.down("Control")
    for _ in range(4):
        page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    start, end = view(page)
    assert 5000 < start < end < 9000
    page.mouse.click(*point(page, 0.35, children))
    expect_chosen(page, "run_sql")

    page.mouse.down()
    page.mouse.move(*point(page, 0.85, children), steps=2)
    page.mouse.up()
    moved = view(page)
    assert moved[0] < start - 500 and moved[1] - moved[0] == pytest.approx(end - start, abs=0.2)
    page.click("#zoom-all")
    expect_view(page, 0, 10_000)


def test_search_and_filters_keep_matches_and_their_ancestors(page):
    names = page.locator(".row .name")
    page.keyboard.press("/")
    page.keyboard.type("A DAM")
    expect(names).to_have_text(["session-r", "job", "work", "search"])
    expect(page.locator("#matches")).to_have_text("1 match")
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_contain_text("beavers")

    page.fill("#search", "walrus")
    expect(page.locator("#no-steps")).to_be_visible()
    page.fill("#search", "")
    page.click(".chip:has-text('denied')")
    expect(names).to_have_text(["session-r", "job", "work", "buy"])
    page.click(".chip:has-text('denied')")
    page.select_option("#lane", label="boss")
    expect(names).to_have_text(["session-r", "job", "plan"])


def test_keys_move_fold_and_zoom(page):
    for key, name in [("ArrowUp", "buy"), ("Home", "session-r"), ("j", "job"), ("e", "work"), ("ArrowLeft", "work")]:
        page.keyboard.press(key)
        expect_chosen(page, name)
    expect(page.locator(".row")).to_have_count(4)

    page.keyboard.press("e")
    expect_chosen(page, "buy")
    page.keyboard.press("f")
    expect_view(page, 3875, 5125)
    page.keyboard.press("0")
    expect_view(page, 0, 10_000)


def test_the_address_names_the_step_and_leads_back_to_it(page, visit, run):
    page.click(".row:has-text('buy')")
    expect(page).to_have_url(re.compile("#step=w1.jsonl:3$"))

    expect_chosen(visit(runlane.load(run).report().html(), "#step=w1.jsonl:3"), "buy")
    page.evaluate("location.hash = 'step=boss.jsonl:1'")
    expect_chosen(page, "plan")


def test_charts_show_spend_and_time_by_tool_and_model(page):
    page.click("#show-charts")

    expect(page.locator(".chart-head")).to_contain_text("1.00 USD logged")
    expect(page.locator("tr:has(th:text-is('search')) td")).to_have_text(["2", "–", "4.5 s", "0.75 USD"])
    expect(page.locator("tr:has(th:text-is('m1')) td")).to_have_text(["1", "–", "1 s", "0.25 USD"])


def test_a_long_run_draws_only_the_rows_in_view_and_searches_them_all(visit):
    rows = [step("tick", n, 1, output=f"value-{n}.") for n in range(3000)]
    page = visit(from_rows(rows).report().html())

    page.keyboard.press("End")
    expect(page.locator(".detail")).to_contain_text("value-2999.")
    assert page.locator(".row").count() < 60
    page.fill("#search", "value-1700.")
    expect(page.locator(".row .preview")).to_have_text(["", "value-1700."])


@pytest.mark.parametrize("rows", [[{"kind": "note", "msg": "no time"}], [{"ts": START, "kind": "note"}]])
def test_a_log_with_no_times_or_one_moment_still_opens(visit, rows):
    page = visit(from_rows(rows).report().html())

    expect_chosen(page, "note")
    assert page.locator("#timeline").is_visible() == ("ts" in rows[0])


def hostile_rows(twist=""):
    names = ("lane", "kind", "tool", "model", "name", "session_id", "span_id", "parent_span_id", "url", "msg", "error")
    row = dict.fromkeys((*names, "output"), ATTACK) | {"args": {ATTACK: [ATTACK + twist, {"role": ATTACK}]}}
    return [row | {"ts": START, "duration_ms": 5, "usd": 1, "parent_span_id": ATTACK * 2, ATTACK: ATTACK}, *BOSS]


def test_logged_text_stays_text(visit, write_log):
    logs = [write_log(f"{ATTACKS[1]}{twist}.jsonl", hostile_rows(twist)) for twist in ("", "new")]
    report = visit(runlane.load(logs[0]).report(title=ATTACK).html())
    report.click(".row:has-text('alert(5)') >> nth=-1")
    expect(report.locator(".detail .fault")).to_contain_text(ATTACK)
    diff = visit(diff_page(*logs))

    for page in (report, diff):
        assert ATTACK in page.locator("main").text_content()
        assert page.locator("img, a, iframe, [onload], [onerror]").count() == 0
        assert page.locator("script:not([type='application/octet-stream'])").count() == 1
    assert report.title().startswith(ATTACK)


def test_the_policy_stops_script_that_got_into_the_file(visit, run):
    html = runlane.load(run).report().html().replace("</body>", "<script>window.ran = true</script></body>")

    assert visit(html).evaluate("window.ran") is None
    assert "Content Security Policy" in visit.faults.pop()


def test_a_notebook_shows_the_page_in_a_sandbox(visit, run):
    frame = visit(runlane.load(run)._repr_html_(), ready="iframe[sandbox='allow-scripts']").frame_locator("iframe")

    frame.locator(".finding").click()
    expect(frame.locator(".detail h2")).to_have_text("buy")


def diff_page(old, new):
    return DiffPage(runlane.diff(old, new)).html()


@pytest.fixture
def changed(write_log):
    same = [step("tick", n, 1, args={"n": n}) for n in range(20)]
    old = [*same, step("ask", 20, 1, args={"q": "the red fox"}), step("gone", 21, 1)]
    new = [*same, step("ask", 20, 1, args={"q": "the quick fox"}), step("extra", 22, 1, status="denied")]
    return diff_page(write_log("old.jsonl", old), write_log("new.jsonl", new))


def test_a_diff_shows_both_sides_and_folds_what_is_equal(visit, changed):
    page = visit(changed)

    expect(page.locator(".op-changed .old del")).to_have_text("red")
    expect(page.locator(".op-changed .new ins")).to_have_text("quick")
    expect(page.locator(".op-removed .old .name")).to_have_text("gone")
    expect(page.locator(".op-added .new")).to_contain_text("new denial")
    page.click("text=Show 19 equal steps")
    expect(page.locator(".op-equal")).to_have_count(20)
    page.click("#first")
    page.keyboard.press("j")
    expect(page.locator(".op-removed")).to_be_focused()


def test_axe_finds_nothing_serious_in_light_dark_or_narrow(page, visit, changed, serious_issues):
    diff = visit(changed)
    for each in (page, diff):
        each.bring_to_front()
        assert serious_issues(each) == []
        each.click("#theme")
        expect(each.locator("html")).to_have_attribute("data-theme", "dark")
        each.set_viewport_size({"width": 380, "height": 800})
        assert serious_issues(each) == []
        assert each.evaluate("document.documentElement.scrollWidth") == 380
    page.click("#show-charts")
    assert serious_issues(page) == []


def test_an_unknown_verdict_shows_why_and_what_to_do(visit, write_log):
    log = write_log("a.jsonl", [step("odd", 0, 1, status="wobbly")])

    page = visit(runlane.load(log, quiet=True).report().html())

    assert "unknown" in page.inner_text("#verdict")
    assert all(words in page.inner_text(".doubts") for words in ("a.jsonl:1", "cannot place", "To do: log one of"))
