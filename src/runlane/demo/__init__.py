"""`runlane demo`: runs the job in `job.py` in a folder of its own."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import TextIO

from runlane.model.errors import RunlaneError
from runlane.record.locks import try_lock
from runlane.record.open_steps import hidden_files
from runlane.sources.storage import os_errors

LOGS = ("supervisor.jsonl", "w1.jsonl", "w2.jsonl", "w3.jsonl")
#: What the job's supervisor exits with when all went as scripted.
WENT_WRONG_AS_PLANNED = 3

#: Holds a digest of each log that the demo wrote, so that it replaces no other file. It is empty during a run.
_RECEIPT = ".runlane-demo"
_ELSEWHERE = "name a new folder, as in `runlane demo another-demo`"


def run_demo(folder: str) -> list[str]:
    """Run the job and return the paths of its logs. Those of an earlier demo in `folder` are replaced."""
    logs = [os.path.join(folder, name) for name in LOGS]
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise RunlaneError("this is not a folder", folder, hint=_ELSEWHERE)
    with os_errors(folder, "write"):
        os.makedirs(folder, exist_ok=True)
        if (present := os.listdir(folder)) and _RECEIPT not in present:
            raise RunlaneError("this folder holds files that are not the demo's", folder, hint=_ELSEWHERE)
        with open(os.path.join(folder, _RECEIPT), "a+", encoding="utf-8") as receipt:
            if not try_lock(receipt.fileno()):
                raise RunlaneError("another demo is running here", folder, hint=f"wait for it, or {_ELSEWHERE}")
            _clear(logs, receipt)
            try:
                _run_job(folder)
            finally:
                json.dump(_digests(logs), receipt)
    return logs


def _clear(logs: list[str], receipt: TextIO) -> None:
    receipt.seek(0)
    if written := receipt.read():
        for log in logs:
            if not all(digest in written for digest in _digests([log])):
                raise RunlaneError("the demo did not write this, and will not replace it", log, hint=_ELSEWHERE)
    for log in logs:
        for path in (*hidden_files(log), log):
            with suppress(FileNotFoundError):
                os.remove(path)
    receipt.truncate(0)


def _digests(logs: list[str]) -> list[str]:
    digests = []
    for log in filter(os.path.lexists, logs):
        with open(log, "rb") as file:
            digests.append(hashlib.sha256(file.read()).hexdigest())
    return digests


def _run_job(folder: str) -> None:
    # A TRACEPARENT from outside would hang the job under a step that is not here.
    environment = {name: value for name, value in os.environ.items() if name != "TRACEPARENT"}
    command = [sys.executable, "-m", "runlane.demo.job", "supervisor"]
    job = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if job.returncode != WENT_WRONG_AS_PLANNED:
        last_words = job.stderr.strip().rpartition("\n")[2] or f"exit status {job.returncode}"
        raise RunlaneError(f"the demo's job did not run: {last_words}", folder, hint="try again, in a new folder")
