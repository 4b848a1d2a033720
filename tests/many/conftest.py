import pytest

DAY = 86400
START = 1_780_000_000


@pytest.fixture
def job():
    """job(day, *steps, **fields) gives the rows of one run: a root step with those fields, around those steps."""

    def rows(day, *steps, error=None, name=None, **fields):
        start, id = START + day * DAY, name or f"run{day}"
        shared = {"run_id": id, "started_at": start}
        inner = [
            {"name": "search", "duration_ms": 1000, "span_id": f"{id}-{at}", "parent_span_id": id, **shared, **step}
            for at, step in enumerate(steps)
        ]
        length = max((step["duration_ms"] for step in inner), default=1000)
        root = {"name": "agent", "kind": "span", "duration_ms": length, "span_id": id, **shared, **fields}
        return [*inner, root | ({"error": error} if error else {})]

    return rows
