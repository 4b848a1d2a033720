"""Many small runs to list."""

from report.pages import step

DAY = 86400


def night(day, task="digest", cost=0.1, error=None, **fields):
    """The rows of one run: a root step named for its task, around one call."""
    own = {"run_id": f"n{day}", "tags": {"task": task, **fields.pop("tags", {})}, "error": error}
    call = step("search", day * DAY, 1, f"s{day}", f"t{day}", cost_usd=cost, **fields) | own
    return [call, step(f"nightly {task}", day * DAY, 2, f"t{day}", kind="span") | own]


def month(error="Timeout: db-{day} is silent"):
    """Two tasks by turns. From day 20, with a new sha, one costs five times as much and the other fails."""
    runs = []
    for day in range(32):
        late, tags = day >= 20, {"sha": "new" if day >= 20 else "old"}
        if day % 2:
            runs.append(night(day, "migrate", error=error.format(day=day) if late else None, tags=tags))
        else:
            runs.append(night(day, "digest", cost=0.5 if late else 0.1, tags=tags))
    return runs


def write_runs(write_log, runs):
    logs = [write_log(f"nightly/{rows[0]['run_id']}.jsonl", rows) for rows in runs]
    return logs[0].parent
