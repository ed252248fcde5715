"""The process that serves a session: whether it is alive, and what its host last told it."""

import os

from pactive_core.ledger import posix
from pactive_core.ledger.liveness import LiveFile, is_held, live_path
from pactive_core.ledger.root import Root

_FOREIGN = "pid-"


class Holder(LiveFile):
    def __init__(self, root: Root, name: str) -> None:
        super().__init__(root, _file(name))
        self.name = name


def foreign_holder(pid: int) -> str:
    """A process that is not ours holds no lock, and is known by its pid and its start time."""
    return f"{_FOREIGN}{pid}-{posix.started_at(pid)}"


def is_alive(root: Root, holder: str) -> bool:
    if not holder.startswith(_FOREIGN):
        return is_served(root, holder)
    pid, _, started_at = holder.removeprefix(_FOREIGN).partition("-")
    return pid.isdecimal() and posix.started_at(int(pid)) == started_at


def is_served(root: Root, holder: str) -> bool:
    """A process of ours is there for that holder's session."""
    return is_held(root, _file(holder))


def note_of(root: Root, holder: str) -> bytes:
    try:
        with open(live_path(root, _file(holder)), "rb") as file:
            return file.read()
    except OSError:
        return b""


def _file(holder: str) -> str:
    return f"session-{os.path.basename(holder)}"
