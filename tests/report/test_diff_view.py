"""The diff in real Chromium."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.pages import everything_in, step

import runlane
from runlane.trace import from_rows
from runlane.views.html.diff_page import DiffPage

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)


def page_of(old, new, content=True, **selection):
    return DiffPage(runlane.diff(*(from_rows(rows).filter(**selection) for rows in (old, new))), content)


def one_call(**args):
    return [step("ask", 0, 1, args=args)]


def prompts(word, steps=26):
    lines = [f"Rule {n} says that {word if n == 70 else 'nothing'} is due." for n in range(80)]
    return [step(f"ask{n}", n, 1, args={"prompt": "\n".join(lines)}) for n in range(steps)]


@pytest.fixture
def page(visit):
    return visit(page_of(prompts("gold"), prompts("lead")).html())


def test_a_selection_is_named_at_the_top_and_same_is_said_only_of_it(visit):
    old, new = ([step("draft", 0, 1, args={"to": "Zq7"}), step("send", 1, 1, args={"n": n})] for n in (1, 2))

    page = visit(page_of(old, new, tool="draft").html())

    expect(page.locator("#selection")).to_contain_text("Only the steps selected by --tool draft were compared")
    expect(page.locator("#selection")).to_be_in_viewport()
    expect(page.locator("#verdict")).to_contain_text("same in the selection")
    bare = page_of(old, new, content=False, grep="Zq7")
    assert "--grep …" in bare.pack()["selection"] and "Zq7" not in everything_in(bare.html())


def test_runs_with_missing_rows_are_not_called_different(visit):
    rows = one_call(q=1)

    page = visit(DiffPage(runlane.diff(from_rows(rows), from_rows([*rows, "torn"], quiet=True))).html())

    expect(page.locator("#verdict")).to_contain_text("cannot tell")


def test_the_next_change_shows_its_word_and_its_step_and_is_counted(page):
    expect(page.locator("#position")).to_have_text("26 changes")
    page.keyboard.press("j")
    page.keyboard.press("J")

    expect(page.locator("#position")).to_have_text("change 2 of 26")
    second = page.locator(".pair:focus")
    expect(second.locator(".new .name")).to_have_text("ask1")
    expect(second.locator("ins")).to_be_in_viewport(ratio=1)
    bar = page.locator(".moves").bounding_box()
    assert bar["y"] + bar["height"] <= second.locator(".new .name").bounding_box()["y"] < 200


def test_equal_lines_are_folded_and_unfold_on_both_sides(page):
    first = page.locator(".op-changed").first
    expect(first.locator(".new .equal-fold")).to_have_text(["Show 68 equal lines", "Show 7 equal lines"])

    for _ in range(2):
        first.locator(".old .equal-fold").first.click()

    for side, word in (("old", "gold"), ("new", "lead")):
        assert first.locator(f".{side} .text").text_content() == prompts(word)[0]["args"]["prompt"]


def test_the_next_change_follows_a_click_and_the_address_keeps_the_place(page):
    page.click(".new .name:text-is('ask9')")
    page.keyboard.press("j")
    expect(page.locator(".pair:focus .new .name")).to_have_text("ask10")
    expect(page).to_have_url(re.compile("#change=11$"))

    page.click("#first")
    expect(page.locator("#position")).to_have_text("change 1 of 26")
    page.go_back()
    expect(page.locator("#position")).to_have_text("change 11 of 26")
    page.reload()
    expect(page.locator(".pair:focus .new .name")).to_have_text("ask10")
    expect(page.locator(".pair:focus ins")).to_be_in_viewport()
    page.evaluate("location.hash = 'change=99'")
    expect(page.locator("#astray")).to_have_text("There is no change 99 in this comparison.")


def test_a_changed_line_break_or_tab_has_a_mark(visit):
    page = visit(page_of(one_call(a="one two", b="x y"), one_call(a="one\ntwo", b="x\ty")).html())

    marks = page.locator("ins .unseen").evaluate_all(
        "all => all.map(each => getComputedStyle(each, '::before').content)"
    )

    assert marks == ['"↵"', '"→"']


def test_a_list_of_messages_that_gains_one_shows_that_message(visit):
    said = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Find otters."}]
    more = [said[0], {"role": "assistant", "content": 'Say\n"hello"'}, said[1] | {"content": "Find beavers."}]

    page = visit(page_of(one_call(messages=said), one_call(messages=more)).html())

    expect(page.locator(".only-new")).to_contain_text('Say\n"hello"')
    expect(page.locator("del, ins")).to_have_text(["otters", "beavers"])
    assert not re.search(r'\{"|\\n|Be brief', page.inner_text(".op-changed .new .body"))


@settings(max_examples=40, deadline=None)
@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=6)] * 2)
def test_the_items_that_a_list_gains_and_loses_account_for_its_length(old, new):
    [row] = page_of(*(one_call(items=[{"n": n} for n in numbers]) for numbers in (old, new))).pack()["rows"]

    fields = row.get("fields", [])
    assert sum(("new" in each) - ("old" in each) for each in fields) == len(new) - len(old)
    assert all(each["new"] == {"n": new[int(each["name"].split(".")[-1])]} for each in fields if "new" in each)
    assert bool(fields) == (old != new)


def test_a_cut_for_size_keeps_the_words_around_the_edit_and_is_announced(cli, visit, write_log):
    filler = "lorem ipsum " * 20_000
    logs = [write_log(f"{word}.jsonl", one_call(q=f"{filler}just before {word} just after {filler}")) for word in "ab"]

    done = cli("diff", *logs, "--html")
    page = visit(done.stdout)

    assert "cut long content in 1 step" in done.stderr
    expect(page.locator(".new .text")).to_contain_text("just before b just after")
    expect(page.locator(".new .equal-fold").first).to_contain_text("partly cut for size")
    expect(page.locator("#notes")).to_contain_text("Long content is cut in 1 step")


def test_a_long_path_keeps_its_end(visit):
    rows = one_call(path=f"/home/{'very-long-folder/' * 12}src/app.py")

    expect(visit(page_of(rows, rows).html()).locator(".new .preview")).to_have_text('path="…/src/app.py"')


def test_a_phone_gets_one_column_and_axe_finds_nothing(visit, serious_issues):
    old, new = prompts("gold", 2), [*prompts("lead", 2), step("extra", 5, 1, args={"m": [{"a": 1}]})]
    page = visit(page_of(old, new, grep="a").html())
    assert serious_issues(page) == []

    page.set_viewport_size({"width": 390, "height": 800})
    page.click("#theme")
    page.keyboard.press("j")

    above, below = (page.locator(f".pair:focus > .{side}").bounding_box() for side in ("old", "new"))
    assert above["width"] == below["width"] > 350 and below["y"] >= above["y"] + above["height"]
    expect(page.locator(".pair:focus .which")).to_have_text(["old", "new"], use_inner_text=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390 and serious_issues(page) == []
