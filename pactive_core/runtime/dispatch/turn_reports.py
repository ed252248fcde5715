"""Records a turn's receipts in order, and keeps the turn in touch with a database."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pactive_core.errors import LedgerError, LedgerUnreachable
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.outage import OneChange, when_back
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed, Status
from pactive_core.model.runs import outcome
from pactive_core.model.runs.outbox import undo_claim
from pactive_core.model.runs.receipts import Answer, Ended, Limited, NotSent, Receipt
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.reporting import commit_receipts

T = TypeVar("T")
_StopCause = tuple[Status, str]

_LAST_RECEIPTS = Answer | Ended | Limited | NotSent
_LOOK_SECONDS = 1.0


class TurnReports:
    """The reports of one turn. While the database is lost they queue, and the turn goes on.

    Its end then waits on disk too. An answer is in `unrecorded`, under its run's id, while the
    ledger has refused it.
    """

    def __init__(
        self,
        context: Context,
        commit: Commit,
        claim: Claimed,
        adapter: str,
        lock: LivenessLock,
        unrecorded: dict[str, str],
    ) -> None:
        self.has_waited = False
        """Whether the turn is over and waits for the database, which no timeout may cut short."""
        self._context, self._store, self._commit = context, context.store, commit
        self._claim, self._lock, self._unrecorded = claim, lock, unrecorded
        self._adapter = adapter
        self._queue: deque[Callable[[], None]] = deque()
        self._writing, self._done = threading.RLock(), threading.Event()
        self._has_ended = False
        self._stop: _StopCause | None = None
        self._unwritten: list[Receipt] = []
        """The turn's own receipts that have had to queue."""

    def add(self, claim: Claimed, batch: Sequence[Receipt]) -> None:
        """Record receipts of the turn's own claim, or of one that has joined the turn."""
        is_own = claim is self._claim
        is_last = is_own and any(isinstance(each, _LAST_RECEIPTS) for each in batch)
        self._has_ended |= is_last
        once = OneChange(self._store, partial(self._commit_after_stop, self._stop))
        self._enqueue(partial(self._record, once, claim, batch))
        if is_own and self._queue:
            self._unwritten += batch
            if is_last:
                self._keep()

    def note_stop(self, status: Status, reason: str) -> None:
        """Note why the turn is stopped, which its receipts take along. The first reason holds."""
        self._stop = self._stop or (status, reason)

    def begin_stop(self, status: Status, reason: str) -> None:
        """Record why the turn is stopped, so that its exit is not taken for its own end."""
        self.note_stop(status, reason)
        with suppress(LedgerError):  # It is stopped all the same, and its receipt says why.
            self.commit(partial(self._record_stop, self._stop))

    def commit(self, decide: Callable[[Change], None]) -> None:
        """Make a change, after the reports so far."""
        self._enqueue(partial(OneChange(self._store, self._commit), decide))

    def flush(self, then: Callable[[], T]) -> T:
        """Record all that has queued, and call `then`, however long the database stays away."""
        self._has_ended = True
        when_back(self._write_queue, self._keep_waiting)
        if self._unwritten:
            from pactive_core.runtime.dispatch import kept_reports

            kept_reports.forget(self._store, self._claim)
        return when_back(then, self._keep_waiting)

    def keep_in_touch(self, kill: Callable[[], None]) -> None:
        """From now until `close`, record what has queued, and obey other machines' `cancel`."""
        if self._store.storage.database:
            threading.Thread(target=self._look_often, args=(kill,), daemon=True).start()

    def close(self) -> None:
        self._done.set()
        self._lock.release()

    def give_back(self) -> None:
        """Release a claim that may be on disk, and whose prompt was never sent, and close."""
        self._store.undos.add(partial(undo_claim, self._claim), self.close, now=True)

    def _enqueue(self, write: Callable[[], None]) -> None:
        # A try may take a connection's whole timeout, so the turn makes none once one has failed.
        if not self._queue:
            with suppress(LedgerUnreachable):
                write()
                return
        self._queue.append(write)

    def _write_queue(self) -> None:
        with self._writing:
            while self._queue:
                try:
                    self._queue[0]()
                except LedgerUnreachable:
                    raise
                except BaseException:
                    self._queue.popleft()
                    raise
                self._queue.popleft()

    def _keep(self) -> None:
        from pactive_core.runtime.dispatch import kept_reports  # Few turns lose the database.

        target = self._context.adapters.get(self._adapter)
        resumes = bool(target and target.resumes)
        kept_reports.keep(self._store, self._claim, self._unwritten, self._stop, resumes)

    def _commit_after_stop(self, stop: _StopCause | None, decide: Callable[[Change], None]) -> None:
        """Record the stop first, since the ledger may have refused it when the turn was stopped."""

        def after_stop(change: Change) -> None:
            self._record_stop(stop, change)
            decide(change)

        self._commit(after_stop)

    def _record_stop(self, stop: _StopCause | None, change: Change) -> None:
        if stop and (run := change.state.run_under(self._claim)) and run.phase != "answered":
            outcome.begin_stopping(change, run, *stop)

    def _record(self, commit: Commit, claim: Claimed, batch: Sequence[Receipt]) -> None:
        noted = partial(orphans.noted_usage, self._store, claim)
        try:
            commit_receipts(self._context, commit, claim, batch, noted=noted)
        except LedgerError:
            for answer in batch:
                if isinstance(answer, Answer):
                    self._unrecorded[claim.run_id] = self._store.secrets.mask()(answer.text)
            raise
        self._unrecorded.pop(claim.run_id, None)

    def _keep_waiting(self) -> bool:
        self.has_waited = True
        self._lock.renew()
        return True

    def _look_often(self, kill: Callable[[], None]) -> None:
        while not self._done.wait(_LOOK_SECONDS):
            with suppress(LedgerError):
                if not self._has_ended:  # Then the turn's own thread writes, and raises the faults.
                    self._write_queue()
                self._store.note_round()
                self._obey(kill)

    def _obey(self, kill: Callable[[], None]) -> None:
        """Stop the turn if its run was cancelled or given up. This machine may have no rounds."""
        with self._store.read() as (state, _):
            run = state.run_under(self._claim)
            is_cancelled = bool(run and run.stopping and run.stopping.status == "cancelled")
        if self._has_ended:
            return
        if run is None:
            kill()
        elif is_cancelled:
            orphans.stop_command(self._store, self._claim)
