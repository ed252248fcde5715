"""The calls of `Pactive.runs` that show what a run did, and go on with its conversation."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from pactive_core.errors import LedgerUnreachable, NotFound, WrongState
from pactive_core.model.access.permissions import require_person
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEOUT
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.runs import Run
from pactive_core.model.explain.views import RunView
from pactive_core.model.records import View
from pactive_core.model.runs.queue import BY_HAND_TIMEOUT
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_text
from pactive_core.model.worktrees.view import Workspace
from pactive_core.runtime.api.arguments import AssistantRef, RunRef
from pactive_core.runtime.api.runs import Runs
from pactive_core.runtime.machines import is_at_work

if TYPE_CHECKING:
    from pactive_core.features.conversations.api.report import RunReport
    from pactive_core.features.conversations.rules import Continuation
    from pactive_core.runtime.adapters.target import Target
    from pactive_core.runtime.transcripts.files import TranscriptEntry

_POLL_SECONDS = 0.1
_HEADLESS = ("target", "script")


class Visit(View, frozen=True):
    """What came of a person's time in a run's conversation."""

    run_id: str
    exit_code: int
    """The host's exit code."""
    workspace: Workspace | None


class RunsWithConversations(Runs):
    """Lists, shows, continues, retries and cancels runs.

    Transcripts are for people: they hold an assistant's memory, and its commands' error output.
    """

    def report(
        self, run: RunRef, *, transcript: bool = False, assistant: AssistantRef | None = None
    ) -> "RunReport":
        """Return a run with its time, models, tools and files, and if asked its transcript."""
        from pactive_core.features.conversations.api.report import report_of
        from pactive_core.runtime.transcripts.files import Reader

        if transcript:
            require_person(self._context.actor, "read a transcript")
        view, is_person = self.get(run, assistant=assistant), self._context.actor.kind == "person"
        entries = Reader(self._store.root, view.id).new_entries() if is_person else []
        return report_of(view, entries, self._store.now(), transcript)

    def watch(
        self, run: RunRef | None = None, *, assistant: AssistantRef | None = None
    ) -> "Iterator[TranscriptEntry | RunView]":
        """Yield a run's transcript as it grows, and the run at first and whenever it moves on.

        By default it is the run that was sent last of those in flight, else the newest open one.
        The last item is the run: closed, or still in flight if the process that sent it has died.
        """
        require_person(self._context.actor, "watch a run")
        with self._store.read() as (state, now):
            if run is None:
                own = self._context.reach_within(state, assistant)
                run = _most_active(own.readable_part(state))
            first = self.view_in(state, now, self._context.run_id(state, run, assistant))
        return self._follow(first)

    def _follow(self, shown: RunView) -> "Iterator[TranscriptEntry | RunView]":
        from pactive_core.runtime.transcripts.files import Reader
        from pactive_core.runtime.waiting import sleep

        reader, view, seq, was_abandoned = Reader(self._store.root, shown.id), shown, None, False
        if shown.state != "closed":
            yield shown
        while True:
            is_over = is_abandoned = False
            # The turn goes on without a database, and so does its transcript.
            with suppress(LedgerUnreachable), self._store.read() as (state, now):
                # A process reports before it releases its lock, so a second look sees the report.
                is_abandoned = self._is_abandoned(state, now, state.runs.get(view.id))
                is_closed = view.id not in state.runs and not self._is_saving(state, view.id)
                if state.seq != seq:
                    view, seq = self.view_in(state, now, view.id), state.seq
                is_over = is_closed or (is_abandoned and was_abandoned)
            has_moved_on = (view.state, view.reason) != (shown.state, shown.reason)
            if has_moved_on and view.reason == "in-flight":
                yield (shown := view)
            yield from reader.new_entries()
            if is_over:
                yield view
                return
            if has_moved_on and view.state != "closed" and view is not shown:
                yield (shown := view)
            was_abandoned = is_abandoned
            sleep(_POLL_SECONDS)

    def _is_abandoned(self, state: State, now: datetime, run: Run | None) -> bool:
        if not (run and run.claim and run.custody == "process") or run.claim.session_id:
            return False
        return not is_at_work(self._store, state, now, run.claim)

    def _is_saving(self, state: State, run_id: str) -> bool:
        """Say whether the process that has just closed the run is committing what its turn left."""
        live = state.worktrees.get(run_id)
        outcome = live and self._store.history.last_step(Outcome, run_id)
        is_own = bool(live and outcome and live.planned.seq < outcome.seq)
        is_new = bool(outcome and abs(self._store.now() - outcome.at) < BY_HAND_TIMEOUT)
        return is_own and (is_new or self._store.liveness.is_held(("worktree", run_id)))

    def reply(
        self, run: RunRef, text: str, *, wait: bool = True, assistant: AssistantRef | None = None
    ) -> RunView:
        """Say more in a closed run's conversation, as a new run on its branch, and wait for that.

        It has the run's model, access, caps and timeout, and no check or done test. With
        `wait=False` it is left to the next tick.
        """
        from pactive_core.features.conversations import rules
        from pactive_core.runtime.tick import run_by_hand

        require_person(self._context.actor, "reply to a run")
        text = checked_text(text, "reply")
        with self._store.read() as (state, _):
            run_id = self._context.run_id(state, run, assistant)
            earlier = self._continuation(state, run_id)
            is_here = state.machines.is_ours(earlier.target)  # Only its machine has the adapter.
        if is_here and not self._adapter_of(earlier).resumes:
            raise WrongState(f"{earlier.target.adapter} cannot go on with a conversation")

        def trigger(change: Change) -> Run:
            return rules.reply(change, self._continuation(change.state, run_id), text, wait)

        if wait:
            return self.wait(run_by_hand(self._context, trigger))
        return self.get(self._context.change(trigger).id)

    def open(self, run: RunRef, *, assistant: AssistantRef | None = None) -> Visit:
        """Open a closed run's conversation in its host, on this process's terminal, and wait.

        If the run had a branch, the host works in a worktree on that, as the run did.
        """
        from pactive_core.features.conversations.api.terminal import run_host

        require_person(self._context.actor, "open a run's conversation")
        with self._store.read() as (state, _):
            earlier = self._continuation(state, self._context.run_id(state, run, assistant))
            if other := state.machines.other(earlier.target):
                raise WrongState(f"the conversation is on the machine {other}", "Open it there.")
            usual = TIMEOUT.of(state, state.assistants[earlier.trigger.assistant_id])
        adapter, run_id = self._adapter_of(earlier), earlier.trigger.run_id
        code = run_host(self._store, adapter, earlier, earlier.timeout_seconds or usual)
        return Visit(run_id, code, self.get(run_id).workspace)

    def _continuation(self, state: State, ref: str) -> "Continuation":
        from pactive_core.features.conversations.rules import continuation_of

        trigger, steps = self._store.history.readable_run(ref)
        task = self._store.history.last_definition(trigger.task_id) if trigger.task_id else None
        return continuation_of(state, trigger, steps, task)

    def _adapter_of(self, earlier: "Continuation") -> "Target":
        from pactive_core.runtime.adapters import targets

        return targets.adapter_named(self._context, earlier.target.adapter)


def _most_active(state: State) -> str:
    """Return the id of the run that a person most likely wants to watch."""
    claims = filter(None, (run.claim for run in state.runs_in_flight()))
    headless = [c.run_id for c in claims if c.destination in _HEADLESS and not c.into_run_id]
    for run_id in reversed(headless or state.reserved or state.in_flight or state.runs):
        return run_id
    raise NotFound(
        "no run is open, so there is nothing to watch", "`pactive runs` lists the latest."
    )
