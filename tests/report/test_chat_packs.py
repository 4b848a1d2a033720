"""What a page holds of a conversation."""

import json
import random
from pathlib import Path

import pytest
from conversation.talks import Agent, reply, system, tool, transcript, user
from formats import samples
from report.pages import BOSS, WORKER, everything_in, named_packs

import runlane
from runlane.trace import from_rows

KEY = "sk-Zq7" + "Xw4Vb9Lm2" * 4
CORPUS = Path(__file__).parents[3] / "shared/logs/corpus"


def chat_packs(trace, **options):
    return {name: pack for name, pack in named_packs(trace.report(**options).html()).items() if "/chat" in name}


def items(trace):
    return [item for pack in chat_packs(trace).values() for item in pack.get("items", ())]


def said(text):
    return items(from_rows(transcript(("user", "go"), reply(text))))[-1]


def called(name, args):
    return items(from_rows(transcript(("user", "go"), reply(), tool(name, args, "done"))))[-1]["calls"][0]


def nodes(tree):
    for node in tree:
        yield node
        yield from nodes(node[2:]) if isinstance(node, list) else ()


def test_each_message_is_there_once_with_its_calls_figures_and_warnings():
    agent = Agent(system("Be brief."), user("Weather in Lisbon?"))
    agent.use("lookup", {"city": "Lisbon"}, "Error: no such city", input_tokens=32_000)
    agent.ask("It is su", finish="length", input_tokens=64_000, output_tokens=3)

    heading, rules, prompt, first, second = items(from_rows(agent.rows))

    assert heading["notes"] == ["2 model calls", "0.20 USD"]
    assert [(each["speaker"], each["text"]) for each in (rules, prompt, second)] == [
        ("system", "Be brief."),
        ("user", "Weather in Lisbon?"),
        ("assistant", "It is su"),
    ]
    [call] = first["calls"]
    assert (call["name"], call["arguments"]) == ("lookup", [{"city": "Lisbon"}])
    assert call["result"]["text"] == "Error: no such city" and call["warnings"][0]["kind"] == "suspect_result"
    assert first["notes"] == ["gpt-4o", "32,000 in", "0.10 USD", "1 s"]
    assert second["context"] == {"share": 0.5, "label": "50% of 128,000", "growth": "+32,000"}
    assert [each["kind"] for each in second["warnings"]] == ["cut"]
    assert [each["key"] for each in (rules, prompt, first, second)] == ["rows:1/2", "rows:1/3", "rows:1", "rows:3"]


@pytest.mark.skipif(not CORPUS.exists(), reason="the shared logs are absent")
@pytest.mark.parametrize("folder", ["claude-code", "codex", "gemini", "otel-console", "swe-agent", "atif"])
def test_real_logs_give_the_messages_and_calls_of_the_chat_command(folder):
    def flat(threads):
        for message in (each for thread in threads for each in thread["messages"]):
            yield message.get("speaker", message["role"]), [call["name"] for call in message.get("tool_calls", ())]
            for call in message.get("tool_calls", ()):
                yield from flat(call["subagents"])

    trace = runlane.load(CORPUS / folder)
    packs = chat_packs(trace)

    drawn = [item for pack in packs.values() for item in pack.get("items", ()) if "speaker" in item]
    found = [(each["speaker"].replace("history", "edit"), [c["name"] for c in each.get("calls", ())]) for each in drawn]
    assert sorted(found) == sorted(flat(trace.chat().data()["threads"]))
    assert all(len(set(pack["keys"])) == len(pack["keys"]) for pack in packs.values() if "keys" in pack)


def test_markdown_becomes_a_tree_and_keeps_its_source():
    text = "# Plan\n\n3. **run** `ls`\n\n```py\nx = 1\n```\n\n|a|\n|-:|\n|[b](https://b.example) [c](src/c.py)|"

    message = said(text)

    assert message["text"] == text
    heading, steps, code, table = message["tree"]
    assert heading == ["h1", None, "Plan"] and code == ["pre", "py", "x = 1"]
    assert steps == ["ol", 3, ["li", None, ["strong", None, "run"], " ", ["code", None, "ls"]]]
    assert ["td", "right", ["a", "https://b.example", "b"], " ", ["path", "src/c.py", "c"]] in nodes([table])
    assert "tree" not in said("Plain words, with a snake_case name.")


@pytest.mark.parametrize(
    "link",
    [
        "javascript:x",
        "JaVaScRiPt:x",
        "java&#115;cript:x",
        "<java\tscript:x>",
        "data:text/html,x",
        "data:image/png;base64,AA",
        "vbscript:x",
        "file:///etc/hosts",
        "//a.example",
        "\\\\a.example",
        "#step=a:1",
        "&#1;javascript:x",
    ],
)
def test_only_the_web_is_linked_to(link):
    tree = said(f"[click]({link}) <{link}> [ref]\n\n[ref]: {link}")["tree"]

    assert not [node for node in nodes(tree) if node[0] == "a" and isinstance(node, list)]
    assert "[ref]: " in json.dumps(tree)


@pytest.mark.parametrize(
    "text",
    [
        "> " * 5000 + "deep",
        "- " * 5000 + "deep",
        "*" * 5000 + "deep" + "*" * 5000,
        "*a " * 60_000,
        "|a" * 300 + "|\n" + "|-" * 300 + "|\n" + "x\n" * 300,
    ],
    ids=["quotes", "lists", "emphasis", "long", "table"],
)
def test_text_that_is_too_much_to_parse_is_shown_whole_as_it_is(text):
    message = said(text)

    assert "tree" not in message and message["text"] == text.rstrip()


def test_controls_that_would_reorder_or_hide_text_are_spelled_out():
    odd = "a\u202eb\u2066c\x07"
    rows = transcript(
        ("user", odd),
        reply(f"*{odd}* &#x202e; [x](https://a.example/&#x202e;) `{odd}`", thinking=odd),
        tool(odd, {odd: [odd]}, odd),
        tool("Edit", {"path": odd, "old_string": odd, "new_string": ""}, "\x1b[31mred\x1b[0m"),
    )

    text = json.dumps(list(chat_packs(from_rows(rows)).values()), ensure_ascii=False)

    assert not {"\u202e", "\u2066"} & set(text)
    assert r"a\\u202eb\\u2066c\\x07" in text and '"red"' in text


PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-one\n+two\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "keep\none", "new_string": "keep\ntwo"}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "keep\none", "new_string": "keep\ntwo"}]}),
        (
            "replace",
            {"file_path": "a.py", "old_string": "keep\none\n", "new_string": "keep\ntwo\n", "instruction": "x"},
        ),
        (
            "str_replace_editor",
            {"command": "str_replace", "path": "a.py", "old_str": "keep\none", "new_str": "keep\ntwo"},
        ),
        ("edit", {"filePath": "a.py", "oldString": "keep\none", "newString": "keep\ntwo"}),
        ("edit", {"path": "a.py", "edits": [{"oldText": "keep\none", "newText": "keep\ntwo"}]}),
        (
            "search_replace",
            {"file_path": "a.py", "content": "<<<<<<< SEARCH\nkeep\none\n=======\nkeep\ntwo\n>>>>>>> REPLACE"},
        ),
        ("apply_patch", PATCH),
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}),
    ],
)
def test_every_agents_edit_is_a_diff(name, args):
    lines = [[" ", "keep"], ["-", "one"], ["+", "two"]]

    assert called(name, args)["edits"] == [{"path": "a.py", "verb": "edit", "added": 1, "removed": 1, "lines": lines}]


def test_a_diff_hides_nothing_else_that_the_call_asked_for():
    around = called("shell", {"cmd": f"apply_patch <<EOF\n{PATCH}\nEOF\nrm -r build"})
    everywhere = called("Edit", {"path": "a", "old_string": "x = 1;", "new_string": "x = 22;", "replace_all": True})
    written = called("Write", {"file_path": "a.json", "content": '{"a": 1.10}\n'})

    assert "rm -r build" in around["arguments"][0]["cmd"] and "rm -r build" in around["gist"]
    assert everywhere["arguments"] == [{"replace_all": True}]
    assert everywhere["edits"][0]["lines"] == [["-", "x = ", "1", ";"], ["+", "x = ", "22", ";"]]
    assert written["edits"][0]["lines"] == [["+", '{"a": 1.10}']]
    assert "edits" not in called("post", {"path": "/api", "content": "hello"})


def test_a_diff_gives_back_both_texts():
    rng = random.Random(1)
    pairs = [
        ["\n".join(rng.choices(["a b", "a c", "+", "-", " "], k=rng.randint(1, 8))) for _ in "ab"] for _ in range(60)
    ]
    edits = [tool("Edit", {"path": "f", "old_string": old, "new_string": new}, "ok") for old, new in pairs]

    calls = items(from_rows(transcript(("user", "go"), reply(), *edits)))[-1]["calls"]

    diffs = [call["edits"][0]["lines"] for call in calls]
    assert [["\n".join("".join(x[1:]) for x in lines if x[0] != other) for other in "+-"] for lines in diffs] == pairs


def streamed(*pieces):
    return [{"id": "c", "object": "chat.completion.chunk", "choices": [{"delta": each}]} for each in pieces]


@pytest.mark.parametrize("at", [2, 9, 30])
def test_a_secret_is_masked_across_the_chunks_of_a_stream(at):
    def call(arguments):
        return {"tool_calls": [{"index": 0, "id": "t", "function": {"name": "", "arguments": arguments}}]}

    agent = Agent(user("hello"))
    agent.ask(output=streamed({"content": f"Use **{KEY[:at]}"}, {"content": f"{KEY[at:]}** now"}))
    agent.ask(output=streamed(call(f'{{"a": "{KEY[:at]}'), call(f'{KEY[at:]}"}}')))

    page = everything_in(from_rows(agent.rows).report().html())

    assert "Zq7" not in page and "Vb9Lm2" not in page
    assert ["strong", None, "[masked]"] in nodes(items(from_rows(agent.rows))[2]["tree"])


def test_no_part_of_a_message_keeps_a_secret():
    token = "ghp_Zq7" + "aB3dE5" * 5 + "xyz"
    pem = (
        "-----BEGIN PRIVATE KEY-----\nZq7IEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n-----END PRIVATE KEY-----"
    )
    rows = transcript(
        ("user", "x" * 190 + f" {KEY}"),
        reply(
            f"[a](https://a.example/?api_key=Zq7abcdef12) *{KEY}*",
            thinking=KEY,
            attachments=[{"kind": KEY, "label": KEY}],
        ),
        tool(KEY, {"password": "Zq7-plain"}, {"name": "DB_PASSWORD", "value": "Zq7-pair"}),
        tool("Write", {"path": KEY, "content": pem}, f"{KEY[:9]}\x1b[1m{KEY[9:]}"),
        tool("Bash", {"command": f"{KEY[:9]}\x1b[1m{KEY[9:]}"}, ""),
        tool("TodoWrite", {"todos": [{"content": KEY, "status": "pending"}]}, "Zq7-plain was used"),
        reply(f"*See* {token[:3]}\\{token[3:]}", error=KEY),
    )

    text = json.dumps(list(chat_packs(from_rows(rows)).values()))

    assert "Zq7" not in text and text.count("[masked]") > 12


def marked_talk():
    """Each row's own words are `said-N`, where N is its index."""
    agent = Agent(system("the rules"), user("said-0 prompt"))
    agent.use("lookup", {"q": "asked-0"}, "said-1 result")
    agent.ask("said-2 reply")
    agent.messages.append(user("said-3 prompt"))
    agent.use("save", {"q": "asked-3"}, "said-4 result")
    agent.ask("said-5 reply")
    other = Agent(
        user("said-0 prompt"), {"role": "assistant", "content": "said-2 reply"}, user("said-6"), rows=agent.rows
    )
    other.ask("said-6 reply")
    return agent.rows


def marked_transcript():
    return transcript(
        ("user", "said-0"),
        reply("said-1", thinking="said-1"),
        tool("Task", {"prompt": "said-2"}, "said-2", span_id="t"),
        {"kind": "message", "name": "user", "msg": "said-3", "run_id": "sub", "parent_span_id": "t", "lane": "sub"},
        reply("said-4", run_id="sub", parent_span_id="t", lane="sub"),
        tool("Read", {"path": "said-5"}, "said-5"),
        reply("said-6"),
    )


@pytest.mark.parametrize("make", [marked_talk, marked_transcript])
def test_with_a_selection_nothing_that_another_step_said_is_in_the_page(make):
    rng = random.Random(2)
    for chosen in [{each} for each in range(7)] + [set(rng.sample(range(7), 3)) for _ in range(8)]:
        rows = [row | {"pick": int(at in chosen)} for at, row in enumerate(make())]

        trace = from_rows(rows).filter(where="pick == 1")

        page, chat = everything_in(trace.report().html()), json.dumps(list(chat_packs(trace).values()))
        assert {at for at in range(7) if f"said-{at}" in chat} == chosen
        assert {at for at in range(7) if f"said-{at}" in page} == chosen


@pytest.mark.parametrize("make", [marked_talk, marked_transcript])
def test_without_content_there_is_no_conversation(make):
    trace = from_rows(make())

    assert not chat_packs(trace, content=False)
    assert "said-" not in everything_in(trace.report(content=False).html())


def test_a_run_with_no_conversation_has_no_packs_for_one():
    counted = [{"ts": at, "kind": "model_call", "model": "gpt-4o", "input_tokens": 9} for at in range(300)]

    assert not chat_packs(from_rows(WORKER + BOSS[1:])) and not chat_packs(from_rows(counted))


def test_the_conversation_shares_the_room_of_the_page_and_says_what_was_cut(monkeypatch):
    monkeypatch.setattr("runlane.views.html.run_packs.PAGE_ROOM", 300_000)
    long = "some *words*\n" * 4000
    writes = [tool(f"Write{at}", {"path": "a", "content": long}, long) for at in range(10)]
    rows = transcript(
        *(each for write in writes for each in [("user", long), reply(long, thinking=long), write]), reply("short")
    )
    html = from_rows(rows).report().html()

    packs = named_packs(html)

    held = json.dumps(list(packs.values()))
    assert 100_000 < held.count("words") * len("some *words*\n") < 330_000
    [outline] = [pack for name, pack in packs.items() if name.endswith("/chat")]
    assert "Texts are cut after" in outline["notes"][0]
    assert "more characters]" in held and "more lines]" in held and '"short"' in held


def test_arguments_of_any_depth_are_drawn():
    agent = Agent(user("go"))
    agent.ask(calls=[("deep", '{"a":' * 900 + "1" + "}" * 900), ("broken", '{"a": ')])

    deep, broken = items(from_rows(agent.rows))[-1]["calls"]

    assert deep["name"] == "deep" and broken["is_malformed"] and broken["arguments"] == ['{"a": ']


@pytest.mark.parametrize("written", ['{"python": 3.10}', '{"dup": 1, "dup": 2}', '{"n": [77e3], "password": "Zq7pw"}'])
def test_arguments_are_shown_as_they_were_written_where_parsing_would_change_them(written):
    agent = Agent(user("hello"))
    agent.use("install", written, "done")
    agent.ask("finished")

    for rows in (agent.rows, transcript(("user", "go"), reply(), tool("install", written, "done"))):
        [call] = [call for item in items(from_rows(rows)) for call in item.get("calls", ())]
        page = everything_in(from_rows(rows).report().html())
        assert call["arguments"] == [written.replace("Zq7pw", "[masked]")] == [call["gist"]]
        assert not any(respelled in page for respelled in ("python=3.1", '"python": 3.1}', "dup=2", "77000", "Zq7"))


SPELLED = '{"python": 3.10}'
ASKED = {"id": "c", "type": "function", "function": {"name": "install", "arguments": SPELLED}}


@pytest.mark.parametrize(
    "records",
    [
        [
            samples.codex(0, "session_meta", id="s"),
            *samples.codex_turn(0, "t", (1, 0, 1), (1, 0, 1)),
            samples.codex_item(2, "function_call", name="install", call_id="c", arguments=SPELLED),
        ],
        [{"messages": [user("go"), {"role": "assistant", "tool_calls": [ASKED]}]}],
        [samples.otlp(samples.span(1, 0, samples.genai("execute_tool") | {"gen_ai.tool.call.arguments": SPELLED}))],
    ],
    ids=["codex", "messages", "spans"],
)
def test_another_tools_log_keeps_the_spelling_of_numbers_in_arguments(write_log, records):
    trace = runlane.load(write_log("log.jsonl", records))

    assert [event.args for event in trace.filter(kind="tool_call")] == [SPELLED]
    assert "python=3.1" not in everything_in(trace.report().html())
