"""Keys the digests of secrets, so that whoever has only the log cannot test guesses at a password."""

import os
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b

from runlane.record import locks
from runlane.record.logfile import LogFile

_KEY_BYTES = 32


class Sealer:
    """A sealed digest is `KEY_ID:DIGEST`. The key is made on first use, in a hidden file beside the log."""

    def __init__(self, log: LogFile) -> None:
        folder, log_name = os.path.split(os.path.realpath(log.path))
        self.path = os.path.join(folder, f".{log_name}.key")
        self._keeps_key = log.regular
        self._earlier: set[str] = set()
        self._any_sealed = False

    def remember(self, recorded: str) -> None:
        """Note a digest of an earlier attempt."""
        self._earlier.add(recorded)
        self._any_sealed |= ":" in recorded

    def protect(self, digest: str, is_secret: bool) -> str:
        """What to record. An earlier attempt's form wins, since what is secret can change with the environment."""
        if digest in self._earlier or not (is_secret or self._any_sealed):
            return digest
        sealed = self._seal(digest)
        return sealed if is_secret or sealed in self._earlier else digest

    def is_foreign(self, recorded: str) -> bool:
        """Whether it was sealed with a key that is gone."""
        return ":" in recorded and not recorded.startswith(self._key_id)

    def _seal(self, digest: str) -> str:
        return self._key_id + blake2b(digest.encode(), key=self._key, digest_size=12).hexdigest()

    @property
    def _key_id(self) -> str:
        return blake2b(key=self._key, digest_size=4).hexdigest() + ":"

    @cached_property
    def _key(self) -> bytes:
        fresh = os.urandom(_KEY_BYTES // 2).hex().encode()
        if self._keeps_key:
            with suppress(OSError), open(self.path, "a+b", 0, opener=_owner_only) as file:
                if file.seek(0, os.SEEK_END) < _KEY_BYTES:
                    file.write(fresh)  # processes that race each append one, and all use the first
                    locks.sync(file.fileno())
                file.seek(0)
                if len(key := file.read(_KEY_BYTES)) == _KEY_BYTES:
                    return key
        return fresh


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
