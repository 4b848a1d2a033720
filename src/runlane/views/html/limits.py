"""How much a page holds."""

import sys

from runlane.model.errors import RunlaneError

MOST_STEPS = 250_000
_USUAL_ROW_BYTES = 300
#: Characters of content, in all and for one step.
PAGE_ROOM, STEP_ROOM = 40_000_000, 200_000
#: The room that the app gives.
NO_LIMIT = sys.maxsize // 4


class NoPage(RunlaneError):
    """There are too many steps for a page, or none."""


def is_huge(size: int) -> bool:
    """Whether logs of `size` bytes are likely to hold more steps than a page can."""
    return size > MOST_STEPS * _USUAL_ROW_BYTES


def refuse_too_many(steps: int) -> None:
    if steps > MOST_STEPS:
        hint = "select fewer with --lane, --session, --errors, --since and --until, or in Python with trace.filter()"
        raise NoPage(f"there are more steps than the {MOST_STEPS:,} that a page can hold", hint=hint)
