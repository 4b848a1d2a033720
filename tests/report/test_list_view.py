"""The list of runs and its trends, and the addresses of a page, in real Chromium."""

import re

import pytest
from report.nights import month, night, write_runs

import runlane
from runlane.trace import from_rows

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

ROWS = "#run-rows > tr"


@pytest.fixture
def html(write_log):
    return runlane.load(write_runs(write_log, month()), tz="UTC").report().html()


@pytest.fixture
def page(visit, html):
    return visit(html, ready=ROWS)


def test_a_report_of_several_runs_opens_on_their_list(page):
    expect(page.locator("h1")).to_have_text("nightly")
    expect(page.locator(ROWS)).to_have_count(32)
    cells = page.locator(f"{ROWS} >> nth=0").locator("td:visible")
    told = "nightly migrate.*task=migrate.*search: Timeout: db-31 is silent"
    expect(cells).to_have_text(["", "2026-06-24 16:03", "✕failed", re.compile(told), "2 s", "1", "0.10"])


def test_sorting_filters_and_search_combine_and_outlast_a_reload(page):
    page.click(".chip:has-text('ok')")
    page.click(".sorter:text('USD')")
    expect(page.locator("td.of-cost_usd")).to_have_text(["0.50"] * 6 + ["0.10"] * 20)
    page.click(".sorter:text('USD')")
    page.keyboard.press("/")
    page.keyboard.type("DIGEST 2026-06-1")
    expect(page).to_have_url(re.compile(r"#verdict=ok&sort=cost_usd&reverse=1&q=DIGEST\+2026-06-1$"))

    page.reload()

    expect(page.locator("td.of-cost_usd")).to_have_text(["0.10"] + ["0.50"] * 4)
    expect(page.locator("th.of-cost_usd")).to_have_attribute("aria-sort", "ascending")
    expect(page.locator("#run-count")).to_have_text("5 of 32 runs")
    page.press("#run-search", "Escape")
    expect(page.locator(ROWS)).to_have_count(26)
    page.click(".tag:text('sha=new') >> nth=0")
    expect(page.locator(ROWS)).to_have_count(6)
    page.fill("#run-search", "walrus")
    page.click("#no-runs >> text=Show all")
    expect(page.locator(ROWS)).to_have_count(32)


def test_an_unknown_cost_sorts_last_either_way(visit, write_log):
    folder = write_runs(write_log, [night(0, cost=2), night(1, cost=None), night(2, cost=1)])
    page = visit(runlane.load(folder).report().html(), "#sort=cost_usd", ready=ROWS)

    expect(page.locator("td.of-cost_usd")).to_have_text(["2.00", "1.00", "?"])
    page.click(".sorter:text('USD')")
    expect(page.locator("td.of-cost_usd")).to_have_text(["1.00", "2.00", "?"])


def test_back_forward_and_the_way_back_return_to_the_list_as_it_was_left(page):
    page.click(".chip:has-text('ok')")
    last = page.locator(".run-title").last
    last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    last.click()
    expect(page.locator("h1")).to_have_text("nightly digest")

    for leave in (page.go_back, lambda: page.click("text=All runs")):
        leave()
        expect(page.locator(ROWS)).to_have_count(26)
        expect(last).to_be_focused()
        assert page.evaluate("scrollY") == scrolled > 0
        page.go_forward() if leave == page.go_back else page.go_back()
        expect(page.locator("h1")).to_have_text("nightly digest")
    page.reload()
    expect(page).to_have_title("nightly digest · runlane")


def test_keys_walk_the_list_and_open_a_run(page):
    for key in ("j", "J", "j", "k", "Enter"):
        page.keyboard.press(key)

    expect(page.locator("h1")).to_have_text("nightly digest")


def test_a_long_list_is_drawn_as_it_is_read_and_searched_whole(visit):
    rows = [row for day in range(350) for row in night(day, f"t{day}.")]
    page = visit(from_rows(rows).report().html(), ready=ROWS)

    expect(page.locator(ROWS)).to_have_count(100)
    page.keyboard.press("End")
    expect(page.locator(ROWS)).to_have_count(200)
    page.fill("#run-search", "t0.")
    expect(page.locator(".run-title")).to_have_text(["nightly t0."])


def test_trends_mark_and_explain_each_regression_and_lead_to_their_runs(page):
    page.click("#show-trends")

    expect(page.locator("#trend-outcome")).to_contain_text("2 regressions")
    digest = page.locator(".trend:has(h2:text('task=digest'))")
    expect(digest.locator(".regression")).to_contain_text(re.compile("2026-06-13.*0.10 → 0.50 USD.*sha old → new"))
    expect(digest.locator(".has-rise figcaption > strong")).to_have_text(["cost"])
    chart = digest.locator(".has-rise svg")
    assert (chart.locator(".since").get_attribute("x"), chart.locator(".risen").get_attribute("d").count("M")) == (
        "10",
        6,
    )
    last_bar = {"x": chart.bounding_box()["width"] - 4, "y": 40}
    chart.hover(position=last_bar)
    expect(digest.locator(".has-rise figcaption")).to_contain_text("2026-06-23 16:03 · 0.50 USD")
    chart.click(position=last_bar)
    expect(page.locator("#headline")).to_contain_text("0.50 USD")

    page.go_back()
    page.click(".failure-group:has-text('db-<n> is silent')")
    expect(page.locator("td.of-verdict")).to_have_text(["✕failed"] * 6)
    page.reload()
    expect(page.locator(ROWS)).to_have_count(6)
    page.click(".narrowing")
    expect(page.locator(ROWS)).to_have_count(32)


def test_trends_can_be_grouped_otherwise(page):
    page.click("#show-trends")
    page.select_option("#trend-by", "sha")
    page.click(".trend-head:has-text('sha=new') a")
    expect(page.locator(ROWS)).to_have_count(12)

    page.go_back()
    expect(page.locator("#trend-by")).to_have_value("sha")
    page.go_back()
    expect(page.locator("#trend-outcome")).to_contain_text("by task")


def test_two_runs_of_a_saved_page_are_compared_figure_by_figure(page):
    page.check(f"{ROWS} >> nth=1 >> input")
    expect(page.locator("#picked")).to_contain_text("one more")
    page.check(f"{ROWS} >> nth=31 >> input")
    page.click("text=Compare the two")

    expect(page.locator("tr.unequal:has(th:has-text('USD')) td")).to_have_text(["0.10", "0.50"])
    expect(page.locator("tr:has(th:has-text('search')) td")).to_contain_text(["0.10 USD", "0.50 USD"])
    expect(page.locator("main")).to_contain_text("runlane diff")
    page.go_back()
    expect(page.locator(":checked:is(input)")).to_have_count(2)


@pytest.mark.parametrize("one_file", [False, True])
def test_a_link_that_names_only_a_step_finds_its_run(visit, write_log, one_file):
    runs = [night(0, args={"q": "otters"}), night(1, args={"q": "beavers"})]
    if one_file:
        logs, place = write_log("all.jsonl", runs[1] + runs[0]), "all.jsonl:3"
    else:
        logs, place = [write_log(f"{day}/w.jsonl", rows) for day, rows in enumerate(runs)], "0/w.jsonl:1"

    page = visit(runlane.load(logs).report().html(), f"#step={place}")

    expect(page.locator(".detail")).to_contain_text("otters")


def test_an_address_that_names_nothing_says_so_and_stays(page):
    for address, notice in [
        ("run=f00", 'names the run "f00"'),
        ("compare=a,b", "No such comparison"),
        ("step=gone.jsonl:3", 'the step "gone.jsonl:3", which is not in this page'),
        ("view=trends&by=colour", 'cannot be grouped by "colour"'),
        ("view=map", 'no view "map"'),
        ("run=f00", "No such run"),
    ]:
        page.evaluate("address => location.hash = address", address)
        expect(page.locator("main")).to_contain_text(notice)
        assert page.url.endswith(f"#{address}")

    page.click("text=Show all runs")
    expect(page.locator(ROWS)).to_have_count(32)


def test_a_page_of_one_run_has_no_list_to_go_back_to(visit, run):
    page = visit(runlane.load(run).report().html(), "#run=f00", ready="text=No such run")

    page.click("text=Show what this page holds")

    expect(page.locator(".detail h2")).to_have_text("run_sql")
    expect(page.locator("text=All runs")).to_have_count(0)


def test_a_notebook_goes_from_the_list_to_a_run_and_back(visit, write_log):
    trace = runlane.load(write_runs(write_log, [night(0), night(1, "migrate")]))
    frame = visit(trace._repr_html_(), ready="iframe").frame_locator("iframe")

    frame.locator("text=nightly migrate").click()
    expect(frame.locator("h1")).to_have_text("nightly migrate")
    frame.locator("text=All runs").click()
    expect(frame.locator(ROWS)).to_have_count(2)


def test_logged_text_stays_text_in_the_list_and_its_trends(visit):
    attack = '"><img src=x onerror=alert(1)></script>'
    rows = [row for day in range(16) for row in night(day, f"{attack}{day % 2}", error=attack, tags={attack: day // 8})]
    page = visit(from_rows(rows).report().html(), ready=ROWS)

    expect(page.locator(".run-cause").first).to_contain_text(attack)
    page.click("#show-trends")
    page.select_option("#trend-by", attack)
    expect(page.locator(".trend h2").last).to_be_visible()
    expect(page.locator(".trend-head").first).to_contain_text(f"{attack}=0")
    assert page.locator("img, [onerror], a:not([href^='#'])").count() == 0


def test_axe_finds_nothing_and_nothing_is_wider_than_a_phone(page, serious_issues):
    page.check(f"{ROWS} >> nth=0 >> input")
    page.check(f"{ROWS} >> nth=1 >> input")
    sides = page.get_attribute(".compare", "href")

    for address, ready in [
        ("#tag=sha=new&pick=" + sides[9:], ROWS),
        ("#view=trends", ".trend"),
        (sides, "#sides td"),
        ("#run=x", "#reason"),
    ]:
        page.evaluate("address => location.hash = address", address)
        page.wait_for_selector(ready)
        for scheme, width in (("light", 1366), ("dark", 390)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            expect(page.locator("html")).to_have_attribute("data-theme", scheme)
            assert serious_issues(page) == []
            assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_saved_comparison_marks_what_rounding_hides_and_loses_no_call(visit, write_log):
    ask = {"name": "ask", "model": "m", "duration_ms": 5}
    runs = [[ask | {"ts": 1000, "run_id": "a", "input_tokens": 32_101}], night(1, input_tokens=32_102)]
    trace = runlane.load(write_runs(write_log, runs), quiet=True)

    page = visit(trace.report().html(), f"#compare={','.join(each.id for each in trace.runs().runs)}", "#sides td")

    expect(page.locator("tr.unequal:has(th:has-text('Tokens')) td")).to_have_text(["32.1k", "32.1k"])
    expect(page.locator("#sides")).not_to_contain_text("(none)")
