"""The hint with which a tick that has nothing to do stops before it reads the ledger."""

import os

from pactive_core.ledger import cache
from pactive_core.ledger.root import Root

NO_LEDGER = "none"


def identity(stat: os.stat_result) -> str:
    """Changes with every write to a file, and when another file takes its place."""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def leave(root: Root, ledger_identity: str, now: float, wake: float) -> None:
    cache.save(root, "hint", f"{ledger_identity} {now!r} {wake!r}".encode())


def skip_tick(root: Root, now: float) -> bool:
    """Stamp the tick and return True, if the hint shows that a round would do nothing."""
    hint = cache.load(root, "hint")
    if hint is None:
        return False
    ledger_identity, since, wake = str(hint, "ascii").split()
    try:
        if float(since) <= now < float(wake) and ledger_identity == _identity_now(root):
            root.touch_stamp(now)
            return True
    except OSError:
        pass  # The round meets the same fault, and names it.
    return False


def _identity_now(root: Root) -> str:
    if os.path.exists(root.ledger) or os.path.exists(root.mark):
        return identity(os.stat(root.ledger))
    return NO_LEDGER
