"""`Storage` as files in the state root, with the log in `ledger.jsonl`."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from datetime import UTC, datetime
from io import FileIO

from pactive_core.errors import LedgerBusy
from pactive_core.ledger import posix
from pactive_core.ledger.files import workers
from pactive_core.ledger.files.identity import FileIdentity
from pactive_core.ledger.local_locks import LOCK_FOLDER, LocalLocks
from pactive_core.ledger.root import NO_LEDGER, Root, open_private, version_of, write_all
from pactive_core.ledger.storage import FILE_FOLDERS, Held, Log, Machine, Storage, Watch

LOCK_WAIT_SECONDS = 10.0

# One size, within one disk sector: the watermark is overwritten in place, whole or not at all.
_WATERMARK_BYTES = 512
_STORED_FILE = r".+/.+(?<!\.new)|torn-.+|ledger-.+\.damaged"
_RENEWED_FOR_SECONDS = 3.0
_NOTHING = nullcontext()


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


class FileStorage(LocalLocks, Storage):
    """The storage of one machine. It keeps nothing open between calls."""

    def __init__(self, root: Root) -> None:
        super().__init__(root)
        self.database = None
        self.name = root.ledger
        self.identity = FileIdentity(root, root.file(LOCK_FOLDER))
        self._last_lock: posix.Lock | None = None

    @property
    def machine(self) -> None:
        return None

    def now(self) -> datetime:
        return datetime.now(UTC)

    def close(self) -> None:
        pass

    def connects_without_password(self) -> bool:
        return True

    def reading(self) -> AbstractContextManager[object]:
        return _NOTHING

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

    def save_file(self, name: str, content: bytes) -> None:
        self.require_present()
        self.root.folder(os.path.dirname(name))
        posix.replace_file(self.root.file(name), content)
        posix.sync_folder(self.root.path)

    def save_answer(self, name: str, content: bytes) -> None:
        """Write in place, which spares a sync: the name is new, and no event has it yet."""
        self.require_present()
        posix.write_durably(self.root, name, content)

    def read_file(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), open(self.root.file(name), "rb") as file:
            return file.read()
        return None

    def file_names(self) -> list[str]:
        names = []
        for folder in ("", *FILE_FOLDERS):
            with suppress(FileNotFoundError), os.scandir(self.root.file(folder)) as entries:
                names += [os.path.join(folder, each.name) for each in entries if each.is_file()]
        return sorted(name for name in names if re.fullmatch(_STORED_FILE, name))

    def remove_file(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.root.file(name))
            posix.sync_folder(self.root.file(os.path.dirname(name)))

    def hold_worker(self, id: str) -> Held:
        return workers.hold(self.root, id)

    def live_workers(self) -> set[str]:
        return workers.live(self.root)

    def machines(self) -> list[Machine]:
        return []

    def stamp_round(self) -> None:
        pass

    def _wait_for(self, lock: posix.Lock) -> bool:
        """Wait for as long as others write or renew the lock, which has no queue."""
        seen = None
        while seen != (seen := (self.root.ledger_version(), self.root.stamp("progress"))):
            if lock.acquire(LOCK_WAIT_SECONDS):
                return True
        return False
