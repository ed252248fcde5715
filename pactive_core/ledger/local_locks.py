"""The locks that show which of this machine's processes are alive. Every storage has them."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from pactive_core.errors import LedgerGone, WrongState
from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.ledger.storage import NamedLock

LOCK_FOLDER = "carriers"


class LockFile(NamedLock):
    def __init__(self, path: str, *, wait: float = 0) -> None:
        self._path = path
        self._lock = posix.Lock(path, create=True)
        self._lock.acquire(wait)
        self._size = os.fstat(self._lock.fd).st_size

    def write(self, content: bytes) -> None:
        self._size = max(self._size, len(content))
        os.pwrite(self._lock.fd, content.ljust(self._size), 0)

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._lock.close()


class LocalLocks:
    """The part of a `Storage` that is about its local folder: the pin, and the `flock`s in it."""

    def __init__(self, root: Root, folder: str = LOCK_FOLDER) -> None:
        self.root, self._folder = root, folder
        self._daemon_lock = root.file("daemon.lock")

    @contextmanager
    def pin(self) -> Iterator[None]:
        """Keep the folder open, if there is one, so that no new folder gets its inode."""
        try:
            folder = os.open(self.root.path, os.O_RDONLY)
        except OSError:
            folder = None  # There is none yet, or the first read names the fault.
        if folder is None:
            yield
            return
        self.root.pins.append(pin := os.fstat(folder))
        try:
            yield
        finally:
            self.root.pins.remove(pin)
            os.close(folder)

    def require_present(self) -> None:
        with suppress(OSError):  # Any other fault is named by the read or write that meets it.
            if self.root.is_gone():
                raise LedgerGone(
                    f"the state root {self.root.path} was moved, deleted or replaced while in use",
                    "Put it back, or set PACTIVE_STATE_DIR to where it is now, and start again.",
                )

    def hold(self, name: str) -> NamedLock:
        return LockFile(os.path.join(self.root.folder(self._folder), name))

    def is_held(self, name: str) -> bool:
        return posix.is_locked(self.root.file(self._folder, name))

    def lock_names(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self.root.file(self._folder))
        return []

    def read_lock(self, name: str) -> bytes:
        with suppress(OSError), open(self.root.file(self._folder, name), "rb") as file:
            return file.read()
        return b""

    def remove_lock(self, name: str) -> None:
        os.unlink(self.root.file(self._folder, name))

    def lock_daemon(self) -> AbstractContextManager[object]:
        self.root.create()
        lock = posix.Lock(self._daemon_lock, create=True)
        if not lock.acquire(0.5):  # `has_daemon` holds it for a moment.
            lock.close()
            raise WrongState(
                f"a daemon already runs for {self.root.path}", "One is all that it needs."
            )
        return closing(lock)

    def has_daemon(self) -> bool:
        return os.access(self._daemon_lock, os.R_OK) and posix.is_locked(self._daemon_lock)
