"""What must not be in a page, however it is decoded."""

import json

import pytest
from conversation.talks import Agent, reply, tool, transcript, user
from report.pages import START, everything_in, named_packs, packs, step, steps_in

import runlane

KEY = "sk-Zq7" + "Xw4Vb9Lm2" * 4


@pytest.fixture(params=["report", "diff"])
def shared_page(request, cli, write_log):
    """All that the report of some rows holds, or their diff with a run in which each is changed or missing."""

    def make(rows, *flags, name="log.jsonl"):
        log = write_log(f"new/{name}", rows)
        if request.param == "report":
            done = cli("report", log, *flags)
        else:
            earlier = [row | {"args": {"earlier": 1}, "error": "before"} for row in rows[::2] if isinstance(row, dict)]
            done = cli("diff", write_log("old/log.jsonl", earlier), log, "--html", "--outputs", *flags)
        return everything_in(done.stdout)

    return make


def test_planted_secrets_are_nowhere_in_the_page(shared_page, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "Zq7-from-the-environment")
    everywhere = ("lane", "kind", "tool", "model", "name", "session_id", "span_id", "msg", "error", "output", "note")
    rows = [
        step("login", 0, 1, args={"password": "Zq7-plain-words"}, error="refused Zq7-plain-words"),
        {"ts": START, "usd": 1, "parent_span_id": f"{KEY}p", KEY: 1} | dict.fromkeys(everywhere, KEY),
        step("fetch", 1, 1, url="https://a.example/?api_key=Zq7abcdef12", dsn="postgres://me:Zq7pw@db/x"),
        step("shell", 2, 1, output=f"\x1b[32m{KEY}\x1b[0m and Zq7-from-the-environment"),
        step("nested", 3, 1, output=json.dumps({"auth": {"secret": "Zq7-inner"}}).replace("secret", "s\\u0065cret")),
        {"ts": START, "kind": "env", "name": "DB_PASSWORD", "value": "Zq7-pair"},
        {"ts": START, "kind": "odd", "usd": KEY},
        step("outer", 5, 3, "outer", args={"password": "Zq7-from-above"}, error="Wrapped: Zq7-from-below"),
        step("inner", 6, 1, "inner", "outer", args={"password": "Zq7-from-below"}, error="Zq7-from-above is wrong"),
    ]

    page = shared_page(rows, name=f"{KEY}.jsonl")

    assert "Zq7" not in page
    assert "[masked]" in page and "refused" in page


def test_a_secret_is_masked_before_its_text_is_cut(shared_page):
    rows = [step("dump", n, 1, output="x" * (199_960 + 5 * n) + f" {KEY} " + "y " * 9000) for n in range(8)]

    page = shared_page(rows)

    assert "sk-Z" not in page and "[cut: " in page


def test_without_content_nothing_that_was_said_is_left(shared_page):
    rows = [
        step("ask", 0, 1, "a", args={"Zq7 key": "Zq7 prompt"}, output="Zq7 reply", error="Zq7 error", Zq7="Zq7"),
        step("fetch", 1, 1, url="https://zq7.example/Zq7", status="denied", msg="Zq7 message", usd=3),
        {"ts": START, "event": "Zq7 said in passing", "level": "error"},
        {"ts": START, "event": "signup", "name": "Zq7"},
        {"ts": START, "kind": "span", "name": "SELECT Zq7 FROM t", "duration_ms": 1},
        {"ts": START, "kind": "message", "name": "user", "lane": "Zq7-first-words-a1b2", "msg": "Zq7"},
        {"ts": START, "kind": "odd", "usd": "Zq7 unusable"},
    ]

    assert "Zq7" in shared_page(rows)
    page = shared_page(rows, "--no-content")
    assert "Zq7" not in page
    assert '"fetch"' in page and "3.00 USD attempted" in page


def test_no_folder_of_this_machine_is_added(cli, write_log, tmp_path):
    for lane in ("a", "b"):
        write_log(f"run/{lane}/w.jsonl", [step("x", 0, 1, raised_at=f"{tmp_path}/job.py:7 in main"), '{"torn'])
    write_log("run/my notes/other.json", [{"not": "a log"}])

    report = cli("report", tmp_path / "run").stdout
    diff = cli("diff", tmp_path / "run/a", tmp_path / "run/b", "--html").stdout

    assert tmp_path.name not in everything_in(report) + everything_in(diff)
    assert {each["file"] for each in steps_in(report)} == {"", "a/w.jsonl", "b/w.jsonl"}
    assert "Damaged lines were skipped in 2 files: a/w.jsonl, b/w.jsonl." in named_packs(report)["runs"]["notes"]


def test_the_command_says_how_many_secrets_it_masked(cli, write_log):
    log = write_log("log.jsonl", [step("a", 0, 1, args={"password": "hunter2"}, output=f"{KEY} and {KEY}x")])

    assert cli("report", log, "-o", "run.html").stderr == "runlane: wrote run.html; masked 3 secrets\n"
    assert runlane.load(log).report().masked == 3


def test_a_selection_holds_its_rows_and_their_ancestors_only(run):
    html = runlane.load(run, tool="search", grep="otters").report().html()

    assert [each["name"] for each in steps_in(html)] == ["session-r", "job", "work", "search"]
    assert not any(word in everything_in(html) for word in ("beavers", "run_sql", "SELECT 1", "over budget"))
    assert packs(html)[0]["cause"] == {"kind": "interrupted", "path": "A step outside this selection"}


def test_without_content_no_sentence_of_a_real_log_is_left(shared):
    folder = shared / "logs/corpus/claude-code"
    for trace in (runlane.load(folder, quiet=True), runlane.load(shared / "logs/hermes/state.db")):
        page = everything_in(trace.report(content=False).html())
        said = [text for event in trace for text in (event.text, event.error, event.output) if isinstance(text, str)]
        starts = {json.dumps(text[:20], ensure_ascii=False)[1:-1] for text in said if len(text) >= 20}

        assert len(starts) > 5 and not [start for start in starts if start in page]


def test_a_doubt_gives_away_no_secret_and_without_content_no_key(write_log):
    def page(key, **options):
        log = write_log(f"{KEY}.jsonl", [{"ts": START, "level": "info", key: {"usage": {"prompt_tokens": 7}}}])
        return runlane.load(log, quiet=True).report(**options).html()

    assert "[masked].usage" in packs(page(KEY))[0]["doubts"][0]["reason"]
    assert "Zq7" not in everything_in(page(KEY))
    assert "otters" not in everything_in(page("otters", content=False))


STREAMS = {
    "openai": lambda piece: {"choices": [{"index": 0, "delta": {"content": piece}}]},
    "arguments": lambda piece: {
        "choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}}]
    },
    "responses": lambda piece: {"type": "response.output_text.delta", "output_index": 0, "delta": piece},
    "anthropic": lambda piece: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}},
    "gemini": lambda piece: {"candidates": [{"content": {"parts": [{"text": piece}]}}]},
    "ollama": lambda piece: {"model": "m", "message": {"content": piece}, "done": False},
    "langchain": lambda piece: {"type": "AIMessageChunk", "content": piece},
}


@pytest.mark.parametrize("chunk", STREAMS.values(), ids=STREAMS)
def test_a_secret_across_the_chunks_of_a_stream_is_masked_wherever_it_was_logged(shared_page, chunk):
    chunks = [chunk(piece) for piece in ("otters ", KEY[:8], KEY[8:20], KEY[20:], " password", "=Zq7hunter2x")]
    sent = "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks)
    forms = [{"output": chunks}, {"output": chunks, "model": "m"}, {"pieces": chunks}, {"output": sent}]
    rows = [step("ask", at, 1, **form) for at, form in enumerate([*forms, {"output": json.dumps(chunks)}])]

    page = shared_page([*rows, step("log in", 9, 1, output="tried Zq7hunter2x")])

    assert "Zq7" not in page and "Vb9Lm2" not in page
    assert "otters" in page and "tried" in page


def test_a_list_whose_items_hide_no_secret_between_them_keeps_each_item(write_log):
    chunks = [STREAMS["openai"](piece) for piece in ("use ", KEY, " now")]
    tasks = [{"text": "set the password:", "done": True}, {"text": "Zq7-is-a-task", "done": False}]
    html = runlane.load(write_log("log.jsonl", [step("a", 0, 1, output=chunks, args=tasks)])).report().html()

    content = steps_in(html)[-1]["content"]
    assert [each["choices"][0]["delta"]["content"] for each in content["Output"]] == ["use ", "[masked]", " now"]
    assert content["Arguments"] == tasks


@pytest.mark.parametrize(
    "prompt", ["ghp\\_Zq7" + "aB3dE5" * 5 + "xyz", "x " * 88 + 'password="Zq7 correct horse battery staple"']
)
def test_a_secret_behind_an_escape_or_at_the_cut_of_a_title_is_masked(shared_page, prompt):
    assert "Zq7" not in shared_page(transcript(("user", prompt), reply(prompt), tool("say", {"a": prompt}, prompt)))


@pytest.mark.parametrize("kind", ["end_missing", "incomplete_export"])
@pytest.mark.parametrize("flags", [["--no-content"], ["--tool", "search"]])
def test_a_doubt_quotes_no_row_that_the_page_leaves_out(cli, write_log, kind, flags):
    log = write_log("log.jsonl", [step("search", 0, 1), {"ts": START, "run_id": "r", "kind": kind, "msg": "otters"}])

    assert "otters" in packs(cli("report", log).stdout)[0]["doubts"][0]["reason"]
    html = cli("report", log, *flags).stdout
    assert "otters" not in everything_in(html) and packs(html)[0]["doubts"]


def test_without_content_a_tool_that_the_model_made_up_is_not_named(write_log):
    agent = Agent(user("hello"), tools=["search"])
    agent.ask(calls=[('search("otters")', {})])
    html = runlane.load(write_log("log.jsonl", agent.rows)).report(content=False).html()

    assert "otters" not in everything_in(html) and packs(html)[0]["findings"][0]["kind"] == "bad_call"


@pytest.mark.parametrize("form", ["otlp", "perfetto", "csv"])
def test_an_export_masks_a_secret_across_the_chunks_of_a_stream_too(cli, write_log, form):
    chunks = [STREAMS["openai"](piece) for piece in ("otters ", KEY[:8], KEY[8:])]

    text = cli("export", write_log("log.jsonl", [step("ask", 0, 1, output=chunks)]), "--to", form).stdout

    assert "otters" in text and "Zq7" not in text and "Vb9Lm2" not in text
