"""The run of `samples.SAME_RUN`, or as much of it as each can hold, in headless streams, evals and trace exports."""

import json

from formats.samples import NOON, iso, tool_use

MS = NOON * 1000
OPENAI_CALL = {"id": "c", "type": "function", "function": {"name": "run", "arguments": '{"x": 1}'}}
COMPLETION = {
    "id": "r1",
    "object": "chat.completion",
    "model": "gpt-5",
    "choices": [
        {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [OPENAI_CALL]}}
    ],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}},
}
PROMPT = [{"role": "user", "content": "go"}]
CLAUDE_INIT = {"type": "system", "subtype": "init", "session_id": "s", "tools": [], "mcp_servers": []}


def streamed(kind, content, second=None, parent=None, **message):
    body = {"role": kind, "content": content, **message}
    time = {} if second is None else {"timestamp": iso(second)}
    return {"type": kind, "message": body, "session_id": "s", "parent_tool_use_id": parent, **time}


def streamed_reply(id, *blocks, **where):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1}
    return streamed("assistant", list(blocks), id=id, model="claude-sonnet-4-5", usage=usage, **where)


def claude_ending(responses=1, **fields):
    used = {"inputTokens": 100, "outputTokens": 10, "cacheReadInputTokens": 900, "costUSD": 0.5}
    totals = {"claude-sonnet-4-5[1m]": {key: responses * amount for key, amount in used.items()}}
    return {
        "type": "result",
        "subtype": "success",
        "is_error": False,
        "num_turns": 1,
        "session_id": "s",
        "modelUsage": totals,
    } | fields


def exec_item(id, kind, stage="completed", **fields):
    return {"type": f"item.{stage}", "item": {"id": f"item_{id}", "type": kind, **fields}}


def exec_ending(turns=1):
    return {
        "type": "turn.completed",
        "usage": {"input_tokens": 1000 * turns, "cached_input_tokens": 900 * turns, "output_tokens": 10 * turns},
    }


def copilot(second, kind, **data):
    return {"type": kind, "id": f"{kind}{second}", "parentId": None, "timestamp": iso(second), "data": data}


def copilot_shutdown(second, **metrics):
    usage = {"inputTokens": 1000, "outputTokens": 10, "cacheReadTokens": 900, "cacheWriteTokens": 0}
    return copilot(
        second, "session.shutdown", modelMetrics={"gpt-5": {"usage": usage, "requests": {"cost": 1}, **metrics}}
    )


def cursor(kind, second=None, **fields):
    return {
        "type": kind,
        "session_id": "s",
        **({} if second is None else {"timestamp_ms": MS + 1000 * second}),
        **fields,
    }


def cursor_says(text, second=None, **fields):
    return cursor(
        "assistant", second, message={"role": "assistant", "content": [{"type": "text", "text": text}]}, **fields
    )


def qwen(second, kind, *parts, **fields):
    ids = {"uuid": f"u{second}", "parentUuid": None, "sessionId": "s"}
    return {**ids, "timestamp": iso(second), "type": kind, "message": {"role": "user", "parts": list(parts)}, **fields}


def qwen_request(second, tokens, **fields):
    counts = dict(zip(("input_token_count", "cached_content_token_count", "output_token_count"), tokens))
    event = {"event.name": "qwen-code.api_response", "model": "qwen3", **counts, **fields}
    return qwen(second, "system", subtype="ui_telemetry", systemPayload={"uiEvent": event})


def opencode(second, kind, part):
    return {"type": kind, "timestamp": MS + 1000 * second, "sessionID": "s", "part": {"messageID": "m", **part}}


OPENCODE_TOKENS = {"total": 1010, "input": 100, "output": 4, "reasoning": 6, "cache": {"read": 900, "write": 0}}
OPENCODE_CALL = {
    "type": "tool",
    "callID": "c",
    "tool": "run",
    "state": {"status": "error", "input": {"x": 1}, "error": "boom", "time": {"start": MS + 1000, "end": MS + 3000}},
}


def openhands(id, source, **fields):
    return {"id": id, "timestamp": iso(id), "source": source, "message": "", **fields}


def inspect_event(kind, start, end=None, **fields):
    return {"event": kind, "timestamp": iso(start), "completed": end and iso(end), **fields}


INSPECT_HEADER = {"status": "success", "eval": {"task": "sums", "model": "openai/gpt-5", "run_id": "e"}, "plan": {}}
INSPECT_SAMPLE = {
    "id": 1,
    "epoch": 1,
    "attachments": {"a1": "go"},
    "events_data": {"messages": [{"role": "user", "content": "attachment://a1"}]},
    "events": [
        inspect_event("span_begin", 0, id="g", type="solver", name="generate"),
        inspect_event(
            "model",
            0,
            1,
            span_id="g",
            model="openai/gpt-5",
            input=[],
            input_refs=[[0, 1]],
            output={
                "choices": [
                    {
                        "message": {
                            "role": "assistant",
                            "content": "",
                            "tool_calls": [{"id": "c", "function": "run", "arguments": {"x": 1}}],
                        }
                    }
                ],
                "usage": {
                    "input_tokens": 100,
                    "output_tokens": 10,
                    "input_tokens_cache_read": 900,
                    "total_tokens": 1010,
                },
            },
        ),
        inspect_event("span_begin", 1, id="t", parent_id="g", type="tool", name="run"),
        inspect_event("tool", 1, 3, span_id="g", id="c", function="run", arguments={"x": 1}, error={"message": "boom"}),
        inspect_event("span_end", 3, id="g"),
    ],
    "scores": {"match": {"value": "C"}},
}


def langsmith(id, kind, start, end, **fields):
    times = {"start_time": iso(start)[:-1], "end_time": end and iso(end)[:-1]}
    return {"id": id, "name": id, "run_type": kind, "trace_id": "root", "dotted_order": id, **times, **fields}


def langfuse(id, kind, start, end, **fields):
    return {
        "id": id,
        "name": id,
        "traceId": "t",
        "type": kind,
        "startTime": iso(start),
        "endTime": iso(end),
        "parentObservationId": "root",
        **fields,
    }


def mlflow(name, kind, start, end, status=None, **own):
    attributes = {
        f"mlflow.{key}": json.dumps(value)
        for key, value in ({"traceRequestId": "tr-1", "spanType": kind} | own).items()
    }
    times = {"start_time_unix_nano": (NOON + start) * 10**9, "end_time_unix_nano": (NOON + end) * 10**9}
    return {
        "name": name,
        "span_id": name,
        "parent_span_id": None if name == "root" else "root",
        **times,
        "status": status,
        "attributes": attributes,
    }


def phoenix(name, kind, start, end, **fields):
    return {
        "name": name,
        "context": {"trace_id": "t", "span_id": name},
        "span_kind": kind,
        "status_code": "OK",
        "start_time": iso(start),
        "end_time": iso(end),
        **fields,
    }


def jaeger(id, start, end, tags, **fields):
    times = {"startTime": (NOON + start) * 10**6, "duration": (end - start) * 10**6}
    pairs = [{"key": key, "value": value} for key, value in tags.items()]
    return {"traceID": "t", "spanID": id, "operationName": id, **times, "tags": pairs, "processID": "p", **fields}


_RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "boom", "is_error": True}
_CURSOR_CALL = {"args": {"x": 1, "toolCallId": "c"}}
_ACTION = {"tool_call_metadata": {"function_name": "run", "tool_call_id": "c", "model_response": COMPLETION}}
_GENAI = {"gen_ai.request.model": "gpt-5", "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 10}
_COUNTS = {"prompt": 1000.0, "completion": 10.0, "prompt_details": {"cache_read": 900}}

SAME_RUN = {
    "claude-stream": [
        CLAUDE_INIT,
        streamed_reply("m1", tool_use("c", "run", x=1), second=1),
        streamed("user", [_RESULT], second=3),
        claude_ending(),
    ],
    "copilot": [
        copilot(0, "session.start", sessionId="s"),
        copilot(0, "user.message", content="go"),
        copilot(
            1,
            "assistant.message",
            model="gpt-5",
            outputTokens=10,
            toolRequests=[{"toolCallId": "c", "name": "run", "arguments": {"x": 1}}],
        ),
        copilot(1, "tool.execution_start", toolCallId="c", toolName="run"),
        copilot(
            3,
            "tool.execution_complete",
            toolCallId="c",
            success=True,
            result={"content": "boom\n<exited with exit code 2>"},
        ),
        copilot_shutdown(4, totalNanoAiu=5 * 10**10),
    ],
    "cursor-stream": [
        cursor("system", subtype="init", apiKeySource="login", model="GPT-5"),
        cursor(
            "tool_call",
            1,
            subtype="started",
            call_id="c\nfc",
            model_call_id="m",
            tool_call={"runToolCall": _CURSOR_CALL},
        ),
        cursor(
            "tool_call",
            3,
            subtype="completed",
            call_id="c",
            tool_call={"runToolCall": _CURSOR_CALL | {"result": {"failure": {"exitCode": 1, "stderr": "boom"}}}},
        ),
        cursor("result", subtype="success", usage={"inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 900}),
    ],
    "qwen": [
        qwen(0, "user", {"text": "go"}),
        qwen_request(0.5, (1000, 900, 10)),
        qwen(
            1,
            "assistant",
            {"functionCall": {"id": "c", "name": "run", "args": {"x": 1}}},
            model="qwen3",
            usageMetadata={
                "promptTokenCount": 1000,
                "cachedContentTokenCount": 900,
                "candidatesTokenCount": 10,
                "thoughtsTokenCount": 6,
                "totalTokenCount": 1010,
            },
        ),
        qwen(
            3,
            "tool_result",
            {"functionResponse": {"id": "c", "response": {"error": "boom"}}},
            toolCallResult={"status": "error"},
        ),
    ],
    "opencode": [
        opencode(0, "step_start", {"type": "step-start"}),
        opencode(3, "tool_use", OPENCODE_CALL),
        opencode(3, "step_finish", {"type": "step-finish", "reason": "stop", "cost": 0.5, "tokens": OPENCODE_TOKENS}),
    ],
    "openhands": [
        openhands(0, "user", action="message", args={"content": "go"}),
        openhands(1, "agent", action="run", args={"command": "x"}, **_ACTION),
        openhands(
            3, "agent", observation="run", cause=1, content="boom", extras={"metadata": {"exit_code": 1}}, **_ACTION
        ),
        openhands(4, "environment", observation="agent_state_changed", extras={"agent_state": "finished"}),
    ],
    "inspect": [INSPECT_HEADER | {"samples": [INSPECT_SAMPLE]}],
    "langsmith": [
        langsmith("root", "chain", 0, None, prompt_tokens=1000, completion_tokens=10),
        langsmith("chat", "llm", 0, 1, parent_run_id="root", inputs={"messages": PROMPT}, outputs=COMPLETION),
        langsmith("run", "tool", 1, 3, parent_run_id="root", inputs={"input": "{'x': 1}"}, error="boom"),
        {"id": "root", "end_time": iso(3), "feedback_stats": {"toxicity": {"n": 1, "avg": 0}}},
    ],
    "langfuse": [
        {
            "trace": {"id": "t", "scores": [{"name": "toxicity", "value": 0}]},
            "observations": [
                langfuse("root", "SPAN", 0, 3, parentObservationId=None),
                langfuse(
                    "chat",
                    "GENERATION",
                    0,
                    1,
                    model="gpt-5",
                    input=PROMPT,
                    usageDetails={
                        "input": 100,
                        "input_cached_tokens": 900,
                        "output": 4,
                        "output_reasoning_tokens": 6,
                        "total": 1010,
                    },
                ),
                langfuse("run", "TOOL", 1, 3, input='{"x": 1}', level="ERROR", statusMessage="boom"),
            ],
        }
    ],
    "mlflow": [
        {
            "info": {"assessments": [{"assessment_name": "toxicity", "feedback": {"value": "no"}}]},
            "data": {
                "spans": [
                    mlflow("root", "AGENT", 0, 3),
                    mlflow("chat", "CHAT_MODEL", 0, 1, spanInputs={"messages": PROMPT}, spanOutputs=COMPLETION),
                    mlflow("run", "TOOL", 1, 3, {"code": "STATUS_CODE_ERROR", "message": "boom"}, spanInputs={"x": 1}),
                ]
            },
        }
    ],
    "phoenix": [
        {
            "data": [
                phoenix(
                    "chat",
                    "LLM",
                    0,
                    1,
                    attributes={
                        "llm": {
                            "model_name": "gpt-5",
                            "token_count": _COUNTS,
                            "input_messages": [{"message": PROMPT[0]}],
                        }
                    },
                )
            ]
        },
        phoenix("run", "TOOL", 1, 3, status_code="ERROR", status_message="boom")
        | {"attributes.input.value": '{"x": 1}'},
    ],
    "jaeger": [
        {
            "data": [
                {
                    "processes": {"p": {"serviceName": "shop"}},
                    "spans": [
                        jaeger("chat", 0, 1, _GENAI | {"gen_ai.usage.cache_read.input_tokens": 900}),
                        jaeger(
                            "tool",
                            1,
                            3,
                            {"gen_ai.tool.name": "run", "gen_ai.tool.call.arguments": '{"x": 1}', "error": True},
                            logs=[
                                {
                                    "fields": [
                                        {"key": "event", "value": "exception"},
                                        {"key": "exception.message", "value": "boom"},
                                    ]
                                }
                            ],
                        ),
                    ],
                }
            ]
        }
    ],
}

OTHERS = {
    "codex-exec": [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "turn.started"},
        exec_item(0, "reasoning", text="Try it"),
        exec_item(1, "command_execution", "started", command="make"),
        exec_item(1, "command_execution", command="make", aggregated_output="boom\n", exit_code=2, status="failed"),
        exec_item(2, "mcp_tool_call", server="wiki", tool="find", arguments={}, error={"message": "timed out"}),
        exec_item(3, "agent_message", text="It fails."),
        exec_ending(),
    ],
    "cursor": [
        {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>\ngo\n</user_query>"}]}},
        {
            "role": "assistant",
            "message": {
                "content": [
                    {"type": "text", "text": "On it.\n\n[REDACTED]"},
                    {"type": "tool_use", "name": "Read", "input": {"path": "a"}},
                ]
            },
        },
        {"type": "turn_ended", "status": "success"},
    ],
}
