"""What may befall a process just before one of its writes, syncs or renames."""

import ctypes
import errno
import os
import resource
import shutil
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from pactive_core.ledger import posix
from support.histories import as_original


class Hazard:
    may_lose = False
    """It can come between a claim and its sending, which leaves that run `unknown`."""
    needs_a_call_to_the_disk = False

    def __init__(self, case):
        self.case = case

    def before_the_scene(self):
        pass

    def in_the_child(self):
        pass

    def strike(self):
        raise NotImplementedError

    def wait(self, pid):
        return os.waitpid(pid, 0)[1]

    def lift(self):
        pass

    def after_the_scene(self):
        pass


class Kill(Hazard):
    may_lose = True

    def strike(self):
        os.kill(os.getpid(), signal.SIGKILL)


class PowerLoss(Kill):
    """Only what was synced is left: a file's bytes, and a folder's names."""

    def in_the_child(self):
        self._synced, disk = {}, self.case.root.parent
        for path in (disk, *disk.rglob("*")):
            self._note(os.open(path, os.O_RDONLY))
        real_sync = posix.sync

        def sync(fd):
            real_sync(fd)
            inode = os.fstat(fd).st_ino
            path = next(each for each in (disk, *_walk(disk)) if _inode(each) == inode)
            self._note(os.open(path, os.O_RDONLY))

        posix.sync = sync

    def strike(self):
        self._lay_out(self.case.folder / "left", self._synced[_inode(self.case.root.parent)])
        super().strike()

    def lift(self):
        if (left := self.case.folder / "left").exists():
            shutil.rmtree(self.case.root.parent)
            left.rename(self.case.root.parent)
            # A real disk keeps its birth times, so an identity that was synced whole still holds.
            kept = list(self.case.root.glob("identity/*"))
            if len(kept) == 1 and kept[0].read_bytes().count(b"\n") >= 2:
                as_original(self.case.root, int(kept[0].name.partition("-")[0]))

    def _note(self, fd):
        """Descriptors are left open, so that no inode's number is used again."""
        about = os.fstat(fd)
        if not stat.S_ISDIR(about.st_mode):
            self._synced[about.st_ino] = os.pread(fd, about.st_size, 0)
            return
        names = {}
        for name in os.listdir(fd):
            with suppress(FileNotFoundError):
                entry = os.fstat(os.open(name, os.O_RDONLY, dir_fd=fd))
                self._synced.setdefault(entry.st_ino, {} if stat.S_ISDIR(entry.st_mode) else b"")
                names[name] = entry.st_ino
        self._synced[about.st_ino] = names

    def _lay_out(self, path, content):
        if isinstance(content, bytes):
            path.write_bytes(content)
            return
        path.mkdir()
        for name, inode in content.items():
            self._lay_out(path / name, self._synced[inode])


class Freeze(Hazard):
    """It stands still past every deadline while another process works, and then goes on."""

    may_lose = True

    def strike(self):
        os.kill(os.getpid(), signal.SIGSTOP)

    def wait(self, pid):
        status = os.waitpid(pid, os.WUNTRACED)[1]
        if not os.WIFSTOPPED(status):
            return status
        try:
            if not posix.is_locked(self.case.root):  # Else the other could only be refused.
                self.case.an_hour_later()
        finally:
            os.kill(pid, signal.SIGCONT)
        return super().wait(pid)


class FailingCall(Hazard):
    """That one call fails, and the next ones work."""

    needs_a_call_to_the_disk = True

    def strike(self):
        raise OSError(errno.EIO, os.strerror(errno.EIO))


class SizeLimit(Hazard):
    """The kernel lets the ledger grow by a few bytes, and no more."""

    def strike(self):
        ledger, hard = self.case.root / "ledger.jsonl", resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        size = ledger.stat().st_size if ledger.exists() else 0
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 50, hard))


class FullDisk(Hazard):
    """A small tmpfs is filled to its last block. This needs a mount namespace of its own."""

    def before_the_scene(self):
        mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", self.case.root.parent]
        subprocess.run(mount, check=True)

    def strike(self):
        with (self.case.root.parent / "filling").open("wb", 0) as file, suppress(OSError):
            while True:
                file.write(bytes(4096))

    def lift(self):
        (self.case.root.parent / "filling").unlink(missing_ok=True)

    def after_the_scene(self):
        subprocess.run(["umount", "--lazy", self.case.root.parent], check=True)


class ReadOnly(Hazard):
    def in_the_child(self):
        obey_file_modes()

    def strike(self):
        set_writable(self.case.root.parent, False)

    def lift(self):
        set_writable(self.case.root.parent, True)


HAZARDS = {
    "kill": Kill,
    "power-loss": PowerLoss,
    "freeze": Freeze,
    "failing-call": FailingCall,
    "size-limit": SizeLimit,
    "full-disk": FullDisk,
    "read-only": ReadOnly,
}


def set_writable(folder, writable):
    for path in (folder, *_walk(folder)):
        with suppress(FileNotFoundError):
            path.chmod((0o500 if path.is_dir() else 0o400) | (0o200 if writable else 0))


def obey_file_modes():
    """Root gives up CAP_DAC_OVERRIDE. As another user, it might not reach this Python's files."""
    if os.geteuid() == 0:
        libc, version_3, dac_override = ctypes.CDLL(None), 0x20080522, 1 << 1
        header, sets = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        sets[0] &= ~dac_override
        assert libc.capset(header, sets) == 0


def _walk(folder):
    return [Path(at, name) for at, folders, files in os.walk(folder) for name in folders + files]


def _inode(path):
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None
