"""Takes one claimed prompt to its target, and brings back the receipts."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import asdict, replace

from pactive_core.errors import InvalidValue, LedgerDamaged, LedgerError, LedgerUnsupported
from pactive_core.ledger.liveness import Custody, stop_command
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding, StoredCommand
from pactive_core.model.events.runs import Claimed
from pactive_core.model.round import Delivery
from pactive_core.model.runs import outcome, receipts
from pactive_core.model.runs.receipts import Ended, NotSent, Receipt
from pactive_core.model.state import State
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.adapters.target import Handover
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans, reporting
from pactive_core.runtime.dispatch.late_usage import uncounted

if TYPE_CHECKING:
    from pactive_core.runtime.process.runner import Cut, Finished, LineReader

T = TypeVar("T")

INSIST_SECONDS = 60.0
"""An answer is paid for, so it waits this long for the lock, or for room on the disk."""


class DeliveryJob:
    """Made under the ledger's lock, so that its custody begins before its claim is on disk."""

    def __init__(
        self, context: Context, commit: Commit, claim: Claimed, delivery: Delivery, state: State
    ) -> None:
        to, memo = state.assistants[claim.assistant_id], state.memo_for(state.runs[claim.run_id])
        assert to.target
        self.claim = claim
        self.timeout = claim.timeout.total_seconds()
        self.custody = Custody(context.store.root, claim)
        self._context = context
        self._commit = commit
        self._delivery, self._binding, self._memo = delivery, to.target, memo
        self._marks = {
            "PACTIVE_STATE_DIR": context.store.root.path,
            "PACTIVE_ASSISTANT": to.name,
            "PACTIVE_RUN_ID": claim.run_id,
        }

    def deliver(self) -> None:
        # Not kept on self, to which it refers: the collector does not see through a View.
        handover = Handover(
            **asdict(self._delivery),
            binding=self._binding,
            memo=self._memo,
            run_command=self._run_command,
            report=lambda receipt: self._report([receipt]),
            note_usage=self.custody.note_usage,
        )
        try:
            target = targets.adapter_named(self._context, handover.binding.adapter)
            for batch in _batches(lambda: target.deliver(handover)):
                self._report(batch)
            if self._is_ours():
                self.give_up("no-receipt", "the target returned without a last receipt")
        finally:
            self.custody.end()

    def _report(self, batch: Sequence[Receipt]) -> None:
        """A turn that ends with no word of its usage, as by an exception, has what was noted."""
        store, claim = self._context.store, self.claim
        with_usage = [
            replace(each, usage=orphans.noted_usage(store, claim))
            if isinstance(each, Ended) and each.usage is None
            else each
            for each in batch
        ]
        report(self._context, self._commit, claim, with_usage)

    def take_back(self) -> None:
        """In place of `deliver`, when a signal or a fault came first. The claim may be on disk."""

        def decide(change: Change) -> None:
            run = change.state.runs.get(self.claim.run_id)
            if run and run.claim == self.claim:
                receipts.report(change, self.claim, NotSent("its tick ended before it was sent"))

        try:
            with suppress(Exception):  # The caller is already raising the first fault.
                self._commit(decide)
        finally:
            self.custody.end()

    def give_up(self, reason: str, detail: str) -> None:
        usage = orphans.noted_usage(self._context.store, self.claim)

        def decide(change: Change) -> None:
            run = change.state.runs.get(self.claim.run_id)
            if run and run.claim == self.claim and run.custody == "process":
                outcome.give_up(change, run, reason, detail, usage)

        self._commit(decide)

    def _run_command(
        self,
        command: StoredCommand,
        stdin: str,
        read_line: "LineReader | None" = None,
        *,
        interrupt: bool = False,
    ) -> "Finished":
        from pactive_core.runtime.process import runner

        may_go_on = partial(self._may_go_on, interrupt=interrupt)
        finished = runner.run(
            command,
            stdin,
            self._marks,
            self.timeout,
            may_go_on,
            read_line,
            self._before_stop,
            interrupt=interrupt,
            secrets=self._context.store.secrets,
        )
        if finished.exit_code:  # A wrapper that failed must not leave its agent at work.
            stop_command(self._context.store.root, self.claim)
        return finished

    def _before_stop(self, cut: "Cut") -> None:
        """Record why the turn is stopped, so that its exit is not taken for its own end."""

        def decide(change: Change) -> None:
            run = change.state.runs.get(self.claim.run_id)
            if run and run.claim == self.claim:
                outcome.begin_stopping(change, run, "failed", cut)

        if cut != "lingered":  # That turn had ended by itself.
            with suppress(LedgerError):  # It is stopped all the same, and its receipt says why.
                self._commit(decide)

    def _may_go_on(self, pid: int, *, interrupt: bool) -> bool:
        # Whoever stops a run writes that first and reads the pid second. Here the order is the
        # reverse, so one of the two always sees the other.
        self.custody.note_command(pid, self._marks, interrupt=interrupt)
        return self._is_ours(unless_stopping=True)

    def _is_ours(self, *, unless_stopping: bool = False) -> bool:
        with self._context.store.read() as (state, _):
            run = state.runs.get(self.claim.run_id)
            return bool(run and run.claim == self.claim and not (unless_stopping and run.stopping))


def poll(
    context: Context, commit: Commit, claim: Claimed, binding: Binding, memo: str | None
) -> None:
    """A poll that fails is no evidence, so the run stays in flight until its deadline."""
    try:
        target = targets.adapter_named(context, binding.adapter, remember=True)
        news = list(target.poll(binding, claim.run_id, memo))
    except targets.FAULTS as error:
        news = [receipts.MaybeSent(f"its target could not be asked: {targets.described(error)}")]
    if news:
        report(context, commit, claim, news, polled=True)


def report(
    context: Context, commit: Commit, claim: Claimed, given: Sequence[Receipt], polled: bool = False
) -> None:
    def decide(change: Change) -> None:
        # Racing rounds may all poll the same news, which is not late evidence.
        if not polled or claim.run_id in change.state.runs:
            for receipt in batch:
                receipts.report(change, claim, uncounted(context.store, change, claim, receipt))

    try:
        batch = _insist(lambda: reporting.validate_and_spill(context.store, claim.run_id, given))
        _insist(lambda: commit(decide))
    except InvalidValue as error:
        shown = context.store.secrets.mask()(repr(given))
        batch = [Ended("unknown", "adapter-error", f"{shown:.2000}: {error}")]
        _insist(lambda: commit(decide))


def _insist(write: Callable[[], T]) -> T:
    until = time.monotonic() + INSIST_SECONDS
    while True:
        try:
            return write()
        except LedgerError as fault:
            if isinstance(fault, LedgerDamaged | LedgerUnsupported) or time.monotonic() > until:
                raise
            time.sleep(INSIST_SECONDS / 120)


def _batches(deliver: Callable[[], Iterable[Receipt]]) -> Iterator[Sequence[Receipt]]:
    """A list of receipts is recorded with one sync, and a generator's one by one."""
    try:
        given = deliver()
        if isinstance(given, Sequence):
            yield given
        else:
            yield from ([receipt] for receipt in given)
    except targets.FAULTS as error:
        yield [Ended("unknown", "adapter-error", targets.described(error))]
