"""The list and the diff in the app, in Chromium."""

import re

import pytest
from report.nights import month, night, write_runs
from report.pages import named_packs, step
from serve.test_app import append
from serve.test_live import expect

ROWS = "#run-rows > tr"


@pytest.fixture
def visit(serve, open_app):
    return lambda logs, address="": open_app(serve(logs).url + address)


def saved(page):
    with page.expect_download() as saving:
        page.click("#save")
    assert saving.value.suggested_filename.endswith(".html")
    return named_packs(saving.value.path().read_text(encoding="utf-8"))


def test_new_runs_move_neither_the_row_that_is_read_nor_the_focus(visit, write_log):
    page = visit(write_runs(write_log, [night(day, f"t{day}.") for day in range(60)]))
    row = page.locator(f"{ROWS}:has-text('t20.')")
    row.locator("input").check()
    top = row.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    write_runs(write_log, [night(day, error="no") for day in (70, 71)])

    expect(page.locator(ROWS)).to_have_count(62)
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    expect(row.locator("input:checked")).to_be_focused()
    expect(page.locator(".chip:has-text('failed')")).to_contain_text("2")


def test_a_search_marks_what_a_run_said_and_takes_in_new_runs(visit, write_log, serious_issues):
    page = visit(write_runs(write_log, [night(0, output="Is it C++ (or not)?"), night(1)]), "#q=c%2B%2B+(or")

    expect(page.locator(".run-hit mark")).to_have_text(["C++", "(or"])
    expect(page.locator("#run-count")).to_have_text("1 of 2 runs")
    assert serious_issues(page) == []
    write_runs(write_log, [night(2, output="c++ (or rust)")])
    expect(page.locator(".run-hit")).to_have_count(2)


def test_trends_follow_the_runs_and_the_whole_list_is_saved(visit, write_log):
    page = visit(write_runs(write_log, month()[:20]), "#view=trends")
    expect(page.locator("#trend-outcome")).to_contain_text("no regression found")

    write_runs(write_log, month()[20:])

    expect(page.locator("#trend-outcome")).to_contain_text(re.compile("2 regressions.*32 runs"))
    page.select_option("#trend-by", "none")
    expect(page.locator(".trend-head")).to_contain_text(["all runs"])
    assert len(saved(page)["runs"]["runs"]) == 32


@pytest.mark.parametrize("one_file", [False, True])
def test_two_picked_runs_are_compared_step_by_step_and_saved(visit, write_log, one_file):
    runs = [night(day, args={"q": word}) for day, word in enumerate(["otters", "beavers"])]
    page = visit(write_log("all.jsonl", runs[0] + runs[1]) if one_file else write_runs(write_log, runs))

    for at in (0, 1):
        page.check(f"{ROWS} >> nth={at} >> input")
    page.click("text=Compare the two")

    expect(page.locator("del, ins")).to_have_text(["otters", "beavers"])
    expect(page.locator("#selection")).to_be_hidden()
    expect(page.locator("#new")).to_have_text(re.compile(r"new nightly digest \(2026-05-2\d \d\d:\d\d:21\)"))
    assert saved(page)["compare/old/new"]["headline"] == page.inner_text("#headline")
    page.click("text=Swap old and new")
    expect(page.locator("del, ins")).to_have_text(["beavers", "otters"])
    page.click(".op-changed .new .place")
    expect(page.locator(".detail")).to_contain_text("otters")


def test_a_comparison_stays_as_it_is_until_the_reader_asks(visit, write_log):
    folder = write_runs(write_log, [night(0), night(1)])
    page = visit(folder)
    for at in (0, 1):
        page.check(f"{ROWS} >> nth={at} >> input")
    page.click("text=Compare the two")
    expect(page.locator("#verdict")).to_contain_text("same")

    append(folder / "n1.jsonl", step("extra", 86401, 0.5, "x", "t1") | {"run_id": "n1"})

    expect(page.locator("#stale")).to_contain_text("The runs have changed")
    expect(page.locator("#verdict")).to_contain_text("same")
    page.click("text=Compare again")
    expect(page.locator(".op-added .name")).to_have_text("extra")


def test_a_report_that_cannot_be_saved_and_a_run_that_is_not_there_say_why(visit, write_log, monkeypatch):
    monkeypatch.setattr("runlane.views.html.limits.MOST_STEPS", 3)
    page = visit(write_runs(write_log, [night(0), night(1)]))

    page.click("#save")

    expect(page.locator(".save-trouble")).to_contain_text("more steps than the 3")
    for address, notice in (
        ("run=f00", "No such run"),
        ("compare=a", "No such comparison"),
        ("step=a:1", "No such step"),
    ):
        page.evaluate("address => location.hash = address", address)
        expect(page.locator("h1")).to_have_text(notice)
