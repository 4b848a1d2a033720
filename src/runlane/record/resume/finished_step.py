"""What `log.done` returns."""

from typing import Any

from runlane.record.resume.attempts import MISSING, EarlierStep
from runlane.record.resume.errors import ResumeError


class FinishedStep:
    """A step of an earlier attempt. Its fields are attributes; one that the log holds inexactly raises ResumeError."""

    def __init__(self, earlier: EarlierStep, path: str) -> None:
        self._earlier, self._path = earlier, path

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        earlier = self._earlier
        if key in altered_fields(earlier):
            cause = f"the {key} of step {earlier.name!r} was masked or was not plain JSON, so the log holds a stand-in"
            raise ResumeError(cause, self._path, earlier.line, "record plain JSON values, or decorate a function")
        value = earlier.field(key)
        if value is MISSING and key not in earlier.row:
            raise AttributeError(f"step {earlier.name!r} has no field {key!r}")
        return earlier.row[key] if value is MISSING else value

    def __repr__(self) -> str:
        return f"<FinishedStep {self._earlier.name!r} at {self._path}:{self._earlier.line}>"


def altered_fields(step: EarlierStep) -> set[str]:
    """The fields of a step that its row may not hold exactly."""
    notes = step.notes
    if notes.call is None:
        return set(notes.altered)
    return {"args", "output"} if notes.packed is not None or notes.result or notes.blocked else {"args"}
