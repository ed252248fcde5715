"""Closes all that may have been sent, after a repair or a restore. It sees every feature."""

from collections.abc import Container, Mapping
from datetime import datetime

from pactive_core.features.inbox.events import CommandBegun, CursorSaved, Source, sources_of
from pactive_core.features.inbox.rules import owners, replies
from pactive_core.features.notices.events import Noticed, notices_of, notify_command, owner_of
from pactive_core.features.notices.rules import conditions, notices
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.root import HOW_TO_GO_ON, RESTORED_IN_WORDS, Paused, Restored
from pactive_core.model.events.runs import RESTORED, Run, Triggered
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.runs import outcome
from pactive_core.model.runs.trigger import fire
from pactive_core.model.time.durations import MINUTE
from pactive_core.model.worktrees.steps import leave_all

_RESTORED_DETAIL = "the state root was restored or copied, and does not show whether this was sent"
_UNREAD = (
    "[pactive] My ledger was restored or repaired. I may have missed messages from before this"
    " one, so send again what has had no answer."
)
_RESTORED_NOTICE = f"[pactive] ALERT: {RESTORED_IN_WORDS}. {HOW_TO_GO_ON}"


class Recovery:
    """Closes what a history cannot vouch for, with this reason and detail."""

    def __init__(self, change: Change, reason: str, detail: str) -> None:
        self._change, self._reason, self._detail = change, reason, detail
        self.gap_after = 0
        """The `seq` after which the last line went missing."""
        self._maybe_passed_on: set[str] = set()

    def close_all(
        self, sent_by: datetime, sent_early: Container[str], assistant_of_source: Mapping[str, str]
    ) -> list[str]:
        """Pause everything, and close what may have been sent. Return the ids of those runs."""
        change, state = self._change, self._change.state
        if not state.is_paused_for_good(None):
            change.record(Paused)
        self.close_notices()
        for source in sources_of(state).values():
            bound = source.spec.assistant_id or assistant_of_source.get(source.id, "")
            self._give_runs_to_the_undecided(source, bound, sent_by)
        closed = [
            self.close(run)
            for run in list(state.runs.values())
            if run.id in state.runs  # A message takes its follow-up's run with it.
            and (not run.is_unsent or run.due_at <= sent_by or (run.task_id or "") in sent_early)
        ]
        for task in list(state.tasks.values()):
            early = task.id in sent_early and not task.spec.recurs and task.next_due_at
            if not task.run_id and (run := fire(change, task, early or sent_by)):
                closed.append(self.close(run))
            while task.owed and not task.run_id and (run := fire(change, task, sent_by)):
                closed.append(self.close(run))
        for source in sources_of(state).values():
            for reply in list(source.replies.values()):
                replies.end_attempt(change, reply.owed, "unknown", self._detail)
            self._skip_chat_input(source)
        return closed

    def close(self, run: Run) -> str:
        """Close a run as unknown, unless its answer is on record. Return its id."""
        if run.answer and run.answer.seq <= self.gap_after:
            self._maybe_passed_on.add(run.id)
        if run.phase == "waiting":
            self._change.record_outcome(run, "unknown", self._reason, detail=self._detail)
        else:
            outcome.close_in_flight(self._change, run, self._reason, self._detail)
        return run.id

    def close_notices(self) -> None:
        for notice in list(notices_of(self._change.state).pending.values()):
            notices.end_attempt(self._change, notice.raised, self._detail, maybe_sent=True)

    def possibly_sent_notes(self, sent_by: datetime) -> tuple[str, ...]:
        """Return the ids of the notes that a lost claim may have taken. Call `close_all` first."""
        return tuple(
            note.note_id
            for waiting in self._change.state.notes.values()
            for note in waiting.values()
            if (note.seq <= self.gap_after and note.at <= sent_by)
            or note.answer_of in self._maybe_passed_on
        )

    def _skip_chat_input(self, source: Source) -> None:
        """Keep a command from being carried out again, and a channel from reading on from here."""
        for event_id in [key for key, each in source.commands.items() if not each.has_begun]:
            self._change.record(CommandBegun, source_id=source.id, event_id=event_id)
        if source.cursor and source.cursor.seq <= self.gap_after:
            # The messages after it may have been answered, in lines that are lost.
            self._change.record(CursorSaved, source_id=source.id, cursor="")
        if source.spec.is_chat and not source.cursor:
            owners.tell_owners(self._change, source, _UNREAD)

    def _give_runs_to_the_undecided(self, source: Source, bound: str, sent_by: datetime) -> None:
        """Give a run to each event that may have woken a turn, to be closed, seen and retried."""
        change = self._change
        for received in [each for each in source.undecided.values() if each.at <= sent_by]:
            assistant = change.state.assistants.get(bound) or assignee(change, DEFAULT_ASSISTANT)
            change.record(
                Triggered,
                run_id=change.new_id("r"),
                assistant_id=assistant.id,
                source="inbox",
                due_at=received.at,
                room=received.room,
                heard=(received.heard,),
            )


def close_restored(change: Change, sent_by: datetime, sent_early: Container[str]) -> None:
    """Close all that was due or owed in a restored or copied root, pause it, and raise one notice.

    If only a part of this reaches the ledger, all of it is done again.
    """
    state, recovery = change.state, Recovery(change, RESTORED, _RESTORED_DETAIL)
    # Files arrive one by one, so a root that is in use can meet the same restore twice.
    is_the_same = state.restored_at and abs(change.now - state.restored_at) < MINUTE
    was_told = is_the_same and all(each.sending for each in notices_of(state).pending.values())
    recovery.gap_after = state.seq
    recovery.close_all(sent_by, sent_early, {})
    leave_all(change)
    conditions.each_round(change, has_dispatched=True)
    recovery.close_notices()  # The original may have raised and sent these too.
    if not was_told:
        _raise_notice(change)
    change.record(Restored, notes=recovery.possibly_sent_notes(sent_by))


def _raise_notice(change: Change) -> None:
    """Raise the notice for the common notify command, else for an assistant's own."""
    state = change.state
    if served := [each for each in state.assistants if notify_command(state, each)]:
        change.record(
            Noticed,
            notice_id=change.new_id("n"),
            assistant_id=min(served, key=lambda each: owner_of(state, each)),
            kind="alert",
            about="the state root",
            text=_RESTORED_NOTICE,
            reason=RESTORED,
        )
