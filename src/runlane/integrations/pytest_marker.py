"""What a test's `runlane` markers say."""

from typing import Any

import pytest

_TERMS = ("ignore", "outputs", "replay", "replay_ignore", "replay_allow_fewer")


def marker_terms(item: pytest.Item) -> dict[str, Any]:
    """The keywords of the markers on a test, its class and its module. The nearest wins."""
    marks = reversed(list(item.iter_markers("runlane")))
    terms = {name: value for mark in marks for name, value in mark.kwargs.items()}
    if unknown := terms.keys() - set(_TERMS):
        pytest.fail(f"the runlane marker takes {', '.join(_TERMS)}, not {min(unknown)}", pytrace=False)
    return terms
