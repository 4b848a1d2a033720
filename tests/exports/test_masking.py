import io
import json
import os
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.pages import everything_in, step

import runlane
from runlane.secrets.masker import Masker
from runlane.trace import from_rows

pytest.importorskip("pyarrow")

SHAPED = "sk-" + "a1B2" * 6
FROM_ENVIRONMENT = 'Quo"ted\\and\nüber9'


def exported(to, path):
    if to == "parquet":
        import pyarrow.parquet

        return str(pyarrow.parquet.read_table(path).to_pylist())
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("to", ["perfetto", "otlp", "parquet", "csv"])
def test_every_export_masks_secrets_unless_told_not_to(cli, write_log, tmp_path, monkeypatch, as_if_large, to, large):
    monkeypatch.setenv("SOME_API_KEY", "plainlooking")
    if large:
        as_if_large(64)
    rows = [
        {"ts": 1, "tool": "sh", "input": "DB_PASSWORD=hunter2x ./run", "error": "bad DB_PASSWORD=hunter2x"},
        {"ts": 2, "tool": "login", "args": {"password": "opensesame"}, "error": "refused 'opensesame'"},
        {"ts": 3, "tool": "ask", "msg": "it is plainlooking", "session_id": SHAPED, "input_tokens": 1234567},
    ]
    log, out = write_log("a.jsonl", rows), tmp_path / "out"
    secrets = ("hunter2x", "opensesame", "plainlooking", SHAPED)

    done = cli("export", log, "--to", to, "-o", out, "--json")

    assert [secret for secret in secrets if secret in exported(to, out)] == []
    assert "1234567" in exported(to, out)
    assert done.json["secrets_masked"] == 6 and "masked 6 secrets" in done.stderr
    assert os.name != "posix" or out.stat().st_mode & 0o077 == 0
    cli("export", log, "--to", to, "-o", out, "--no-mask")
    assert all(secret in exported(to, out) for secret in secrets)


def test_a_secret_in_a_files_name_is_masked(write_log):
    table = runlane.load(write_log(f"{SHAPED}.jsonl", [{"ts": 1, "kind": "k"}])).to_arrow()

    assert SHAPED not in str(table.to_pylist())


PIECES = [SHAPED, FROM_ENVIRONMENT, "Bearer abc123def", "https://me:pw1@host/", "DB_PASSWORD=x1", "?key=abc", "plain"]
PIECES += ['curl -u "me":pw1', "hooks.slack.com/services/T000000000/B000000000/XXXXXXXXXXXXXXXXXXXXXXXX", "--token"]
PIECES += ["東", "\n", "\x08", "\x1b", '"', "\\", " ", ":", '":', "a"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
KEYS = ["a", "b", "Authorization", "input_tokens", "secret_tokens", "apiKey", "value", "error", SHAPED]
names = st.sampled_from(KEYS)
values = st.recursive(texts | st.just(7), lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=3)


@pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")
@settings(max_examples=200)
@given(st.lists(st.dictionaries(names, values, min_size=1, max_size=2), min_size=1, max_size=4), st.integers(0, 3))
def test_picking_rows_by_their_bytes_masks_what_masking_every_row_would(rows, spelling):
    rows = [{"ts": 1, **row} for row in rows]
    lines = [json.dumps(row, ensure_ascii=spelling == 1) for row in rows]
    respelt = {2: ("/", "\\/"), 3: ("k", "\\u006b")}.get(spelling, ("", ""))

    with mock.patch.dict(os.environ, MY_PASSWORD=FROM_ENVIRONMENT):
        table = from_rows([line.replace(*respelt) for line in lines]).to_arrow()
        expected = Masker().mask(rows)

    assert list(map(json.loads, table["raw"].to_pylist())) == expected


@settings(max_examples=40)
@given(
    secret=st.from_regex(r"Zq7[a-z]{3}[0-9]{2}[A-Z]{3}", fullmatch=True),
    holder=st.sampled_from(["password", "api_key", "client_secret"]),
    places=st.lists(st.sampled_from(["error", "msg", "output", "note"]), min_size=1, unique=True),
    parents=st.sampled_from([("quoting", "top"), ("top", "naming"), ("top", "top"), (None, None)]),
    order=st.permutations(range(3)),
    selection=st.sampled_from([{}, {"tool": "quoting"}]),
)
def test_a_secret_is_masked_where_another_row_quotes_it(secret, holder, places, parents, order, selection):
    rows = [
        step("naming", 1, 1, "naming", parents[0], args={holder: secret}),
        step("quoting", 1, 1, "quoting", parents[1], **dict.fromkeys(places, f"rejected {secret} today")),
        step("top", 0, 3, "top"),
    ]
    trace = from_rows([rows[at] for at in order]).filter(**selection)

    shared = {"report": everything_in(trace.report().html()), "arrow": str(trace.to_arrow().to_pylist())}
    for to in ("perfetto", "otlp", "csv"):
        trace.export(to, file := io.BytesIO())
        shared[to] = file.getvalue().decode()

    assert [to for to, text in shared.items() if secret in text or "rejected [masked] today" not in text] == []
