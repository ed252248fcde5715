"""The state root and the files in it. An idle tick loads this, so it imports next to nothing."""

import os
import sys
from io import FileIO

NO_LEDGER = "none"
DATABASE_URL = "PACTIVE_DATABASE_URL"
DATABASES = "databases"
"""The folder in a state root that holds the local folders of databases."""


class Root:
    """The folder that holds one ledger: `path`, else `$PACTIVE_STATE_DIR`, else the user's.

    A database's local folder is a root too, and holds the database's URL in place of a log.
    """

    def __init__(self, path: "str | os.PathLike[str] | None" = None) -> None:
        chosen = path or os.environ.get("PACTIVE_STATE_DIR") or default_path()
        self.path = os.path.realpath(os.path.expanduser(chosen))
        self.ledger = self.file("ledger.jsonl")
        self.watermark = self.file("mark")
        self.database_file = self.file("database-url")
        self.had_ledger = os.environ.get("PACTIVE_PARENT_STATE_DIR") == self.path
        """Whether this process, or the pactive that started it, has seen a ledger here."""
        self.pins: list[os.stat_result] = []
        """The folder as it was for each `Storage.pin` that is held."""

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    def database(self) -> str | None:
        """Return the URL of the database whose local folder this is, if it is one."""
        try:
            with open(self.database_file, "rb") as file:
                return file.read().decode(errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_named_like_a_databases(self) -> bool:
        parent, name = os.path.split(self.path)
        is_key = len(name) == 16 and not name.strip("0123456789abcdef")
        return is_key and os.path.basename(parent) == DATABASES

    def create(self) -> None:
        """Make the folder, or take over an empty one. A folder in use keeps its mode."""
        if self.is_gone():
            raise FileNotFoundError(f"{self.path} is gone")
        if not (self.had_ledger or self.pins):
            os.makedirs(self.path, mode=0o700, exist_ok=True)
        if not os.listdir(self.path):
            os.chmod(self.path, 0o700)

    def folder(self, name: str) -> str:
        """Return the path of a folder in the root, which is made if need be."""
        path = self.file(name)
        if not os.path.isdir(path):
            self.create()
            try:
                os.mkdir(path, 0o700)  # `makedirs` would bring back a root that has just gone.
            except FileExistsError:
                return path
        return path

    def is_gone(self) -> bool:
        """Whether the pinned folder, or all trace of the ledger that was seen, has left the path.

        A watermark without its ledger is damage instead, which a repair mends.
        """
        if pins := self.pins[:]:
            folder = _lstat(self.path)
            if not (folder and all(os.path.samestat(folder, pin) for pin in pins)):
                return True
        traces = self.ledger, self.watermark, self.database_file
        return self.had_ledger and not any(map(_lstat, traces))

    def ledger_version(self) -> str:
        """Return the file's `Log.version`. It is here since an idle tick loads no storage."""
        try:
            return version_of(os.stat(self.ledger))
        except OSError:
            return "lost" if os.path.exists(self.watermark) else NO_LEDGER

    def touch_stamp(self, now: float, of: str = "tick") -> None:
        """Note when a tick or an `outbox take` last ran, or long work last made progress."""
        with open_private(stamp := self.file(f"last-{of}"), "ab"):
            os.utime(stamp, (now, now))

    def stamp(self, of: str = "tick") -> float | None:
        """Return the time of the last `touch_stamp`, if any."""
        try:
            return os.stat(f"{self.path}/last-{of}").st_mtime
        except OSError:
            return None


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def default_path() -> str:
    """Return the user's state root. Importing `platformdirs` would add half to an idle tick."""
    if os.path.isabs(folder := os.environ.get("XDG_STATE_HOME", "")):
        return os.path.join(folder, "pactive")
    return path_in_home()


def path_in_home() -> str:
    """Return the user's state root where no variable names another, as under cron."""
    if not os.path.isabs(home := os.environ.get("HOME", "")):
        import pwd

        home = pwd.getpwuid(os.getuid()).pw_dir
    folder = "Library/Application Support" if sys.platform == "darwin" else ".local/state"
    return os.path.join(home, folder, "pactive")


def version_of(stat: os.stat_result) -> str:
    """Return a word that changes with every write to a file, and when another takes its place."""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def open_private(path: str, mode: str) -> FileIO:
    """Open without a buffer. A file that this creates is for its owner alone."""
    return FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_all(file: FileIO, data: bytes) -> None:
    """Write all of `data`. An unbuffered write may take only a part, as when the disk fills."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
