"""What the requests on their way may cost, kept where the other processes of a run find it if this one dies."""

import os
from contextlib import suppress

from runlane.capturing.shared import Shared
from runlane.record import locks

_FOLDER = "reserves"
_WIDTH = 32


class Reserve:
    """One process's, in a file that is locked while the process lives. Use it while the run's tally is held."""

    def __init__(self, shared: Shared) -> None:
        self._folder, self._name = shared.path(_FOLDER), os.urandom(8).hex()
        self._fd: int | None = None
        self._usd: dict[str, float] = {}

    def hold(self, call_id: str, usd: float) -> None:
        self._usd[call_id] = usd
        self._save()

    def release(self, call_id: str) -> None:
        if self._usd.pop(call_id, None) is not None:
            self._save()

    def take_over_from_dead(self) -> float:
        """The USD that dead processes held. Each amount is given once in the whole run."""
        os.makedirs(self._folder, exist_ok=True)
        usd = 0.0
        for path in (os.path.join(self._folder, name) for name in os.listdir(self._folder) if name != self._name):
            with open(path, "rb") as file:
                if not locks.try_lock(file.fileno(), shared=True):
                    continue
                file.seek(0)
                usd += float(file.read() or 0)
            os.unlink(path)
        return usd

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            with suppress(OSError):
                os.close(fd)

    def _save(self) -> None:
        if self._fd is None:
            self._fd = os.open(os.path.join(self._folder, self._name), os.O_RDWR | os.O_CREAT | locks.BINARY, 0o600)
            locks.try_lock(self._fd)
        locks.write_at(self._fd, repr(sum(self._usd.values())).encode().ljust(_WIDTH), 0)
