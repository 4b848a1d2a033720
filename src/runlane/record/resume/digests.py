"""Digests, and the key for those that cover a secret, so that the log alone lets nobody test a guess."""

import os
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b

from runlane.record import locks
from runlane.record.logfile import LogFile

_KEY_BYTES = 32


def digest(text: str | bytes) -> str:
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return blake2b(data, digest_size=12).hexdigest()


def is_keyed(digest: str) -> bool:
    return ":" in digest


class DigestKey:
    """A keyed digest is `KEY_ID:DIGEST`. The key is made on first use, in a hidden file beside the log."""

    def __init__(self, log: LogFile) -> None:
        self._log = log

    @cached_property
    def path(self) -> str:
        folder, log_name = os.path.split(os.path.realpath(self._log.path))
        return os.path.join(folder, f".{log_name}.key")

    def keyed(self, digest: str) -> str:
        """The keyed form of a digest. Any other text, such as a digest that is keyed already, stays as it is."""
        if not digest.isalnum():
            return digest
        return self._key_id + blake2b(digest.encode(), key=self._key, digest_size=12).hexdigest()

    def is_foreign(self, digest: str) -> bool:
        """Whether a digest was made with a key that is gone."""
        return is_keyed(digest) and not digest.startswith(self._key_id)

    @cached_property
    def _key_id(self) -> str:
        return blake2b(key=self._key, digest_size=4).hexdigest() + ":"

    @cached_property
    def _key(self) -> bytes:
        return lasting_key(self.path if self._log.regular else None)


def lasting_key(path: str | None) -> bytes:
    """The random key in an owner-only file, which is made on first use. Without such a file, a new key."""
    fresh = os.urandom(_KEY_BYTES // 2).hex().encode()
    if path:
        with suppress(OSError), open(path, "a+b", 0, opener=_owner_only) as file:
            if file.seek(0, os.SEEK_END) < _KEY_BYTES:
                file.write(fresh)  # processes that race each append one, and all use the first
                locks.sync(file.fileno())
            file.seek(0)
            if len(key := file.read(_KEY_BYTES)) == _KEY_BYTES:
                return key
    return fresh


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
