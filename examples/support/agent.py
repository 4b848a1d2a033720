"""A support agent that knows nothing of runlane. With CRASH=1 it dies inside `refund`, as of an out-of-memory kill."""

import json
import os
import signal

import httpx
import scripted_model

TASK = os.environ.get("TASK", "Refund order 977.")


def search(query: str) -> str:
    return "Order 977: 25.00 USD, arrived damaged."


def refund(order: int) -> str:
    if os.environ.get("CRASH"):
        os.kill(os.getpid(), signal.SIGKILL)
    return f"Refunded order {order}."


TOOLS = {"search": search, "refund": refund}
offered = [{"type": "function", "function": {"name": name}} for name in TOOLS]
messages = [{"role": "user", "content": TASK}]

with httpx.Client(base_url="http://model.invalid/v1", transport=httpx.MockTransport(scripted_model.answer)) as client:
    while True:
        reply = client.post("/chat/completions", json={"model": "gpt-4o", "messages": messages, "tools": offered})
        if reply.is_error:
            raise RuntimeError(reply.json()["error"]["message"])
        messages.append(message := reply.json()["choices"][0]["message"])
        if "tool_calls" not in message:
            break
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(message["content"])
