"""Files that only save time. One that is missing, torn or from another version reads as absent."""

import os
from contextlib import suppress
from zlib import crc32

from pactive_core.ledger.root import DATABASE_URL, Root, open_private, write_all
from pactive_core.version import __version__


def load(root: Root, name: str, layout: str = "") -> memoryview | None:
    """Return a cache's content, if this version saved it with the same `layout`."""
    try:
        with open(root.file("cache", name), "rb") as file:
            stored = memoryview(file.read())
    except OSError:
        return None
    return stored[4:] if stored[:4] == _checksum(stored[4:], layout) else None


def save(root: Root, name: str, content: bytes, layout: str = "") -> None:
    """Replace a cache. Writers that race may tear the file, which its checksum then shows."""
    try:
        path = os.path.join(root.folder("cache"), name)
        with open_private(f"{path}.new", "wb") as file:
            write_all(file, _checksum(content, layout))
            write_all(file, content)
        os.replace(f"{path}.new", path)
    except OSError:
        pass  # A full disk costs the next command some time, and nothing else.


def drop(root: Root, *names: str) -> None:
    """Delete these caches, as far as that is possible."""
    for name in names:
        with suppress(OSError):
            os.unlink(root.file("cache", name))


def readers_may_save(root: Root) -> bool:
    """Whether a call that only reads may leave a cache. Under sudo, the owner could not use it."""
    for path in (root.ledger, root.database_file):
        with suppress(OSError):
            return os.stat(path).st_uid == os.geteuid() and os.access(root.path, os.W_OK)
    return False


def leave_hint(root: Root, version: str, now: float, wake: float) -> None:
    """Note that a round has nothing to do until `wake`, while the log stays at `version`."""
    save(root, "hint", f"{version} {now!r} {wake!r}".encode())


def skip_tick(root: Root, now: float) -> bool:
    """Stamp the tick and return True, if the hint shows that a round would do nothing."""
    hint = load(root, "hint")
    if hint is None or os.environ.get(DATABASE_URL):  # Then the tick is not for this root.
        return False
    version, since, wake = str(hint, "ascii").split()
    if version != root.ledger_version() or not float(since) <= now < float(wake):
        return False
    try:
        root.touch_stamp(now)
    except OSError:
        return False  # The round meets the same fault, and names it.
    return True


def _checksum(content: bytes | memoryview, layout: str) -> bytes:
    return crc32(content, crc32(f"{__version__} {layout}".encode())).to_bytes(4)
