"""Notes in a database's local folder which of the other machines' erasures it has followed."""

from contextlib import suppress

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.events.machines import Machines

_FILE = "cleared"
"""It has the time of each step that was followed. A `seq` may change, and a clock may go back."""


def unfollowed(root: Root, machines: Machines) -> dict[int, str]:
    """Return the times of the steps that this machine has yet to follow, by their `seq`."""
    followed = _followed(root)
    return {
        seq: time
        for seq, (machine, at) in machines.erasures.items()
        if machine != machines.here and (time := repr(at.timestamp())) not in followed
    }


def note_followed(root: Root, steps: dict[int, str]) -> None:
    posix.write_durably(root, _FILE, " ".join(_followed(root) | {*steps.values()}).encode())


def _followed(root: Root) -> set[str]:
    with suppress(FileNotFoundError), open(root.file(_FILE), "rb") as file:
        return {*file.read().decode(errors="replace").split()}
    return set()
