"""Notes that a program polls the outbox, so that it counts as a worker between its takes."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from pactive_core.ledger.root import Root

RECENT_SECONDS = 600


def note(root: Root, now: datetime, taker_prefix: str) -> None:
    root.touch_stamp(now.timestamp(), f"{taker_prefix}polled")


def recent(root: Root, clock: Callable[[], datetime]) -> set[str]:
    """Return a worker's name for each kind of take that this machine has made lately."""
    with suppress(OSError):
        names = (each.removeprefix("last-") for each in os.listdir(root.path))
        stamps = {name: root.stamp(name) or 0 for name in names if name.endswith("-polled")}
        now = clock().timestamp() if stamps else 0
        return {name for name, at in stamps.items() if abs(now - at) <= RECENT_SECONDS}
    return set()
