"""A short name for each file's lane."""

import os
import re
from collections import Counter
from collections.abc import Sequence

_COMPRESSION = re.compile(r"\.(gz|zst|zstd|bz2|xz)$", re.IGNORECASE)


def lane_names(files: Sequence[str]) -> list[str]:
    """Each file's stem, with as much of its folder, or failing that its suffix, as tells it from the others."""
    choices = [_candidates(file) for file in files]
    names = [candidates.pop(0) for candidates in choices]
    while True:
        counts = Counter(names)
        clashing = [index for index, name in enumerate(names) if counts[name] > 1 and choices[index]]
        if not clashing:
            return names
        for index in clashing:
            names[index] = choices[index].pop(0)


def _candidates(file: str) -> list[str]:
    path = file if "://" in file else os.path.abspath(file)
    *folders, base = filter(None, path.replace(os.sep, "/").split("/"))
    stem = os.path.splitext(_COMPRESSION.sub("", base) or base)[0]
    depths = range(len(folders), -1, -1)
    return ["/".join([*folders[depth:], last]) for last in (stem, base) for depth in depths]
