"""Quick searches for the few places in a text where a secret could be.

Two of them run on a folded and reversed copy. There, the `:` or `=` after a name comes first and is one literal, and
the rare character of a token's prefix is another. A regular expression skips to a literal at almost no cost.
"""

import re
from functools import cache

from runlane.secrets.names import STEMS
from runlane.secrets.shapes import PREFIXES, SHORTEST_REST

_RARE = "-_IJG9"  # each of PREFIXES holds one of these

DASH, COLON = b"-:"
FOLD = bytes.maketrans(f"{_RARE}=".encode(), b"-" * len(_RARE) + b":").lower()

# Most texts are short and hold no lead of any kind. For them, one slow search beats many quick ones.
SHORT = 200
ANY_LEAD = re.compile(
    rf"[{_RARE}:=/\[bB](?:(?<=[:=/\[])|(?<=[{_RARE}])[\w.-]{{{SHORTEST_REST}}}|(?<=-)[-u]|earer |EARER )"
)


@cache
def name_leads() -> re.Pattern[bytes]:
    """A name that holds a stem, as the group, and the `:` or `=` that follows it."""
    stems = "|".join(f"(?<={_in_any_case(stem)})" for stem in STEMS)
    # Testing a stem's first letter, then its first three, is much quicker than trying every stem at every place.
    initials = "".join(stem[0] for stem in STEMS)
    beginnings = "|".join(_in_any_case(stem[:3]) for stem in STEMS)
    name = f"[a-z0-9-]{{0,39}}[{initials}-](?<={beginnings})(?:{stems})[a-z0-9-]{{0,60}}"
    return re.compile(rf":[ \t\]\"'\\]*({name})".encode())


@cache
def token_leads() -> re.Pattern[bytes]:
    """A token's prefix up to its last rare character. The match ends where the token starts."""
    starts = sorted({_backwards(prefix).partition("-")[2] for prefix in PREFIXES}, key=len, reverse=True)
    return re.compile(f"-(?<=[a-z0-9.-]{{{SHORTEST_REST}}}-)(?:{'|'.join(starts)})".encode())


def _backwards(text: str) -> str:
    return text.encode().translate(FOLD)[::-1].decode()


def _in_any_case(word: str) -> str:
    pairs = zip(_backwards(word), _backwards(word.upper()))
    return "".join(lower if lower == upper else f"[{lower}{upper}]" for lower, upper in pairs)
