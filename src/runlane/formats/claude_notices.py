"""The notices in which Claude Code tells the model how its background commands and agents ended."""

import re
from collections.abc import Iterator

from runlane.formats.rows import Row
from runlane.model import rules

OPENING = "<task-notification>"
_FIELD = re.compile(r"<(tool-use-id|status|summary)>([^<]*)")


def bad_endings(text: str) -> Iterator[tuple[str | None, Row]]:
    """For each task in `text` that failed or was stopped: the id of the call that began it, and that call's fields."""
    for notice in text.split(OPENING)[1:]:
        # The task's own words come last, and may quote anything.
        fields = dict(reversed(_FIELD.findall(notice)))
        if fields.get("status") == "failed":
            yield fields.get("tool-use-id"), {"error": fields.get("summary") or "the background task failed"}
        elif fields.get("status") in ("killed", "stopped"):
            yield fields.get("tool-use-id"), {"status": rules.CANCELLED}
