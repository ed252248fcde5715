"""The daemon's log file, for launchd, which neither rotates a job's output nor keeps it private."""

import os
import threading
import time
from contextlib import suppress

from pactive_core.ledger.root import open_private

_LARGEST_BYTES = 1024 * 1024
_POLL_SECONDS = 1
_STDERR = 2


def log_path(state_dir: str) -> str:
    return os.path.join(state_dir, "daemon.log")


def rotate_stderr(state_dir: str) -> None:
    """If stderr is the state root's log, keep that private and small while this process lives."""
    path = log_path(state_dir)
    with suppress(OSError):  # There is no log, or stderr is closed.
        if os.path.samestat(os.fstat(_STDERR), os.stat(path)):
            os.fchmod(_STDERR, 0o600)
            _rotate(path)  # At once, since a daemon that is refused exits, and is started again.
            threading.Thread(target=_keep_rotating, args=(path,), daemon=True).start()


def _keep_rotating(path: str) -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        with suppress(OSError):  # The disk may be full. The next poll tries again.
            _rotate(path)


def _rotate(path: str) -> None:
    if os.fstat(_STDERR).st_size > _LARGEST_BYTES:
        with suppress(FileNotFoundError):
            os.replace(path, f"{path}.1")
        with open_private(path, "ab") as file:
            os.dup2(file.fileno(), _STDERR)
