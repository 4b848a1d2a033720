"""Fatal failures, grouped by what they have in common."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from runlane.diagnose.briefs import Failure
from runlane.model.values import error_gist
from runlane.trends.entries import RunEntry
from runlane.trends.rises import FEWEST

#: What differs from one occurrence of an error to the next, in the order in which it is taken out.
_VARYING = (
    (r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
    (r"[\w.+-]+@[\w-]+\.[\w.-]*\w", "<id>"),
    (r"/tmp/[^\s/'\"]+", "/tmp/<id>"),
    # A long word with digits among its letters is a hash or a token, unlike `Base64Error` or `sha256`.
    (r"(?<![^\W_])(?=[^\W_]{6})([^\W_]*\d[^\W\d_]+\d[^\W_]*|[0-9a-f]*(\d[a-f]|[a-f]\d)[0-9a-f]*)(?![^\W_])", "<id>"),
    (r"(?<=_)[A-Za-z0-9]{16,}\b", "<id>"),
    (r"\d+([.,]\d+)*", "<n>"),
)


class FailureGroup(NamedTuple):
    signature: str
    #: Oldest first.
    runs: list[RunEntry]
    #: The newest.
    example: Failure
    #: It was first seen in the newest third of the runs.
    is_new: bool


def signature(failure: Failure) -> str:
    """The step that failed, and its error less ids and numbers."""
    return generalised(f"{failure.name}: {error_gist(failure.error or failure.status)}")


def generalised(text: str) -> str:
    """A text with stand-ins for its ids and numbers."""
    for pattern, stand_in in _VARYING:
        text = re.sub(pattern, stand_in, text)
    return text


def failure_groups(runs: Sequence[RunEntry]) -> list[FailureGroup]:
    """The groups among `runs`, which are oldest first: the new ones first, and then the largest."""
    found: dict[str, FailureGroup] = {}
    for place, entry in enumerate(runs):
        is_late = len(runs) >= FEWEST and place >= 2 * len(runs) / 3 and entry.start_ns is not None
        for text, failure in {signature(each): each for each in entry.failures[::-1]}.items():
            # An id is all digits now and then.
            key = re.sub(r"\w*(<(id|n)>\w*)+", "#", text)
            group = found[key] = found.get(key, FailureGroup(text, [], failure, is_late))._replace(example=failure)
            group.runs.append(entry)
    return sorted(found.values(), key=lambda group: (not group.is_new, -len(group.runs)))
