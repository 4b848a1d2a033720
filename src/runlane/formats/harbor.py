"""The outcome of a Harbor trial, which lies beside its trajectory: `result.json` next to the folder `agent`."""

import msgspec

from runlane.formats.beside import trial_result
from runlane.formats.outcomes import closing, last_time, rewarded
from runlane.formats.rows import Row
from runlane.formats.values import mapping, string


def harbor_outcome(path: str, line: int, rows: list[Row], shared: Row) -> list[Row]:
    """The rows that follow those of the trajectory at `path`: its rewards and its end, if it is a trial's."""
    if (beside := trial_result(path)) is None:
        return []
    try:
        with open(beside, "rb") as file:
            result = mapping(msgspec.json.decode(file.read()))
    except (OSError, ValueError, RecursionError):
        return []
    rewards, raised = mapping(result, "verifier_result", "rewards"), mapping(result, "exception_info")
    # A trial whose agent ran out of time is still verified, and then its reward decides.
    if ending := rewarded({"reward": None} | rewards, line, rows, shared):
        return ending
    error = ": ".join(filter(None, (string(raised.get(f"exception_{part}")) for part in ("type", "message"))))
    return [closing(line, last_time(rows), error=error, **shared)] if error else []
