"""The job that delivers a prompt to a target, and records its receipts."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from pactive_core.errors import LedgerUnreachable
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.round import Delivery
from pactive_core.model.runs import outcome
from pactive_core.model.runs.receipts import Answer, Ended, Limited, Receipt
from pactive_core.model.runs.settings import withholds_tools
from pactive_core.model.state import State
from pactive_core.model.worktrees import folders
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.adapters.target import Handover
from pactive_core.runtime.context import Context, variables
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.caps import Caps
from pactive_core.runtime.dispatch.turn_reports import TurnReports
from pactive_core.runtime.dispatch.workers import Job
from pactive_core.runtime.transcripts.writer import Writer

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Cut, Finished
    from pactive_core.runtime.process.lines import Shorten
    from pactive_core.runtime.process.runner import LineReader


_STOP_SECONDS = 10
"""How long a target has to return, after its turn's timeout."""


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
        assert run.target
        self.claim = claim
        self._lock = context.store.liveness.hold(claim)
        self._context = context
        self._reports = TurnReports(
            context, commit, claim, run.target.adapter, self._lock, unrecorded
        )
        if run.is_script and (file := run.trigger.follows.file):
            delivery = replace(delivery, prompt=context.store.storage.read_answer(file) or "")
        self._delivery, self._memo = delivery, state.memo_for(run)
        self._binding = folders.at_its_folder(state, run, run.target)
        if run.is_script and (script := self._binding.command):
            from pactive_core.runtime.process.stored_command import for_here

            self._binding = replace(self._binding, command=for_here(state, to.id, script))
        self._settings, self._conversation = state.settings_of(run), run.conversation
        self._withhold_tools = withholds_tools(state, run.trigger.room)
        folders_sent = filter(None, (each.attachments for each in run.heard))
        self._attachments = tuple(map(context.store.root.file, folders_sent))
        self._env = variables(context.store, assistant=to.name, run_id=claim.run_id)
        self._refusal: list[Receipt] = []
        if live := state.worktrees.get(run.id):  # It tells the turn's processes from set-up's.
            self._env |= variables(context.store, branch=live.worktree.branch)
            if not os.path.isdir(live.worktree.workdir):  # No wait would bring it back.
                self._refusal = [Ended("failed", "no-worktree", "its worktree has been removed")]
        self._pid: int | None = None
        self._transcript = Writer(context.store, claim.run_id, delivery.prompt)
        self._caps = Caps(context.store, self._reports.begin_stop, claim, run.used)
        self._steering = None
        if run.trigger.steers:
            from pactive_core.runtime.dispatch.steering import TurnSteering  # Few turns have it.

            self._steering = TurnSteering(context, commit, claim, self._reports)

    @property
    def timeout(self) -> float:  # type: ignore[override]
        seconds = self.claim.timeout.total_seconds() + _STOP_SECONDS
        return inf if self._reports.has_waited else seconds

    def run(self) -> None:
        self._reports.keep_in_touch(self.kill)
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
            withhold_tools=self._withhold_tools,
            attachments=self._attachments,
            steering=self._steering,
        )
        try:
            target = targets.adapter_named(self._context, handover.binding.adapter)
            watched = self._caps.watching(handover)
            for batch in _batches(lambda: self._refusal or target.deliver(watched)):
                self._report(batch)
            if self._reports.flush(self._run_now):
                self._give_up("no-receipt", "the target returned without a last receipt")
                self._reports.flush(self._run_now)
        finally:
            if self._steering:
                self._steering.close()
            self._reports.close()
            self._caps.close()

    def _report(self, batch: Sequence[Receipt]) -> None:
        """Record the receipts. A turn that ends with no word of its usage has what was noted."""
        store, claim = self._context.store, self.claim
        self._transcript.add_answer_in(batch)
        with_usage = [
            replace(each, usage=orphans.noted_usage(store, claim))
            if isinstance(each, Answer | Ended | Limited) and each.usage is None
            else each
            for each in map(self._caps.noted, batch)
        ]
        self._reports.add(claim, with_usage)

    def on_timeout(self) -> None:
        self._give_up("deadline", "the target did not return by the deadline")

    def stop(self) -> None:
        if self.claim.custody == "process":
            self._reports.note_stop("interrupted", "stopped")

    def discard(self) -> None:
        """Release the claim, which may be on disk, since a signal or a fault came before `run`."""
        self._reports.give_back()

    def kill(self) -> None:
        """Stop its command without its liveness lock, which may have gone with the state root."""
        if pid := self._pid:
            from pactive_core.runtime.process import runner

            runner.stop(pid, self._env)

    def _give_up(self, reason: str, detail: str) -> None:
        usage = orphans.noted_usage(self._context.store, self.claim)

        def decide(change: Change) -> None:
            if (run := change.state.run_under(self.claim)) and run.custody == "process":
                outcome.close_in_flight(change, run, reason, detail, usage)

        self._reports.commit(decide)

    def _run_command(
        self,
        command: StoredCommand,
        stdin: str,
        read_line: "LineReader | None" = None,
        *,
        interrupt: bool = False,
        shorten: "Shorten | None" = None,
        more_input: Callable[[], bytes | None] | None = None,
    ) -> "Finished":
        from pactive_core.runtime.process import runner  # It loads subprocess.

        def on_start(pid: int) -> bool:
            # Whoever stops a run writes that first and reads the pid second. Here the order is the
            # reverse, so one of the two always sees the other.
            self._pid = pid
            self._lock.write_command(pid, self._env, interrupt=interrupt)
            with suppress(LedgerUnreachable):  # The claim stands, so the turn goes on.
                return bool((run := self._run_now()) and not run.stopping)
            return True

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
            shorten=shorten,
            more_input=more_input,
            secrets=self._context.store.secrets,
            on_stdout=self._transcript.add_stdout,
        )
        self._transcript.end_command(finished)
        self._pid = None
        if finished.exit_code:  # A wrapper that failed must not leave its agent at work.
            orphans.stop_command(self._context.store, self.claim)
        return finished

    def _before_stop(self, cut: "Cut") -> None:
        if cut != "lingered":  # That turn had ended by itself.
            self._reports.begin_stop("failed", cut)

    def _run_now(self) -> Run | None:
        with self._context.store.read() as (state, _):
            return state.run_under(self.claim)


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
