"""A small agent on plain httpx, for the tests and the programs that they start."""

import json
import os

import httpx


def client(**options):
    return httpx.Client(verify=False, **options)  # loading certificates takes longer than a test


def body(messages, **settings):
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return {"model": "gpt-4o", "messages": messages, **settings}


def post(messages, **settings):
    with client() as http:
        return http.post(os.environ["URL"], json=body(messages, **settings))


def ask(messages, **settings):
    """The model's message."""
    response = post(messages, **settings)
    if response.is_error:
        raise RuntimeError(response.json()["error"]["message"])
    return response.json()["choices"][0]["message"]


def agent(task, tools=None, system=None):
    """Run tools until the model answers in words."""
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": task}]
    while calls := (said := ask(messages)).get("tool_calls"):
        messages.append(said)
        for call in calls:
            tool = (tools or {}).get(call["function"]["name"], lambda **_: "done")
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return said["content"]
