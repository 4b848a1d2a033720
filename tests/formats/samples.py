"""Builders of each tool's records. Times are seconds after noon on 1 May 2026."""

import json
from datetime import datetime, timezone

NOON = 1_777_636_800


def iso(second):
    return datetime.fromtimestamp(NOON + second, timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"


def claude(kind, second, content, session="s1", message=None, **fields):
    return {
        "type": kind,
        "uuid": f"u{second}",
        "parentUuid": None,
        "sessionId": session,
        "timestamp": iso(second),
        "message": {"role": kind, "content": content, **(message or {})},
        **fields,
    }


def claude_reply(second, id, content="ok", tokens=(100, 10), **fields):
    usage = dict(zip(("input_tokens", "output_tokens", "cache_read_input_tokens"), tokens))
    blocks = [{"type": "text", "text": content} if isinstance(content, str) else content]
    return claude(
        "assistant", second, blocks, message={"id": id, "model": "claude-sonnet-4-5", "usage": usage}, **fields
    )


def tool_use(id, name="Bash", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def claude_result(second, id, content="done", is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}
    return claude("user", second, [block], **fields)


def codex(second, envelope, **payload):
    return {"timestamp": iso(second), "type": envelope, "payload": payload}


def codex_item(second, type, **fields):
    return codex(second, "response_item", type=type, **fields)


def codex_tokens(second, total, last):
    keys = ("input_tokens", "cached_input_tokens", "output_tokens")
    info = {"total_token_usage": dict(zip(keys, total)), "last_token_usage": dict(zip(keys, last))}
    return codex(second, "event_msg", type="token_count", info=info)


def codex_turn(second, turn, total, last, pace=1):
    return [
        codex(second, "turn_context", turn_id=turn, model="gpt-5"),
        codex_item(second, "message", role="user", content=[{"type": "input_text", "text": "go on"}]),
        codex_item(second + pace, "message", role="assistant", content=[{"type": "output_text", "text": "ok"}]),
        codex_tokens(second + pace, total, last),
    ]


def span(id, parent, attributes, start=0, end=1, **fields):
    wrapped = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in attributes.items()
    ]
    return {
        "traceId": "ab" * 16,
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {id}",
        "startTimeUnixNano": str((NOON + start) * 10**9),
        "endTimeUnixNano": str((NOON + end) * 10**9),
        "attributes": wrapped,
        **fields,
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def genai(operation, tokens=None, **more):
    usage = {} if tokens is None else {"gen_ai.usage.input_tokens": tokens}
    return {"gen_ai.operation.name": operation, **usage, **{f"gen_ai.{key}.name": name for key, name in more.items()}}


def chat_call(id, name="run", **arguments):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def chat_result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def hermes_session(id, second, messages, **columns):
    """`messages` are (second, message)."""
    return {
        "id": id,
        "source": "cli",
        "model": "hermes-4",
        "model_config": None,
        "parent_session_id": None,
        "started_at": NOON + second,
        "end_reason": None,
        "tool_call_count": 0,
        "input_tokens": 0,
        "output_tokens": 0,
        "estimated_cost_usd": None,
        "messages": [message | {"timestamp": NOON + at} for at, message in messages],
        **columns,
    }


def agents_span(id, parent, error=None, **data):
    times = {"started_at": iso(0), "ended_at": iso(2)}
    ids = {"id": id, "trace_id": "t", "parent_id": parent}
    return {"object": "trace.span", **ids, **times, "span_data": data, "error": error}


def console_span(id, attributes, status="UNSET"):
    context = {"trace_id": "0x" + "ab" * 16, "span_id": f"0x{id:016x}"}
    times = {"start_time": iso(0), "end_time": iso(2)}
    return {"name": "span", "context": context, **times, "status": {"status_code": status}, "attributes": attributes}


def eliot(second, level, **fields):
    return {"task_uuid": "t", "task_level": level, "timestamp": NOON + second, **fields}


def pi(second, **message):
    return {"type": "message", "id": f"e{second}", "timestamp": iso(second), "message": message}


_OPENAI_USAGE = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}}
_OTEL_USAGE = genai("chat", 1000) | {"gen_ai.usage.output_tokens": 10, "gen_ai.usage.cache_read.input_tokens": 900}
_GEMINI_REPLY = {
    "id": "g2",
    "type": "gemini",
    "timestamp": iso(1),
    "model": "gemini-2.5-pro",
    "tokens": {"input": 1000, "cached": 900, "output": 4, "thoughts": 6},
}
_GEMINI_CALL = {
    "id": "c",
    "name": "run",
    "args": {"x": 1},
    "status": "error",
    "timestamp": iso(3),
    "result": [{"functionResponse": {"response": {"error": "boom"}}}],
}

# One run as each tool would write it. A response takes 100 new and 900 cached tokens and gives 10. It calls the
# tool `run` with {"x": 1}, which fails with "boom" after two seconds.
SAME_RUN = {
    "claude-code": [
        {"type": "file-history-snapshot", "messageId": "u0"},
        claude("user", 0, "go"),
        claude_reply(1, "m1", tool_use("c", "run", x=1), (100, 10, 900)),
        claude_result(3, "c", [{"type": "text", "text": "boom"}], is_error=True, toolUseResult="Error: boom"),
    ],
    "codex": [
        codex(0, "session_meta", id="s1"),
        codex(0, "turn_context", model="gpt-5"),
        codex_item(1, "function_call", name="run", arguments='{"x": 1}', call_id="c"),
        codex_tokens(1, (1000, 900, 10), (1000, 900, 10)),
        codex_item(3, "function_call_output", call_id="c", output="Exit code: 2\nOutput:\nboom"),
        codex_tokens(3, (1000, 900, 10), (1000, 900, 10)),
    ],
    "gemini": [
        {"sessionId": "s1", "projectHash": "p"},
        {"$set": {"messages": [{"id": "g1", "type": "user", "timestamp": iso(0), "content": [{"text": "go"}]}]}},
        _GEMINI_REPLY,
        _GEMINI_REPLY | {"toolCalls": [_GEMINI_CALL]},
        {"$patch": {"id": "g2", "toolCalls": [{"id": "c", "description": "runs"}]}},
        {"$rewindTo": "g2"},
    ],
    "pi": [
        {"type": "session", "id": "s1", "timestamp": iso(0), "cwd": "/shop"},
        pi(
            1,
            role="assistant",
            model="gpt-5",
            timestamp=NOON * 1000,
            content=[{"type": "toolCall", "id": "c", "name": "run", "arguments": {"x": 1}}],
            usage={"input": 100, "output": 10, "cacheRead": 900, "cost": {"total": 0.5}},
        ),
        pi(3, role="toolResult", toolCallId="c", isError=True, content=[{"type": "text", "text": "boom"}]),
    ],
    "hermes": [
        hermes_session(
            "s1",
            0,
            [(1, chat_call("c", x=1)), (3, chat_result("c", '{"output": "boom", "exit_code": 1, "error": null}'))],
            input_tokens=100,
            output_tokens=10,
            cache_read_tokens=900,
        )
    ],
    "otlp": [
        otlp(span(2, 1, _OTEL_USAGE)),
        otlp(
            span(
                3,
                1,
                genai("execute_tool", tool="run") | {"gen_ai.tool.call.arguments": '{"x": 1}'},
                1,
                3,
                status={"code": 2, "message": "boom"},
            ),
            span(1, None, _OTEL_USAGE | genai("invoke_agent"), 0, 3),
        ),
    ],
    "otel-console": [
        console_span(1, _OTEL_USAGE),
        console_span(2, {"openinference.span.kind": "TOOL", "tool.name": "run", "input.value": '{"x": 1}'}, "ERROR")
        | {"events": [{"name": "exception", "attributes": {"exception.message": "boom"}}]},
    ],
    "openai-agents": [
        {"object": "trace", "id": "t", "workflow_name": "shop"},
        agents_span("g", "turn", type="generation", model="gpt-5", usage=_OPENAI_USAGE),
        agents_span("f", "turn", {"message": "boom"}, type="function", name="run", input='{"x": 1}'),
        agents_span("turn", None, type="custom", name="turn", data={"sdk_span_type": "turn", "usage": _OPENAI_USAGE}),
    ],
    "swe-agent": [
        {
            "trajectory_format": "mini-swe-agent-1.1",
            "info": {"exit_status": "Submitted", "model_stats": {"instance_cost": 0.5}},
            "messages": [
                chat_call("c", x=1) | {"extra": {"timestamp": NOON, "cost": 0.5, "response": {"usage": _OPENAI_USAGE}}},
                chat_result("c", "boom") | {"extra": {"timestamp": NOON + 2, "returncode": 1, "raw_output": "boom"}},
            ],
        }
    ],
    "openai-chat": [
        claude_reply(1, "m1", tool_use("c", "run", x=1), (100, 10, 900))["message"] | {"timestamp": iso(1)},
        claude_result(3, "c", "boom", is_error=True)["message"] | {"timestamp": iso(3)},
    ],
    "eliot": [
        eliot(0, [1, 1], action_type="ask", action_status="started", model="gpt-5"),
        eliot(1, [1, 2], action_type="ask", action_status="succeeded", usage=_OPENAI_USAGE),
        eliot(1, [2, 1], action_type="act", action_status="started", tool="run", args={"x": 1}),
        eliot(3, [2, 2], action_type="act", action_status="failed", exception="builtins.OSError", reason="boom"),
    ],
}

OTHERS = {
    "atif": [
        {
            "schema_version": "ATIF-v1.7",
            "session_id": "s1",
            "agent": {"name": "main", "model_name": "gpt-5"},
            "steps": [
                {"source": "agent", "message": "earlier", "is_copied_context": True, "metrics": {"prompt_tokens": 7}},
                {
                    "source": "agent",
                    "message": "asking",
                    "tool_calls": [{"tool_call_id": "c", "function_name": "delegate", "arguments": {}}],
                    "observation": {
                        "results": [{"source_call_id": "c", "subagent_trajectory_ref": [{"trajectory_id": "t2"}]}]
                    },
                    "metrics": {"prompt_tokens": 1000, "cached_tokens": 900, "completion_tokens": 10, "cost_usd": 0.5},
                },
            ],
            "final_metrics": {"total_prompt_tokens": 5000},
            "subagent_trajectories": [
                {"trajectory_id": "t2", "agent": {"name": "scout"}, "steps": [{"source": "agent", "message": "found"}]}
            ],
        }
    ],
    "agenttrace": [
        {
            "name": "research",
            "latencyMs": 80,
            "totalCostUsd": 0.5,
            "totalUsage": {"input": 100},
            "steps": [
                {"name": "ask", "model": "gpt-5", "latencyMs": 50, "usage": {"input": 100}, "costUsd": 0.5},
                {"name": "ask", "model": "hermes-3", "latencyMs": 5, "usage": {"input": 1}, "costUsd": 0},
                {"name": "save", "latencyMs": None, "error": {"name": "RangeError", "message": "disk full"}},
            ],
        }
    ],
    "agentsnap": [
        {
            "model": "mock",
            "fingerprint": {"agentsnap": "0.1.2"},
            "tools": [{"name": "search", "args": {"q": "x"}}, {"name": "fetch", "error": {"message": "timed out"}}],
        }
    ],
    "steps": [
        {
            "name": "job",
            "usd": 0.75,
            "latency_ms": 30,
            "steps": [{"name": "plan", "usd": 0.25}, {"name": "work", "steps": [{"tool": "fetch", "usd": 0.5}]}],
        }
    ],
    "loguru": [
        {
            "text": "fetch failed\n",
            "record": {
                "time": {"timestamp": NOON + 0.5},
                "level": {"name": "ERROR", "no": 40},
                "message": "fetch failed",
                "exception": {"type": "TimeoutError", "value": "too slow"},
                "extra": {"tool": "fetch", "time": 0.84},
            },
        }
    ],
}
