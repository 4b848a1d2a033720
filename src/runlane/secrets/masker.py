"""Masks secrets in logged values: by name, by shape, inside text, and by what the environment holds."""

import os
import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from runlane.model.errors import RunlaneError
from runlane.secrets.names import Secrecy, is_secret, secrecy
from runlane.secrets.search import MASK, Span, find_secrets

__all__ = ["MASK", "Masker"]

_SHORTEST_VALUE = 8  # a shorter value, such as "true" or "test", would match ordinary text
_SHORTEST_PASSWORD = 4
# Looked at for every text, which through `os.environ` itself would cost more than the search for secrets.
_ENVIRONMENT: dict[Any, Any] = os.environ._data  # type: ignore[attr-defined]


class Masker:
    """Replaces each secret with `[masked]`, and counts them. Masking twice changes nothing more.

    `patterns` are extra regular expressions, whose whole match is masked.
    """

    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = ()) -> None:
        if isinstance(patterns, (str, re.Pattern)):
            patterns = [patterns]
        try:
            self.patterns = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise RunlaneError(f"the secret pattern {error.pattern!r} is not a regular expression: {error}") from None
        self.count = 0
        self._recent: deque[str] = deque(maxlen=64)
        self._variables: tuple[str, ...] = ()
        self.read_environment()

    def read_environment(self) -> None:
        """Learn the values of secret-looking variables. One that was unset since is still a secret."""
        environment = _ENVIRONMENT.copy()
        self._environment_size = len(environment)
        self._secret_entries = {name: value for name, value in environment.items() if secrecy(os.fsdecode(name))}
        values = (
            value
            for name, value in os.environ.copy().items()
            if len(value) >= _SHORTEST_VALUE and is_secret(name, value) and not os.path.exists(value)
        )
        self._variables = tuple({*self._variables, *values})

    def mask(self, value: Any) -> Any:
        """A masked copy of a decoded JSON value."""
        return self._mask(value, "")

    def mask_text(self, text: str) -> str:
        """`text` masked, or the same object if it holds no secret."""
        spans = find_secrets(text)
        entries = self._secret_entries
        if len(_ENVIRONMENT) != self._environment_size or (entries and not entries.items() <= _ENVIRONMENT.items()):
            self.read_environment()
        for secret in self._variables:
            if secret in text:
                spans += _occurrences(secret, text)
        for pattern in self.patterns:
            spans += (match.span() for match in pattern.finditer(text))
        return self._replace(text, spans) if spans else text

    def mask_error(self, text: str) -> str:
        """`mask_text`, and also the values lately masked by name, which an error tends to quote without the name."""
        for secret in self._recent.copy():
            if secret in text:
                text = self._replace(text, _occurrences(secret, text, whole_word=len(secret) < _SHORTEST_VALUE))
        return self.mask_text(text)

    def _replace(self, text: str, spans: list[Span]) -> str:
        pieces, copied_to = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start == end or MASK in text[max(end - len(MASK), 0) : start + len(MASK)]:
                continue  # empty, or inside an earlier mask
            if start >= copied_to:
                pieces += [text[copied_to:start], MASK]
                self.count += 1
            copied_to = max(copied_to, end)
        return "".join(pieces) + text[copied_to:] if pieces else text

    def _mask(self, value: Any, name: str) -> Any:
        """`name` is the secret-looking name that `value` stands under, if any."""
        if isinstance(value, str):
            return self._hide(value, name) if name and is_secret(name, value) else self.mask_text(value)
        # Loops, since a comprehension would double the stack that a deeply nested row needs.
        if isinstance(value, dict):
            name = name if name and secrecy(name) >= Secrecy.TEXT else ""
            fields: dict[Any, Any] = {}
            for key, item in value.items():
                label = value.get("name", value.get("key")) if key == "value" else key
                shown = self.mask_text(key) if isinstance(key, str) and (len(key) >= 8 or self.patterns) else key
                while shown in fields:
                    shown += "'"  # two secrets used as keys must not become one entry
                fields[shown] = self._mask(item, label if isinstance(label, str) and secrecy(label) else name)
            return fields
        if isinstance(value, (list, tuple)):
            items, label = [], ""
            for item in value:
                items.append(self._mask(item, label or name))
                label = item if isinstance(item, str) and _names_next(item, len(value)) else ""
            return items
        if name and type(value) in (int, float) and secrecy(name) is Secrecy.ALWAYS:
            return self._hide(value, name)
        return value

    def _hide(self, value: object, name: str) -> str:
        self.count += value != MASK
        shortest = _SHORTEST_PASSWORD if secrecy(name) is Secrecy.ALWAYS else _SHORTEST_VALUE
        if isinstance(value, str) and shortest <= len(value) <= 4096 and value not in self._recent.copy():
            self._recent.append(value)
        return MASK


def _occurrences(secret: str, text: str, whole_word: bool = False) -> list[Span]:
    pattern = rf"(?<!\w){re.escape(secret)}(?!\w)" if whole_word else re.escape(secret)
    return [match.span() for match in re.finditer(pattern, text)]


def _names_next(item: str, length: int) -> bool:
    """Whether a list item names the one after it: a flag in a command, or the first half of a header pair."""
    if len(item) > 60 or " " in item or "=" in item:
        return False
    is_flag = item.startswith("--") and not item.startswith("--no-")
    is_header = length == 2 and ("-" in item or item.isupper() or item.lower() in ("authorization", "cookie"))
    return (is_flag or (is_header and item[0] != "-")) and secrecy(item) >= Secrecy.TEXT
