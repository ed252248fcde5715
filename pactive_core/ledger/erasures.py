"""Notes in a database's local folder which of the other machines' erasures it has followed."""

from contextlib import suppress

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.events.machines import Machines

_FILE = "cleared"
"""It has the time of the last step that was followed."""


def unfollowed(root: Root, machines: Machines) -> dict[int, float]:
    """Return the times of the steps that this machine has yet to follow, by their `seq`."""
    cleared = 0.0
    with suppress(FileNotFoundError, ValueError), open(root.file(_FILE), "rb") as file:
        cleared = float(file.read())
    return {
        seq: at.timestamp()
        for seq, (machine, at) in machines.erasures.items()
        if machine != machines.here and at.timestamp() > cleared
    }


def note_followed(root: Root, steps: dict[int, float]) -> None:
    posix.write_durably(root, _FILE, repr(max(steps.values())).encode())
