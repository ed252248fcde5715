"""The file storage's `Watch`, which costs nothing while the ledger does not change."""

import os
import select
import sys
import time
from collections.abc import Sequence

from pactive_core.ledger.root import Root
from pactive_core.ledger.storage import Watch

_POLL_SECONDS = 0.05
# A sleep does not count the time that the machine is suspended, or that its clock jumps.
_LONGEST_SLEEP_SECONDS = 5.0
_IN_MODIFY, _IN_MOVED_TO, _IN_DELETE, _IN_MOVE_SELF = 0x2, 0x80, 0x200, 0x800
_CHANGES = _IN_MODIFY | _IN_MOVED_TO | _IN_DELETE | _IN_MOVE_SELF


class FileWatch(Watch):
    """Watches the folder with inotify on Linux. Elsewhere, polls the file 20 times a second."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._inotify: int | None = None
        self._seen = ""

    def mark(self) -> None:
        if self._inotify is None:
            self._inotify = _inotify(self._root.path)
        self._seen = self._root.ledger_version()

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        until = time.time() + seconds
        changes = [] if self._inotify is None else [self._inotify]
        step = _LONGEST_SLEEP_SECONDS if changes else _POLL_SECONDS
        poller = select.poll()  # `select` refuses descriptors above 1023.
        for fd in (*readable, *changes):
            poller.register(fd, select.POLLIN)
        while True:
            left = 0 if self._root.ledger_version() != self._seen else until - time.time()
            ready = [fd for fd, _ in poller.poll(1000 * max(0, min(left, step)))]
            if changes and changes[0] in ready:
                ready.remove(changes[0])
                os.read(changes[0], 65536)
            if ready or not 0 < left <= seconds + 1:
                return ready

    def close(self) -> None:
        if self._inotify is not None:
            os.close(self._inotify)
            self._inotify = None


def _inotify(folder: str) -> int | None:
    """Return a descriptor, or None off Linux, without the folder, or with no watches left."""
    if sys.platform != "linux" or not os.path.isdir(folder):
        return None
    import ctypes

    libc = ctypes.CDLL(None)
    fd: int = libc.inotify_init1(os.O_CLOEXEC)
    if fd < 0:
        return None
    if libc.inotify_add_watch(fd, os.fsencode(folder), _CHANGES) < 0:
        os.close(fd)
        return None
    return fd
