import os
import shutil
from functools import partial

import pytest

import runlane
from runlane import ResumeError, StepLogger

pytestmark = pytest.mark.filterwarnings("ignore:.*is reused, though")


class Client:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Wrapped:
    def __init__(self, text):
        self._text = text

    def get_secret_value(self):
        return self._text


HOLDERS = {
    "named": lambda secret: {"password": secret},
    "in text": lambda secret: f"postgres://ann:{secret}@db.example",
    "in a command": lambda secret: ["tool", "--password", secret],
    "attribute": lambda secret: Client(_password=secret),
    "attribute's text": lambda secret: Client(url=f"postgres://ann:{secret}@db.example"),
    "attribute's dict": lambda secret: Client(headers={"Authorization": secret}),
    "secret type": Wrapped,
    "partial": lambda secret: partial(print, password=secret),
}


def job(path, value, **options):
    """What ran, of a decorated call and a `with` step."""
    ran = []
    with StepLogger(path, resume=True, **options) as log:
        log.step("login")(lambda value: ran.append("call"))(value)
        if not log.done("use", value=value):
            with log.step("use", value=value):
                ran.append("with")
    return ran


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_a_guess_at_a_secret_cannot_be_tested_against_the_log(tmp_path, rows, holder):
    ours, guess = tmp_path / "ours.jsonl", tmp_path / "guess.jsonl"
    job(ours, holder("hunter2"))
    job(guess, holder("hunter2"))
    for mine, guessed in zip(rows(ours), rows(guess), strict=True):
        assert mine["_resume"] != guessed["_resume"]
    assert "call" not in job(ours, holder("hunter2"))
    assert job(ours, holder("hunter3")) == ["call", "with"]


def test_the_key_is_private_and_made_only_for_a_secret(path, recwarn, capsys):
    job(path, "plain")
    assert os.listdir(path.parent) == [path.name]
    job(path, {"password": "hunter2"})
    assert (path.parent / ".run.jsonl.key").stat().st_mode & 0o077 == 0 or os.name != "posix"
    assert runlane.load(path.parent).stats().total.events == 4
    assert not recwarn.list
    assert ".key" not in capsys.readouterr().err


def test_without_its_key_a_finished_step_is_refused_and_not_repeated(path, tmp_path):
    value, copy = {"password": "hunter2"}, tmp_path / "copy.jsonl"
    job(path, value)
    shutil.copy(path, copy)
    with pytest.raises(ResumeError, match=r"(?s)'login'.*\.copy\.jsonl\.key"):
        job(copy, value)
    with pytest.raises(ResumeError, match="'use'"), StepLogger(copy, resume=True) as log:
        log.done("use", value=value)
    shutil.copy(tmp_path / ".run.jsonl.key", tmp_path / ".copy.jsonl.key")
    assert job(copy, value) == []


@pytest.mark.parametrize("first", [True, False])
def test_a_call_is_reused_when_only_one_attempt_masks_it(path, first):
    job(path, {"password": "hunter2"}, mask=first)
    assert "call" not in job(path, {"password": "hunter2"}, mask=not first)
