"""A run's page in real Chromium: what it shows is true, and can be found and read."""

import re

import pytest
from formats.samples import claude, claude_reply, claude_result, tool_use
from report.pages import START, everything_in, step
from report.test_browser import expect, expect_chosen, expect_view, point, view

import runlane
from runlane.trace import from_rows
from runlane.views.html.diff_page import DiffPage
from runlane.views.html.page import served_page

PHONE, LAPTOP = {"width": 390, "height": 844}, {"width": 1366, "height": 768}
LONG_PATH = "/home/someone/projects/a-rather-long-name/apps/client/src/components/navigation/NavUser.tsx"


@pytest.fixture
def show(visit):
    """show(rows) opens the report of some rows."""
    return lambda rows, *where, **options: visit(from_rows(rows).report().html(), *where, **options)


@pytest.fixture
def page(visit, run):
    return visit(runlane.load(run).report().html())


@pytest.fixture
def session(write_log):
    """A Claude Code session with an image, a thought, a refusal and a long pause."""
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    refusal = "The user doesn't want to proceed with this tool use."
    rows = [
        claude("user", 0, [image]),
        claude_reply(2, "m1", {"type": "thinking", "thinking": "Perhaps an otter."}, tokens=(200, 10, 1000)),
        claude_reply(3, "m1", tool_use("c1", "Read", file_path=LONG_PATH), tokens=(200, 10, 1000)),
        claude_result(5, "c1", refusal, is_error=True),
        claude("user", 3600, "Go on"),
        claude_reply(3602, "m2", tool_use("c2", "Read", file_path=LONG_PATH)),
        claude_result(3604, "c2", "export const user = 1"),
        claude_reply(3606, "m3", "It is **an otter**."),
        claude("user", 3607, "Thanks"),
        claude_reply(3608, "m4", "Any time."),
    ]
    return runlane.load(write_log("session.jsonl", rows)).report().html()


def is_cut(element):
    return element.evaluate("(e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1")


def test_an_ancestor_outside_the_selection_is_only_an_outline(visit, write_log):
    rows = [
        step("fetch", 1, 1, "f", "top", lane="web", error="timed out"),
        step("query", 1, 1, "q", "top", lane="db", output="Zq7 rows"),
        step("top", 0, 3, "top", lane="boss", args={"prompt": "Zq7 prompt"}, output="Zq7 rows", note="Zq7"),
    ]
    log = write_log("run.jsonl", rows)
    assert "Zq7" not in everything_in(runlane.load(log, errors=True).report().html())
    html = runlane.load(log, lane="web").report().html()
    assert "Zq7" not in everything_in(html)
    page = visit(html)

    expect_chosen(page, "fetch")
    page.click(".row:has(.name:text-is('top'))")

    expect(page.locator(".detail")).to_contain_text("outside the selection")
    expect(page.locator(".detail .facts")).to_contain_text("3 s")
    banner = page.locator("#selection")
    expect(banner).to_contain_text("--lane web gives 1 of 3 steps")
    assert banner.bounding_box()["y"] < page.locator("#timeline").bounding_box()["y"]


def test_logged_json_keeps_its_numbers_keys_and_order(show):
    printed = '{"python": 3.10, "404": "b", "200": "a", "dup": 1, "dup": 2}'
    page = show([step("cat", 0, 1, args={"9": 1.0, "1": '{"b": 1, "7": 2}'}, output=printed), step("other", 1, 1)])

    expect(page.locator(".part:has(h3:text('Output')) .value")).to_have_text(printed)
    assert page.inner_text(".part:has(h3:text('Arguments')) .value").split() == ["9", "1.0", "1", "b", "1", "7", "2"]
    for words in ("3.10", '{"b":'):
        page.fill("#search", "walrus")
        expect(page.locator("#no-steps")).to_be_visible()
        page.fill("#search", words)
        expect(page.locator(".row .name")).to_have_text(["session-r", "cat"])


def test_a_link_to_a_step_that_is_not_there_says_so_and_stays(visit, run):
    page = visit(runlane.load(run).report().html(), "#step=w1.jsonl:99", ready="#missing-step:not(:empty)")

    expect(page.locator("#missing-step")).to_contain_text("w1.jsonl:99, which is not in this page")
    expect(page.locator(".detail")).to_contain_text("No step is chosen")
    page.click(".row:has-text('buy')")
    expect(page.locator("#missing-step")).to_be_hidden()
    page.go_back()
    expect(page.locator("#missing-step")).to_be_visible()
    assert page.url.endswith("#step=w1.jsonl:99") and not page.locator('.row[aria-selected="true"]').count()


def test_escape_takes_away_the_text_and_its_filter(page):
    page.fill("#search", "otters")
    expect(page.locator(".row")).to_have_count(4)

    page.keyboard.press("Escape")

    expect(page.locator(".row")).to_have_count(8)
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#tree")).to_be_focused()


def test_the_tables_add_up_and_a_denial_is_no_error(show):
    rows = [step(f"tool{n}", n, 1, cost_usd=0.04) for n in range(16)]
    rows += [step("buy", 16, 1, status="denied", usd=7), {"ts": START + 17, "kind": "fee", "usd": 5, "run_id": "r"}]
    page = show(rows, "#view=charts", ready=".chart table")
    table = page.locator(".chart:has(h2:text('By tool'))")

    expect(table.locator("tr:has(th:text-is('(none)')) td").last).to_have_text("5.00 USD")
    expect(table.locator("tfoot td")).to_have_text(["16", "–", "16 s", "5.64 USD1 denied, 7.00 USD attempted"])
    costs = table.locator("tbody td:last-child > :first-child").all_inner_texts()
    assert sum(float(cost.split()[0]) for cost in costs) == pytest.approx(5.64) and len(costs) == 14


def test_a_session_shows_its_image_thought_calls_refusal_context_and_paths(visit, session):
    page = visit(session)

    previews = page.locator(".row .preview")
    expect(previews.nth(1)).to_have_text("[image]")
    expect(page.locator(".detail")).to_contain_text("image/png")
    expect(previews.nth(2)).to_have_text("calls Read")
    expect(page.locator(".row .context-size").first).to_have_text("1,200 tokens")
    expect(page.locator(".row.is-denied .name")).to_have_text("Read")
    expect(previews.nth(6)).to_have_text("file_path: …/navigation/NavUser.tsx")
    previews.nth(2).click()
    expect(page.locator(".detail summary")).to_contain_text("Perhaps an otter.")


def test_an_api_error_that_names_no_model_is_called_a_model_call(visit, write_log):
    said, message = [{"type": "text", "text": "API Error: 500"}], {"id": "e", "model": "<synthetic>"}
    rows = [claude("user", 0, "Hello"), claude("assistant", 1, said, message=message, isApiErrorMessage=True)]

    page = visit(runlane.load(write_log("session.jsonl", rows)).report().html())

    expect(page.locator(".row.is-error .name")).to_have_text("model_call")


def test_back_and_forward_go_through_the_steps_that_were_clicked(visit, run):
    page = visit(runlane.load(run).report().html(), "#step=w1.jsonl:3")
    page.click(".row:has-text('plan')")
    page.click(".row:has-text('session-r')")
    page.click("#show-charts")
    expect(page.locator("#charts")).to_be_visible()

    for name in ("session-r", "plan", "buy"):
        page.go_back()
        expect_chosen(page, name)
    page.go_forward()
    expect_chosen(page, "plan")


def test_a_match_is_marked_in_sight_and_counted_and_survives_a_reload(show):
    output = "\n".join("a needle" if line in (301, 390) else f"line {line}" for line in range(1, 400))
    page = show([step("read", n, 1, output=output if n % 2 else "hay") for n in range(34)])

    page.fill("#search", "NEEDLE")
    expect(page.locator("#matches")).to_have_text("1 of 17")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")

    expect(page.locator("#matches")).to_have_text("3 of 17")
    marks = page.locator(".detail mark")
    expect(marks).to_have_text(["needle", "needle"])
    expect(marks.first).to_be_in_viewport()
    page.click("#next-hit")
    expect(marks.last).to_be_in_viewport()
    expect(page).to_have_url(re.compile("q=NEEDLE&step=rows:6$"))
    page.reload()
    expect(page.locator("#matches")).to_have_text("3 of 17")
    expect(marks.first).to_be_in_viewport()


def test_search_finds_a_status_and_a_place(page):
    for words, name in [("denied", "buy"), ("boss.jsonl:1", "plan")]:
        page.fill("#search", words)
        expect_chosen(page, name)
        expect(page.locator("#matches")).to_have_text("1 match")


def test_under_a_filter_the_timeline_tree_pane_and_counts_agree(page):
    page.select_option("#lane", label="boss")

    expect_chosen(page, "job")
    expect(page.locator("#matches")).to_have_text("1 of 2")
    expect(page.locator(".chip .muted")).to_have_text(["1", "1", "0", "0"])
    page.select_option("#lane", "")
    page.fill("#search", "beavers")
    expect(page.locator(".detail")).to_contain_text("a dam")
    found = set()
    for y in range(40, int(page.locator("canvas").bounding_box()["height"]), 23):
        for share in (0.15, 0.35, 0.5, 0.8):
            page.mouse.move(*point(page, share, y))
            found.update(page.locator("#tooltip:visible strong").all_inner_texts())
    assert found == {"job", "work", "search"} == set(page.locator(".row .name").all_inner_texts()[1:])


def test_a_zoom_that_the_page_chose_widens_again(show):
    rows = [step("blip", 50, 0.01, "b", "top", error="no"), step("top", 0, 100, "top")]
    page = show(rows, "#step=rows:1")
    expect_view(page, 49_855, 50_155)

    page.click(".row:has(.name:text-is('top'))")

    expect_view(page, 0, 100_000)


def test_idle_time_is_folded_and_can_be_unfolded(visit, session):
    page = visit(session)

    def names_across():
        found = []
        for share in range(12, 99, 6):
            page.mouse.move(*point(page, share / 100, 62))
            found += page.locator("#tooltip:visible strong").all_inner_texts()
        return found

    assert view(page) == [0, 3_608_000]
    folded = names_across()
    assert folded.count("Read") >= 3 and folded.count("Idle") <= 1
    page.click("text=Fold 59m 55s idle")
    assert view(page) == [0, 3_608_000] and "Read" not in names_across()


def test_a_warning_leads_to_the_steps_that_show_it(show):
    page = show([step("poll", n, 1, args={"job": 7}, output="pending") for n in range(6)])

    page.click(".finding")
    expect(page.locator(".row .warned")).to_have_text("loop")
    evidence = page.locator(".detail .evidence button")
    expect(evidence).to_have_text([f"poll rows:{line}" for line in range(2, 7)])
    evidence.last.click()

    expect(page.locator(".detail .facts")).to_contain_text("rows:6")


def test_the_conversation_stands_beside_the_lanes_and_each_follows_the_other(visit, session, serious_issues):
    page = visit(session)
    page.click("#show-chat")
    chosen = page.locator("#conversation .is-chosen")

    page.click(".row:has-text('It is')")
    expect(chosen).to_contain_text("It is an otter.")
    page.keyboard.press("ArrowDown")
    expect(chosen).to_contain_text("Thanks")
    page.click("#conversation .chat-text:text('Go on')")
    expect(page.locator('.row[aria-selected="true"]')).to_contain_text("Go on")

    lanes, chat = (page.locator(part).bounding_box() for part in ("#timeline", "#conversation"))
    assert lanes["x"] + lanes["width"] <= chat["x"] and lanes["y"] == chat["y"]
    assert serious_issues(page) == []
    page.click("#show-steps")
    expect(page.locator(".detail")).to_contain_text("Go on")


def test_on_a_phone_details_are_in_sight_and_nothing_that_matters_is_cut(page, serious_issues):
    page.set_viewport_size(PHONE)
    assert not any(is_cut(each) for each in page.locator(".cause > *").all())

    page.click(".row:has-text('plan')")
    expect(page.locator(".detail .facts")).to_be_in_viewport(ratio=1)
    page.evaluate("scrollTo(0, 0); location.hash = 'step=w1.jsonl:3'")
    expect_chosen(page, "buy")
    expect(page.locator(".detail .fault")).to_be_in_viewport(ratio=1)

    page.click("#show-charts")
    assert not any(is_cut(each) for each in page.locator(".chart th, .chart").all())
    assert page.evaluate("document.documentElement.scrollWidth") == 390 and serious_issues(page) == []


def test_shortcuts_work_as_they_are_listed_and_a_breadcrumb_keeps_the_focus(page):
    assert {"j", "k", "e", "w"} <= set(page.locator("#keys kbd").all_text_contents())
    page.keyboard.press("K")
    expect_chosen(page, "buy")

    page.focus(".crumbs button:text('work')")
    page.keyboard.press("Enter")

    expect_chosen(page, "work")
    assert page.evaluate("document.getElementById('detail').contains(document.activeElement)")


def test_on_a_laptop_the_lanes_and_findings_out_of_sight_are_counted(show, serious_issues):
    rows = [step("try", 1, 1, f"s{n}", "top", lane=f"w{n}", error=f"fault {n}") for n in range(9)]
    page = show([step("top", 0, 3, "top", lane="boss"), *rows])
    page.set_viewport_size(LAPTOP)

    expect(page.locator("#more-lanes")).to_have_text("4 more lanes ↓")
    expect(page.locator("#more-others")).to_have_text("5 more ↓")
    assert serious_issues(page) == []
    page.click("#more-lanes")
    expect(page.locator("#more-lanes")).to_be_hidden()
    expect(page.locator("#earlier-lanes")).to_have_text("4 more lanes ↑")
    page.click("#more-others")
    expect(page.locator("#more-others")).to_have_text("1 more ↓")


def test_a_phone_keeps_lanes_that_share_a_prefix_apart_under_a_short_headline(show):
    lanes = [f"support_team{end}" for end in ("", "/researcher", "/reviewer", "-worker-1", "-worker-2")]
    usage = {"model": "gpt-4o", "input_tokens": 1_200_000, "cache_read_tokens": 900_000, "output_tokens": 4000}
    page = show([step("ask", at, 1, lane=lane, **usage) for at, lane in enumerate(lanes)])
    page.evaluate("""() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        window.names = new Set();
        CanvasRenderingContext2D.prototype.fillText = function (text, x, ...rest) {
            if (x < 20 && innerWidth < 400) names.add(text);
            fillText.call(this, text, x, ...rest);
        };
    }""")

    page.set_viewport_size(PHONE)

    page.wait_for_function("() => names.size >= 5")
    assert page.locator(".masthead").bounding_box()["height"] < PHONE["height"] / 8


def test_a_page_holds_only_the_views_that_it_has_data_for(visit, run, session):
    plain, diff = runlane.load(run / "w1.jsonl").report().html(), DiffPage(runlane.diff(run, run)).html()

    held = [set(re.findall(r"function open(Run|Chat|List|Diff)\(", html)) for html in (plain, session, diff)]
    assert held == [{"Run"}, {"Run", "Chat"}, {"Diff"}]
    for html, place, notice in ((plain, "#compare=a,b", "No such comparison"), (diff, "#run=a", "No such run")):
        expect(visit(html, place, "h1").locator("h1")).to_have_text(notice)


def test_the_app_says_that_it_is_reading_until_its_first_answer(browser):
    page = browser.new_page()
    page.route("**/*", lambda route: None)
    page.route("http://127.0.0.1/", lambda route: route.fulfill(body=served_page(), content_type="text/html"))

    page.goto("http://127.0.0.1/")

    expect(page.get_by_text("Reading the logs")).to_be_visible()
    page.close()
