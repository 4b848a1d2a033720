"""The conversation view, in a browser."""

import pytest
from conversation.talks import Agent, reply, system, tool, transcript, user

from runlane.trace import from_rows

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

MARKDOWN = "## Plan\n\n1. Read **it**, see [docs](https://a.example/x)\n\n```sh\nls -l\n```\n\n|a|b|\n|-|-|\n|1|2|"
HOSTILE = (
    "<script>alert(1)</script> <img src=https://a.example/1 onerror=alert(2)> <style>*{display:none}</style>\n\n"
    "<iframe src='https://a.example/2'></iframe>\n\n![alt](https://a.example/3) ![d](data:image/svg+xml,<svg/>)\n\n"
    "[j](javascript:alert(3)) <javascript:alert(4)> [d](data:text/html,hi) [p](//a.example/4) &#x202e;\u202e\n\n"
    '```"><img src=x onerror=alert(5)>\n</pre></script>\n```'
)


def session():
    sub = {"run_id": "sub", "parent_span_id": "task", "lane": "scout"}
    return transcript(
        {
            "kind": "message",
            "name": "user",
            "msg": "Fix the bug",
            "attachments": [{"kind": "image", "label": "bug.png"}],
        },
        reply(MARKDOWN, thinking="First a thought.\n" + "More. " * 60 + "Hidden musing", input_tokens=50_000),
        tool("Read", {"file_path": "/src/a.py"}, "\n".join(f"line {at}" for at in range(1, 400))),
        tool("Edit", {"file_path": "/src/a.py", "old_string": "a\nx = 1", "new_string": "a\nx = 2"}, "edited"),
        tool("TodoWrite", {"todos": [{"content": "Test", "status": "in_progress"}]}, "noted"),
        reply("Now the tests."),
        tool("Bash", {"command": "pytest -q"}, None, error="1 failed"),
        tool("Bash", {"command": "rm -r /"}, None, status="denied", error="The user said no"),
        tool("Task", {"prompt": "Look around"}, "Found **it**", span_id="task"),
        {"kind": "message", "name": "user", "msg": "Look around"} | sub,
        reply("The scout reports", **sub),
        {"kind": "compaction", "name": "compaction", "msg": "A summary"},
        ("user", "Thanks"),
        reply("Done."),
    )


def long_session(turns):
    return transcript(
        *(each for at in range(turns) for each in [("user", f"ask-{at}."), reply("**ok**\n" * (1 + at % 9))])
    )


@pytest.fixture
def read(visit):
    return lambda rows, more="": visit(from_rows(rows).report().html(), f"#view=chat{more}", ".chat .chat-message")


def chosen(page):
    return page.locator(".chat .is-chosen")


def test_a_session_reads_as_a_conversation(read):
    page = read(session())

    assert page.locator(".chat-speaker").all_text_contents() == [
        *("user", "assistant #1", "assistant #2", "compaction", "user", "assistant #4")
    ]
    assert page.locator(".chat-attachment").inner_text() == "image: bug.png"
    assert "25% of 200,000" in page.locator(".chat-context").inner_text()
    assert page.locator(".chat-call .badge").all_text_contents() == ["✕error", "⊘denied"]
    assert [page.locator(f".chat-diff {tag}").inner_text() for tag in ("del", "ins")] == ["x = 1", "x = 2"]
    assert "the history was compacted" in page.locator(".from-compaction .chat-warning").inner_text()
    assert page.locator(".md :is(strong, a, pre, td)").all_inner_texts() == ["it", "docs", "ls -l", "1", "2", "it"]


def test_thinking_and_long_results_unfold_and_text_is_a_click_from_raw_and_copied(read):
    page = read(session())
    musing, result = page.locator(".chat").get_by_text("Hidden musing"), page.locator(".chat .chat-result").first
    expect(musing).to_be_hidden()
    assert result.bounding_box()["height"] < 150

    page.locator(".chat").get_by_text("Thinking").click()
    page.get_by_role("button", name="Show all 399 lines").click()
    words = page.locator(".chat .from-assistant .chat-words").first
    words.get_by_role("button", name="Raw").click()
    words.get_by_role("button", name="Copy").click()

    expect(musing).to_be_visible()
    assert result.bounding_box()["height"] > 399 * 15
    assert words.locator("pre").text_content() == MARKDOWN
    page.get_by_label("Search messages").press("ControlOrMeta+v")
    assert page.get_by_label("Search messages").input_value().split() == MARKDOWN.split()


def test_a_subagent_is_reached_from_its_call_and_back_returns(read):
    page = read(session())

    page.locator(".chat-subagent").click()
    expect(page.locator(".chat").get_by_text("The scout reports")).to_be_in_viewport()
    page.reload()
    expect(page.locator(".chat").get_by_text("The scout reports")).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".chat-subagent")).to_be_in_viewport()
    page.go_forward()
    page.get_by_role("button", name="Back to its call").click()

    expect(chosen(page)).to_contain_text("Task")


def test_the_contents_open_from_a_button_where_there_is_no_room_for_them(read):
    page = read(session())
    page.set_viewport_size({"width": 390, "height": 844})

    page.get_by_role("button", name="Contents").click()
    assert page.locator(".chat-listed").all_text_contents()[1:] == [
        "Fix the bug",
        "scout",
        "History compacted",
        "Thanks",
    ]
    page.locator(".chat-listed").last.click()

    expect(chosen(page)).to_contain_text("Thanks")
    expect(page.locator(".chat-contents")).to_be_hidden()


def test_keys_walk_the_messages_and_each_has_an_address(read):
    page = read(session())

    for keys, text, place in [
        ("jj", "Fix the bug", 1),
        ("e", "Now the tests", 6),
        ("u", "Thanks", 13),
        ("k", "summary", 12),
    ]:
        page.keyboard.type(keys)
        expect(chosen(page)).to_contain_text(text)
        page.wait_for_url(lambda url, place=place: f"step=rows:{place}" in url)
    page.keyboard.press("o")

    expect(chosen(page)).to_be_focused()
    expect(chosen(page).locator(".chat-words")).to_be_visible()
    chosen(page).get_by_role("button", name="Show step").click()
    expect(page.locator("#detail")).to_contain_text("rows:12")


def test_a_message_that_is_no_step_has_an_address_too(read):
    agent = Agent(system("Be brief."), user("First question"), user("Second question"))
    agent.ask("An answer")
    page = read(agent.rows)

    page.locator(".chat .chat-message").get_by_text("Second question").click()
    page.wait_for_url(lambda url: "message=" in url)
    page.reload()

    expect(chosen(page)).to_contain_text("Second question")


def test_a_step_around_model_calls_leads_to_the_first_message_under_it(read):
    agent = Agent(user("The question"), parent_span_id="job")
    agent.ask("An answer")
    page = read(
        [*agent.rows, {"name": "job", "span_id": "job", "started_at": 999, "duration_ms": 5000}], "&step=rows:2"
    )

    expect(chosen(page)).to_contain_text("The question")


def test_a_link_to_what_is_no_message_says_so(read):
    page = read([*session(), {"started_at": 1005, "run_id": "r", "kind": "hook", "source_line": 15}], "&step=rows:15")

    expect(page.locator(".chat-notice")).to_have_text("rows:15 is not part of the conversation.")


def test_search_unfolds_and_shows_each_match(read):
    page = read(session())
    in_sight = """() => [...CSS.highlights.get("chat-match")].some((range) => {
        const { x, y, height } = range.getBoundingClientRect();
        return document.elementFromPoint(x + 1, y + height / 2) === range.startContainer.parentElement;
    })"""

    for words, count in [("301", "1 of 1"), ("musing", "1 of 1"), ("reports", "1 of 1"), ("around", "of 2")]:
        page.get_by_label("Search messages").fill(words)
        expect(page.locator(".chat-bar output")).to_contain_text(count)
        assert page.evaluate(in_sight)
    before = page.locator(".chat-bar output").inner_text()
    page.keyboard.press("Enter")
    expect(page.locator(".chat-bar output")).to_have_text({"1 of 2": "2 of 2", "2 of 2": "1 of 2"}[before])
    page.keyboard.press("Escape")
    expect(page.locator(".chat-bar output")).to_have_text("")


def test_a_long_conversation_draws_only_what_is_near_and_scrolls_steadily(read):
    page = read(long_session(1500), "&step=rows:2001")
    expect(chosen(page)).to_contain_text("ask-1000.")
    expect(chosen(page)).to_be_in_viewport()

    moves = page.evaluate("""async () => {
        const scroller = document.querySelector(".chat-scroller"), moves = [];
        for (let turn = 0; turn < 25; turn++) {
            const { x, y, width } = scroller.getBoundingClientRect();
            const seen = document.elementFromPoint(x + width / 2, y + 30).closest("[data-key]");
            const top = seen.getBoundingClientRect().top;
            scroller.scrollTop -= 300;
            for (const _ of "ab") await new Promise(requestAnimationFrame);
            moves.push(seen.getBoundingClientRect().top - top);
        }
        return moves;
    }""")

    assert moves == pytest.approx([300] * 25, abs=1)
    assert page.locator(".chat-message").count() < 200
    page.locator(".chat-scroller").evaluate("(scroller) => scroller.scrollTo(0, scroller.scrollHeight)")
    expect(page.locator(".chat-message", has_text="ask-1499.")).to_be_in_viewport()
    page.get_by_label("Search messages").fill("ask-7.")
    expect(chosen(page)).to_contain_text("ask-7.")


def test_hostile_text_stays_text_and_fetches_nothing(read):
    said = {"kind": "message", "name": "constructor", "msg": HOSTILE}
    edit = tool(HOSTILE, {"path": HOSTILE, "old_string": "", "new_string": HOSTILE, HOSTILE: HOSTILE}, HOSTILE)
    page = read(
        transcript(("user", HOSTILE), said, reply(HOSTILE, thinking=HOSTILE), edit, reply("> " * 9000 + "deep"))
    )

    assert not page.locator(".chat :is(a, img, script, style, iframe, svg, [onerror], [src], [href])").count()
    shown = page.locator(".from-assistant .md").inner_text()
    for text in (
        "<script>alert(1)</script>",
        "[j](javascript:alert(3))",
        "image: alt (https://a.example/3)",
        "\\u202e",
    ):
        assert text in shown
    assert "\u202e" not in page.locator(".chat").text_content()
    assert page.locator(".chat-message").last.text_content().count("> ") == 9000


@pytest.mark.parametrize(("width", "theme"), [(390, "dark"), (1366, "light")])
def test_it_fits_and_axe_finds_nothing(read, serious_issues, width, theme):
    page = read(session())
    page.set_viewport_size({"width": width, "height": 2400})
    page.evaluate("(theme) => { document.documentElement.dataset.theme = theme; }", theme)
    page.keyboard.type("jjj")
    expect(chosen(page)).to_contain_text("Plan")

    assert serious_issues(page) == []
    for each in ("html", ".chat-scroller"):
        assert page.locator(each).evaluate("(each) => each.scrollWidth <= each.clientWidth")


def test_the_detail_pane_draws_what_a_call_was_newly_given_and_its_reply(visit):
    agent = Agent(system("Be brief."), user("Weather?"), tools=["lookup"])
    agent.use("lookup", {"city": "Lisbon"}, "sunny")
    agent.ask("It is **sunny**.")["args"]["temperature"] = 0.25

    pane = visit(from_rows(agent.rows).report().html(), "#step=rows:3", ".chat-exchange").locator("#detail")

    assert pane.locator(".chat-speaker").all_text_contents() == ["assistant", "tool", "assistant"]
    assert pane.locator("strong").inner_text() == "sunny"
    for text in ("also given 2 other messages", "Lisbon", "1 tool offered", "0.25"):
        assert text in pane.inner_text()
