"""The readers, on values that each SDK's own types have accepted and dumped."""

import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runlane.messages.message import HIDDEN_THINKING, Attachment, Message, ToolCall, ToolDefinition, ToolResult, Usage
from runlane.messages.read import read_messages, read_reply, read_request
from runlane.messages.results import flagged_error

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
SAID = Message("assistant", "On it.", "Refund first.", [ToolCall("refund", {"order": 977}, "c1")])
USED = Usage(input_tokens=20, output_tokens=7, cache_read_tokens=80)

CHAT_MESSAGE = {
    "role": "assistant",
    "content": "On it.",
    "reasoning_content": "Refund first.",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 977}'}}],
}
CHAT_HEAD = {"id": "r1", "created": 1, "model": "m"}
CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 7,
    "total_tokens": 107,
    "prompt_tokens_details": {"cached_tokens": 80},
}
CHAT = CHAT_HEAD | {
    "object": "chat.completion",
    "choices": [{"index": 0, "message": CHAT_MESSAGE, "finish_reason": "tool_calls"}],
    "usage": CHAT_USAGE,
}
CHAT_DELTAS = [
    {"role": "assistant", "reasoning_content": "Refund first."},
    {"content": "On "},
    {"content": "it."},
    {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "refund", "arguments": '{"ord'}}]},
    {"tool_calls": [{"index": 0, "function": {"arguments": 'er": 977}'}}]},
]
CHAT_STREAM = [
    CHAT_HEAD | {"object": "chat.completion.chunk"} | rest
    for rest in [
        *({"choices": [{"index": 0, "delta": delta}]} for delta in CHAT_DELTAS),
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
        {"choices": [], "usage": CHAT_USAGE},
    ]
]

ITEMS = [
    {"type": "reasoning", "id": "i1", "summary": [{"type": "summary_text", "text": "Refund first."}]},
    {
        "type": "message",
        "id": "i2",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "On it.", "annotations": []}],
    },
    {"type": "function_call", "id": "i3", "call_id": "c1", "name": "refund", "arguments": '{"order": 977}'},
]
RESPONSE = {
    "id": "r1",
    "object": "response",
    "created_at": 1,
    "model": "m",
    "status": "completed",
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "output": ITEMS,
    "usage": {
        "input_tokens": 100,
        "output_tokens": 7,
        "total_tokens": 107,
        "input_tokens_details": {"cached_tokens": 80, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 3},
    },
}
RESPONSE_STREAM = [
    event | {"sequence_number": number}
    for number, event in enumerate(
        [
            {"type": "response.created", "response": RESPONSE | {"status": "in_progress", "output": [], "usage": None}},
            {"type": "response.output_item.done", "output_index": 0, "item": ITEMS[0]},
            {"type": "response.output_item.added", "output_index": 1, "item": ITEMS[1] | {"content": []}},
            {"type": "response.output_text.delta", "output_index": 1, "item_id": "i2", "delta": "On it."}
            | {"content_index": 0, "logprobs": []},
            {"type": "response.output_item.added", "output_index": 2, "item": ITEMS[2] | {"arguments": ""}},
            {"type": "response.function_call_arguments.delta", "output_index": 2, "item_id": "i3", "delta": '{"ord'},
            {"type": "response.output_item.done", "output_index": 2, "item": ITEMS[2]},
            {"type": "response.completed", "response": RESPONSE},
        ]
    )
]

BLOCKS = [
    {"type": "thinking", "thinking": "Refund first.", "signature": "s"},
    {"type": "text", "text": "On it."},
    {"type": "tool_use", "id": "c1", "name": "refund", "input": {"order": 977}},
]
CLAUDE = {
    "id": "r1",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": BLOCKS,
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 20, "output_tokens": 7, "cache_read_input_tokens": 80},
}
CLAUDE_STREAM = [
    {
        "type": "message_start",
        "message": CLAUDE | {"content": [], "stop_reason": None, "usage": CLAUDE["usage"] | {"output_tokens": 1}},
    },
    {"type": "content_block_start", "index": 0, "content_block": BLOCKS[0] | {"thinking": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Refund first."}},
    {"type": "content_block_start", "index": 1, "content_block": BLOCKS[1] | {"text": ""}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "On it."}},
    {"type": "content_block_start", "index": 2, "content_block": BLOCKS[2] | {"input": {}}},
    {"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": '{"ord'}},
    {"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": 'er": 977}'}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]

PARTS = [
    {"text": "Refund first.", "thought": True},
    {"text": "On "},
    {"text": "it."},
    {"functionCall": {"id": "c1", "name": "refund", "args": {"order": 977}}},
]
GEMINI = {
    "responseId": "r1",
    "modelVersion": "m",
    "candidates": [{"content": {"role": "model", "parts": PARTS}, "finishReason": "STOP"}],
    "usageMetadata": {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 80,
        "candidatesTokenCount": 4,
        "thoughtsTokenCount": 3,
    },
}
GEMINI_STREAM = [
    *({"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in PARTS[:-1]),
    GEMINI | {"candidates": [{"content": {"role": "model", "parts": PARTS[-1:]}, "finishReason": "STOP"}]},
]

REPLIES = {
    "openai.types.chat:ChatCompletion": CHAT,
    "openai.types.chat:ChatCompletionChunk": CHAT_STREAM,
    "openai.types.responses:Response": RESPONSE,
    "openai.types.responses:ResponseStreamEvent": RESPONSE_STREAM,
    "anthropic.types:Message": CLAUDE,
    "anthropic.types:RawMessageStreamEvent": CLAUDE_STREAM,
    "google.genai.types:GenerateContentResponse": GEMINI,
    "google.genai.types:GenerateContentResponse ": GEMINI_STREAM,
}


def through_the_sdk(name, value):
    module, _, kind = name.strip().partition(":")
    adapter = pytest.importorskip("pydantic").TypeAdapter(getattr(pytest.importorskip(module), kind))
    if isinstance(value, list):
        return [adapter.validate_python(each).model_dump(mode="json") for each in value]
    return adapter.validate_python(value).model_dump(mode="json")


@pytest.mark.parametrize("dumped", [False, True], ids=["wire", "sdk"])
@pytest.mark.parametrize("name", REPLIES)
def test_every_provider_s_reply_reads_the_same_whole_or_streamed(name, dumped):
    value = through_the_sdk(name, REPLIES[name]) if dumped else REPLIES[name]
    before = copy.deepcopy(value)

    reply = read_reply(value)

    assert (reply.message, reply.id, reply.model, reply.finish) == (SAID, "r1", "m", "tool_calls")
    assert msgspec.structs.replace(reply.usage, cache_write_tokens=None) == USED
    assert value == before
    assert read_reply(json.dumps(value)) == read_reply(msgspec.to_builtins(reply)) == reply


@pytest.mark.parametrize("events", [CHAT_STREAM[:4], RESPONSE_STREAM[:6], CLAUDE_STREAM[:7]])
def test_a_stream_that_broke_off_keeps_what_came_and_claims_no_end(events):
    reply = read_reply(events)

    assert (reply.message.text, reply.message.thinking, reply.finish) == ("On it.", "Refund first.", None)
    assert reply.message.tool_calls == [ToolCall("refund", '{"ord', "c1", is_malformed=True)]
    assert reply.usage is None or reply.usage.output_tokens is None


@pytest.mark.parametrize(
    ("body", "finish"),
    [
        (CHAT | {"choices": [{"message": CHAT_MESSAGE, "finish_reason": "length"}]}, "length"),
        (CHAT | {"choices": [{"message": {"role": "assistant", "refusal": "No."}, "finish_reason": "stop"}]}, "filter"),
        (RESPONSE | {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "length"),
        (RESPONSE | {"status": "failed"}, "error"),
        (CLAUDE | {"stop_reason": "max_tokens"}, "length"),
        (CLAUDE | {"stop_reason": "refusal"}, "filter"),
        ([*CLAUDE_STREAM[:3], {"type": "error", "error": {"type": "overloaded_error"}}], "error"),
        (GEMINI | {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "length"),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "filter"),
    ],
)
def test_each_provider_s_word_for_an_end_is_understood(body, finish):
    assert read_reply(body).finish == finish


USER = {"role": "user", "content": "Refund 977."}
FUNCTION = {"name": "refund", "description": "Pay back.", "parameters": SCHEMA}
REQUESTS = {
    "chat": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            USER,
            CHAT_MESSAGE,
            {"role": "tool", "tool_call_id": "c1", "content": "done"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [USER, *ITEMS, {"type": "function_call_output", "call_id": "c1", "output": "done"}],
        "tools": [{"type": "function", **FUNCTION}],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            USER,
            {"role": "assistant", "content": BLOCKS},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "done"}]},
        ],
        "tools": [{"name": "refund", "description": "Pay back.", "input_schema": SCHEMA}],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"text": "Refund 977."}]},
            *({"role": "model", "parts": [part]} for part in PARTS),
            {"role": "user", "parts": [{"functionResponse": {"id": "c1", "response": {"output": "done"}}}]},
        ],
        "tools": [{"functionDeclarations": [FUNCTION]}],
    },
    "opentelemetry": {
        "system": [{"type": "text", "content": "Be brief."}],
        "messages": [
            {"role": "user", "parts": [{"type": "text", "content": "Refund 977."}]},
            {
                "role": "assistant",
                "parts": [
                    {"type": "reasoning", "content": "Refund first."},
                    {"type": "text", "content": "On it."},
                    {"type": "tool_call", "id": "c1", "name": "refund", "arguments": {"order": 977}},
                ],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "done"}]},
        ],
        "tools": [{"type": "function", **FUNCTION}],
    },
}
HISTORY = [
    Message("system", "Be brief."),
    Message("user", "Refund 977."),
    SAID,
    Message("tool", tool_results=[ToolResult("done", "c1")]),
]


@pytest.mark.parametrize("wrap", [dict, lambda body: {"kwargs": body}, lambda body: {"args": {"kwargs": body}}])
@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_repeats_a_reply_as_an_equal_message(name, wrap):
    request = read_request(wrap(REQUESTS[name] | {"model": "m"}))

    assert (request.messages, request.model) == (HISTORY, "m")
    assert request.tools == [ToolDefinition("refund", "Pay back.", SCHEMA)]
    assert read_request(msgspec.to_builtins(request)) == request


def test_the_gemini_sdk_s_own_arguments_are_a_request():
    types = pytest.importorskip("google.genai.types")
    body = REQUESTS["gemini"]
    config = types.GenerateContentConfig(system_instruction="Be brief.", tools=body["tools"])
    contents = [types.Content.model_validate(content).model_dump(mode="json") for content in body["contents"]]

    request = read_request({"model": "m", "contents": contents, "config": config.model_dump(mode="json")})

    assert request.messages == HISTORY
    assert [tool.name for tool in request.tools] == ["refund"]
    assert read_request({"model": "m", "contents": "Hi"}).messages == [Message("user", "Hi")]


def test_langchain_s_three_ways_to_write_messages_read_the_same():
    lc = pytest.importorskip("langchain_core.messages")
    dumpd = pytest.importorskip("langchain_core.load").dumpd
    used = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107, "input_token_details": {"cache_read": 80}}
    about = {"id": "r1", "model_name": "m", "stop_reason": "tool_use"}
    calls = [{"name": "refund", "args": {"order": 977}, "id": "c1"}]
    said = lc.AIMessage(BLOCKS, tool_calls=calls, usage_metadata=used, response_metadata=about)
    history = [lc.SystemMessage("Be brief."), lc.HumanMessage("Refund 977."), said]
    history.append(lc.ToolMessage("done", tool_call_id="c1"))

    for written in ([each.model_dump() for each in history], lc.messages_to_dict(history), dumpd(history)):
        assert read_messages(written) == read_request({"messages": [written]}).messages == HISTORY
        reply = read_reply({"generations": [[{"message": written[2]}]]})
        assert reply == read_reply(written[2]) == read_reply(CLAUDE)

    pieces = [{"index": 0, "name": "refund", "id": "c1", "args": '{"ord'}, {"index": 0, "args": 'er": 977}'}]
    chunks = [
        lc.AIMessageChunk("On ", additional_kwargs={"reasoning_content": "Refund first."}),
        lc.AIMessageChunk("it.", tool_call_chunks=pieces[:1]),
        lc.AIMessageChunk("", tool_call_chunks=pieces[1:], usage_metadata=used, response_metadata=about),
    ]
    assert read_reply([chunk.model_dump() for chunk in chunks]) == read_reply(CLAUDE)


@pytest.mark.parametrize(
    ("part", "mark"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, Attachment("image", "image/png")),
        ({"type": "input_file", "filename": "a.pdf", "file_data": "AAAA"}, Attachment("file", "a.pdf")),
        ({"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}, Attachment("image", "image/png")),
        ({"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}}, Attachment("audio", "audio/wav")),
        ({"type": "blob", "modality": "image", "content": "AAAA"}, Attachment("image")),
        ({"type": "hologram", "data": "AAAA"}, Attachment("hologram")),
    ],
)
def test_what_is_not_text_leaves_a_mark_without_its_content(part, mark):
    [message] = read_messages({"role": "user", "parts": [part]})
    [other] = read_messages(json.dumps({"role": "user", "parts": [part]}).replace("AAAA", "BBBB"))

    assert [(each.kind, each.label) for each in message.attachments] == [(mark.kind, mark.label)]
    assert "AAAA" not in repr(message) and message != other


def test_thinking_that_the_provider_hides_is_marked():
    assert read_reply(CLAUDE | {"content": [{"type": "redacted_thinking", "data": "x"}]}).message.thinking
    assert read_reply(RESPONSE | {"output": [ITEMS[0] | {"summary": []}]}).message.thinking == HIDDEN_THINKING


@pytest.mark.parametrize(
    "value",
    [
        None,
        "hello",
        [],
        ["user", "admin", "guest"],
        {"input": "bonjour"},
        {"messages": ["a", "b"]},
        {"choices": [{"text": "red"}]},
        {"candidates": [{"name": "Ada"}]},
        [{"role": "admin", "content": "x"}],
        [{"role": "user", "name": "Ada"}],
        {"error": {"message": "rate limit"}},
    ],
)
def test_ordinary_data_is_none_of_them(value):
    assert read_request(value) is read_reply(value) is read_messages(value) is None


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.data())
def test_no_damage_makes_a_reader_raise(data):
    value = copy.deepcopy(data.draw(st.sampled_from([*REPLIES.values(), *REQUESTS.values()])))
    for _ in range(3):
        holder, key = data.draw(st.sampled_from(list(places(value))))
        holder[key] = copy.deepcopy(
            data.draw(st.sampled_from([None, 1.5, -1, True, "", "{", [], [[]], [{}], {"a": []}]))
        )

    for found in (read_request(value), read_reply(value), read_messages(value)):
        assert found is None or msgspec.json.decode(msgspec.json.encode(found), type=type(found)) is not None


@pytest.mark.parametrize(
    ("result", "error"),
    [
        ({"error": "503"}, "503"),
        ('{"error": {"type": "Gateway", "message": "503"}}', "Gateway: 503"),
        ({"isError": True, "content": [{"type": "text", "text": "503"}]}, "503"),
        ({"is_error": True}, "the tool's result is flagged as an error"),
        ({"error": None, "is_error": False, "isError": ""}, None),
        ({"rows": [{"error": "503"}]}, None),
        ("Error: 503", None),
    ],
)
def test_a_result_flags_itself_only_at_its_top(result, error):
    assert flagged_error(result) == error
