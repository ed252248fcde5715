"""The process that serves a session: whether it is alive, and what its host last told it."""

import os

from pactive_core.ledger.custody import LiveFile, is_held, live_path
from pactive_core.ledger.root import Root


class Holder(LiveFile):
    def __init__(self, root: Root, name: str) -> None:
        super().__init__(root, _file(name))
        self.name = name


def is_alive(root: Root, holder: str) -> bool:
    return is_held(root, _file(holder))


def note_of(root: Root, holder: str) -> bytes:
    try:
        with open(live_path(root, _file(holder)), "rb") as file:
            return file.read()
    except OSError:
        return b""


def _file(holder: str) -> str:
    return f"session-{os.path.basename(holder)}"
