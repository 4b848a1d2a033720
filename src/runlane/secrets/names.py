"""Which field, header, flag and variable names announce a secret."""

import re
from enum import IntEnum
from functools import lru_cache


class Secrecy(IntEnum):
    """How sure a name makes us about its value."""

    NONE = 0
    IF_RANDOM = 1  # `stripe_key`: a secret only if the value looks generated
    TEXT = 2  # `token`: text is a secret, a number is a count
    ALWAYS = 3  # `password`


# Every secret name holds one of these, so text without them needs no closer look.
STEMS = ("key", "token", "secret", "pass", "pwd", "auth", "cookie", "credential", "sig", "jwt")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = re.compile(r"(?:passw(?:or)?d|passphrase|secret|(?:api|access|private|secret) ?key)s?\b")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ABOUT_A_SECRET = _words(
    "id ids name names file path dir url uri arn count type kind length len env var ref version policy prompt "
    "at date expiry required enabled set valid found used field label hint manager scanning status error source"
)
_STAGES = _words("prod production dev test staging live old new value backup")
_TEXT = _words("authorization auth cookie cookies credential credentials jwt pwd")
_PLAIN_TOKENS = _words("page next continuation pagination cursor eos bos pad unk sep stop start end first last per")
_PLAIN_KEYS = _words(
    "cache sort primary foreign partition idempotency public parent session ts object issue project row call "
    "dedup group routing lookup index unique thread task run span trace storage file"
)
_SECRET_KEYS = _words("auth signing encryption license master client app subscription account service ssh admin")
_ACCOUNTS = _words("db database user smtp mail ftp admin proxy redis mysql pg")


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    words = [word.lower() for word in _WORD.findall(name[-100:])]
    while words and words[-1] in _STAGES:
        words.pop()
    if not words or words[-1] in _ABOUT_A_SECRET or words[-1] == "tokens":
        return Secrecy.NONE
    if _ALWAYS.search(" ".join(words)):
        return Secrecy.ALWAYS
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in _TEXT or (last.endswith("token") and before not in _PLAIN_TOKENS):
        return Secrecy.TEXT
    if last == "pass" and (before in _ACCOUNTS or (before and name.isupper())):
        return Secrecy.ALWAYS
    if last == "key" and before and before not in _PLAIN_KEYS:
        return Secrecy.TEXT if before in _SECRET_KEYS or name.isupper() else Secrecy.IF_RANDOM
    return Secrecy.NONE


def is_secret(name: str, text: str) -> bool:
    """Whether `text`, found under `name`, is to be hidden."""
    level = secrecy(name)
    if level is Secrecy.IF_RANDOM:
        return len(text) >= 16 and text.replace("_", "").replace("-", "").isalnum() and has_digit(text)
    if name.lower() == "pwd" and (text.startswith("/") or text[1:3] == ":\\"):
        return False  # the working directory
    return bool(level and text)


def has_digit(text: str) -> bool:
    return any(map(text.__contains__, "0123456789"))
