"""Wakes a thread that also waits for file descriptors."""

import os
import select
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress


class WakePipe:
    """A pipe that any thread or signal handler may write to, even after it was closed."""

    def __init__(self) -> None:
        reader, writer = os.pipe()
        self._reader, self._writer = open(reader, "rb", 0), open(writer, "wb", 0)  # noqa: SIM115
        os.set_blocking(reader, False)
        os.set_blocking(writer, False)
        for end in (self._reader, self._writer):  # A watch may be dropped without a `close`.
            weakref.finalize(self, end.close).atexit = False
        self.fd = reader
        self._mutex = threading.RLock()  # A signal handler may call `wake` in the middle of one.

    def wake(self) -> None:
        with self._mutex, suppress(ValueError):
            self._writer.write(b"!")  # A full pipe takes nothing, and is readable already.

    def clear(self) -> None:
        self._reader.read(65536)

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int] | None:
        """Sleep until it was woken or one is readable, and return those. None is the timeout."""
        poller = select.poll()  # `select` refuses descriptors above 1023.
        for fd in (self.fd, *readable):
            poller.register(fd, select.POLLIN)
        ready = [fd for fd, _ in poller.poll(1000 * max(0, seconds))]
        return [fd for fd in ready if fd in readable] if ready else None

    def close(self) -> None:
        with self._mutex:
            self._writer.close()
            self._reader.close()
