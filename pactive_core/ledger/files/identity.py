"""Tells a state root from a copy of it, and from a backup that was restored over it.

The folder `identity/` has one file, which is renamed at each send, and which holds its own and
its folder's birth. A copy gets new births. A backup that is copied over the living root may keep
them, but then its file lands beside the one with the newer name.
"""

import os
import re
from contextlib import suppress
from functools import partial

from pactive_core.ledger import cache, posix
from pactive_core.ledger.root import Root, open_private, write_all
from pactive_core.ledger.storage import Identity, Origin

_FOLDER = "identity"
_NAME = r"[0-9]+-[0-9a-z]+"
"""The `seq` of the last send, and a random word."""
_DETACHED = "0-detached"
_BLOCK_BYTES = 1024 * 1024


class FileIdentity(Identity):
    def __init__(self, root: Root, lock_folder: str) -> None:
        self._root, self._folder, self._lock_folder = root, root.file(_FOLDER), lock_folder
        self._known = ("", "")
        """The folder's version when it last proved to be the original, and its file's name."""

    def origin(self, *, remember: bool = False) -> Origin:
        while True:
            version = self._version()
            if name := self._own_name(version, remember):
                return Origin(True, _seq_of(name))
            names = self._names()
            # A reader holds no lock, so a send may have renamed the file under it.
            if version == self._version() and not self._own_name(version):
                return Origin(False, max(map(_seq_of, names), default=0))

    def sent_early(self) -> set[str]:
        return {task_id for name in self._names() for task_id in self._lines(name)[2:]}

    def note_send(self, seq: int, early: list[str]) -> None:
        with suppress(OSError):  # The send is on disk, and the watermark shows it too.
            if name := self._own_name(self._version()):
                if early:
                    with open_private(self._path(name), "ab") as file:
                        write_all(file, "".join(f"{each}\n" for each in early).encode())
                self._rename(name, seq)

    def detach(self) -> None:
        posix.write_durably(self._root, f"{_FOLDER}/{_DETACHED}", b"")
        for entry in _files_in(self._lock_folder):  # They name the original's processes.
            with suppress(FileNotFoundError):
                if entry.stat().st_nlink > 1 or not posix.is_locked(entry.path):
                    os.unlink(entry.path)
        for entry in _files_in(self._root.file("cache")):
            if entry.stat().st_nlink > 1:
                os.unlink(entry.path)
        # The watermark goes first, since the original may be adding to both.
        for entry in sorted(_files_in(self._root.path), key=lambda each: each.name != "mark"):
            if entry.stat().st_nlink > 1:
                self._unshare(entry.path)

    def renew(self, seq: int) -> None:
        if name := self._own_name(self._version()):
            self._rename(name, seq)
            posix.sync_folder(self._folder)
            return
        others, name = self._names(), _new_name(seq)
        self._root.folder(_FOLDER)
        with open_private(self._path(name), "xb") as file:
            write_all(file, "".join(f"{each}\n" for each in self._births(name)).encode())
            posix.sync(file.fileno())
        for path in (self._folder, self._path(name)):
            posix.give_to_owner_of(self._root.path, path)
        for other in others:
            os.unlink(self._path(other))
        posix.sync_folder(self._folder)
        posix.sync_folder(self._root.path)
        self._remember(self._version(), name)

    def _own_name(self, version: str | None, remember: bool = False) -> str | None:
        """Return the file's name, if this is the root in which the file was made.

        Reading a birth time takes 3 ms of imports, so it is spared while the folder is unchanged.
        """
        if version is None:
            return None
        if version != self._known[0]:
            cached, _, name = str(cache.load(self._root, _FOLDER) or b"", "ascii").partition(" ")
            self._known = cached, name
        if version == self._known[0]:
            return self._known[1]
        with suppress(FileNotFoundError):
            if len(names := self._names()) == 1 and self._was_born_here(names[0]):
                if remember:
                    self._remember(version, names[0])
                return names[0]
        return None

    def _was_born_here(self, name: str) -> bool:
        stored = self._lines(name)[:2]
        return len(stored) == 2 and all(map(_is_same_birth, stored, self._births(name)))

    def _births(self, name: str) -> list[str]:
        """Return the births of the folder and the file. A copy by hard links shares the file's."""
        paths = self._folder, self._path(name)
        return [f"{os.stat(path).st_ino} {posix.birth_time(path) or ''}" for path in paths]

    def _rename(self, name: str, seq: int) -> None:
        os.rename(self._path(name), self._path(new := _new_name(seq)))
        self._remember(self._version(), new)

    def _remember(self, version: str | None, name: str) -> None:
        self._known = version or "", name
        with suppress(OSError):  # ext4 flushes a file that is renamed over another.
            os.unlink(self._root.file("cache", _FOLDER))
        cache.save(self._root, _FOLDER, " ".join(self._known).encode())

    def _version(self) -> str | None:
        """Return a word that changes with the folder's names, and that no copy of it has."""
        try:
            stat = os.stat(self._folder)
        except FileNotFoundError:
            return None
        return f"{stat.st_ino}:{stat.st_ctime_ns}"

    def _names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return [name for name in os.listdir(self._folder) if re.fullmatch(_NAME, name)]
        return []

    def _lines(self, name: str) -> list[str]:
        """Return the two births, and then the ids of the one-offs that were sent early."""
        with open(self._path(name), encoding="ascii", errors="replace") as file:
            return file.read().split("\n")[:-1]

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _unshare(self, path: str) -> None:
        """Replace a hard link with a copy, so that no write here changes the original's file."""
        draft, stat = self._root.file("ledger.new"), os.stat(path)
        with open(path, "rb") as file:
            posix.write_synced(draft, iter(partial(file.read, _BLOCK_BYTES), b""))
        os.utime(draft, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        posix.give_to_owner_of(path, draft)
        os.replace(draft, path)
        posix.sync_folder(self._root.path)


def _new_name(seq: int) -> str:
    return f"{seq}-{os.urandom(4).hex()}"


def _seq_of(name: str) -> int:
    return int(name.partition("-")[0])


def _is_same_birth(stored: str, found: str) -> bool:
    """Compare birth times. Inode numbers are reused, so they count only where a time is lacking."""
    (inode, _, time), (found_inode, _, found_time) = stored.partition(" "), found.partition(" ")
    return time == found_time if time and found_time else inode == found_inode


def _files_in(folder: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        return [entry for entry in entries if entry.is_file(follow_symlinks=False)]
    return []
