"""Masks the secrets in spans, before they reach the disk."""

from collections.abc import Iterator
from typing import Any

from runlane.exports.otlp_attributes import typed
from runlane.formats.otlp import plain_attributes
from runlane.model import jsontext
from runlane.model.loose import parsed
from runlane.secrets.cues import has_cue
from runlane.secrets.masker import Masker
from runlane.secrets.repeats import Repeats
from runlane.serve.otlp.request import ResourceSpans

#: How many of the secrets that were found are still looked for in later requests.
_KEPT_SECRETS = 32


class SpanMasker:
    """A secret that a rule finds is also masked where its request, or a later one, repeats it."""

    def __init__(self) -> None:
        self._masker = Masker()

    def mask(self, batches: list[ResourceSpans]) -> None:
        """Change `batches` in place."""
        masker, parts = self._masker, list(_parts(batches))
        found = {secret for part in parts for secret in self._mask_part(part)}
        if found - masker.known.secrets.keys():
            masker.known.add(found)
            for part in parts:
                self._mask_part(part)
            # In a later request, a weak password is likelier a word.
            strong = [secret for secret, is_strong in masker.known.secrets.items() if is_strong]
            masker.known = Repeats(strong[-_KEPT_SECRETS:])

    def _mask_part(self, part: dict[str, Any]) -> set[str]:
        """Mask one part's own texts, and give the secrets that a rule found there."""
        sent = plain_attributes(part.get("attributes"))
        # The rules go by names and shapes, which OTLP's wrappers, and JSON within a string, would hide.
        opened = {key: parsed(value) if _may_hide(value) else value for key, value in sent.items()}
        texts = {key: part[key] for key in ("name", "version", "message") if key in part}
        masked = self._masker.examine([texts, opened])
        safe_texts, safe = masked.value
        part |= safe_texts
        if sent:  # written anew in any case, so that nothing is stored that was not looked at
            values = map(_as_sent, sent.values(), opened.values(), safe.values())
            part["attributes"] = [{"key": key, "value": typed(value)} for key, value in zip(safe, values)]
        return masked.found


def _parts(batches: list[ResourceSpans]) -> Iterator[Any]:
    """Each object that can hold text."""
    for batch in batches:
        yield batch.get("resource", {})
        for scope in batch.get("scopeSpans", ()):
            yield scope.get("scope", {})
            for span in scope.get("spans", ()):
                yield from (span, *span.get("events", ()), *span.get("links", ()))
                if span.get("status", {}).get("message"):
                    yield span["status"]


def _may_hide(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "[")) and has_cue(value)


def _as_sent(sent: Any, opened: Any, masked: Any) -> Any:
    """An attribute's masked value, as text again if it was sent as text."""
    if masked == opened:
        return sent
    return jsontext.encode(masked).decode() if opened is not sent else masked
