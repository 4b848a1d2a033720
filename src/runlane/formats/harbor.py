"""The outcome of a Harbor trial, which lies beside its trajectory: `result.json` next to the folder `agent`."""

import msgspec

from runlane.formats.outcomes import closing, last_time, rewarded
from runlane.formats.rows import Row
from runlane.formats.values import mapping, string


def harbor_outcome(path: str, line: int, rows: list[Row], shared: Row) -> list[Row]:
    """The rows that follow those of the trajectory at `path`: its rewards and its end, if it is a trial's."""
    if not path.endswith("trajectory.json"):
        return []
    from pathlib import Path

    file = Path(path).absolute()
    if file.parts[-2:] != ("agent", "trajectory.json"):
        return []
    try:
        result = mapping(msgspec.json.decode((file.parents[1] / "result.json").read_bytes()))
    except (OSError, ValueError, RecursionError):
        return []
    rewards, raised = mapping(result, "verifier_result", "rewards"), mapping(result, "exception_info")
    # A trial whose agent ran out of time is still verified, and then its reward decides.
    if ending := rewarded({"reward": None} | rewards, line, rows, shared):
        return ending
    error = ": ".join(filter(None, (string(raised.get(f"exception_{part}")) for part in ("type", "message"))))
    return [closing(line, last_time(rows), error=error, **shared)] if error else []
