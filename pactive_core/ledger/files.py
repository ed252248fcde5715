"""Durable files beside the ledger: long answers, torn lines, and originals kept by a repair."""

import os

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root, open_private, write_all


def keep(root: Root, name: str, content: bytes) -> None:
    """`name` is relative to the root, and may be in a folder of its own."""
    folder = root.folder(os.path.dirname(name))
    with open_private(root.file(name), "wb") as file:
        try:
            write_all(file, content)
            posix.sync(file.fileno())
        except OSError:
            os.unlink(root.file(name))
            raise
    posix.sync_folder(folder)
    posix.sync_folder(root.path)


def read_answer(root: Root, name: str) -> str | None:
    """None if the ledger was copied without its answers."""
    try:
        with open(root.file("answers", os.path.basename(name)), "rb") as file:
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return None
