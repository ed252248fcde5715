"""The run whose turn is under way in a session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.errors import LedgerUnreachable
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed
from pactive_core.model.runs.receipts import Arrived, Receipt, Turn

if TYPE_CHECKING:
    from pactive_core.ledger.outage import OneChange


class InFlight(Struct, frozen=True):
    """A session's claim, the lock that shows its process to be alive, and its turn so far."""

    claim: Claimed
    lock: LivenessLock | None
    turn: Turn
    reports: "dict[bool, OneChange]" = {}
    """The report of its arrival, under True, and that of its end. A host may repeat either."""

    def note_usage(self) -> None:
        """Keep the turn's usage so far, so that it is counted even if this process dies."""
        from pactive_core.runtime.adapters.metering import Meter

        if self.lock and (usage := self.turn.usage):
            output = usage.output_tokens
            self.lock.write_usage(Meter(usage.total_tokens - output, output, usage.cost))

    @contextmanager
    def reporting(
        self, store: Store, receipt: Receipt
    ) -> Iterator[Callable[[Callable[[Change], None]], None]]:
        """Yield the commit for a receipt, which a lost database can neither double nor outdate."""
        from pactive_core.ledger.outage import OneChange

        step = isinstance(receipt, Arrived)
        try:
            yield self.reports.setdefault(step, OneChange(store, store.change))
        except LedgerUnreachable:
            if self.lock:
                self.lock.renew()
            raise

    def release(self) -> None:
        if self.lock:
            self.lock.release()
