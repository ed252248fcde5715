"""How far this process's long work on the ledger has got, for whoever wants to show it."""

import time
from collections.abc import Iterator

from pactive_core.ledger.storage import Log, Storage

_RENEWAL_SECONDS = 0.5

_under_way: list["Work"] = []


class Work:
    """One piece of work of a known size, as a context manager. `doing` names it for a person."""

    def __init__(self, storage: Storage, doing: str, total: int) -> None:
        self.doing, self.fraction = doing, 0.0
        self._storage, self._total = storage, total
        self._renewed_at = time.monotonic()

    def __enter__(self) -> "Work":
        _under_way.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _under_way.remove(self)

    def reached(self, done: int) -> None:
        """Note how much is done. Under the writers' lock, this also keeps the others waiting."""
        self.fraction = min(1.0, done / max(1, self._total))
        if time.monotonic() - self._renewed_at >= _RENEWAL_SECONDS:
            self._renewed_at = time.monotonic()
            self._storage.renew_lock()


def blocks(storage: Storage, log: Log, start: int, doing: str) -> Iterator[bytes]:
    """Yield `log.blocks(start)`, as one piece of work."""
    with Work(storage, doing, log.size) as work:
        for block in log.blocks(start):
            work.reached(start)
            yield block
            start += len(block)


def current() -> Work | None:
    """Return the work that began last, of all that is under way. Any thread may ask."""
    return next(iter(_under_way[-1:]), None)
