"""Finds out which digests must be keyed."""

from runlane.record.fields import Cleaner
from runlane.record.resume.digests import DigestKey
from runlane.record.resume.fingerprint import Fingerprint

_MAX_REMEMBERED = 1000


class SecretCheck:
    """Remembers its answers, since the same `self` and the same globals come up call after call."""

    def __init__(self, cleaner: Cleaner, key: DigestKey) -> None:
        self._cleaner, self.key = cleaner, key
        self._answers: dict[tuple[str, str], bool] = {}

    def are_in(self, reading: Fingerprint, name: str, its_digest: str) -> bool:
        """Whether the digest of one value covers a secret that the row does not show."""
        if (answer := self._answers.get((name, its_digest))) is None:
            if len(self._answers) >= _MAX_REMEMBERED:
                self._answers = {}
            answer = self._answers[name, its_digest] = reading.hides_secret(name, self._cleaner.hides)
        return answer
