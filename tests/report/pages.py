"""A small run to draw, and a way to read what a page embeds."""

import base64
import json
import re
import zlib
from html import unescape

START = 1779638601
_PACK = re.compile(r'<script type="application/octet-stream" data-name="([^"]*)">(.*?)</script>')


def step(name, start, seconds, id=None, parent=None, **fields):
    row = {"name": name, "started_at": START + start, "duration_ms": seconds * 1000, "run_id": "r"}
    return row | {"span_id": id, "parent_span_id": parent} | fields


BOSS = [
    step("plan", 0, 1, "plan", "job", model="m1", cost_usd=0.25, input_tokens=1200, output_tokens=30,
         input=[{"role": "user", "content": 'Line one\nsay "hello"'}],
         output='{"next": ["search"], "id": 9007199254740993}'),
    step("job", 0, 10, "job", error="WorkerDied: no result"),
]  # fmt: skip
WORKER = [
    step("search", 1, 2, "s1", "work", args={"query": "otters"}, cost_usd=0.5),
    step("search", 1.5, 2.5, "s2", "work", args={"query": "beavers"}, output="a dam", cost_usd=0.25),
    step("buy", 4, 1, "buy", "work", status="denied", usd=7, error="over budget"),
    step("run_sql", 5, 4, "sql", "work", status="interrupted", sql="SELECT 1"),
    step("work", 1, 8, "work", "job", status="interrupted"),
]


def named_packs(html):
    found = _PACK.findall(html)
    assert found
    return {unescape(name): json.loads(zlib.decompress(base64.b64decode(each))) for name, each in found}


def packs(html):
    return list(named_packs(html).values())


def everything_in(html):
    """The page and what its packs say. Their base64 is left out, as any short word turns up in that by chance."""
    return _PACK.sub(r"\1", html) + json.dumps(packs(html), ensure_ascii=False)


def steps_in(html):
    return steps_in_packs(named_packs(html))


def steps_in_packs(held):
    """Each step as a dict of its columns and content. Steps and lanes are numbered on from one run to the next."""
    steps, lanes = [], 0
    for name in filter(re.compile(r"run/\w+").fullmatch, held):
        own = _steps_of(held[name], [pack for each, pack in held.items() if each.startswith(f"{name}/steps/")])
        for each in own:
            each["lane"] += lanes
            each["parent"] += len(steps) * (each["parent"] >= 0)
        steps, lanes = steps + own, lanes + len(held[name]["lanes"])
    return steps


def _steps_of(data, chunks):
    numbers = ("parent", "lane", "track", "start", "end", "line")
    columns = {
        name: column if name in numbers else [data["words"][at] for at in column]
        for name, column in data["steps"].items()
    }
    contents = iter([content for chunk in chunks for content in chunk.get("contents", ())])
    return [dict(zip(columns, values), content=next(contents, None)) for values in zip(*columns.values())]
