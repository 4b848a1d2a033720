"""The app in Chromium, while the logs and the server change."""

import pytest
from conversation.talks import Agent, user
from report.pages import everything_in
from serve.apps import job, span
from serve.test_app import append

import runlane

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def run_link(page, title):
    return page.get_by_role("link", name=title).first


def test_runs_appear_in_an_empty_list_from_files_and_from_the_receiver(serve, open_app, write_log, tmp_path):
    app = serve(otlp=tmp_path / "logs")
    page = open_app(app.url)
    expect(page.locator("#no-runs")).to_be_visible()

    write_log("logs/agent.jsonl", job("otters"))
    expect(run_link(page, "otters")).to_be_visible()
    app.export(span(1, 1, name="beavers", at=60))
    expect(run_link(page, "beavers")).to_be_visible()
    (tmp_path / "logs/agent.jsonl").unlink()
    expect(run_link(page, "otters")).to_have_count(0)


def test_a_new_step_shows_and_what_is_being_read_stays(serve, open_app, write_log):
    rows = [job("long", at / 1000, span_id=f"s{at}", args=f"number {at}")[0] | {"name": f"s{at}"} for at in range(200)]
    path = write_log("agent.jsonl", [*rows, job("long")[1]])
    app = serve(path)
    page = open_app(f"{app.url}#run={app.runs()[0]['id']}&step=agent.jsonl:100")
    expect(page.locator(".detail")).to_contain_text("number 99")
    place = "[tree.scrollTop, document.activeElement.id, new URLSearchParams(location.hash).get('step')]"
    before = page.evaluate(place)

    append(path, job("long", 0.5, span_id="new", cost_usd=7)[0])

    expect(page.locator("body")).to_contain_text("57.00 USD")
    expect(page.locator(".detail")).to_contain_text("number 99")
    assert page.evaluate(place) == before
    assert before[0] > 0


def test_a_conversation_grows_above_and_below_without_moving_what_is_being_read(serve, open_app, write_log):
    first = Agent(user("First job"), run_id="r")
    second = Agent(user("Second job"), run_id="r", rows=first.rows)
    for agent in (first, second):
        for at in range(8):
            agent.use("read", {"page": f"{len(agent.rows)}"}, f"text {at}")
    first.ask(calls=[("wait", {"for": "it"})])
    second.ask("Choose these words", calls=[("slow", {"task": "think"})])
    path, written = write_log("agent.jsonl", first.rows), len(first.rows)
    app = serve(path)
    page = open_app(f"{app.url}#run={app.runs()[0]['id']}&view=chat&step=agent.jsonl:{written}")
    chat = page.locator(".chat")
    call, words = chat.locator(".chat-call", has_text="slow"), chat.get_by_text("Choose these words")
    call.locator("summary").click()
    words.evaluate("(words) => getSelection().selectAllChildren(words)")
    before = words.bounding_box()

    for agent, tool, args in ((first, "wait", {"for": "it"}), (second, "slow", {"task": "think"})):
        agent.row(tool, args=args, output=f"{tool} is over")
        agent.messages.append({"role": "tool", "content": f"{tool} is over"})
        agent.ask(f"After {tool}")
    append(path, *first.rows[written:])

    expect(chat.get_by_text("After slow")).to_be_attached()
    expect(chat.get_by_text("After wait")).to_be_attached()
    expect(call).to_contain_text("slow is over")
    assert words.bounding_box() == pytest.approx(before, abs=1)
    assert page.evaluate("String(getSelection())") == "Choose these words"
    expect(call.locator(".chat-arguments")).to_be_visible()
    expect(call.locator("summary")).to_be_focused()


def test_an_open_step_shows_as_running_and_then_as_done(serve, open_app, tmp_path):
    with runlane.StepLogger(tmp_path / "logs/agent.jsonl") as log, log.step("job"):
        page = open_app(serve(tmp_path / "logs").url)
        run_link(page, "job").click()
        expect(page.locator("#tree")).to_contain_text("job")
        with log.step("thinking"):
            expect(page.locator("#tree")).to_contain_text("thinking")
            expect(page.locator("#tree")).to_contain_text("running", ignore_case=True)
    expect(page.locator("#tree")).not_to_contain_text("running", ignore_case=True)


def test_reload_back_a_new_tab_and_a_second_server_work(serve, open_app, logs):
    page, beside = open_app(serve(logs).url), open_app(serve(logs / "b").url)
    run_link(page, "otters").click()
    expect(page.locator("h1")).to_have_text("otters")

    page.reload()
    expect(page.locator("h1")).to_have_text("otters")
    expect(open_app(page.url).locator("h1")).to_have_text("otters")
    page.go_back()
    expect(run_link(page, "beavers")).to_be_visible()
    expect(run_link(beside, "beavers")).to_be_visible()
    expect(run_link(beside, "otters")).to_have_count(0)


def test_it_says_when_the_server_is_gone_and_goes_on_after_a_restart(
    command, open_app, logs, write_log, serious_issues
):
    first = command(logs, "--no-open", "--port", 0)
    page = open_app(first.url)
    banner = page.locator(".live-trouble")
    expect(run_link(page, "otters")).to_be_visible()
    run_link(page, "otters").click()
    expect(page.locator("h1")).to_have_text("otters")
    expect(banner).to_be_empty()

    first.kill()
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    expect(banner).to_contain_text("The server is gone")
    expect(page.locator("h1")).to_have_text("otters")
    assert serious_issues(page) == []

    another = command(logs / "a", "--no-open", "--port", first.port)
    expect(banner).to_contain_text("Another runlane serve")
    another.kill()

    write_log("logs/c/agent.jsonl", job("voles", 120))
    sent_to_others = [url.partition("token=")[2][:32] for url in sent]
    again = command(logs, "--no-open", "--port", first.port)
    expect(banner).to_be_empty()
    assert first.token in sent_to_others and again.token not in sent_to_others
    page.go_back()
    expect(run_link(page, "voles")).to_be_visible()
    page.reload()
    expect(run_link(page, "voles")).to_be_visible()


def test_a_tab_out_of_sight_lets_go_of_its_connection_and_catches_up(serve, open_app, logs, write_log):
    page = open_app(serve(logs).url)
    expect(run_link(page, "otters")).to_be_visible()
    hide = """(value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""

    with page.expect_event("requestfailed", lambda sent: "/events" in sent.url):
        page.evaluate(hide, True)
    write_log("logs/c/agent.jsonl", job("voles", 120))
    page.evaluate(hide, False)

    expect(run_link(page, "voles")).to_be_visible()


def test_a_search_leads_to_the_step_and_a_button_saves_the_run(serve, open_app, logs):
    page = open_app(serve(logs).url)

    page.fill("#run-search", "sleep")
    expect(run_link(page, "beavers")).to_have_count(0)
    page.get_by_role("link", name="Where do OTTERS sleep").click()
    expect(page.locator(".detail")).to_contain_text("Where do OTTERS sleep")
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save").click()

    assert "Where do OTTERS sleep" in everything_in(saving.value.path().read_text(encoding="utf-8"))
