"""The jobs that call a target: to ask if it is ready, to deliver a prompt, and to poll a turn."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import asdict, replace

from pactive_core.errors import (
    InvalidValue,
    LedgerDamaged,
    LedgerError,
    LedgerGone,
    LedgerUnsupported,
)
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.round import Delivery
from pactive_core.model.runs import outcome, receipts
from pactive_core.model.runs.receipts import Answer, Ended, Limited, MaybeSent, NotSent, Receipt
from pactive_core.model.scopes import Readiness
from pactive_core.model.state import State
from pactive_core.model.worktrees import folders
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.adapters.target import Handover
from pactive_core.runtime.context import Context, variables
from pactive_core.runtime.dispatch import orphans, reporting
from pactive_core.runtime.dispatch.caps import Caps
from pactive_core.runtime.dispatch.workers import Job
from pactive_core.runtime.transcripts.writer import Writer

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Cut, Finished
    from pactive_core.runtime.process.runner import LineReader

T = TypeVar("T")

ANSWER_SECONDS = 30
"""How long a target has to say whether it is ready, or how a turn went."""
RETRY_SECONDS = 60.0
"""An answer is paid for, so it waits this long for the lock, or for space on the disk."""
_STOP_SECONDS = 10
"""How long a target has to return, after its turn's timeout."""


class ReadinessJob(Job):
    """Asks an assistant's target whether it is ready, and gives the answer to `on_answer`."""

    timeout = ANSWER_SECONDS

    def __init__(
        self,
        context: Context,
        assistant_id: str,
        binding: Binding,
        on_answer: Callable[[Readiness], object],
    ) -> None:
        self.assistant_id, self.asked_at = assistant_id, time.monotonic()
        self._context, self._binding, self._on_answer = context, binding, on_answer

    @property
    def key(self) -> Hashable:
        return self.assistant_id, repr(self._binding)

    def run(self) -> None:
        self._on_answer(targets.probe(self._context, self.assistant_id, self._binding))

    def on_timeout(self) -> None:
        self._on_answer(targets.unreachable(self._binding, "it does not answer"))


class DeliveryJob(Job):
    """Sends one claimed prompt to its target, and records the receipts.

    It is made under the ledger's lock, so that it holds its liveness lock before its claim is on
    disk. `orphans.finish_stopping` stops it, once the ledger says why. An answer that cannot be
    recorded is put in `unrecorded`, under its run's id.
    """

    def __init__(
        self,
        context: Context,
        commit: Commit,
        claim: Claimed,
        delivery: Delivery,
        state: State,
        unrecorded: dict[str, str],
    ) -> None:
        to, run = state.assistants[claim.assistant_id], state.runs[claim.run_id]
        assert to.target
        self.claim = claim
        self.timeout = claim.timeout.total_seconds() + _STOP_SECONDS
        self._lock = context.store.liveness.hold(claim)
        self._context = context
        self._commit, self._unrecorded = commit, unrecorded
        self._delivery, self._memo = delivery, state.memo_for(run)
        self._binding = folders.at_its_folder(state, run, to.target)
        self._settings, self._conversation = state.settings_of(run), run.conversation
        self._env = variables(context.store, assistant=to.name, run_id=claim.run_id)
        if live := state.worktrees.get(run.id):  # It tells the turn's processes from set-up's.
            self._env |= variables(context.store, branch=live.worktree.branch)
        self._pid: int | None = None
        self._transcript = Writer(context.store, claim.run_id, delivery.prompt)
        self._caps = Caps(context.store, commit, claim, self._settings)

    def run(self) -> None:
        # Not kept on self, to which it refers: the collector does not see through a View.
        handover = Handover(
            **asdict(self._delivery),
            binding=self._binding,
            memo=self._memo,
            run_command=self._run_command,
            report=lambda receipt: self._report([receipt]),
            note_usage=self._lock.write_usage,
            transcribe=self._transcript.add,
            settings=self._settings,
            conversation=self._conversation,
        )
        try:
            target = targets.adapter_named(self._context, handover.binding.adapter)
            for batch in _batches(lambda: target.deliver(self._caps.watching(handover))):
                self._report(batch)
            if self._run_now():
                self._give_up("no-receipt", "the target returned without a last receipt")
        finally:
            self._lock.release()
            self._caps.close()

    def _report(self, batch: Sequence[Receipt]) -> None:
        """Record the receipts. A turn that ends with no word of its usage has what was noted."""
        store, claim = self._context.store, self.claim
        self._transcript.add_answer_in(batch)
        with_usage = [
            replace(each, usage=orphans.noted_usage(store, claim))
            if isinstance(each, Ended | Limited) and each.usage is None
            else each
            for each in map(self._caps.noted, batch)
        ]
        try:
            _record(self._context, self._commit, claim, with_usage)
        except LedgerError:
            for answer in batch:
                if isinstance(answer, Answer):
                    self._unrecorded[claim.run_id] = store.secrets.mask()(answer.text)
            raise

    def on_timeout(self) -> None:
        self._give_up("deadline", "the target did not return by the deadline")

    def discard(self) -> None:
        """Release the claim, which may be on disk, since a signal or a fault came before `run`."""

        def decide(change: Change) -> None:
            if self._run_in(change.state):
                receipts.report(change, self.claim, NotSent("its tick ended before it was sent"))

        try:
            with suppress(Exception):  # The caller is already raising the first fault.
                self._commit(decide)
        finally:
            self._lock.release()

    def kill(self) -> None:
        """Stop its command without its liveness lock, which may have gone with the state root."""
        if pid := self._pid:
            from pactive_core.runtime.process import runner

            runner.stop(pid, self._env)

    def _give_up(self, reason: str, detail: str) -> None:
        usage = orphans.noted_usage(self._context.store, self.claim)

        def decide(change: Change) -> None:
            if (run := self._run_in(change.state)) and run.custody == "process":
                outcome.close_in_flight(change, run, reason, detail, usage)

        self._commit(decide)

    def _run_command(
        self,
        command: StoredCommand,
        stdin: str,
        read_line: "LineReader | None" = None,
        *,
        interrupt: bool = False,
    ) -> "Finished":
        from pactive_core.runtime.process import runner  # It loads subprocess.

        def on_start(pid: int) -> bool:
            # Whoever stops a run writes that first and reads the pid second. Here the order is the
            # reverse, so one of the two always sees the other.
            self._pid = pid
            self._lock.write_command(pid, self._env, interrupt=interrupt)
            return bool((run := self._run_now()) and not run.stopping)

        self._transcript.begin()
        finished = runner.run(
            command,
            stdin,
            self._env,
            self.claim.timeout.total_seconds(),
            on_start,
            read_line,
            self._before_stop,
            interrupt=interrupt,
            secrets=self._context.store.secrets,
            on_stdout=self._transcript.add_stdout,
        )
        self._transcript.end_command(finished)
        self._pid = None
        if finished.exit_code:  # A wrapper that failed must not leave its agent at work.
            orphans.stop_command(self._context.store, self.claim)
        return finished

    def _before_stop(self, cut: "Cut") -> None:
        """Record why the turn is stopped, so that its exit is not taken for its own end."""

        def decide(change: Change) -> None:
            if run := self._run_in(change.state):
                outcome.begin_stopping(change, run, "failed", cut)

        if cut != "lingered":  # That turn had ended by itself.
            with suppress(LedgerError):  # It is stopped all the same, and its receipt says why.
                self._commit(decide)

    def _run_now(self) -> Run | None:
        with self._context.store.read() as (state, _):
            return self._run_in(state)

    def _run_in(self, state: State) -> Run | None:
        """Return the run, while this job's claim on it stands."""
        run = state.runs.get(self.claim.run_id)
        return run if run and run.claim == self.claim else None


class PollJob(Job):
    """Asks a target for news of a turn. If that fails, the run stays open until its deadline."""

    timeout = ANSWER_SECONDS

    def __init__(
        self, context: Context, commit: Commit, claim: Claimed, binding: Binding, memo: str | None
    ) -> None:
        self._context, self._commit = context, commit
        self._claim, self._binding, self._memo = claim, binding, memo

    @property
    def key(self) -> Hashable:
        return self._claim

    def run(self) -> None:
        try:
            target = targets.adapter_named(self._context, self._binding.adapter, remember=True)
            news = list(target.poll(self._binding, self._claim.run_id, self._memo))
        except targets.FAULTS as error:
            news = [MaybeSent(f"its target could not be asked: {targets.described(error)}")]
        if news:
            _record(self._context, self._commit, self._claim, news, polled=True)


def _record(
    context: Context, commit: Commit, claim: Claimed, given: Sequence[Receipt], polled: bool = False
) -> None:
    store = context.store

    def decide(change: Change) -> None:
        run = change.state.runs.get(claim.run_id)
        target = context.adapters.get(run.target.adapter) if run and run.target else None
        # Racing rounds may all poll the same news, which is not late evidence.
        if not polled or run:
            for receipt in batch:
                reporting.record(store, change, claim, receipt, bool(target and target.resumes))

    try:
        batch = _with_retries(lambda: reporting.validate_and_spill(store, claim.run_id, given))
        _with_retries(lambda: commit(decide))
    except InvalidValue as error:
        shown = store.secrets.mask()(repr(given))
        batch = [Ended("unknown", "adapter-error", f"{shown:.2000}: {error}")]
        _with_retries(lambda: commit(decide))


def _with_retries(write: Callable[[], T]) -> T:
    until = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            return write()
        except LedgerError as fault:
            is_lasting = isinstance(fault, LedgerDamaged | LedgerGone | LedgerUnsupported)
            if is_lasting or time.monotonic() > until:
                raise
            time.sleep(RETRY_SECONDS / 120)


def _batches(deliver: Callable[[], Iterable[Receipt]]) -> Iterator[Sequence[Receipt]]:
    """Group the receipts: a list is recorded with one sync, and a generator's one by one."""
    try:
        given = deliver()
        if isinstance(given, Sequence):
            yield given
        else:
            yield from ([receipt] for receipt in given)
    except targets.FAULTS as error:
        yield [Ended("unknown", "adapter-error", targets.described(error))]
