"""Connects the features to the core: their events, hooks, jobs and supervisors."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from pactive_core.features.artifacts import events as artifacts
from pactive_core.features.inbox import events as inbox
from pactive_core.features.memory import events as memory
from pactive_core.features.notices import events as notices
from pactive_core.model.change import Change
from pactive_core.model.events import assistants, clock, notes, root, runs, sessions, tasks
from pactive_core.model.hooks import Hooks
from pactive_core.model.schema import Schema
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.runtime.context import Context
    from pactive_core.runtime.daemon import Supervisor
    from pactive_core.runtime.dispatch.jobs import JobScope
    from pactive_core.runtime.dispatch.workers import Job

_EVENTS = (
    root.Created
    | root.ConfigSet
    | root.ConfigUnset
    | root.Paused
    | root.Resumed
    | clock.ClockStepped
    | clock.ClockRestored
    | root.SetAside
    | root.Repaired
    | assistants.AssistantAdded
    | assistants.AssistantRenamed
    | assistants.AssistantSwitched
    | assistants.AssistantBound
    | assistants.AssistantRemoved
    | assistants.Remembered
    | tasks.Scheduled
    | tasks.Unscheduled
    | runs.Triggered
    | runs.Merged
    | runs.Requested
    | runs.Blocked
    | runs.Queued
    | runs.Unreachable
    | runs.Claimed
    | runs.Released
    | runs.DeadlineMoved
    | runs.Stopping
    | runs.Delivered
    | runs.Answered
    | runs.Outcome
    | runs.Late
    | runs.Reserved
    | runs.Checked
    | runs.Unreserved
    | runs.TurnEnded
    | root.Declared
    | assistants.AssistantDescribed
    | notices.NotifySet
    | notices.Noticed
    | notices.Notifying
    | notices.Notified
    | notices.NotifyFailed
    | notices.AlertDropped
    | notices.Recovered
    | notices.Relapsed
    | notices.SuccessAwaited
    | sessions.SessionOpened
    | sessions.Prompted
    | sessions.Settled
    | sessions.SessionClosed
    | inbox.Appended
    | artifacts.ArtifactRegistered
    | notes.NoteLeft
    | inbox.SourceSet
    | inbox.SourceRemoved
    | inbox.TurnedAway
    | inbox.Received
    | inbox.Decided
    | inbox.ReplyOwed
    | inbox.Replying
    | inbox.Replied
    | memory.MemoryNoted
    | memory.MemoryForgotten
    | memory.NothingToSave
    | memory.SummarySet
    | memory.FocusSet
)


# Each hook imports its feature's rules only once the feature is in use, to keep start-up short.


def _answer_sender(change: Change, run: runs.Run, status: runs.Status, reason: str | None) -> None:
    if run.trigger.sender:
        from pactive_core.features.messages.rules import answers

        answers.tell_sender(change, run, status, reason)
        answers.end_follow_up(change, run)


def _queue_reply(change: Change, run: runs.Run, status: runs.Status, _reason: str | None) -> None:
    if run.is_for_posting and status == "ok":
        from pactive_core.features.inbox.rules import replies

        replies.owe(change, run)


def _raise_notices(
    change: Change, run: runs.Run, task: tasks.Task | None, outcome: runs.Outcome
) -> None:
    if change.state.notify_command(run.assistant_id):
        from pactive_core.features.notices.rules.notices import after_outcome

        after_outcome(change, run, task, outcome)


def _update_alerts(change: Change, has_tried: bool) -> None:
    if change.state.notify or change.state.alerts:
        from pactive_core.features.notices.rules import conditions

        conditions.supervise(change, has_tried=has_tried)


def _notice_times(state: State, now: datetime) -> Iterator[datetime]:
    if state.notify or state.alerts:
        from pactive_core.features.notices.rules.conditions import supervision_times
        from pactive_core.features.notices.rules.notices import due_at, next_in_line

        yield from supervision_times(state, now)
        yield from (due_at(notice, now) for notice in next_in_line(state))


def _reply_times(state: State, now: datetime) -> Iterator[datetime]:
    if state.sources:
        from pactive_core.features.inbox.rules import replies

        yield from replies.reply_times(state, now)


def _awaits_triage(state: State) -> bool:
    if not state.sources:
        return False
    from pactive_core.features.inbox.rules import triage

    return any(triage.can_decide(state, source) for source in state.sources.values())


def _recall(state: State, run: runs.Run) -> Iterator[str]:
    if run.assistant_id in state.memories:
        from pactive_core.features.memory.rules import recall

        yield from recall.in_prompt(state, run)


_HOOKS = Hooks(
    before_outcome=[_answer_sender, _queue_reply],
    after_outcome=[_raise_notices],
    each_round=[_update_alerts],
    wake_times=[_notice_times, _reply_times],
    has_backlog=[_awaits_triage],
    prompt_parts=[_recall],
)

SCHEMA = Schema(_EVENTS, State, _HOOKS)


def _notice_jobs(scope: "JobScope", change: Change) -> "Iterator[Job]":
    if change.state.notices:
        from pactive_core.features.notices import jobs

        yield from jobs.due(scope, change)


def _inbox_jobs(scope: "JobScope", change: Change) -> "Iterator[Job]":
    sources = change.state.sources.values()
    if not scope.is_one_run and any(each.undecided or each.replies for each in sources):
        from pactive_core.features.inbox import jobs

        yield from jobs.due(scope, change)


JOB_SOURCES = (_notice_jobs, _inbox_jobs)


def supervisors(context: "Context") -> "list[Supervisor]":
    """Make what keeps the features' commands running under a daemon."""
    from pactive_core.features.inbox.listeners import Listeners

    return [Listeners(context)]
