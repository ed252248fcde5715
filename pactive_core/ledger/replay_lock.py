"""Lets one process do a long replay, while the others wait for its snapshot.

The lock only saves time. Without it, or with a holder that is frozen, each process replays alone.
"""

import os
import time
from contextlib import suppress

from pactive_core.ledger import cache, posix
from pactive_core.ledger.progress import Work
from pactive_core.ledger.root import Root

_NAME = "replay.lock"
_STALLED_SECONDS = 3.0
_POLL_SECONDS = 0.02
_OFFSET_BYTES = 8


class ReplayLock:
    """A file in the cache, in which its holder keeps the offset that it has reached."""

    def __init__(self, root: Root) -> None:
        self._lock: posix.Lock | None = None
        if cache.readers_may_save(root):
            with suppress(OSError):
                self._lock = posix.Lock(os.path.join(root.folder("cache"), _NAME), create=True)

    def wait(self, work: Work) -> None:
        """Take the lock, and meanwhile show the holder's progress as that of `work`."""
        with suppress(OSError):
            while self._lock and not self._lock.try_acquire() and _is_recent(self._lock.fd):
                work.reached(int.from_bytes(os.pread(self._lock.fd, _OFFSET_BYTES, 0)))
                time.sleep(_POLL_SECONDS)

    def reached(self, offset: int) -> None:
        if self._lock:
            with suppress(OSError):
                os.pwrite(self._lock.fd, offset.to_bytes(_OFFSET_BYTES), 0)

    def close(self) -> None:
        if self._lock:
            self._lock.close()


def is_under_way(root: Root) -> bool:
    """Whether some process is making progress with a long replay."""
    path = root.file("cache", _NAME)
    with suppress(OSError):
        return _is_recent(path) and posix.is_locked(path)
    return False


def _is_recent(file: str | int) -> bool:
    return abs(time.time() - os.stat(file).st_mtime) < _STALLED_SECONDS
