"""Files that only save time. One that is missing, torn or from another version reads as absent."""

import os
from zlib import crc32

from pactive_core.ledger.root import Root, open_private, write_all
from pactive_core.version import __version__


def load(root: Root, name: str, layout: str = "") -> memoryview | None:
    try:
        with open(root.file("cache", name), "rb") as file:
            sealed = memoryview(file.read())
    except OSError:
        return None
    return sealed[4:] if sealed[:4] == _seal(sealed[4:], layout) else None


def save(root: Root, name: str, content: bytes, layout: str = "") -> None:
    """Writers that race may tear the file between them, which its seal then shows."""
    try:
        path = os.path.join(root.folder("cache"), name)
        with open_private(f"{path}.new", "wb") as file:
            write_all(file, _seal(content, layout))
            write_all(file, content)
        os.replace(f"{path}.new", path)
    except OSError:
        pass  # A full disk costs the next command some time, and nothing else.


def _seal(content: bytes | memoryview, layout: str) -> bytes:
    return crc32(content, crc32(f"{__version__} {layout}".encode())).to_bytes(4)
