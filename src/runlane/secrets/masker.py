"""Masks the secrets in a JSON value: those that a rule finds, and every repeat of one."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from runlane.model import aliases
from runlane.model.errors import RunlaneError
from runlane.secrets.cues import has_cue
from runlane.secrets.names import Secrecy, secrecy
from runlane.secrets.repeats import Repeats, spellings
from runlane.secrets.search import find_secrets
from runlane.secrets.structures import (
    PAIRS,
    describes_entries,
    has_structure,
    name_in_pair,
    name_of_entries,
    names_next,
    secret_arguments,
)
from runlane.secrets.values import MASK, Span, is_common, is_secret, is_stand_in_key

__all__ = ["MASK", "Masked", "Masker"]

_SHORTEST_VARIABLE = 8  # a shorter value, such as "auto", is a setting
_MOST_ROUNDS = 4
# Looked at in every step, which through `os.environ` itself would cost more than the search for secrets.
_ENVIRONMENT: dict[Any, Any] = os.environ._data  # type: ignore[attr-defined]
#: The fields that say which step a row is. So do those that end in `_id`.
_NAMING = frozenset(
    (*aliases.KIND, *aliases.TOOL, *aliases.MODEL, *aliases.SESSION, *aliases.ID, *aliases.PARENT, *aliases.LEVEL)
) | {*aliases.TIME, "lane", "status", "role"}
#: The keys that readers go by, which a weak password must not rewrite.
_READ = _NAMING | aliases.KNOWN | {"content", "messages", "choices", "function", "arguments", "tool_calls"}
_DESCRIBING = frozenset(("user", "username", "login", "email", "host", "region", "scope", "title", "description"))


class Masked(NamedTuple):
    value: Any
    #: How many masks were put in.
    masks: int
    #: The secrets that a rule found, in each spelling that another text could repeat.
    found: set[str]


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
        #: The values of secret-looking environment variables. One that was unset since is still a secret.
        self.variables = Repeats()
        #: Secrets that were found elsewhere, and are to be masked here too.
        self.known = Repeats()
        self._stand_ins: set[str] = set()
        self.read_environment()

    def read_environment(self) -> None:
        environment = _ENVIRONMENT.copy()
        self._environment_size = len(environment)
        self._watched = {name: value for name, value in environment.items() if _is_secret_variable(name)}
        for name, value in (map(os.fsdecode, entry) for entry in self._watched.items()):
            # Nobody keeps a plain word in a variable such as ACME_TOKEN unless that word is the token.
            self.add_credential(value, Secrecy.ALWAYS if secrecy(name) >= Secrecy.UNLESS_WORDS else secrecy(name))

    def add_credential(self, value: str, level: Secrecy = Secrecy.ALWAYS, public: str = "") -> None:
        """From now on mask `value`, which a variable or a header holds as a credential, unless it is a placeholder.

        `public` is text that is no secret, such as the host and the model that the credential is sent to.
        """
        if value in self._stand_ins or is_stand_in_key(value, public):
            self._stand_ins.add(value)
            if value in self.variables.secrets:
                self.variables = Repeats(self.variables.secrets.keys() - spellings(value))
            return
        is_telling = len(value) >= _SHORTEST_VARIABLE and value not in self.variables.secrets and not is_common(value)
        if is_telling and is_secret(value, level) and not os.path.exists(value):
            self.variables.add(spellings(value))

    def mask(self, value: Any) -> Any:
        """A masked copy of a decoded JSON value."""
        masked = self.examine(value)
        self.count += masked.masks
        return masked.value

    def mask_text(self, text: str) -> str:
        """`text` masked, or the same object if it holds no secret."""
        masked: str = self.mask(text)
        return masked

    def mask_name(self, name: str) -> str:
        """An id, or the name of a step, tool, model, lane or file, masked. A weak password in it is left."""
        masked: str = self.examine({"name": name}).value["name"]
        return masked

    def examine(self, value: Any, *also: Repeats) -> Masked:
        """Mask `value`, and the secrets in `also` where it repeats them. Nothing is counted or remembered."""
        self._follow_environment()
        known = [each for each in (self.variables, self.known, *also) if each.secrets]
        walk = _Walk(self.patterns, known)
        masked = walk.value(value)
        if not walk.found:
            return Masked(masked, walk.masks, walk.found)
        telling = (secret for secret in walk.found if not (is_common(secret) or is_stand_in_key(secret)))
        found = {form for secret in telling for form in spellings(secret)}
        if not self.known.secrets.keys() >= found:
            walk = _Walk(self.patterns, [*known, Repeats(found)])
            masked = walk.value(value)
        return Masked(masked, walk.masks, found)

    def is_clean(self, text: str, names: Iterable[str] = (), fields: dict[str, Any] | None = None) -> bool:
        """A quick test that neither a rule nor a known secret applies to `text` or to any of its lines.

        `names` are texts in which the rules have found nothing before. If the lines are the texts within some
        `fields`, give those, as their shape may tell more.
        """
        if len(_ENVIRONMENT) != self._environment_size or self._watched:
            self._follow_environment()
        if self.patterns or (has_cue(text) and ((fields and has_structure(fields)) or find_secrets(text))):
            return False
        if not (self.variables.secrets or self.known.secrets):
            return True
        text = "\n".join((text, *names))
        return not (self.variables.are_in(text) or self.known.are_in(text))

    def _follow_environment(self) -> None:
        """Notice a variable that the program has just set. Reading them all each time would cost more than a step."""
        watched = self._watched
        if len(_ENVIRONMENT) != self._environment_size or (watched and not watched.items() <= _ENVIRONMENT.items()):
            self.read_environment()


class _Walk:
    """One pass over a JSON value."""

    def __init__(self, patterns: list[re.Pattern[str]], known: list[Repeats]) -> None:
        self._patterns, self._known = patterns, known
        self.masks = 0
        self.found: set[str] = set()

    def value(self, value: Any, name: str = "", is_naming: bool = False, most: Secrecy = Secrecy.ALWAYS) -> Any:
        """A masked copy of `value`, which stands under the telling `name`, if any. That counts for `most` at most."""
        if isinstance(value, str):
            if name and self._is_secret(value, name, min(secrecy(name), most)):
                self.masks += 1
                return MASK
            return self._text(value, is_naming)
        # Loops, since a comprehension would double the stack that a deeply nested row needs.
        if isinstance(value, dict):
            fields: dict[Any, Any] = {}
            entry = name_of_entries(name) if name and most is Secrecy.ALWAYS else ""
            for key, item in value.items():
                shown = self._key(key) if isinstance(key, str) else key
                while shown in fields:
                    shown += "'"  # two secrets used as keys must not become one entry
                label = name_in_pair(value, key, name) if key in PAIRS else key
                if isinstance(label, str) and (secrecy(label) or (isinstance(item, dict) and name_of_entries(label))):
                    fields[shown] = self.value(item, label)
                elif (key in _NAMING or str(key).endswith("_id")) and not (name and _is_session_cookie(name, key)):
                    fields[shown] = self.value(item, is_naming=True)
                elif entry and isinstance(item, str) and not describes_entries(key):
                    fields[shown] = self.value(item, entry)
                else:
                    # Under `credentials`, or in the schema of a `password`, most fields only describe the secret.
                    fields[shown] = self.value(item, "" if key in _DESCRIBING else name, most=Secrecy.IF_IRREGULAR)
            return fields
        if isinstance(value, (list, tuple)):
            items, label, has_option = [], "", False
            if name and name_of_entries(name):
                most = min(most, Secrecy.IF_IRREGULAR)  # a list of secrets holds their names, or records about them
            for item in value:
                items.append(self.value(item, label) if label else self.value(item, name, is_naming, most))
                label = ""
                if isinstance(item, str):
                    label = item if names_next(item, len(value)) else ""
                    has_option = has_option or item.startswith("-")
            if has_option:
                self._mask_arguments(value, items)
            return items
        if name and type(value) in (int, float) and min(secrecy(name), most) is Secrecy.ALWAYS:
            return self.value(str(value), name)
        return value

    def _mask_arguments(self, arguments: Sequence[Any], masked: list[Any]) -> None:
        """Put into `masked`, the copy of a command's `arguments`, the masks that only the whole command calls for."""
        for index, start in secret_arguments(arguments).items():
            argument = arguments[index]
            if not masked[index].endswith(MASK):
                self.found.add(argument[start:])
                self.masks += 1
                masked[index] = self._text(argument[:start], is_naming=False) + MASK

    def _key(self, key: str) -> str:
        if self._patterns or _gives_secret(key) or (self._known and any(each.are_in(key) for each in self._known)):
            return self._text(key, is_naming=key in _READ)
        return key

    def _is_secret(self, value: str, name: str, level: Secrecy) -> bool:
        """Whether all of a field is to be masked. A header such as `Bearer x` is, and `x` may be repeated alone."""
        header = f"{name}: {value}" if re.search("(?i)authorization|cookie", name) else ""
        parts = [header[start:end] for start, end in find_secrets(header)]
        if not (parts or is_secret(value, level)):
            return False
        self.found.update(parts or [value], (value[start:end] for start, end in find_secrets(value)))
        return True

    def _text(self, text: str, is_naming: bool) -> str:
        # A mask changes what stands beside it, which on rare occasions lets a rule see more.
        for _ in range(_MOST_ROUNDS):
            spans = find_secrets(text)
            if spans:
                self.found.update(text[start:end] for start, end in spans)
            for known in self._known:
                spans += known.find(text, weak=not is_naming)
            for pattern in self._patterns:
                spans += (match.span() for match in pattern.finditer(text))
            if not spans or (masked := self._replace(text, spans)) is text:
                break
            text = masked
        return text

    def _replace(self, text: str, spans: list[Span]) -> str:
        pieces, copied_to = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start == end or MASK in text[max(end - len(MASK), 0) : start + len(MASK)]:
                continue  # empty, or inside an earlier mask
            if start >= copied_to:
                pieces += [text[copied_to:start], MASK]
                self.masks += 1
            copied_to = max(copied_to, end)
        return "".join(pieces) + text[copied_to:] if pieces else text


@lru_cache(maxsize=4096)
def _gives_secret(key: str) -> bool:
    """Whether a rule finds a secret in a dict's key. The same keys come in row after row."""
    return bool(find_secrets(key))


def _is_secret_variable(name: str | bytes) -> bool:
    return os.fsdecode(name) != "PWD" and bool(secrecy(os.fsdecode(name)))


def _is_session_cookie(name: str, key: str) -> bool:
    return "cookie" in name.lower() and "session" in key.lower()
