"""The calls that only POSIX has: locks, syncing, uptime, and when a file or a process began."""

import fcntl
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from pactive_core.ledger.root import Root, open_private, write_all

# From Linux's <fcntl.h> and <linux/stat.h>. They are the same on every architecture.
_AT_FDCWD, _STATX_BTIME, _STATX_MASK_AND_BTIME = -100, 0x800, "=I76xqI"

_held: set["Lock"] = set()


class Lock:
    """An OS lock on a file or a folder. It goes when its process does, however that ends."""

    def __init__(self, path: str, *, create: bool = False) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY, 0o600)
        _held.add(self)

    @property
    def is_open(self) -> bool:
        return self in _held

    def try_acquire(self, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(self.fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def acquire(self, timeout: float) -> bool:
        return wait_until(self.try_acquire, timeout)

    def close(self) -> None:
        if self in _held:
            # A child between its fork and its exec has a copy of the descriptor.
            fcntl.flock(self.fd, fcntl.LOCK_UN)
            _held.discard(self)
            os.close(self.fd)


def _leave_locks_to_the_parent() -> None:
    while _held:
        os.close(_held.pop().fd)


os.register_at_fork(after_in_child=_leave_locks_to_the_parent)


def is_locked(path: str) -> bool:
    """Whether any process holds the lock. Asking needs no write access, and creates nothing."""
    with suppress(FileNotFoundError), closing(Lock(path)) as probe:
        return not probe.try_acquire(shared=True)
    return False


def wait_until(
    condition: Callable[[], object], timeout: float, longest_pause: float = 0.01
) -> bool:
    """Poll with growing pauses, and return whether the condition came true in time."""
    deadline, pause = time.monotonic() + timeout, longest_pause / 50
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return True


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)  # There, fsync leaves data in the drive's cache.
    else:
        os.fsync(fd)


def sync_folder(path: str) -> None:
    """Sync a folder, without which a new file in it may not survive a power loss."""
    fd = os.open(path, os.O_RDONLY)
    try:
        sync(fd)
    finally:
        os.close(fd)


def write_durably(root: Root, name: str, content: bytes) -> None:
    """Write and sync a file. `name` is relative to the root, and may be in a folder of its own."""
    folder = root.folder(os.path.dirname(name))
    write_synced(root.file(name), [content])
    sync_folder(folder)
    sync_folder(root.path)


def write_synced(path: str, blocks: Iterable[bytes]) -> None:
    """Write and sync a file's content. If that fails, no part of the file is left."""
    with open_private(path, "wb") as file:
        try:
            for block in blocks:
                write_all(file, block)
            sync(file.fileno())
        except BaseException:
            os.unlink(path)
            raise


def replace_file(path: str, content: bytes) -> None:
    """Write a file durably and at one stroke, so that a reader sees the old one or the new."""
    os.replace(_draft_beside(path, content), path)
    sync_folder(os.path.dirname(path))


def create_once(path: str, content: bytes) -> None:
    """Write a file as `replace_file` does, unless it exists. Of those who race, the first wins."""
    draft, folder = _draft_beside(path, content), os.path.dirname(path)
    try:
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        os.unlink(draft)
    sync_folder(folder)
    sync_folder(os.path.dirname(folder))


def _draft_beside(path: str, content: bytes) -> str:
    folder = os.path.dirname(path)
    write_synced(draft := os.path.join(folder, f"{os.urandom(5).hex()}.new"), [content])
    give_to_owner_of(folder, draft)
    return draft


def give_to_owner_of(model: str, path: str) -> None:
    """Under sudo, give a new file the owner of `model`, who could otherwise not use it."""
    if os.geteuid() == 0 and os.path.exists(model):
        stat = os.stat(model)
        os.chown(path, stat.st_uid, stat.st_gid)


def birth_time(path: str) -> int | None:
    """Return when a file was made, in nanoseconds, if that is known and no program can set it."""
    if sys.platform != "linux":
        return None  # On macOS, copying a file may keep its birth time, and `touch` can change it.
    import ctypes  # `os.stat` has no birth time on Linux.
    import struct

    statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found):
        return None
    mask, seconds, nanoseconds = struct.unpack_from(_STATX_MASK_AND_BTIME, found)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME else None


def awake_seconds() -> float:
    """Read a clock that all processes share. It stops during a suspend, and is never set."""
    return time.monotonic()


def suspended_seconds() -> float:
    """Return a count that grows by the length of each suspend, and not when the clock is set."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    return time.clock_gettime(time.CLOCK_MONOTONIC) - time.monotonic()


def started_at(pid: int) -> str | None:
    """Return what tells a live process from a later one with its pid, or None if it has gone."""
    status, start = _status_and_start(pid)
    return None if status in ("Z", "zombie") else start


def is_suspended(pid: int) -> bool:
    """Return whether a process is stopped, as by Ctrl+Z."""
    return _status_and_start(pid)[0] in ("T", "stopped")


def _status_and_start(pid: int) -> tuple[str, str] | tuple[None, None]:
    """Return a process's status, as Linux's letter or as psutil's word, and its start."""
    if sys.platform == "linux":  # psutil would cost each hook 15 ms, and each bridge 2 MiB.
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                status, *fields = file.read().rpartition(b")")[2].decode().split()
        except (OSError, ValueError):
            return None, None
        return status, fields[18]
    import psutil

    try:
        process = psutil.Process(pid)
        # On macOS `create_time` shifts when the clock is set. The hash is of the kernel's value.
        return process.status(), str(hash(process))
    except psutil.Error:
        return None, None
