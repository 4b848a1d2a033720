"""What each format's rows say of the conversation."""

import json

import pytest

from runlane import formats
from runlane.formats.otel_attributes import span_fields
from runlane.messages.message import HIDDEN_THINKING, Message, ToolCall
from runlane.messages.read import read_messages, read_request

IMAGE = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
MARK = [{"kind": "image", "label": "image/png"}]
THOUGHT = {"type": "thinking", "thinking": "Hm."}
TEXT = {"type": "text", "text": "A cat"}


def claude(kind, **fields):
    return {"type": kind, "uuid": json.dumps(fields), "sessionId": "s", **fields}


def codex(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


LOGS = {
    "claude-code": [
        claude("user", message={"content": [IMAGE]}),
        claude("assistant", message={"id": "r", "model": "m", "content": [THOUGHT]}),
        claude("assistant", message={"id": "r", "model": "m", "content": [TEXT], "stop_reason": "max_tokens"}),
        claude("system", subtype="compact_boundary", content="Conversation compacted"),
    ],
    "codex": [
        codex("message", role="user", content=[{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]),
        codex("reasoning", summary=[]),
        codex("reasoning", summary=[{"type": "summary_text", "text": "Hm."}]),
        codex("message", role="assistant", content=[TEXT]),
        {"type": "compacted", "payload": {"message": ""}},
    ],
    "pi": [
        {"message": {"role": "user", "content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]}},
        {"message": {"role": "assistant", "content": [THOUGHT, TEXT], "stopReason": "length", "responseId": "r"}},
        {"type": "compaction", "summary": "So far"},
    ],
    "gemini": [
        {"id": "1", "type": "user", "content": [{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]},
        {"id": "2", "type": "gemini", "model": "m", "content": "A cat", "thoughts": [{"description": "Hm."}]},
    ],
    "openai-chat": [
        {"role": "user", "content": [IMAGE]},
        {"role": "assistant", "content": [THOUGHT, TEXT], "stop_reason": "max_tokens"},
    ],
    "atif": [
        {
            "steps": [
                {"source": "user", "message": [IMAGE]},
                {"source": "agent", "message": "A cat", "reasoning_content": "Hm."},
            ]
        }
    ],
}


def rows(name, records):
    return [row for _, row in formats.translate(name, enumerate(records, 1), "log.jsonl")]


@pytest.mark.parametrize("name", LOGS)
def test_thinking_attachments_ends_and_compactions_reach_the_rows(name):
    asked, answered, *rest = rows(name, LOGS[name])

    assert (asked["kind"], asked["attachments"]) == ("message", MARK)
    assert (answered["kind"], answered["msg"], answered["thinking"]) == ("model_call", "A cat", "Hm.")
    assert answered.get("finish_reason") == ("length" if name in ("claude-code", "pi", "openai-chat") else None)
    assert [row["kind"] for row in rest] == (["compaction"] if name in ("claude-code", "codex", "pi") else [])


def test_encrypted_thinking_is_marked():
    assert rows("codex", [codex("reasoning", summary=[], encrypted_content="x")])[0]["thinking"] == HIDDEN_THINKING


def test_a_chat_s_bad_arguments_and_flagged_results_are_marked():
    calls = [{"id": id, "function": {"name": "f", "arguments": text}} for id, text in (("a", '{"x'), ("b", "{}"))]
    results = [{"role": "tool", "tool_call_id": "a", "content": '{"error": "503"}'}]
    results.append({"role": "tool", "tool_call_id": "b", "content": '{"error": null}'})

    _, bad, good = rows("openai-chat", [{"role": "assistant", "tool_calls": calls}, *results])

    assert (bad["args"], bad["malformed"], bad["error"]) == ('{"x', True, "503")
    assert not {"malformed", "error"} & good.keys()


TOOL = json.dumps({"type": "function", "function": {"name": "refund"}})
SPANS = {
    "genai": {
        "gen_ai.operation.name": "chat",
        "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]',
        "gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text", "content": "Go"}]}]',
        "gen_ai.tool.definitions": f"[{TOOL}]",
        "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "tool_call", "name": "refund"}]}]',
        "gen_ai.response.finish_reasons": ("length",),
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Be brief.",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.contents.0.message_content.type": "text",
        "llm.input_messages.1.message.contents.0.message_content.text": "Go",
        "llm.tools.0.tool.json_schema": TOOL,
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "refund",
        "llm.finish_reason": "max_tokens",
    },
    "openllmetry": {
        "llm.request.type": "chat",
        "gen_ai.prompt.0.role": "system",
        "gen_ai.prompt.0.content": "Be brief.",
        "gen_ai.prompt.1.role": "user",
        "gen_ai.prompt.1.content": "Go",
        "llm.request.functions.0.name": "refund",
        "gen_ai.completion.0.tool_calls.0.name": "refund",
        "gen_ai.completion.0.finish_reason": "length",
    },
}


@pytest.mark.parametrize("name", SPANS)
def test_a_model_span_holds_its_whole_request_and_its_reply(name):
    row = span_fields("chat", SPANS[name])

    request = read_request(row["args"])
    assert request.messages == [Message("system", "Be brief."), Message("user", "Go")]
    assert [tool.name for tool in request.tools] == ["refund"]
    assert read_messages(row["output"]) == [Message("assistant", tool_calls=[ToolCall("refund", {})])]
    assert row["finish_reason"] == "length"


@pytest.mark.parametrize("result", [{"error": "503"}, {"type": "tool", "data": {"content": '{"error": "503"}'}}])
def test_a_tool_span_whose_result_flags_itself_has_failed(result):
    assert span_fields("refund", {"tool.name": "refund", "output.value": json.dumps(result)})["error"] == "503"
