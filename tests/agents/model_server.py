"""A scripted model server with OpenAI's, Anthropic's and Gemini's APIs, on 127.0.0.1 only. Standard library only.

The scenario is the first part of the path: http://127.0.0.1:PORT/<scenario>/v1/chat/completions
(also /v1/responses, /v1/messages and /v1beta/models/MODEL:generateContent).
A reply depends only on the request, so runs repeat exactly.
`start()` runs it in a thread; `Server.billed` is the ground truth for every request that it answered.

python model_server.py SCENARIO COMMAND...    runs COMMAND against it, and prints what was billed
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTEXT_LIMIT = 60_000


def script(scenario, turn, tools, text):
    """Return (text, tool, arguments, cut) for this turn. `turn` counts the tool results so far."""

    def call(name, **args):
        return None, name, json.dumps(args), False

    def say(words, cut=False):
        return words, None, None, cut

    if scenario == "team":  # a supervisor that hands over, and workers that use one tool each
        handoffs = [t for t in tools if t.startswith("transfer_to_")]
        if handoffs:
            return call(handoffs[0])
        if "ask_researcher" in tools:
            steps = [call("ask_researcher", task="find order 977"), call("ask_biller", task="refund order 977")]
            return steps[turn] if turn < 2 else say("Order 977 was refunded.")
        if "search" in tools and "FOUND" not in text:
            return call("search", query="order 977")
        if "refund" in tools and "REFUNDED" not in text:
            return call("refund", order=977)
        return say("Done with my part.")
    if scenario == "cut":
        return call("search", query="order 977") if turn == 0 else say("The refund for order 977 is", cut=True)
    if scenario == "badjson" and turn == 1:
        return None, "refund", '{"order": 977, "reason": "damag', True
    if scenario == "loop":
        return call("search", query=f"order 977 refund status (try {turn})")
    if scenario == "sameloop":
        return call("search", query="order 977")
    if scenario == "long":
        return call("search", query=f"chapter {turn}") if turn < 150 else say("Read it all.")
    if scenario in ("overflow", "cache", "cachemiss"):
        return call("search", query=f"page {turn}") if turn < 12 else say("Read it all.")
    steps = [call("search", query="order 977"), call("refund", order=977)]
    return steps[turn] if turn < 2 else say("Order 977 was refunded.")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, status, body, kind="application/json", headers=()):
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in [("content-type", kind), ("content-length", str(len(data))), *headers]:
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(data)

    def events(self, events, named):
        lines = [(f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        self.send(200, "".join(lines) + ("" if named else "data: [DONE]\n\n"), "text/event-stream")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        scenario, api = self.path.split("/")[1], self.path.split("?")[0].rsplit("/", 1)[1]
        if "contents" in request:
            model, _, method = api.partition(":")
            declared = [each for tool in request.get("tools", []) for each in tool["functionDeclarations"]]
            api, request = "gemini", request | {"model": model, "stream": "stream" in method, "tools": declared}
        text = json.dumps(request.get("messages") or request.get("input") or request.get("contents"))
        results = ('"role": "tool"', '"tool_result"', '"function_call_output"', '"functionResponse"')
        turn = sum(map(text.count, results))
        tools = [t.get("name") or t["function"]["name"] for t in request.get("tools") or []]
        self.server.requests += 1
        if (scenario == "dead429" and turn) or (scenario == "storm" and self.server.requests % 5):
            error = {"type": "rate_limit_error", "message": "Rate limit reached: 30000 tokens per minute"}
            self.send(429, {"error": error}, headers=[("retry-after-ms", "250")])
            return
        prompt = 10_000 + 500 * turn
        if scenario == "overflow":
            prompt = 10_000 + 9_000 * turn
            if prompt > CONTEXT_LIMIT:
                message = f"This model's maximum context length is {CONTEXT_LIMIT} tokens; you sent {prompt}."
                self.send(400, {"error": {"message": message, "code": "context_length_exceeded"}})
                return
        if scenario == "long":
            prompt = 8_000 + len(text) // 4
        if scenario == "slow":
            time.sleep(0.5)
        cached = 8_000 if turn and not (scenario == "cachemiss" and turn >= 4) else 0
        written = 8_000 if api == "messages" and not cached else 0
        bill = {
            "model": request["model"],
            "input": prompt - cached - written,
            "cache_read": cached,
            "cache_write": written,
            "output": 200,
        }
        self.server.billed.append(bill)
        getattr(self, "answer_" + api)(request, bill, *script(scenario, turn, tools, text))

    def answer_completions(self, request, bill, words, tool, args, cut):
        prompt = bill["input"] + bill["cache_read"]
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": 200,
            "total_tokens": prompt + 200,
            "prompt_tokens_details": {"cached_tokens": bill["cache_read"]},
        }
        message = {"role": "assistant", "content": words}
        if tool:
            message["tool_calls"] = [
                {"id": new_id("call"), "type": "function", "function": {"name": tool, "arguments": args}}
            ]
        finish = "length" if cut else "tool_calls" if tool else "stop"
        head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": request["model"]}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self.send(200, {**head, "object": "chat.completion", "choices": [choice], "usage": usage})
            return
        head["object"] = "chat.completion.chunk"
        for each in message.get("tool_calls", []):
            each["index"] = 0
        chunks = [
            {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        ]
        if (request.get("stream_options") or {}).get("include_usage"):
            chunks.append({**head, "choices": [], "usage": usage})
        self.events(chunks, named=False)

    def answer_responses(self, request, bill, words, tool, args, cut):
        prompt = bill["input"] + bill["cache_read"]
        item = (
            {"type": "function_call", "call_id": new_id("call"), "name": tool, "arguments": args}
            if tool
            else {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": words, "annotations": []}],
            }
        )
        self.send_response_object(
            request,
            {
                "id": new_id("resp"),
                "object": "response",
                "created_at": int(time.time()),
                "model": request["model"],
                "status": "incomplete" if cut else "completed",
                "parallel_tool_calls": True,
                "tool_choice": "auto",
                "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
                "tools": request.get("tools", []),
                "instructions": request.get("instructions"),
                "output": [{**item, "id": new_id("item"), "status": "completed"}],
                "usage": {
                    "input_tokens": prompt,
                    "output_tokens": 200,
                    "total_tokens": prompt + 200,
                    "input_tokens_details": {"cached_tokens": bill["cache_read"], "cache_write_tokens": 0},
                    "output_tokens_details": {"reasoning_tokens": 0},
                },
            },
        )

    def send_response_object(self, request, response):
        if not request.get("stream"):
            self.send(200, response)
            return
        [item] = response["output"]
        at = {"output_index": 0, "item_id": item["id"]}
        if item["type"] == "function_call":
            empty = {"arguments": ""}
            deltas = [{"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}]
        else:
            [part], empty, at = item["content"], {"content": []}, at | {"content_index": 0}
            deltas = [
                {"type": "response.content_part.added", **at, "part": part | {"text": ""}},
                {"type": "response.output_text.delta", **at, "delta": part["text"], "logprobs": []},
            ]
        events = [
            {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}},
            {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
            *deltas,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": f"response.{response['status']}", "response": response},
        ]
        self.events([event | {"sequence_number": number} for number, event in enumerate(events)], named=True)

    def answer_gemini(self, request, bill, words, tool, args, cut):
        prompt = bill["input"] + bill["cache_read"]
        usage = {"promptTokenCount": prompt, "cachedContentTokenCount": bill["cache_read"], "candidatesTokenCount": 200}
        part = {"functionCall": {"name": tool, "args": {} if cut else json.loads(args)}} if tool else {"text": words}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "MAX_TOKENS" if cut else "STOP"}
        body = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request["model"]}
        body["responseId"] = new_id("gemini")
        if request["stream"]:
            self.send(200, f"data: {json.dumps(body)}\r\n\r\n", "text/event-stream")
        else:
            self.send(200, body)

    def answer_messages(self, request, bill, words, tool, args, cut):
        usage = {
            "input_tokens": bill["input"],
            "output_tokens": 200,
            "cache_read_input_tokens": bill["cache_read"],
            "cache_creation_input_tokens": bill["cache_write"],
        }
        block = (
            {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {} if cut else json.loads(args)}
            if tool
            else {"type": "text", "text": words}
        )
        stop = "max_tokens" if cut else "tool_use" if tool else "end_turn"
        head = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "stop_sequence": None,
        }
        if not request.get("stream"):
            self.send(200, {**head, "content": [block], "stop_reason": stop, "usage": usage})
            return
        delta = {"type": "input_json_delta", "partial_json": args} if tool else {"type": "text_delta", "text": words}
        self.events(
            [
                {
                    "type": "message_start",
                    "message": {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}},
                },
                {
                    "type": "content_block_start",
                    "index": 0,
                    "content_block": {**block, **({"input": {}} if tool else {"text": ""})},
                },
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {
                    "type": "message_delta",
                    "delta": {"stop_reason": stop, "stop_sequence": None},
                    "usage": {"output_tokens": 200},
                },
                {"type": "message_stop"},
            ],
            named=True,
        )


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"  # new on every call, as a real provider's are


class Server(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.requests, self.billed = 0, []

    def url(self, scenario):
        return f"http://127.0.0.1:{self.server_port}/{scenario}"

    def truth(self):
        keys = ("input", "cache_read", "cache_write", "output")
        return {
            "requests": self.requests,
            "answered": len(self.billed),
            **{key: sum(bill[key] for bill in self.billed) for key in keys},
        }


def start():
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def environment(server, scenario):
    """This process's environment, with every SDK pointed at `server`, dummy keys, and remote tracing off."""
    theirs = ("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_", "GEMINI_", "GOOGLE_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {
        "OPENAI_API_KEY": "dummy-key",
        "OPENAI_BASE_URL": server.url(scenario) + "/v1",
        "ANTHROPIC_API_KEY": "dummy-key",
        "ANTHROPIC_BASE_URL": server.url(scenario),
        "GEMINI_API_KEY": "dummy-key",
        "GOOGLE_GEMINI_BASE_URL": server.url(scenario),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "NO_PROXY": "127.0.0.1",
    }


if __name__ == "__main__":
    served = start()
    status = subprocess.call(sys.argv[2:], env=environment(served, sys.argv[1]))
    print("billed", json.dumps(served.truth()), file=sys.stderr)
    sys.exit(status)
