"""The one policy for what is made for sharing."""

import json
import pickle
import random
from urllib.parse import quote, quote_plus

import pytest

import runlane
from runlane.run.sharing import Sharing

STRONG = "madeupvalue77"


def sharing_of(*paths):
    return Sharing(runlane.load(*paths).query.inputs)


def raw_rows(trace):
    pytest.importorskip("pyarrow")
    return list(map(json.loads, trace.to_arrow()["raw"].to_pylist()))


@pytest.mark.parametrize("secret", [STRONG, "swordfish", 'qu"o\\te é1'])
def test_a_secret_from_a_row_that_is_not_selected_is_masked_in_another_file(write_log, secret):
    first = write_log("a.jsonl", [{"ts": 1, "tool": "job", "error": f"rejected {secret}.", "output": [secret]}])
    second = write_log("b.jsonl", [{"ts": 2, "tool": "login", "args": {"password": secret}}])

    [row] = raw_rows(runlane.load(first, second).filter(tool="job"))

    assert row == {"ts": 1, "tool": "job", "error": "rejected [masked].", "output": ["[masked]"]}


@pytest.mark.parametrize(
    "spell",
    [quote, quote_plus, repr, lambda text: repr(text.encode()), lambda text: json.dumps(json.dumps(text))],
    ids=["path", "form", "repr", "bytes", "JSON in JSON"],
)
def test_a_repeat_is_masked_however_it_is_escaped(write_log, spell):
    secret = 'made "up"/é&77'
    log = write_log("a.jsonl", [{"ts": 1, "password": secret}, {"ts": 2, "msg": spell(secret)}])

    assert raw_rows(runlane.load(log))[1]["msg"].strip("b'\"\\") == "[masked]"


def test_a_map_of_tokens_is_not_taken_for_a_count(write_log):
    log = write_log("a.jsonl", [{"ts": 1, "tool": "t", "api_tokens": {"github": "Zq81fake"}}])

    assert raw_rows(runlane.load(log))[0]["api_tokens"] == {"github": "[masked]"}


def test_a_weak_password_is_masked_as_a_key_unless_readers_go_by_that_key(write_log):
    rows = [{"ts": 1, "password": password} for password in ("hunter2", "swordfish", "output")]
    log = write_log("a.jsonl", [*rows, {"ts": 2, "args": {"hunter2": 1}, "output": {"swordfish": 2}}])

    assert raw_rows(runlane.load(log))[-1] == {"ts": 2, "args": {"[masked]": 1}, "output": {"[masked]": 2}}


def test_names_and_values_are_masked_alike_in_a_worker(write_log):
    log = write_log("a.jsonl", [{"ts": 1, "args": {"api_key": STRONG, "password": "swordfish"}}])

    sharing = pickle.loads(pickle.dumps(sharing_of(log)))

    assert sharing.name(f"job-{STRONG}") == "job-[masked]"
    assert sharing.name("swordfish") == "swordfish"
    assert sharing.value([f"x{STRONG}y", "a swordfish", "swordfishes"]) == ["x[masked]y", "a [masked]", "swordfishes"]


@pytest.mark.parametrize("password", ["postgres", "swordfish", "agent007", "12345678"])
def test_a_weak_password_rewrites_no_id_or_name(write_log, password):
    named = {"ts": 2, **dict.fromkeys(("tool", "name", "model", "span_id", "run_id", "lane", "call_id"), password)}
    log = write_log(f"{password}.jsonl", [{"ts": 1, "password": password}, named])

    assert raw_rows(runlane.load(log)) == [{"ts": 1, "password": "[masked]"}, named]


@pytest.mark.parametrize("block_bytes", [None, 64, 1000])
@pytest.mark.parametrize("count", [5, 300])
def test_the_result_is_the_same_however_the_input_is_cut(write_log, as_if_large, block_bytes, count):
    chance = random.Random(count)
    secrets = [f"p{number}{chance.getrandbits(chance.choice([16, 64])):x}q" for number in range(count)]
    rows = [{"ts": 1, "tool": "t", "password": secret} for secret in secrets]
    rows += [{"ts": 1, "tool": "t", "msg": f"got {secret}, not {secret[:-1]}"} for secret in secrets]
    chance.shuffle(rows)
    if block_bytes:
        as_if_large(block_bytes)

    shared = raw_rows(runlane.load(write_log("a.jsonl", rows)))

    hidden = {"password": "[masked]"}
    kept = [{"msg": f"got [masked], not {row['msg'].split()[-1]}"} if "msg" in row else hidden for row in rows]
    assert shared == [{"ts": 1, "tool": "t", **row} for row in kept]
