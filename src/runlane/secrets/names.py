"""Which field, header, flag and variable names announce a secret."""

import re
from enum import IntEnum
from functools import lru_cache


class Secrecy(IntEnum):
    """Which values count as secrets in some place. Each level takes in those of the one before."""

    NONE = 0
    IF_GENERATED = 1  # long and random
    IF_IRREGULAR = 2  # letters mixed with digits or signs: `hunter2`, but not `prod-db-2`
    UNLESS_WORDS = 3  # anything but plain words and short numbers: `prod-db-2`, but not `USDC`
    ALWAYS = 4  # anything but a placeholder


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: Every telling name holds one of these, in any case.
STEMS = ("key", "token", "cookie", "secret", "cred", "pass", "pw", "psk", "auth", "bearer", "jwt")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SUFFIXES = word_set("prod production dev test staging live old new value backup confirm confirmation plain raw")
_ABOUT_A_SECRET = word_set(
    "id ids name names file path dir url uri arn count type kind length len env var ref version policy prompt "
    "at date expiry required enabled set valid found used field label hint manager scanning status error source "
    "header endpoint pattern regex prefix algorithm tokens"
)
#: The pattern of a key, in a map of secrets, whose value says something about the others.
DESCRIBES_ENTRIES = (
    rf"(?i:(?:[\w-]{{0,40}}[_-])?(?:{'|'.join(sorted(_ABOUT_A_SECRET))}|provider|backend|engine|store|mode|namespace"
    r"|user|username|host|region|scope|title|description|model|encoding|tokenizer|input|output|total))"
)
# The first pattern to match the end of a name decides. The name is in lower case, with a space between its words.
_ENDINGS = (
    (Secrecy.NONE, r"\b(page|next|continuation|pagination|cursor|sync|eos|bos|pad|unk|sep|stop|start|end) token"),
    (Secrecy.NONE, r"\b(first|last|per) token|tiktoken"),
    (Secrecy.NONE, r"\b(cache|sort|primary|foreign|partition|idempotency|pub|public|publishable|parent|host) key"),
    (Secrecy.NONE, r"\b(session|ts|object|issue|project|row|call|dedup|group|routing|lookup|index|unique) key"),
    (Secrecy.NONE, r"\b(thread|task|run|span|trace|storage|file|socket) key"),
    (Secrecy.ALWAYS, r"passw(or)?d|passwort|pass ?phrase|passcode|secret|(api|access|private|secret) ?key"),
    (Secrecy.ALWAYS, r"secret key base"),
    (Secrecy.ALWAYS, r"\b(pwd|psk|(require|store|key)pass|masterauth|(auth|become|default) pass)"),
    (Secrecy.ALWAYS, r"(access|refresh|auth|api|bearer|bot|secret|private|github|gitlab|slack|vault|npm) ?token"),
    (Secrecy.ALWAYS, r"\b(db|database|user|smtp|e?mail|ftp|admin|root|proxy|redis|mysql|pg|ssh) ?(pass|pwd?)"),
    (Secrecy.UNLESS_WORDS, r"token|auth|\b(authorization|bearer|cookies?|credentials?|creds|jwt|pw)"),
    (Secrecy.UNLESS_WORDS, r"\b(auth|signing|encryption|licen[cs]e|master|client|app|subscription|account) ?key"),
    (Secrecy.IF_IRREGULAR, r"\bpass"),
    (Secrecy.IF_IRREGULAR, r"(passw(or)?d|secret|(api|access|private) ?key)(s|s? .*)"),  # `PASSWORD_FOR_DB`
    (Secrecy.IF_GENERATED, r" key( data)?"),
)


def words_of(name: str) -> list[str]:
    """The words of a name in any style, in lower case: `getAPIKey2` gives get, api and key."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    """Which values are secrets when they stand under `name`."""
    words = words_of(name[-100:])
    while words and words[-1] in _SUFFIXES:
        words.pop()
    spaced = " ".join(words)
    if not any(stem in spaced for stem in STEMS) or words[-1] in _ABOUT_A_SECRET:
        return Secrecy.NONE
    level = next((level for level, ending in _ENDINGS if re.search(f"(?:{ending})$", spaced)), Secrecy.NONE)
    # A variable such as STRIPE_KEY is seldom anything else.
    return Secrecy.IF_IRREGULAR if level is Secrecy.IF_GENERATED and name.rpartition(".")[2].isupper() else level
