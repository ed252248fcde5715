"""The outbox's workers, as one locked file each in the folder `workers/`."""

import os
from contextlib import suppress

from pactive_core.ledger import posix
from pactive_core.ledger.local_locks import LockFile
from pactive_core.ledger.root import Root

_FOLDER = "workers"


def hold(root: Root, id: str) -> LockFile:
    """Take the worker's lock, and remove the files of dead workers."""
    folder = root.folder(_FOLDER)
    turn = posix.Lock(folder)  # A file that is made, and not yet locked, looks like a dead one's.
    try:
        if turn.acquire(1.0):
            for dead in set(os.listdir(folder)) - live(root):
                with suppress(OSError):
                    os.unlink(os.path.join(folder, dead))
        return LockFile(os.path.join(folder, id), wait=1.0)  # `live` holds it for a moment.
    finally:
        turn.close()


def live(root: Root) -> set[str]:
    with suppress(FileNotFoundError):
        names = os.listdir(root.file(_FOLDER))
        return {name for name in names if posix.is_locked(root.file(_FOLDER, name))}
    return set()
