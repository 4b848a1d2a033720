"""What a replay needs stays in the run's own logs."""

import re
from pathlib import Path

import pytest
from capturing import chat
from capturing.logs import on_disk, totals
from capturing.provider import completion
from report.pages import everything_in

import runlane

ACCOUNT = "acme-holdings"


@pytest.fixture
def recorded(provider):
    headers = (("content-type", "application/json"), ("openai-organization", ACCOUNT))
    replies = completion(calls=[("refund", {"order": 977})]), completion("Refunded.")
    provider.next = [reply._replace(headers=headers) for reply in replies]
    with runlane.capture("a"):
        chat.agent("Please refund it.")
    assert ACCOUNT in on_disk("a")


@pytest.mark.parametrize("flags", [[], ["--no-mask"]])
@pytest.mark.parametrize("form", ["otlp", "perfetto", "csv", "parquet"])
def test_an_export_holds_no_replay_data(recorded, cli, form, flags):
    parquet = pytest.importorskip("pyarrow.parquet") if form == "parquet" else None

    cli("export", "a", "--to", form, "-o", "out", *flags)

    text = str(parquet.read_table("out").to_pylist()) if parquet else Path("out").read_text()
    assert ("Refunded." in text, ACCOUNT in text, "_wire" in text) == (True, False, False)


def test_an_export_is_read_back_as_the_same_conversation_and_offers_no_replay(recorded, cli):
    cli("export", "a", "--to", "otlp", "-o", "out.json")

    assert totals("out.json") == totals("a")
    assert runlane.diff("a", "out.json").same
    assert cli("chat", "out.json").stdout.count("Please refund it.") == cli("chat", "a").stdout.count(
        "Please refund it."
    )
    assert "runlane replay" not in cli("out.json").stdout


def test_a_page_shows_a_captured_calls_numbers_as_the_model_spelled_them(provider):
    provider.next = [reply := completion(calls=[("install", {"python": 3.125})])]
    reply.chunks[0] = reply.chunks[0].replace(b"3.125", b"3.10")
    with runlane.capture("a"):
        chat.agent("Go")

    trace = runlane.load("a")
    page = everything_in(trace.report().html())
    assert "3.10" in page and not re.search(r"python\W+3\.1\b", page)
    assert str(trace.chat()).count("install") == 1
