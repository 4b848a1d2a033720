"""What the look of a value tells."""

import re

MASK = "[masked]"
Span = tuple[int, int]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Defaults of services and tutorials. As passwords they guard nothing, and as words they are everywhere.
_COMMON = word_set(
    "password passwd pass secret token admin root user guest test testing demo example default changeme none null "
    "true false postgres postgresql mysql mariadb mongo mongodb redis rabbitmq elastic minio minioadmin oracle "
    "docker local localhost development production ollama dummy empty 0000 1234 12345 123456"
)


def is_common(value: str) -> bool:
    """Whether `value` is so usual a word that its other appearances say nothing about a secret."""
    return value.lower() in _COMMON


def is_strong(value: str) -> bool:
    """Whether no id, name or longer word could hold `value` by chance."""
    return len(value) >= 12 and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
