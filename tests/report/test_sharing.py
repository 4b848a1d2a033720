"""What must not be in a page, however it is decoded."""

import json

import pytest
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
