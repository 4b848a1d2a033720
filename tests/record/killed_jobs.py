"""Runs seeded jobs unbroken, and again with kills and resumes. Prints a line of JSON for each.

python killed_jobs.py FOLDER SEEDS
"""

import asyncio
import dataclasses
import datetime
import functools
import hashlib
import json
import os
import random
import signal
import sqlite3
import sys
import traceback
import warnings
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from xml.etree.ElementTree import fromstring

import anthropic
import httpx2
import openai
import pydantic

import runlane

STEPS = 6


class World:
    """Keeps a job's effects in a file, and kills the process just before one of them."""

    def __init__(self, path, effects_before_kill):
        self._path, self._left = path, effects_before_kill

    def effect(self, *what):
        if self._left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        self._left -= 1
        with self._path.open("a") as file:
            print(*what, file=file)
        return f"did {what}"


def effect(*what):
    return world.effect(*what)


def model(request):
    """A model's API. Each reply depends on every byte of the request, so a null too many changes all that follows."""
    asked, mark = json.loads(request.content), hashlib.sha256(request.content).hexdigest()[:12]
    effect("billed", mark)
    head = {"id": mark, "model": "m", "brand_new_field": [mark]}
    if request.url.path.endswith("/completions"):
        call = {"index": 0, "id": f"call_{mark}", "type": "function", "function": {"name": "f", "arguments": "{}"}}
        message = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "delta" if asked.get("stream") else "message": message, "finish_reason": "tool_calls"}
        reply = {**head, "created": 1, "object": "chat.completion", "choices": [choice]}
        events = [{**reply, "object": "chat.completion.chunk"}]
    else:
        block = {"type": "tool_use", "id": f"toolu_{mark}", "name": "f", "input": {}}
        usage = {"input_tokens": 3, "output_tokens": 2}
        reply = {**head, "type": "message", "role": "assistant", "content": [block], "usage": usage}
        events = [
            {"type": "message_start", "message": {**reply, "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_stop"},
        ]
    headers = {"x-request-id": mark, "request-id": mark}
    if not asked.get("stream"):
        return httpx2.Response(200, json=reply, headers=headers)
    text = "".join(f"event: {one.get('type', 'chunk')}\ndata: {json.dumps(one)}\n\n" for one in events)
    return httpx2.Response(200, text=text, headers={**headers, "content-type": "text/event-stream"})


def client_of(kind, http=httpx2.Client):
    return kind(api_key="dummy", base_url="http://127.0.0.1", http_client=http(transport=httpx2.MockTransport(model)))


def data(chance, depth=0):
    leaves = [None, True, 2, 2.0, "a", "é\n" * 20, b"\xff", float("inf"), Decimal("1.10"), datetime.date(2026, 5, 1)]
    if depth > 1 or chance.random() < 0.4:
        return chance.choice(leaves)
    items = [data(chance, depth + 1) for _ in range(chance.randrange(3))]
    return chance.choice([items, tuple(items), dict(enumerate(items)), dict(zip("ab", items)), set(map(repr, items))])


def plain_data(log, chance):
    work = log.step("work")(lambda value: (effect(shown(value)), value))
    return [work(data(chance)) for _ in range(STEPS)]


def openai_replies(log, chance):
    client = client_of(openai.OpenAI)

    def streamed(**request):
        with client.chat.completions.stream(**request) as stream:
            return stream.get_final_completion()

    def with_client(client, **request):
        return client.chat.completions.create(**request)

    ways = [
        log.step("chat")(client.chat.completions.create),
        log.step("chat")(streamed),
        functools.partial(log.step("chat")(with_client), client),
    ]
    run_tool = log.step("tool")(lambda call: {"role": "tool", "tool_call_id": call.id, "content": effect(call.id)})
    messages, replies = [{"role": "user", "content": "Hi"}], []
    for _ in range(STEPS // 2):
        replies.append(chance.choice(ways)(model="m", messages=messages))
        message = replies[-1].choices[0].message
        messages += [chance.choice([message, message.to_dict()]), run_tool(message.tool_calls[0])]
    return replies


def anthropic_replies(log, chance):
    client, async_client = client_of(anthropic.Anthropic), client_of(anthropic.AsyncAnthropic, httpx2.AsyncClient)

    @log.step("stream")
    def streamed(client, **request):
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    @log.step("events")
    def events(**request):
        yield from client.messages.create(stream=True, **request)

    create_async = log.step("chat")(async_client.messages.create)
    ways = [
        log.step("chat")(client.messages.create),
        functools.partial(streamed, client),
        lambda **request: asyncio.run(create_async(**request)),
        lambda **request: list(events(**request))[:1].pop().message,
    ]
    messages, replies = [{"role": "user", "content": "Hi"}], []
    for _ in range(STEPS):
        replies.append(chance.choice(ways)(model="m", max_tokens=9, messages=messages))
        messages += [{"role": "assistant", "content": replies[-1].content}, {"role": "user", "content": replies[-1].id}]
    return replies


def closures(log, chance):
    results = []
    for user in chance.choices(["alice", "bob", "carol"], k=STEPS):
        inbox = log.step("inbox")(lambda: effect("mail", user))  # noqa: B023
        apply = log.step("apply")(lambda function: effect(function()))
        results.append(inbox() if chance.random() < 0.5 else apply(lambda: user))  # noqa: B023
    return results


def methods(log, chance, changes_self=False):
    class Agent:
        def __init__(self):
            self.model, self.calls = "small", 0

        @log.step("ask")
        def ask(self, question):
            self.calls += changes_self and question == "b"
            return effect(self.model, self.calls, question)

    agents, results = [Agent(), Agent()], []
    for _ in range(STEPS):
        agent = chance.choice(agents)
        agent.model = chance.choice(["small", "large"])
        results.append(agent.ask(chance.choice("ab")))
    return results, [agent.calls for agent in agents]


def mutated_arguments(log, chance):
    @log.step("turn")
    def turn(messages, appends):
        messages += [effect(len(messages))] if appends else effect("read") and []

    messages = []
    for _ in range(STEPS):
        turn(messages, chance.random() < 0.4)
    return messages


@dataclasses.dataclass
class Customer:
    name: str


class Order:
    def __init__(self, name):
        self._customer = Customer(name)


def objects(log, chance, is_opaque=False):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    readable = [
        (Order, lambda order: order._customer.name),
        (lambda name: database.execute("select ? as name", [name]).fetchone(), lambda row: row[0]),
        (lambda name: fromstring(f"<a>{name}</a>"), lambda node: node.text),
    ]
    opaque = [
        (lambda name: iter([name]), next),
        (lambda name: database.execute("select ?", [name]), lambda c: c.fetchone()[0]),
    ]
    pay, results = log.step("pay")(lambda item, read: effect(read(item))), []
    for name in chance.choices(["alice", "bob"], k=STEPS):
        make, read = chance.choice(readable + opaque * is_opaque)
        results.append(pay(make(name), read))
    return results


JOBS = {
    "plain data": plain_data,
    "openai replies": openai_replies,
    "anthropic replies": anthropic_replies,
    "closures": closures,
    "methods": methods,
    "objects": objects,
    "methods that change self": functools.partial(methods, changes_self=True),
    "mutated arguments": mutated_arguments,
    "opaque arguments": functools.partial(objects, is_opaque=True),
}


def shown(value):
    """A value as text, with every type, and with all that pydantic keeps."""
    if isinstance(value, pydantic.BaseModel):
        return f"{type(value)}{shown(value.__getstate__())}"
    if isinstance(value, dict):
        return f"{type(value)}{[(key, shown(item)) for key, item in value.items()]}"
    if isinstance(value, (list, tuple, set)):
        return f"{type(value)}{(sorted if type(value) is set else list)(map(shown, value))}"
    return repr(value)


def attempt(job, seed, folder, effects_before_kill=-1):
    """Run a job in a process of its own. Gives its result, "ResumeError", or None if it was killed."""
    global world
    folder.mkdir(parents=True, exist_ok=True)
    if not (child := os.fork()):
        world = World(folder / "effects", effects_before_kill)
        try:
            with runlane.StepLogger(folder / "job.jsonl", resume=True) as log, log.step("job"):
                result = shown(job(log, random.Random(seed)))
        except runlane.ResumeError:
            result = "ResumeError"
        except BaseException:
            result = traceback.format_exc() + str(folder)
        (folder / "result").write_text(result)
        os._exit(0)
    return None if os.waitpid(child, 0)[1] else (folder / "result").read_text()


def main(folder, seeds):
    warnings.simplefilter("ignore")
    # The SDKs load much on first use. That is done once here, with nothing recorded, and not in every attempt.
    global world
    world, unlogged = World(folder / "warm-up", -1), SimpleNamespace(step=lambda name: lambda function: function)
    for job in (openai_replies, anthropic_replies):
        for seed in range(3):
            job(unlogged, random.Random(seed))
    for kind, job in JOBS.items():
        for seed in range(seeds):
            whole, broken = folder / f"{kind} {seed} whole", folder / f"{kind} {seed} broken"
            expected, chance = attempt(job, seed, whole), random.Random(f"{kind} {seed}")
            first = chance.randrange(1, STEPS)
            assert attempt(job, seed, broken, first) is None, expected
            result = attempt(job, seed, broken, chance.randrange(STEPS)) or attempt(job, seed, broken)
            effects = [(one / "effects").read_text().splitlines() for one in (whole, broken)]
            print(
                json.dumps({"kind": kind, "seed": seed, "results": [expected, result], "effects": effects}), flush=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
