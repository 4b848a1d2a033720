"""A row holds what its request added. Readers must make of that what they would of whole requests."""

import copy
import json
import tempfile

import pytest
from capturing import chat
from capturing.logs import on_disk, rows, totals
from capturing.provider import Response, completion
from hypothesis import example, given, settings
from hypothesis import strategies as st

import runlane
from runlane.conversation.context import context
from runlane.conversation.threads import Threads
from runlane.messages.read import read_request

EDITS = ("none", "branch", "drop", "rewrite", "system", "cache", "tools", "no tools", "temperature", "restart")


def converse(edits):
    """Send a request for each edit, made to a conversation that otherwise grows."""
    messages, past, options = [{"role": "system", "content": "Be brief."}], [], {}
    for turn, edit in enumerate(edits):
        if edit == "branch" and past:
            messages = copy.deepcopy(past[len(past) // 2])
        elif edit in ("drop", "restart"):
            del messages[1 : 3 if edit == "drop" else None]
        elif edit == "system":
            messages[0]["content"] = f"It is turn {turn}."
        elif edit == "rewrite" and messages[1:]:
            messages[1]["content"] = f"Rewritten at {turn}."
        elif edit == "cache" and messages[1:] and isinstance(text := messages[1]["content"], str):
            messages[1]["content"] = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        elif edit == "tools":
            options["tools"] = [{"type": "function", "function": {"name": f"tool_{turn}"}}]
        elif edit == "no tools":
            options.clear()
        elif edit == "temperature":
            options["temperature"] = turn / 10
        messages.append({"role": "user", "content": f"Question {turn}?"})
        messages.append(chat.ask(messages, **options))
        past.append(copy.deepcopy(messages))
    return past


@settings(max_examples=40)
@given(st.lists(st.sampled_from(EDITS), min_size=2, max_size=7), st.sampled_from([None, "chatcmpl-" + "7" * 24]))
@example(list(EDITS), "chatcmpl-1")
def test_each_call_is_read_and_replayed_as_it_was_sent(provider, edits, repeated_id):
    provider.requests, provider.next = [], [completion(f"Answer {n}.", id=repeated_id) for n in range(len(edits))]
    folder = tempfile.mkdtemp(dir=".")
    with runlane.capture(f"{folder}/a"):
        said = converse(edits)
    with runlane.capture(f"{folder}/b", replay=f"{folder}/a"):
        assert converse(edits) == said

    threads = Threads(runlane.load(f"{folder}/a").table)
    assert len(threads.numbers) == len(provider.requests) == len(edits)
    for row, sent in zip(threads.numbers, map(read_request, provider.requests)):
        given = context(threads, row)
        assert [each.message for each in given.messages if each.how != "dropped"] == sent.messages
        assert [tool for how, tool in given.tools or () if how != "dropped"] == (sent.tools or [])
    assert totals(f"{folder}/a")["output_tokens"] == 200 * len(edits)
    assert runlane.diff(f"{folder}/a", f"{folder}/b", outputs=True).same


def test_what_a_thread_has_sent_is_not_stored_again(provider):
    with runlane.capture("a"):
        converse(["tools", "none", "system", "none", "temperature", "branch", "none", "drop", "drop"])

    assert [on_disk("a").count(text) for text in ("Question 0?", "Question 3?", "tool_0", "Be brief.")] == [1] * 4
    assert on_disk("a").count("Question 6?") == 1


@pytest.mark.parametrize(("edit", "marks"), [("drop", {"dropped"}), ("rewrite", {"changed"}), ("system", {"changed"})])
def test_a_call_is_marked_against_the_one_before(provider, edit, marks):
    with runlane.capture("a"):
        converse(["none", "none", "none", edit, "none"])

    threads = Threads(runlane.load("a").table)
    found = [{each.how for each in context(threads, row).messages} - {"same", "added"} for row in threads.numbers]
    assert (len(threads.all), found) == (1, [set(), set(), set(), marks, set()])


def test_two_live_runs_differ_only_where_the_program_did(provider):
    for folder, task in (("a", "refund it"), ("b", "refund it"), ("c", "refund this")):
        provider.requests.clear()
        with runlane.capture(folder):
            chat.agent(task)

    assert runlane.diff("a", "b", outputs=True).same
    [change] = runlane.diff("a", "c").changes
    assert [(each.old, each.new) for each in change.fields] == [("refund it", "refund this")]


def test_tool_calls_with_one_id_get_their_own_results(provider):
    provider.next = [completion(calls=[("refund", {"order": order})], id="1") for order in (1, 2, 3)]

    with runlane.capture("a"):
        chat.agent("Go.", {"refund": lambda order: json.dumps(order)})

    assert [(tool["args"]["order"], tool["output"]) for tool in rows("a", "tool_call")] == [
        (1, "1"),
        (2, "2"),
        (3, "3"),
    ]


def test_a_conversation_that_the_provider_keeps_is_one_thread(provider):
    call = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
    reply = {"id": "resp_1", "object": "response", "status": "completed", "output": [call]}
    provider.next = [Response([json.dumps(reply).encode()])] * 3
    url, settings = provider.url.replace("chat/completions", "responses"), {"model": "gpt-4o", "instructions": "Look."}

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay), chat.client() as http:
            http.post(url, json={**settings, "input": "Hi"})
            for seen in ("a cat", "a dog"):
                result = {"type": "function_call_output", "call_id": "1", "output": seen}
                http.post(url, json={**settings, "previous_response_id": "resp_1", "input": [result]})

    assert [tool.get("output") for tool in rows("a", "tool_call")] == ["a cat", "a dog", None]
    assert (len(Threads(runlane.load("a").table).all), on_disk("a").count("Look.")) == (1, 1)
    assert runlane.diff("a", "b").same


def test_a_sliding_window_is_stored_once_and_told_as_whole_requests_are(provider):
    def slide(ask):
        provider.requests.clear()
        messages = []
        for turn in range(8):
            messages = [*messages[-4:], {"role": "user", "content": f"Question {turn}?"}]
            messages.append(ask(model="gpt-4o", system="Be brief.", messages=messages)["choices"][0]["message"])

    def ask(**request):
        return chat.post(**request).json()

    with runlane.capture("a"):
        slide(ask)
    with runlane.StepLogger("whole/own.jsonl") as log:
        slide(log.step("ask")(ask))

    def told(folder):
        threads, trace = Threads(runlane.load(folder).table), runlane.load(folder)
        given = [[(each.how, each.message) for each in context(threads, row).messages] for row in threads.numbers]
        lines = [line for line in trace.chat().render().splitlines() if "USD" not in line and "jsonl" not in line]
        return given, [line.partition("   ")[0] for line in lines], [each.kind for each in trace.summary().run.warnings]

    assert told("a") == told("whole")
    assert [on_disk("a").count(f"Question {turn}?") for turn in range(8)] == [1] * 8
