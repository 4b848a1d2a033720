"""Stands in for OpenAI's API, with no network or key. It says so whenever it is asked, as a real one would bill."""

import json
import uuid

import httpx

CALLS = [("search", {"query": "order 977"}), ("refund", {"order": 977})]


def answer(request: httpx.Request) -> httpx.Response:
    turn = sum(message["role"] == "tool" for message in json.loads(request.content)["messages"])
    print(f"(the model is asked for turn {turn + 1})", flush=True)
    message = {"role": "assistant", "content": "Order 977 was refunded."}
    if turn < len(CALLS):
        function = {"name": CALLS[turn][0], "arguments": json.dumps(CALLS[turn][1])}
        call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": 4000 + 400 * turn, "completion_tokens": 100}
    body = {"id": f"chatcmpl-{uuid.uuid4().hex}", "model": "gpt-4o", "choices": [choice], "usage": usage}
    return httpx.Response(200, json=body)
