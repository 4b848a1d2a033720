"""Masks the secrets in spans, before they reach the disk."""

from collections.abc import Iterator
from typing import Any

from runlane.exports.otlp_attributes import typed
from runlane.formats.otlp import plain_attributes
from runlane.model import jsontext
from runlane.model.loose import parsed
from runlane.secrets.cues import has_cue
from runlane.secrets.hidden import brought_out
from runlane.secrets.masker import Masker
from runlane.secrets.repeats import Repeats
from runlane.serve.otlp.request import ResourceSpans

#: How many of the secrets that were found are still looked for in any later request, and in their own traces.
_KEPT_SECRETS, _KEPT_FOR_TRACES = 32, 4096


class SpanMasker:
    """A secret that a rule finds is also masked where its request, or a later one, repeats it."""

    def __init__(self) -> None:
        self._masker = Masker()
        #: In another trace, a weak password is likelier a word.
        self._strong: list[str] = []
        #: Traces, each with one of its secrets. The newest is last.
        self._of_traces: list[tuple[str, str]] = []

    def mask(self, batches: list[ResourceSpans]) -> None:
        """Change `batches` in place."""
        parts = list(_parts(batches))
        traces = {trace for trace, _ in parts if trace}
        own = [secret for trace, secret in self._of_traces if trace in traces]
        known = self._masker.known = Repeats([*self._strong, *own])
        found = [(trace, secret) for trace, part in parts for secret in self._mask_part(part)]
        if new := {secret for _, secret in found} - known.secrets.keys():
            known.add(new)
            for _, part in parts:
                self._mask_part(part)
            self._strong = [secret for secret, is_strong in known.secrets.items() if is_strong][-_KEPT_SECRETS:]
        if found:
            self._of_traces = list(dict.fromkeys([*self._of_traces, *found]))[-_KEPT_FOR_TRACES:]

    def _mask_part(self, part: dict[str, Any]) -> set[str]:
        """Mask one part's own texts, and give the secrets that a rule found there."""
        sent = plain_attributes(part.get("attributes"))
        # The rules go by names and shapes, which OTLP's wrappers, and JSON within a string, would hide.
        opened = {key: parsed(value) if _may_hide(value) else value for key, value in sent.items()}
        texts = {key: part[key] for key in ("name", "version", "message") if key in part}
        masked = self._masker.examine(brought_out([texts, opened], self._masker.mask_text))
        safe_texts, safe = masked.value
        part |= safe_texts
        if sent:  # written anew in any case, so that nothing is stored that was not looked at
            values = map(_as_sent, sent.values(), opened.values(), safe.values())
            part["attributes"] = [{"key": key, "value": typed(value)} for key, value in zip(safe, values)]
        return masked.found


def _parts(batches: list[ResourceSpans]) -> Iterator[tuple[str, Any]]:
    """Each object that can hold text, with the id of its trace, or "" for one that is shared by many."""
    for batch in batches:
        yield "", batch.get("resource", {})
        for scope in batch.get("scopeSpans", ()):
            yield "", scope.get("scope", {})
            for span in scope.get("spans", ()):
                for part in (span, *span.get("events", ()), *span.get("links", ())):
                    yield span["traceId"], part
                if span.get("status", {}).get("message"):
                    yield span["traceId"], span["status"]


def _may_hide(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "[")) and has_cue(value)


def _as_sent(sent: Any, opened: Any, masked: Any) -> Any:
    """An attribute's masked value, as text again if it was sent as text."""
    if opened is sent:
        return masked
    text = jsontext.encode(masked).decode()
    # With fewer colons, a key came twice, and its first value was not looked at.
    return sent if masked == opened and text.count(":") >= sent.count(":") else text
