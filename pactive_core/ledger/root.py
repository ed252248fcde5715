"""The state root and the files in it. An idle tick loads this, so it imports next to nothing."""

import os
from io import FileIO


class Root:
    def __init__(self, path: "str | os.PathLike[str] | None" = None) -> None:
        chosen = path or os.environ.get("PACTIVE_STATE_DIR") or default_path()
        self.path = os.path.realpath(os.path.expanduser(chosen))
        self.ledger = self.file("ledger.jsonl")
        self.daemon_lock = self.file("daemon.lock")
        self.mark = self.file("mark")

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    def create(self) -> None:
        """Make the folder, or take over an empty one. A folder in use keeps its mode."""
        os.makedirs(self.path, mode=0o700, exist_ok=True)
        if not os.listdir(self.path):
            os.chmod(self.path, 0o700)

    def folder(self, name: str) -> str:
        path = self.file(name)
        if not os.path.isdir(path):
            self.create()
            os.makedirs(path, mode=0o700, exist_ok=True)
        return path

    def touch_stamp(self, now: float, of: str = "tick") -> None:
        with open_private(stamp := self.file(f"last-{of}"), "ab"):
            os.utime(stamp, (now, now))

    def stamp(self, of: str = "tick") -> float | None:
        try:
            return os.stat(f"{self.path}/last-{of}").st_mtime
        except OSError:
            return None


def default_path() -> str:
    import platformdirs

    return platformdirs.user_state_dir("pactive")


def open_private(path: str, mode: str) -> FileIO:
    """Open without a buffer. A file that this creates is for its owner alone."""
    return FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_all(file: FileIO, data: bytes) -> None:
    """An unbuffered write may take only a part, as it does when the disk fills."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
