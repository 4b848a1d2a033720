"""A supervisor and three workers, each a real process with its own log. The model and the tools are scripted."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import runlane
from runlane.demo import WENT_WRONG_AS_PLANNED

QUESTION = "Why did sign-ups drop in May?"


class WorkerDied(Exception):
    pass


def ask_model(log: runlane.StepLogger, purpose: str, prompt: str, reply: str, usd: float) -> str:
    with log.step(purpose, model="scripted-model", input=prompt) as step:
        time.sleep(0.1 + 4 * usd)
        step.output, step.cost_usd = reply, usd
    return reply


def supervisor(log: runlane.StepLogger) -> None:
    with log.step("answer", question=QUESTION):
        ask_model(log, "plan", QUESTION, "Search the web, read the tickets, query the database.", usd=0.01)
        with log.step("delegate", workers=list(WORKERS)) as step:
            command = [sys.executable, "-m", "runlane.demo.job"]
            workers = {name: subprocess.Popen([*command, name], env=step.env()) for name in WORKERS}
            if failed := [name for name, process in workers.items() if process.wait()]:
                raise WorkerDied(f"no result from {', '.join(failed)}")


def research(log: runlane.StepLogger) -> None:
    """Three searches at once, then a fetch that works on the third try."""

    async def search(query: str, seconds: float) -> None:
        async with log.step("search", query=query) as step:
            await asyncio.sleep(seconds)
            step.output, step.cost_usd = "10 results", 0.01

    async def search_all() -> None:
        await asyncio.gather(search("May outage", 0.15), search("rival launch", 0.35), search("price change", 0.25))

    with log.step("research"):
        asyncio.run(search_all())
        for times_out in (True, True, False):
            with suppress(TimeoutError), log.step("fetch", url="https://status.example/may") as step:
                time.sleep(0.4 if times_out else 0.15)
                if times_out:
                    raise TimeoutError("no answer from status.example")
                step.output = "Sign-up page down on 12 May"
        ask_model(log, "summarize", "Summarize the findings.", "There was an outage on 12 May.", usd=0.03)


def read_tickets(log: runlane.StepLogger) -> None:
    """Asks for a dataset that is over its budget, and goes on without."""
    guard = runlane.Guard(log, max_usd=1)
    with log.step("review"):
        with guard.call("read_tickets", args={"month": "May"}) as step:
            time.sleep(0.3)
            step.output = "212 tickets"
        with suppress(runlane.Denied), guard.call("buy_dataset", args={"name": "market-survey"}, usd=25):
            pass
        ask_model(log, "summarize", "Summarize the tickets.", "Many could not get the e-mail code.", usd=0.02)


def analyse(log: runlane.StepLogger) -> None:
    """Is killed in the middle of a query, as if the machine had run out of memory."""
    with log.step("analyse"):
        sql = ask_model(log, "write_sql", "Query the sign-ups.", "SELECT * FROM signups CROSS JOIN events", usd=0.02)
        with log.step("crunch"), log.step("run_sql", sql=sql):
            time.sleep(0.7)
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


WORKERS = {"w1": research, "w2": read_tickets, "w3": analyse}

if __name__ == "__main__":
    [role] = sys.argv[1:]
    try:
        {"supervisor": supervisor, **WORKERS}[role](runlane.StepLogger(f"{role}.jsonl"))
    except WorkerDied:
        sys.exit(WENT_WRONG_AS_PLANNED)
