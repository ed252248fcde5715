"""Sleeps until the ledger changes, at no cost while it does not."""

import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from pactive_core.ledger import hint
from pactive_core.ledger.root import Root

_POLL_SECONDS = 0.05
# A sleep does not count the time that the machine is suspended, or that its clock jumps.
_LONGEST_SLEEP_SECONDS = 5.0
_IN_MODIFY, _IN_MOVED_TO, _IN_DELETE = 0x2, 0x80, 0x200


class Watch:
    """Linux says when the folder changes. Elsewhere, the ledger is looked at 20 times a second."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._bell: int | None = None
        self._seen = ""

    def mark(self) -> None:
        """Call before reading the ledger: `wait` returns at once for any change after this."""
        if self._bell is None:
            self._bell = _inotify(self._root.path)
        self._seen = self._identity()

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        """Returns those of the descriptors that can be read, or none on a change or in time."""
        until = time.time() + seconds
        bell = [] if self._bell is None else [self._bell]
        step = _LONGEST_SLEEP_SECONDS if bell else _POLL_SECONDS
        poller = select.poll()  # `select` refuses descriptors above 1023.
        for fd in (*readable, *bell):
            poller.register(fd, select.POLLIN)
        while True:
            left = 0 if self._identity() != self._seen else until - time.time()
            ready = [fd for fd, _ in poller.poll(1000 * max(0, min(left, step)))]
            if bell and bell[0] in ready:
                ready.remove(bell[0])
                os.read(bell[0], 65536)
            if ready or not 0 < left <= seconds + 1:
                return ready

    def close(self) -> None:
        if self._bell is not None:
            os.close(self._bell)
            self._bell = None

    def _identity(self) -> str:
        with suppress(OSError):
            return hint.identity(os.stat(self._root.ledger))
        return hint.NO_LEDGER


def _inotify(folder: str) -> int | None:
    """None also when the folder is not there yet, or the user has no watches left."""
    if sys.platform != "linux" or not os.path.isdir(folder):
        return None
    import ctypes

    libc = ctypes.CDLL(None)
    fd: int = libc.inotify_init1(os.O_CLOEXEC)
    if fd < 0:
        return None
    if libc.inotify_add_watch(fd, os.fsencode(folder), _IN_MODIFY | _IN_MOVED_TO | _IN_DELETE) < 0:
        os.close(fd)
        return None
    return fd
