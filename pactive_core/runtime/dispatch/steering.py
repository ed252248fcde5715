"""Gives a target the messages that may join its running turn, and records what came of each."""

from contextlib import suppress

from pactive_core.errors import LedgerError
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed
from pactive_core.model.runs import receipts, steering
from pactive_core.model.runs.receipts import NotSent, Receipt
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.turn_reports import TurnReports


class TurnSteering:
    """The `Steering` of one turn. It holds a liveness lock for each run that it has claimed."""

    def __init__(
        self, context: Context, commit: Commit, turn: Claimed, reports: TurnReports
    ) -> None:
        self._store, self._commit, self._turn, self._reports = context.store, commit, turn, reports
        self._locks: dict[Claimed, LivenessLock] = {}
        self._given: dict[str, Claimed] = {}
        """By run id: the claims whose text the target has had."""

    def take(self) -> tuple[str, str] | None:
        taken: list[tuple[Claimed, str]] = []

        def decide(change: Change) -> None:
            if found := steering.claim(change, self._turn):
                with self._store.writing():
                    self._locks[found[0]] = self._store.liveness.hold(found[0])
                taken.append(found)

        with suppress(LedgerError):  # The turn goes on, and the message waits.
            with self._store.read() as (state, now):
                is_due = steering.next_to_join(state, self._turn, now) is not None
            if is_due:
                self._commit(decide)
            for claim, text in taken:
                self._given[claim.run_id] = claim
                return claim.run_id, text
        return None

    def report(self, run_id: str, receipt: Receipt) -> None:
        self._reports.add(self._given[run_id], [receipt])

    def close(self) -> None:
        """Settle the runs that are still in flight. Call it once the turn's end is recorded."""

        def decide(change: Change) -> None:
            steps = self._store.history.steps(self._turn.run_id)
            for claim in self._locks:
                if claim in self._given.values():
                    steering.close(change, claim, steps)
                elif change.state.run_under(claim):
                    unsent = NotSent("its claim could not be written", "busy")
                    receipts.report(change, claim, unsent)

        try:
            if self._locks:
                with suppress(LedgerError):  # The next round closes them as unknown.
                    self._reports.commit(decide)
                    self._reports.flush(lambda: None)
        finally:
            for lock in self._locks.values():
                lock.release()
