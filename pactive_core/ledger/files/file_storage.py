"""`Storage` as files in the state root, with the log in `ledger.jsonl`."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from io import FileIO

from pactive_core.errors import LedgerBusy, LedgerGone, WrongState
from pactive_core.ledger import posix
from pactive_core.ledger.files.identity import FileIdentity
from pactive_core.ledger.root import NO_LEDGER, Root, open_private, version_of, write_all
from pactive_core.ledger.storage import Log, NamedLock, Storage, Watch

LOCK_WAIT_SECONDS = 10.0

# One size, within one disk sector: the watermark is overwritten in place, whole or not at all.
_WATERMARK_BYTES = 512
_LOCK_FOLDER = "carriers"
_RENEWED_FOR_SECONDS = 3.0


class _FileLog(Log):
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY)
        stat = os.fstat(self._fd)
        self.size, self.version = stat.st_size, version_of(stat)

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._fd, size, start)

    def close(self) -> None:
        os.close(self._fd)


class _NoLog(Log):
    size, version = 0, NO_LEDGER

    def read(self, start: int, size: int) -> bytes:
        return b""


class _LockFile(NamedLock):
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = posix.Lock(path, create=True)
        self._lock.try_acquire()
        self._size = os.fstat(self._lock.fd).st_size

    def write(self, content: bytes) -> None:
        self._size = max(self._size, len(content))
        os.pwrite(self._lock.fd, content.ljust(self._size), 0)

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._lock.close()


class FileStorage(Storage):
    """The storage of one machine. It keeps nothing open between calls."""

    def __init__(self, root: Root) -> None:
        self.root = root
        self.name = root.ledger
        self.identity = FileIdentity(root, root.file(_LOCK_FOLDER))
        self._daemon_lock = root.file("daemon.lock")
        self._last_lock: posix.Lock | None = None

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

    def open_log(self) -> AbstractContextManager[Log]:
        if self.root.pins:
            self.require_present()
        try:
            log = _FileLog(self.name)
        except FileNotFoundError:
            if os.path.islink(self.name):
                raise  # There is a ledger, perhaps on a disk that is not mounted.
            self.require_present()
            return nullcontext(_NoLog())
        self.root.had_ledger = True
        return closing(log)

    def read_watermark(self) -> bytes | None:
        with suppress(FileNotFoundError), open(self.root.watermark, "rb") as file:
            return file.read(_WATERMARK_BYTES)
        return None

    def lock(self) -> AbstractContextManager[object]:
        """Lock the folder itself, so there is no lock file to lose.

        Every command that writes comes here, and importing `filelock` would add a third to it.
        """
        try:
            lock = posix.Lock(self.root.path)
        except FileNotFoundError:
            self.require_present()
            self.root.create()
            lock = posix.Lock(self.root.path)
        try:
            if lock.try_acquire() or self._wait_for(lock):
                self._last_lock = lock
                return closing(lock)
            raise LedgerBusy(
                f"another process has held the lock on {self.root.path}"
                f" for {LOCK_WAIT_SECONDS:.0f} s",
                "It may be frozen: resume or end it, and try again. Nothing was written.",
            )
        except BaseException:
            lock.close()
            raise

    def try_lock(self) -> AbstractContextManager[object] | None:
        lock = posix.Lock(self.root.path)
        if lock.try_acquire():
            return closing(lock)
        lock.close()
        return None

    def renew_lock(self) -> None:
        if self._last_lock and self._last_lock.is_open:
            with suppress(OSError):  # At worst, another writer gives up.
                self.root.touch_stamp(time.time(), "progress")

    def has_long_writer(self) -> bool:
        age = time.time() - (self.root.stamp("progress") or 0)
        return abs(age) < _RENEWED_FOR_SECONDS and posix.is_locked(self.root.path)

    def append(self, lines: bytes, end: int, watermark: bytes | None, torn: str | None) -> str:
        flags = os.O_RDWR | os.O_APPEND | (0 if end else os.O_CREAT)
        with FileIO(os.open(self.name, flags, 0o600), "r+b") as file:
            if torn:
                file.seek(end)
                posix.write_durably(self.root, torn, file.readall())
                file.truncate(end)
            try:
                write_all(file, lines)
                posix.sync(file.fileno())
                if end == 0:
                    posix.sync_folder(self.root.path)
                    posix.sync_folder(os.path.dirname(self.root.path))
                if watermark:
                    self.write_watermark(watermark)
            except OSError:
                with suppress(OSError):
                    file.truncate(end)
                    posix.sync(file.fileno())
                raise
            self.root.had_ledger = True
            return version_of(os.fstat(file.fileno()))

    def write_watermark(self, content: bytes) -> None:
        mode = "r+b" if os.path.exists(self.root.watermark) else "w+b"
        with open_private(self.root.watermark, mode) as file:
            before = os.pread(file.fileno(), _WATERMARK_BYTES, 0)
            try:
                write_all(file, content.ljust(_WATERMARK_BYTES - 1) + b"\n")
                posix.sync(file.fileno())
                if not before:
                    posix.sync_folder(self.root.path)
            except OSError:
                # The claim is about to be taken back, and a watermark ahead of the log is damage.
                with suppress(OSError):
                    os.pwrite(file.fileno(), before, 0)
                    file.truncate(len(before))
                raise

    def replace_log(self, blocks: Iterable[bytes], original: str | None) -> None:
        """Write a draft, and rename it. A ledger that is a link stays one, unless it is kept."""
        path = self.name if original else os.path.realpath(self.name)
        folder = os.path.dirname(path)
        draft = os.path.join(folder, "ledger.new")
        posix.write_synced(draft, blocks)
        posix.give_to_owner_of(path, draft)
        if original and os.path.exists(path):
            os.link(path, self.root.file(original))
            posix.sync_folder(folder)
        elif original:
            posix.write_durably(self.root, original, b"")
        os.replace(draft, path)
        posix.sync_folder(folder)

    def watch(self) -> Watch:
        from pactive_core.ledger.files.watch import FileWatch  # Few commands wait.

        return FileWatch(self.root)

    def save_answer(self, name: str, content: bytes) -> None:
        self.require_present()
        posix.write_durably(self.root, name, content)

    def read_answer(self, name: str) -> str | None:
        path = self.root.file("answers", os.path.basename(name))
        with suppress(FileNotFoundError), open(path, "rb") as file:
            return file.read().decode(errors="replace")
        return None

    def hold(self, name: str) -> NamedLock:
        return _LockFile(os.path.join(self.root.folder(_LOCK_FOLDER), name))

    def is_held(self, name: str) -> bool:
        return posix.is_locked(self.root.file(_LOCK_FOLDER, name))

    def lock_names(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self.root.file(_LOCK_FOLDER))
        return []

    def read_lock(self, name: str) -> bytes:
        with suppress(OSError), open(self.root.file(_LOCK_FOLDER, name), "rb") as file:
            return file.read()
        return b""

    def remove_lock(self, name: str) -> None:
        os.unlink(self.root.file(_LOCK_FOLDER, name))

    def lock_daemon(self) -> AbstractContextManager[object]:
        import filelock

        self.root.create()
        # With its file preserved, the lock is always a `flock`, which `has_daemon` can see.
        lock = filelock.FileLock(self._daemon_lock, mode=0o600, preserve_lock_file=True)
        try:
            return lock.acquire(timeout=0.5)  # `has_daemon` holds it for a moment.
        except filelock.Timeout:
            raise WrongState(
                f"a daemon already runs for {self.root.path}", "One is all that it needs."
            ) from None

    def has_daemon(self) -> bool:
        """Probe the lock without `filelock`, which is slow to import and needs write access."""
        return os.access(self._daemon_lock, os.R_OK) and posix.is_locked(self._daemon_lock)

    def _wait_for(self, lock: posix.Lock) -> bool:
        """Wait for as long as others write or renew the lock, which has no queue."""
        seen = None
        while seen != (seen := (self.root.ledger_version(), self.root.stamp("progress"))):
            if lock.acquire(LOCK_WAIT_SECONDS):
                return True
        return False
