"""The files in the state root that a host's hooks share, since each hook is a process."""

import os
from contextlib import suppress


def write_private(path: str, data: bytes, *, append: bool = False) -> None:
    """Write a file that only its owner can read. Its folder is made if need be."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(path), 0o700)
    with open(path, "ab" if append else "wb", opener=_open_private) as file:
        file.write(data)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
