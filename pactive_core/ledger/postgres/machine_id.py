"""Gives a machine its id, which it keeps for as long as it surely is the same machine.

The local folder has one file for each host that has used it, named for the hostname, the system's
id and the folder's birth. So a copy of the folder, and a second host that shares it, each get an id
of their own. A host that is renamed while it runs takes its file along.
"""

import os
import socket
import sys
import time
from contextlib import suppress
from hashlib import blake2b

from msgspec import Struct, json
from msgspec.structs import replace

from pactive_core.ledger import posix
from pactive_core.ledger.postgres import local_files
from pactive_core.ledger.root import Root
from pactive_core.model.text.limits import shell_word

_SEED, _PREFIX = "machine", "host-"


class _Host(Struct, frozen=True):
    """A host that has used the folder, as it was when it last did."""

    id: str
    since: float
    name: str
    folder_birth: int
    boot: str
    """The kernel's id for one boot, which its containers share. It is empty where unknown."""
    init: str
    """What tells those containers apart."""

    def has_become(self, other: "_Host") -> bool:
        """Whether `other` is this host under a new name, or this container from a new image."""
        is_same_folder = self.folder_birth == other.folder_birth
        is_same_kernel = bool(self.boot) and self.boot == other.boot
        is_same_system = self.name == other.name or (bool(self.init) and self.init == other.init)
        return is_same_folder and is_same_kernel and is_same_system


class MachineId:
    """This machine's id in one local folder."""

    def __init__(self, root: Root) -> None:
        self._folder = root.folder(local_files.IDENTITY)
        name, birth = _name_and_birth(root)
        key = blake2b(repr((name, _system_id(), birth)).encode(), digest_size=8).hexdigest()
        self._path = os.path.join(self._folder, _PREFIX + key)
        new = _Host(f"{name}#{os.urandom(4).hex()}", time.time(), name, birth, _boot(), _init())
        noted = local_files.read(self._path, _Host) or self._register(new)
        if noted != (current := replace(new, id=noted.id, since=noted.since)):
            with suppress(OSError):  # Only a later rename needs it.
                local_files.write(self._path, current)
        self.id, self.since = noted.id, noted.since

    def earlier_ids(self) -> dict[str, str]:
        """Return the folder's other ids, each with the command that makes it this machine's."""
        return {
            host.id: f"mv {shell_word(path)} {shell_word(self._path)}"
            for path, host in self._hosts().items()
            if host.id != self.id and host.since < self.since
        }

    def _register(self, new: _Host) -> _Host:
        for path, host in self._hosts().items():
            if host.has_become(new):
                with suppress(FileNotFoundError):  # Another process has just done so.
                    os.rename(path, self._path)
                break
        posix.create_once(self._path, json.encode(new) + b"\n")
        return local_files.read(self._path, _Host) or new

    def _hosts(self) -> dict[str, _Host]:
        names = (name for name in os.listdir(self._folder) if name.startswith(_PREFIX))
        paths = (os.path.join(self._folder, name) for name in sorted(names))
        return {path: host for path in paths if (host := local_files.read(path, _Host))}


def _name_and_birth(root: Root) -> tuple[str, int]:
    """Return the host's name, and a number that no copy of the folder has."""
    name = socket.gethostname()
    if not os.path.exists(seed := root.file(_SEED)):
        posix.create_once(seed, f"{name}\n".encode())
    if sys.platform == "darwin":  # A Mac takes its name from the network that it is on.
        name = _text_of(seed)
    return name, posix.birth_time(seed) or os.stat(seed).st_ino


def _system_id() -> str:
    if sys.platform == "darwin":
        import ctypes

        found, no_timeout = ctypes.create_string_buffer(16), ctypes.create_string_buffer(16)
        ctypes.CDLL(None).gethostuuid(found, no_timeout)
        return found.raw.hex()
    return _text_of("/etc/machine-id")


def _boot() -> str:
    return _text_of("/proc/sys/kernel/random/boot_id")


def _init() -> str:
    """Return the pid namespace, whose number may be used again, and its first process's start."""
    with suppress(OSError, IndexError):
        started = _text_of("/proc/1/stat").rpartition(")")[2].split()[19]
        return f"{os.readlink('/proc/self/ns/pid')} {started}"
    return ""


def _text_of(path: str) -> str:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read().strip()
    return ""
