"""The transcript, `--at`, and messages in the other views."""

import json
import random

import pytest
from conversation.talks import Agent, reply, system, tool, transcript, user

import runlane
from runlane.views.style import cells


def threads(rows, **selection):
    return runlane.from_rows(rows).filter(**selection).chat().data()["threads"]


def told(thread):
    """Every text of a thread, in the order in which it is told."""
    for message in thread["messages"]:
        yield from [message["text"]] if message.get("text") else []
        for call in message.get("tool_calls", ()):
            yield from [call["name"], call["result"]]


@pytest.fixture
def refund():
    agent = Agent(system("You refund."), user("Refund order 977."), tools=["search", "refund"])
    agent.use("search", {"query": "order 977"}, "FOUND it")
    agent.use("refund", {"order": 977}, "REFUNDED", input_tokens=2500, cache_read_tokens=8000, output_tokens=200)
    agent.ask("It is done.")
    return agent


def test_a_transcript_has_each_message_once_and_calls_beside_their_results(cli, write_log, refund, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    write_log("a.jsonl", refund.rows)

    assert cli("chat", "a.jsonl").stdout.splitlines()[:-2] == [
        "a  3 model calls, 0.30 USD",
        "a.jsonl",
        "",
        f"{'system':78}:1",
        "  You refund.",
        "",
        f"{'user':78}:1",
        "  Refund order 977.",
        "",
        f"{'assistant #1  gpt-4o, 0.10 USD, 1 s':78}:1",
        f"""{'  → search query="order 977"':73}1 s  :2""",
        "    ← FOUND it",
        "",
        f"{'assistant #2  10,500 in (8,000 cached), 200 out, 0.10 USD, 1 s':78}:3",
        f"{'  → refund order=977':73}1 s  :4",
        "    ← REFUNDED",
        "",
        f"{'assistant #3  0.10 USD, 1 s':78}:5",
        "  It is done.",
    ]


@pytest.mark.parametrize("is_large", [False, True])
def test_interleaved_conversations_come_apart_however_their_histories_are_trimmed(write_log, as_if_large, is_large):
    if is_large:
        as_if_large(1500)
    for seed in range(4 if is_large else 40):
        rng, rows = random.Random(seed), []
        agents = [Agent(system("Help."), user(f"task {number}"), rows=rows) for number in range(rng.randint(1, 4))]
        truth = {agent: ["Help.", agent.messages[1]["content"]] for agent in agents}
        waiting = [agent for agent in agents for _ in range(rng.randint(1, 6))]
        rng.shuffle(waiting)
        for turn, agent in enumerate(waiting):
            if len(agent.messages) > 7 and rng.random() < 0.3:
                del agent.messages[2:4]
            if rng.random() < 0.6:
                agent.use("look", {"at": turn % 2}, f"saw {turn}", has_row=rng.random() < 0.5)
                truth[agent] += ["look", f"saw {turn}"]
            else:
                agent.ask("Yes.")
                agent.messages.append(user(f"and {turn}?"))
                truth[agent] += ["Yes.", f"and {turn}?"]
        for agent in agents:
            agent.ask("Bye.")

        found = runlane.load(write_log(f"{seed}.jsonl", rows)).chat().data()["threads"]

        assert sorted(list(told(each)) for each in found) == sorted([*each, "Bye."] for each in truth.values()), seed


def test_a_retry_is_one_though_another_session_sent_the_same_request_meanwhile():
    rows = []
    for session, outcome in [("a", {"error": "overloaded", "output": None}), ("b", {}), ("a", {})]:
        Agent(user("Refund the order."), rows=rows, run_id=session).ask("Done.", **outcome)

    assert len(threads(rows)) == 2


def test_equal_requests_are_threads_of_their_own_but_a_retry_is_not(refund):
    first = refund.rows[0]
    failed = first | {"output": None, "error": "429", "span_id": "x", "started_at": 900}
    again = Agent(*first["args"]["messages"], rows=[first])
    again.ask("Another sample.")

    assert len(threads(again.rows)) == 2
    [thread] = threads([failed, *refund.rows])
    assert list(told(thread)).count("Refund order 977.") == 1
    assert [each["error"] for each in thread["messages"] if "call" in each] == ["429", None, None, None]


def test_an_example_answer_in_a_prompt_does_not_join_it_to_the_call_that_answered_so():
    rows = []
    Agent(user("Rate: great"), rows=rows).ask("positive")
    Agent(user("Rate: fine"), {"role": "assistant", "content": "positive"}, user("Rate: bad"), rows=rows).ask("no")

    assert [list(told(each)) for each in threads(rows)] == [
        ["Rate: great", "positive"],
        ["Rate: fine", "positive", "Rate: bad", "no"],
    ]


def test_a_branch_tells_only_what_it_adds():
    agent = Agent(user("Plan."))
    agent.ask("A plan.")
    for word in ("left", "right"):
        Agent(*agent.messages, user(word), rows=agent.rows).ask(f"went {word}")

    main, branch = threads(agent.rows)

    assert list(told(main)) == ["Plan.", "A plan.", "left", "went left"]
    assert (list(told(branch)), branch["branches_from"]) == (["right", "went right"], 1)


@pytest.mark.parametrize("repeats_system", [False, True])
def test_requests_that_hold_only_what_they_add_read_as_whole_ones_do(refund, repeats_system):
    short, before, length = [], None, 0
    for row in refund.rows:
        if row["name"] == "chat":
            messages = row["args"]["messages"]
            args = (
                {"messages": messages[:repeats_system] + messages[length:], "continues": before}
                if before
                else row["args"]
            )
            before, length = row["output"]["id"], len(messages) + 1
            row = row | {"args": args}
        short.append(row)
    whole, added = runlane.from_rows(refund.rows), runlane.from_rows(short)

    assert len(short[-1]["args"]["messages"]) == 1 + repeats_system
    assert "also given earlier messages" in runlane.from_rows(short[2:]).chat(at=2).render(200)
    assert added.chat().data() == whole.chat().data()
    assert [added.chat(at=at).data() for at in (1, 2, 3)] == [whole.chat(at=at).data() for at in (1, 2, 3)]


def test_a_response_that_two_layers_logged_is_one_turn(refund):
    outer = refund.rows[-1] | {"span_id": "outer", "kind": None, "model": None, "cost_usd": None}

    [thread] = threads([*refund.rows, outer])

    assert [each["call"] for each in thread["messages"] if "call" in each] == [1, 2, 3]


def test_calls_of_one_tool_find_their_rows_by_their_arguments():
    agent = Agent(user("Go."))
    agent.ask(calls=[("run", {"n": 1}), ("run", '"two"'), ("run", {"n": 3})])
    for args in ({"n": 3}, "two", {"n": 1}):
        agent.row("run", args=args, output="ran")

    assert [call["line"] for call in threads(agent.rows)[0]["messages"][1]["tool_calls"]] == [4, 3, 2]


def test_a_subagent_is_under_its_call_and_a_selection_keeps_the_way_to_it():
    boss = Agent(user("Delegate."), lane="boss")
    call = boss.use("delegate", {"task": "dig"}, "Dug.")
    Agent(user("dig"), rows=boss.rows, lane="digger", parent_span_id=call["span_id"]).ask("Dug deep.")
    boss.ask("All done.")

    [whole], [narrow] = threads(boss.rows), threads(boss.rows, lane="digger")

    for thread, turn in ((whole, 1), (narrow, 0)):
        [subagent] = thread["messages"][turn]["tool_calls"][0]["subagents"]
        assert (subagent["lane"], list(told(subagent))) == ("digger", ["dig", "Dug deep."])
    assert list(told(narrow)) == ["delegate", "Dug."]


@pytest.fixture
def session():
    return transcript(
        ("user", "Fix it."),
        reply("Looking.", thinking="hmm " * 200, input_tokens=9000, output_tokens=5),
        tool("Read", {"path": "a.py"}, "\n".join(f"line {number}" for number in range(500))),
        tool("Bash", {"command": "make"}, None, error="exit code 2"),
        {"kind": "message", "name": "user", "msg": "See.", "attachments": [{"kind": "image", "label": "shot.png"}]},
        reply("Fixed.", input_tokens=12000, output_tokens=5),
    )


def test_long_text_is_cut_until_all_is_asked_for(session):
    trace = runlane.from_rows(session)
    short, full = trace.chat().render(80), trace.chat(full=True).render(80)

    assert all(part in short for part in ("500 lines in all", "--full", "thinking: hmm", "[image: shot.png]", "✗ exit"))
    assert ("line 499" in short, "line 499" in full, "--full" in full) == (False, True, False)
    assert (short.count("hmm") < 50, full.count("hmm")) == (True, 200)


def test_a_selection_narrows_the_transcript_to_its_rows(session):
    assert [list(told(each)) for each in threads(session, errors=True)] == [["Looking.", "Bash", "exit code 2"]]
    assert "is selected" in runlane.from_rows(session).filter(grep="nowhere").chat().render()


@pytest.mark.parametrize("width", [40, 80, 160])
@pytest.mark.parametrize("options", [{}, {"full": True}, {"at": 2}, {"at": 2, "full": True}])
def test_logged_text_stays_text_and_within_the_terminal(width, options):
    evil = "\x1b[2J\x1b]0;x\x07\r\u202e" + "宽" * 200
    agent = Agent(system(evil), user(evil), tools=[evil], lane=evil)
    agent.use(evil, {evil: evil}, f"Error: {evil}", model=evil)
    agent.messages[0] = system(f"{evil}!")
    agent.ask(evil, error=evil)

    lines = runlane.from_rows(agent.rows).chat(**options).render(width).split("\n")

    assert all(line.isprintable() for line in lines)
    assert [line for line in lines if cells(line) > width] == []


def test_a_log_with_no_conversation_says_what_would_give_one(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "tool": "t"}, {"ts": 2, "model": "gpt-4o", "input_tokens": 5}])

    assert all(part in cli("chat", log).stdout for part in ("no conversation", "@log.step"))
    assert cli("chat", log, "--json").json == {"threads": []}


def test_at_marks_what_changed_since_the_call_before(cli, write_log, refund):
    refund.messages[0] = system("You never refund.")
    del refund.messages[2:4]
    refund.messages.append(user("Again."))
    refund.tools = ["search", "cancel"]
    refund.ask("No.")
    log = write_log("a.jsonl", refund.rows)

    given = cli("chat", log, "--at", "4", "--json").json

    marks = ["changed", "same", "dropped", "dropped", "same", "same", "added", "added"]
    assert [each["change"] for each in given["messages"]] == marks
    assert given["messages"][0]["was"]["text"] == "You refund."
    assert [(each["change"], each["name"]) for each in given["tools"]] == [
        ("same", "search"),
        ("added", "cancel"),
        ("dropped", "refund"),
    ]
    for name in (f"{log}:6", refund.rows[-1]["span_id"], "#4"):
        assert cli("chat", log, "--at", name, "--json").json == given
    assert "1 earlier message changed, 2 earlier messages dropped" in cli("chat", log).stdout


def test_what_fills_the_context_adds_up_to_what_was_billed(session):
    given = runlane.from_rows(session).chat(at=2).data()

    assert sum(given["fill"].values()) == given["tokens"] == 12000
    assert list(given["fill"])[:2] == ["unaccounted", "results of Read"]
    assert given["fill"]["results of Read"] == len(session[2]["output"]) // 4
    assert not given["is_exact"]


def test_a_compaction_drops_what_came_before_it(session):
    rows = transcript(*session, {"kind": "compaction", "msg": "Summary."}, reply("On.", started_at=2000))

    messages = runlane.from_rows(rows).chat(at=3).data()["messages"]

    assert [each["text"] for each in messages if each["change"] != "dropped"] == ["Summary."]


@pytest.mark.parametrize(("at", "cause"), [("9", "no call #9"), ("a.jsonl:2", "is search, which is no model call")])
def test_at_anything_but_a_model_call_says_what_to_give(cli, write_log, refund, at, cause):
    done = cli("chat", write_log("a.jsonl", refund.rows), "--at", at)

    assert (done.returncode, cause in done.stderr, "from 1 to 3" in done.stderr) == (2, True, True)


def test_show_draws_messages_on_one_screen(cli, write_log, refund):
    log = write_log("a.jsonl", refund.rows)

    shown = cli("show", f"{log}:5").stdout

    assert len(shown.splitlines()) <= 24
    assert all(part in shown for part in ("Refund order 977.", "→ refund order=977", "← REFUNDED", "It is done."))
    assert "tool_call_id" in cli("show", f"{log}:5", "--full").stdout


def test_a_failed_call_is_told_by_the_end_of_its_history(cli, write_log, refund):
    refund.rows[-1] |= {"output": None, "error": "500"}
    log = write_log("a.jsonl", refund.rows)

    for command in ("summary", "tree"):
        assert "6 messages, the last from tool: REFUNDED" in cli(command, log).stdout


def test_the_tree_has_each_reply_and_counts_cached_tokens(cli, write_log, refund):
    tree = cli("tree", write_log("a.jsonl", refund.rows)).stdout

    assert "10,500 in (8,000 cached), 200 out, 1 s]: refund(order=977)" in tree


@pytest.mark.parametrize("folder", ["claude-code", "codex", "gemini", "pi", "atif", "swe-agent"])
def test_a_real_transcript_has_every_call_once(shared, folder):
    def rows_of(thread):
        for message in thread["messages"]:
            yield from ["model_call"] * ("call" in message)
            for call in message.get("tool_calls", ()):
                yield "tool_call"
                yield from (kind for each in call["subagents"] for kind in rows_of(each))

    trace = runlane.load(shared / "logs/corpus" / folder, quiet=True)
    data = json.loads(json.dumps(trace.chat().data()))

    kinds = [event.kind for event in trace if event.kind in ("model_call", "tool_call")]
    assert sorted(kind for thread in data["threads"] for kind in rows_of(thread)) == sorted(kinds)
