"""The logs in a folder that could not be read at all."""

import re
from collections.abc import Iterator

from runlane.engine.inputs import Inputs
from runlane.engine.prepare import EMPTY
from runlane.sources.find import find

_NAMED_AS_JSON = r"\.(jsonl|ndjson|json)(\.(gz|zst|zstd|bz2|xz))?$"
_SKIPPED = r"skipped (.+\))(?: and ([\d,]+) more)?"


def unread_logs(inputs: Inputs) -> Iterator[tuple[str | None, str]]:
    """Each skipped file that is named as a log and holds no row, with the reason. Data and settings are not such."""
    for notice in inputs.notices.said:
        if skipped := re.fullmatch(_SKIPPED, notice, re.DOTALL):
            for name, reason in re.findall(r"(.+?) \(([^()]+)\)(?:, |$)", skipped[1], re.DOTALL):
                if _is_lost_log(inputs, name, reason):
                    yield name, reason
            if skipped[2]:
                yield None, f"{skipped[2]} more skipped files may be logs; name the logs with a glob"


def _is_lost_log(inputs: Inputs, name: str, reason: str) -> bool:
    suffix = re.search(_NAMED_AS_JSON, name, re.IGNORECASE)
    if suffix is None or reason == EMPTY:
        return suffix is not None
    return (
        suffix[1].lower() != "json" and inputs.options.preparer(inputs.scratch).prepare(find([name])[0]).content is None
    )
