"""A run's packs, as the app asks for them."""

import json

import pytest
from conversation.talks import reply, tool, transcript
from formats.samples import genai, otlp, span
from hypothesis import given, settings
from hypothesis import strategies as st
from report.pages import named_packs, step

import runlane
from runlane.diagnose.diagnosis import Diagnosis, diagnose
from runlane.run.sharing import Sharing
from runlane.trace import from_rows
from runlane.views.html.run_packs import RunPacks


def packs_of(trace, which=0, **options):
    run = diagnose(trace.table).runs[which]
    return RunPacks("x", trace.table, Diagnosis([run], run.doubts), Sharing(trace.query.inputs), **options)


def all_text(packs):
    return json.dumps([packs.pack(name) for name in packs.names()])


def test_the_outline_reads_no_log_and_a_chunk_is_masked_and_whole(write_log):
    log = write_log("a.jsonl", [step("dump", 0, 1, args={"password": "Zq7-secret"}, output="x" * 500_000)])
    packs = packs_of(runlane.load(log))

    [_, content] = packs.pack("run/x/steps/0")["contents"]
    log.unlink()

    assert content == {"Arguments": {"password": "[masked]"}, "Output": "x" * 500_000}
    assert packs.pack("run/x")["verdict"] == "ok"


def test_a_run_holds_nothing_of_the_other_runs_of_its_table():
    trace = from_rows([step("early", 0, 1, run_id="a", output="one"), step("late", 9000, 1, run_id="b", output="two")])

    packs = packs_of(trace)

    assert packs.pack("run/x")["span_ms"] == 1000
    assert '"two"' in all_text(packs) and "early" not in all_text(packs) and '"one"' not in all_text(packs)


@pytest.mark.parametrize("name", ["run/y", "run/x/steps/1", "run/x/steps/-1", "run/x/", "run/x/other", "runs"])
def test_any_other_name_is_refused(name):
    with pytest.raises(KeyError):
        packs_of(from_rows([step("a", 0, 1)])).pack(name)


@pytest.mark.parametrize(
    "printed",
    ['{"v": 3.10}', "[1E5, 2]", '{"a": 1, "a": 2}', '[{"n": -0}]', '{"x": NaN}', '{"n": 0.10000000000000000001}'],
)
def test_json_text_that_an_outline_would_change_stays_text(printed):
    assert packs_of(from_rows([step("a", 0, 1, output=printed)])).pack("run/x/steps/0")["contents"][1] == {
        "Output": printed
    }


def test_json_text_that_stays_text_hides_no_secret_behind_an_escape_or_a_repeated_key():
    printed = '{"v": 3.10, "p\\u0061ssword": "Zq7-inner", "p\\u0061ssword": ""}'

    text = all_text(packs_of(from_rows([step("a", 0, 1, output=printed)])))

    assert "Zq7" not in text and "3.10" in text


def test_search_finds_what_is_shown_and_tells_nothing_of_the_rest():
    rows = [
        step(
            "inner", 1, 1, "i", "top", args={"password": "Zq7-secret", "city": "Zürich"}, error="\x1b[1mre\x1b[0mfused"
        ),
        step("top", 0, 3, "top", output="walrus", status="ok"),
    ]

    def found(query, trace=None, **options):
        return packs_of(trace or from_rows(rows), **options).search(query)["places"]

    assert [found(query) for query in ("zÜrich inner", "refused", "masked", "ERROR", "rows:1")] == [["rows:1"]] * 5
    assert found("walrus") == ["rows:2"]
    assert found("zq7") == found("started_at") == found("walrus inner") == found(" ") == []
    assert found("walrus", content=False) == found("walrus", from_rows(rows).filter(errors=True)) == []


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 600), st.integers(0, 40)), min_size=1, max_size=12))
def test_no_step_is_at_work_in_an_idle_stretch_and_folds_take_at_most_a_fifth(planted):
    data = packs_of(from_rows([step("s", start, seconds) for start, seconds in planted])).pack("run/x")

    zero, idle = min(start for start, _ in planted), data["idle"]
    for since, until, _ in idle["stretches"]:
        assert all(1000 * (at - zero + took) <= since or 1000 * (at - zero) >= until for at, took in planted)
    folds = idle["folded_ms"] * len(idle["stretches"])
    rest = data["span_ms"] - sum(until - since for since, until, _ in idle["stretches"])
    assert folds <= rest / 4 + 1e-6 or not any(took for _, took in planted)


def test_search_finds_a_word_that_a_stream_split():
    chunks = [
        {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": part}}]}
        for part in ("An ot", "ter.")
    ]

    assert packs_of(from_rows([step("ask", 0, 1, kind="model_call", model="m", output=chunks)])).search("otter")[
        "steps"
    ]


def test_the_history_that_requests_repeat_takes_no_room_in_a_page(monkeypatch):
    monkeypatch.setattr("runlane.views.html.run_packs.PAGE_ROOM", 200_000)
    said = [{"role": ("user", "assistant")[n % 2], "content": f"{n} " + "word " * 100} for n in range(80)]
    calls = [step("ask", n, 1, model="m", args={"messages": said[: 2 * n + 1]}) for n in range(40)]

    assert from_rows([*calls, step("read", 50, 1, output="x " * 10_000)]).report().cut == 0


@pytest.mark.parametrize(
    ("name", "status", "is_idle"), [("Edit", "ok", True), ("Bash", "denied", True), ("Bash", "ok", False)]
)
def test_a_wait_for_the_users_approval_is_idle_and_a_long_command_is_not(name, status, is_idle):
    call = tool(name, {}, "", status=status, duration_ms=300_000)
    rows = transcript(("user", "go"), reply(duration_ms=1000), call, reply(started_at=1302, duration_ms=1000))

    idle = packs_of(from_rows(rows)).pack("run/x")["idle"]

    assert [stretch[:2] for stretch in idle["stretches"]] == [(2000, 302_000)] * is_idle


PRINTED = '{"python": 3.10, "dup": 1, "dup": 2, "password": "Zq7pw"}'


@pytest.mark.parametrize(
    "rows",
    [
        [otlp(span(1, None, genai("execute_tool", tool="sh") | {"gen_ai.tool.call.result": PRINTED}))],
        transcript(("user", "go"), reply(), tool("sh", {}, PRINTED)),
    ],
)
def test_what_a_tool_printed_keeps_its_spelling_in_a_span_and_beside_a_secret(write_log, rows):
    held = json.dumps(named_packs(runlane.load(write_log("log.jsonl", rows)).report().html()))

    assert held.count("python") == held.count(json.dumps(PRINTED.replace("Zq7pw", "[masked]"))) > 0
