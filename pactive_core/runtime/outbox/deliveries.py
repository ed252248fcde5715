"""`Pactive.deliveries()`: the outbox's runs, as a blocking iterator."""

import weakref
from collections.abc import Iterator
from typing import Self

from pactive_core.model.runs.delivery import Delivery
from pactive_core.runtime.outbox.worker import OutboxWorker, Take


class Deliveries(Iterator[Delivery]):
    """Yields each run of the outbox as it falls due, until it is stopped. Threads may share it.

    Nothing is claimed ahead of the step that asks for it.
    """

    def __init__(self, worker: OutboxWorker) -> None:
        self._worker = worker
        self._close = weakref.finalize(self, worker.close)

    def __next__(self) -> Delivery:
        for delivery in self.next_batch(1):
            return delivery
        raise StopIteration

    def next_batch(self, most: int) -> list[Delivery]:
        """Wait for a run, and return up to `most`, claimed in one write, or none once stopped."""
        if not (batch := self._worker.run(Take(most))):
            self.close()
        return batch

    def stop(self) -> None:
        """End the loop, even while it waits. Safe in any thread, and in a signal handler."""
        self._worker.stop()

    def close(self) -> None:
        """Stop, and let go of what was kept open. Turns under way can still be answered."""
        self._close()

    def __enter__(self) -> Self:
        self._worker.announce()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
