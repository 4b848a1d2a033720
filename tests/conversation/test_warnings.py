"""The trouble that raises nothing, and what must not be taken for it."""

import pytest
from conversation.talks import Agent, reply, system, tool, transcript, user
from report.pages import packs

import runlane


def summary(rows):
    return runlane.from_rows(rows).summary()


def warned(rows):
    return [(each.kind, each.line) for each in summary(rows).run.warnings]


def only(rows):
    [finding] = summary(rows).data()["findings"]
    return finding


@pytest.mark.parametrize(("finish", "said"), [("length", "token limit"), ("content_filter", "content filter")])
def test_a_cut_reply_is_a_warning_that_leaves_the_verdict_alone(finish, said):
    agent = Agent(user("Write."))
    agent.ask("Once upon", finish=finish)

    finding, shown = only(agent.rows), summary(agent.rows).render()

    assert (finding["kind"], finding["line"], finding["fatal"], said in finding["detail"]) == ("cut", 1, False, True)
    assert (finding["took"]["cost_usd"], finding["took"]["duration_ms"]) == (0.1, 1000)
    assert shown.startswith("OK")
    assert shown.splitlines()[0].endswith("1 warning")
    assert said in shown
    assert said in runlane.from_rows(agent.rows).chat().render()


def test_a_reply_of_one_token_is_cut_on_purpose():
    assert warned(transcript(("user", "A or B?"), reply("A", finish_reason="length", output_tokens=1))) == []
    assert warned(transcript(("user", "Why?"), reply("As", finish_reason="length", output_tokens=2))) == [("cut", 2)]


@pytest.mark.parametrize(
    ("name", "args", "tools", "said"),
    [
        ("serach", {}, ["search"], "it called serach, but was offered only search"),
        ("search", "{'q': 1}", None, "the arguments of search are not JSON"),
        ("search", {}, ["search"], None),
        ("serach", {}, None, None),
    ],
)
def test_a_bad_call(name, args, tools, said):
    agent = Agent(user("Go."), tools=tools)
    agent.ask(calls=[(name, args)])

    assert [(each.kind, each.detail) for each in summary(agent.rows).findings] == [("bad_call", said)] * bool(said)


ERRORS = [
    "\x1b[1;31mError: no such order\x1b[0m",
    "Error: gateway returned 503",
    "\nerror: " + "x" * 500,
    "Traceback (most recent call last):\n  File",
    "requests.exceptions.HTTPError: 500",
    "HTTP 429 Too Many Requests",
    "Failed to connect",
    {"success": False},
    {"status": "error", "why": "down"},
]
SOUND = ["Error handling in Python", "0 errors", "log:\nError: old", "HTTP 200", "", {"ok": True}, {"errors": []}, 0]


@pytest.mark.parametrize("has_row", [True, False])
@pytest.mark.parametrize("result", [*ERRORS, *SOUND])
def test_a_result_that_reads_as_an_error_is_named_once(result, has_row):
    agent = Agent(user("Go."))
    agent.use("fetch", {"id": 1}, result, has_row)
    agent.use("other", {"id": 2}, "fine")
    agent.ask("Done.")

    assert warned(agent.rows) == [("suspect_result", 2 if has_row else 1)] * (result in ERRORS)


def test_a_result_that_failed_or_was_handed_up_is_no_further_warning():
    agent = Agent(user("Go."))
    agent.use("fetch", {}, "Error: down")["error"] = "down"
    agent.ask("Sorry.")
    outer = agent.row("outer", output="Error: lost")
    agent.row("inner", output="Error: lost", parent_span_id=outer["span_id"])

    assert warned(agent.rows) == [("suspect_result", 5)]


def cached_run(reads, edit=lambda agent, turn: None, size=20_000):
    agent = Agent(system("It is noon."), user("Read."), tools=["read"])
    for turn, read in enumerate(reads):
        edit(agent, turn)
        tokens = {"input_tokens": size + 100 * turn - read, "cache_read_tokens": read, "output_tokens": 9}
        agent.use("read", {"page": turn}, f"text {turn}", **tokens)
    return agent.rows


def test_a_cache_miss_is_priced_by_what_the_cache_would_have_saved(write_log):
    log = write_log("a.jsonl", cached_run([0, 19_000, 19_000, 0, 0, 19_000]))
    prices = {"gpt-4o": {"input": 10, "output": 10, "cache_read": 1}}

    [finding] = runlane.load(log, prices=prices).summary().data()["findings"]

    assert (finding["kind"], finding["line"], finding["count"]) == ("cache_miss", 7, 2)
    assert finding["took"]["estimated_usd"] == pytest.approx(2 * 19_000 * 9 / 1e6)
    assert finding["detail"] == "call #4 read 0 of 19,000 cached tokens; the logged prompt had only grown"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda agent: agent.messages.__setitem__(0, system("It is one.")), "system prompt changed at character 7"),
        (lambda agent: agent.messages.insert(2, user("Also")), "message 3 (user) was added"),
        (lambda agent: agent.tools.append("write"), "the tools changed: write"),
    ],
)
def test_a_cache_miss_says_where_the_prompt_first_differs(change, said):
    rows = cached_run([0, 3000, 0, 3000], lambda agent, turn: turn == 2 and change(agent), size=4000)

    assert only(rows)["detail"].endswith(said)


def test_what_is_no_cache_miss():
    def switch(agent, turn):
        agent.shared["model"] = "gpt-4o"

    other_model = cached_run([0, 19_000, 0], switch)
    other_model[4]["model"] = "gpt-4.1"
    compacted = transcript(
        ("user", "Go."),
        reply(input_tokens=5, cache_read_tokens=30_000),
        {"kind": "compaction"},
        reply(input_tokens=31_000, cache_read_tokens=0),
    )
    unrelated = [
        {"ts": at, "model": "gpt-4o", "input_tokens": fresh, "cache_read_tokens": read}
        for at, (fresh, read) in enumerate([(10, 30_000), (40_000, 0), (10, 30_000), (40_000, 0)])
    ]

    assert warned(cached_run([0, 0, 0])) == []
    assert warned(cached_run([0, 3000, 0, 3000], size=4000)) == []
    assert warned(other_model) == warned(unrelated) == []
    assert warned(compacted) == [("context", 3)]


@pytest.mark.parametrize(("tokens", "is_near"), [(100_000, False), (120_000, True), (300_000, False)])
def test_a_context_near_its_window_says_what_filled_it(tokens, is_near):
    agent = Agent(user("Read."))
    agent.use("read", {}, "word " * 90_000, input_tokens=100)
    agent.ask("Read.", input_tokens=tokens)

    details = [each.detail for each in summary(agent.rows).findings]

    assert len(details) == is_near
    assert all("94% of its window" in each and "results of read" in each for each in details)


def test_a_sliding_window_is_one_warning_and_a_passing_reminder_is_none():
    sliding, reminded = Agent(user("Go.")), Agent(user("Go."))
    for turn in range(6):
        del sliding.messages[1:-4]
        sliding.use("look", {"at": turn}, f"saw {turn}")
        reminded.messages.append(reminder := system(f"It is turn {turn}."))
        reminded.use("look", {"at": turn}, f"saw {turn}")
        reminded.messages.remove(reminder)

    assert warned(sliding.rows) == [("context", 7)]
    assert only(sliding.rows)["detail"].startswith("2 messages left the history, and 2 later calls lost more")
    assert warned(reminded.rows) == []


REWORDED = [
    "refund status order 977",
    "status of refund for order 977",
    "order 977 refund status",
    "Order 977: refund status?",
]
LOOPS = {
    "equal": lambda turn: ({"q": "order 977"}, "nothing"),
    "counter": lambda turn: ({"q": f"order 977 refund status (try {turn})"}, "nothing"),
    "echoed": lambda turn: ({"q": (q := f"order 977 refund status (try {turn})")}, f"nothing for {q}"),
    "reworded": lambda turn: ({"q": REWORDED[turn % 4]}, "nothing"),
}
WORK = {
    "pages": lambda turn: ({"q": f"page {turn}"}, "fine"),
    "ids": lambda turn: ({"order": turn, "why": "the parcel arrived damaged"}, f"REFUNDED {turn}"),
    "addresses": lambda turn: ({"to": f"user{turn}@example.com", "text": "your weekly report is here"}, "sent"),
    "figures": lambda turn: ({"q": f"forecast for Paris tomorrow morning hour {turn}"}, f"{turn} degrees"),
    "silent commands": lambda turn: ({"command": f"sed -i -E -e s/a/b/ file{turn}"}, ""),
}


@pytest.mark.parametrize("has_row", [True, False])
@pytest.mark.parametrize("name", [*LOOPS, *WORK])
def test_a_loop_is_priced_with_the_model_calls_that_drove_it(name, has_row):
    agent = Agent(user("Go."))
    for turn in range(6):
        agent.use("search", *(LOOPS | WORK)[name](turn), has_row)
    agent.ask("I give up.")

    found = [
        (each["kind"], each["line"], each["count"], each["took"]) for each in summary(agent.rows).data()["findings"]
    ]

    took = {
        "duration_ms": 5000 * (1 + has_row),
        "cost_usd": 0.5,
        "attempted_usd": 0,
        "estimated_usd": 0,
        "unpriced_calls": 0,
    }
    assert found == [("loop", 1 + has_row, 6, took)] * (name in LOOPS)


def test_like_calls_that_no_model_asked_for_one_by_one_are_a_batch():
    calls = [tool("search", *LOOPS["counter"](turn)) for turn in range(6)]

    assert warned(transcript(("user", "Go."), reply(), *calls, reply())) == []


def test_beside_a_cause_stand_the_earlier_failures_of_its_lane_that_were_never_redone():
    steps = [("a", "write_config", "denied"), ("a", "fetch", "503"), ("a", "fetch", None), ("b", "lint", "bad")]
    steps += [("b", "pack", None), ("a", "pytest", "3 failed")]
    rows = [{"ts": ts, "lane": lane, "tool": name, "error": error} for ts, (lane, name, error) in enumerate(steps, 1)]

    result = summary(rows)

    assert [each["path"] for each in result.data()["findings"][0]["never_redone"]] == [["write_config"]]
    beside_cause, apart = result.render().split("Apart from that")
    assert ("not redone a: write_config" in beside_cause, "write_config" in apart.split("Time")[0]) == (True, False)


@pytest.fixture
def troubled(write_log):
    agent = Agent(user("Go."))
    agent.use("sql", {"query": "drop table users"}, "Error: bad key sk-ant-api03-" + "Ab3x" * 12, input_tokens=5)
    agent.ask("Done.")
    return write_log("a.jsonl", agent.rows)


def test_check_forbids_a_kind_of_warning(cli, troubled):
    done = cli("check", troubled, "--forbid", "cut", "--forbid", "suspect_result")

    assert (cli("check", troubled).returncode, cli("check", troubled, "--forbid", "cut").returncode) == (0, 0)
    assert done.returncode == 1
    assert "a.jsonl:2 [a] sql: its result reads as an error: Error: bad key" in done.stdout
    assert "Ab3x" not in done.stdout
    assert "the kinds are cut, " in cli("check", troubled, "--forbid", "cuts").stderr


@pytest.mark.parametrize("kind", ["cut", "cache_miss"])
def test_a_kind_that_the_log_cannot_show_does_not_pass(write_log, kind):
    log = write_log("a.jsonl", [{"ts": 1, "model": "gpt-4o", "cost_usd": 1}])

    assert [each.message.split(":")[0] for each in runlane.load(log).check(forbid=kind).failures] == [
        f"{kind} is unknown"
    ]


@pytest.mark.parametrize(("expression", "status"), [("args.query ~ drop", 1), ("args.query ~ truncate", 0)])
def test_check_depends_on_whether_an_expression_matches(cli, troubled, expression, status):
    forbidden = cli("check", troubled, "--forbid-where", expression)

    assert (forbidden.returncode, "a.jsonl:2" in forbidden.stdout) == (status, bool(status))
    assert cli("check", troubled, "--where", expression, "--max-calls", "0").returncode == status


def test_the_report_lists_a_warning_with_its_reason(troubled):
    [finding] = packs(runlane.load(troubled).report().html())[0]["findings"]

    assert (finding["kind"], finding["detail"], finding["note"]) == (
        "suspect_result",
        "its result reads as an error",
        "1 s",
    )


def test_the_real_logs_give_only_warnings_that_were_read_and_found_true(shared):
    found = [
        (path.parent.name, path.stem, each.kind)
        for path in sorted((shared / "logs/corpus").glob("*/*"))
        for run in runlane.load(path, quiet=True).summary().diagnosis.runs
        for each in run.warnings
    ]

    assert found == [
        ("claude-code", "compaction", "context"),
        ("claude-code", "tool-errors", "cache_miss"),
        ("codex", "compaction", "context"),
    ]
