"""The files beside a log that its translator reads too. The index notices a change in those that are named here."""

import os
from contextlib import suppress

NOTES_SUFFIX = ".meta.json"


def files_beside(path: str) -> list[str]:
    """The paths of all that may have a say in the rows of the log at `path`. Not all of them need exist."""
    return [own_notes(path), *subagents_notes(path), *filter(None, [trial_result(path)])]


def own_notes(transcript: str) -> str:
    """Where Claude Code notes what a subagent was asked to do."""
    return transcript.removesuffix(".jsonl") + NOTES_SUFFIX


def subagents_notes(transcript: str) -> list[str]:
    """The same for each subagent of a Claude Code session."""
    folder = os.path.join(transcript.removesuffix(".jsonl"), "subagents")
    with suppress(OSError, ValueError):
        return [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(NOTES_SUFFIX)]
    return []


def trial_result(trajectory: str) -> str | None:
    """Where Harbor has the outcome of the trial, if `trajectory` is a trial's."""
    if not trajectory.endswith("trajectory.json"):
        return None
    folder, name = os.path.split(os.path.abspath(trajectory))
    is_trials = (os.path.basename(folder), name) == ("agent", "trajectory.json")
    return os.path.join(os.path.dirname(folder), "result.json") if is_trials else None
