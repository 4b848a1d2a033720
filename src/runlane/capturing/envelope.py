"""What a request carries beside its body: credentials, which are never written, and settings that shape the reply."""

from base64 import b32encode
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

from runlane.model import jsontext
from runlane.secrets.masker import Masker
from runlane.secrets.names import secrecy

#: The parameters of a query that are known to hold no secret: Gemini's, Azure's and Anthropic's.
_PLAIN = ("alt", "$alt", "api-version", "beta")
#: Those that hold a key or a signature, though the name would not tell that elsewhere.
_SIGNING = ("key", "code", "sig", "signature")
_SHAPING_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")

Pairs = list[tuple[str, str]]


class Envelope(NamedTuple):
    host: str
    query: Pairs
    headers: Pairs

    @classmethod
    def of(cls, request: Any) -> "Envelope":
        url = request.url
        return cls(url.host, url.params.multi_items() if url.query else [], list(request.headers.items()))

    def credentials(self) -> list[str]:
        """The keys that the request carries. A provider's error may quote one."""
        return [value.rpartition(" ")[2] for name, value in (*self.headers, *self.query) if _is_credential(name)]

    def variant(self, masker: Masker) -> dict[str, str]:
        """What must be equal in a replay. Any text that might be a secret under another name is only a digest."""
        query = sorted((pair for pair in self.query if not _is_credential(pair[0])), key=lambda pair: pair[0])
        found = {f"query.{name}": ",".join(value for each, value in query if each == name) for name in _PLAIN}
        found["query.other"] = _digest((pair for pair in query if pair[0] not in _PLAIN), masker)
        found["headers.version"] = _digest(sorted(pair for pair in self.headers if pair[0] in _SHAPING_HEADERS), masker)
        return {name: value for name, value in found.items() if value}


def _is_credential(name: str) -> bool:
    return name.lower() in _SIGNING or bool(secrecy(name))


def _digest(pairs: Iterable[tuple[str, str]], masker: Masker) -> str:
    masked = [masker.mask_text(f"{name}={value}") for name, value in pairs]
    return f"digest:{b32encode(sha256(jsontext.encode(masked)).digest()[:5]).decode()}" if masked else ""
