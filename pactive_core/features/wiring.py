"""Connects each feature to the core: its events, state, reactions, hooks and jobs."""

from collections.abc import Callable, Container, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Self

from msgspec import field
from msgspec.structs import replace

from pactive_core.features.approvals import events as approvals
from pactive_core.features.artifacts import events as artifacts
from pactive_core.features.inbox import events as inbox
from pactive_core.features.inbox.events import sources as inbox_state
from pactive_core.features.manifest import events as manifest
from pactive_core.features.memory import events as memory
from pactive_core.features.notices import events as notices
from pactive_core.features.notices.events import NoticeState
from pactive_core.model.change import Change, Hooks
from pactive_core.model.events import endings, runs, sessions, tasks
from pactive_core.model.schema import CORE_EVENTS, Schema
from pactive_core.model.state import Reactions, State

if TYPE_CHECKING:
    from pactive_core.model.worktrees.events import LiveWorktree
    from pactive_core.runtime.context import Context
    from pactive_core.runtime.daemon import Supervisor
    from pactive_core.runtime.dispatch.workers import Job, JobScope

_EVENTS = CORE_EVENTS | inbox.EVENTS | memory.EVENTS | notices.EVENTS
_EVENTS |= artifacts.ArtifactRegistered | manifest.Declared | approvals.EVENTS


def _note_recalled(state: State, session: sessions.SessionState, run: runs.Run) -> None:
    if run.assistant_id in memory.memories_of(state):
        from pactive_core.features.memory.rules import recall

        recall.prompt_arrived(state, session, run)


_REACTIONS = Reactions(
    event_accepted=[inbox_state.on_event_accepted],
    room_run_closed=[inbox_state.on_room_run_closed],
    post_owed=[notices.on_post_owed],
    post_ended=[notices.on_post_ended],
    prompt_arrived=[_note_recalled],
    task_dropped=[memory.on_task_dropped],
    task_revived=[memory.on_task_revived],
    assistant_removed=[
        inbox_state.on_assistant_removed,
        memory.on_assistant_removed,
        notices.on_assistant_removed,
    ],
    clock_set=[inbox_state.on_clock_set, notices.on_clock_set, approvals.on_clock_set],
)


class FullState(State):
    """The core's state with one field for each feature that keeps any."""

    sources: dict[str, inbox.Source] = {}
    memories: dict[str, memory.Memory] = {}
    notices: NoticeState = field(default_factory=NoticeState)
    manifests: dict[str, tuple[manifest.Item, ...]] = {}
    requests: dict[str, approvals.Request] = {}

    reactions = _REACTIONS

    def counts(self) -> tuple[int, ...]:
        return *super().counts(), sum(len(each.undecided) for each in self.sources.values())

    def request_of(self, run: runs.Run) -> tuple[str, datetime] | None:
        own = (each for each in self.requests.values() if each.asked.run_id == run.id)
        return next(((each.asked.request_id, each.until) for each in own), None)

    def restricted_to(self, reads: Callable[[str | None], bool]) -> Self:
        pending, given_up = self.notices.pending.items(), self.notices.given_up.items()
        return replace(
            super().restricted_to(reads),
            sources={key: s for key, s in self.sources.items() if reads(s.spec.assistant_id)},
            requests={key: r for key, r in self.requests.items() if reads(r.asked.assistant_id)},
            notices=replace(
                self.notices,
                pending={key: each for key, each in pending if reads(each.raised.assistant_id)},
                given_up={key: last for key, last in given_up if reads(key)},
            ),
        )


# Each hook imports its feature's rules only once the feature is in use, to keep start-up short.
# The rule that a hook calls has the name of the hook's list.


def _answer_sender(change: Change, run: runs.Run, status: runs.Status, reason: str | None) -> None:
    if run.trigger.sender:
        from pactive_core.features.messages import rules

        rules.before_outcome(change, run, status, reason)


def _queue_reply(change: Change, run: runs.Run, status: runs.Status, _reason: str | None) -> None:
    if run.is_for_posting and status == "ok":
        from pactive_core.features.inbox.rules import replies

        replies.before_outcome(change, run)


def _withdraw_requests(
    change: Change, run: runs.Run, _status: runs.Status, _reason: str | None
) -> None:
    if approvals.requests_of(change.state):
        from pactive_core.features.approvals.rules import requests

        requests.before_outcome(change, run)


def _end_requests(change: Change, _has_dispatched: bool) -> None:
    if approvals.requests_of(change.state):
        from pactive_core.features.approvals.rules import requests

        requests.each_round(change)


def _tell_of_ending(
    change: Change, run: runs.Run, _task: tasks.Task | None, outcome: endings.Outcome
) -> None:
    if run.trigger.heard and outcome.status != "ok" and _has_chat(change.state):
        from pactive_core.features.inbox.rules import progress

        progress.after_outcome(change, run, outcome)


def _tell_of_holds(change: Change, has_dispatched: bool) -> None:
    if has_dispatched and _has_chat(change.state):
        from pactive_core.features.inbox.rules import progress

        progress.each_round(change)


def _has_chat(state: State) -> bool:
    return any(each.is_chat for each in state.source_policies.values())


def _raise_notices(
    change: Change, run: runs.Run, task: tasks.Task | None, outcome: endings.Outcome
) -> None:
    if notices.is_notified(change.state, run.assistant_id, (task.spec if task else run.trigger).to):
        from pactive_core.features.notices.rules.notices import after_outcome

        after_outcome(change, run, task, outcome)


def _tell_of_branch(change: Change, live: "LiveWorktree", is_kept: bool) -> None:
    if notices.is_notified(change.state, live.planned.assistant_id, live.to):
        from pactive_core.features.notices.rules.notices import after_worktree

        after_worktree(change, live, is_kept)


def _update_alerts(change: Change, has_dispatched: bool) -> None:
    if notices.are_notices_in_use(change.state):
        from pactive_core.features.notices.rules import conditions

        conditions.each_round(change, has_dispatched)


def _notice_times(state: State, now: datetime) -> Iterator[datetime]:
    if notices.are_notices_in_use(state):
        from pactive_core.features.notices.rules import conditions

        yield from conditions.wake_times(state, now)


def _reply_times(state: State, now: datetime) -> Iterator[datetime]:
    if inbox.sources_of(state):
        from pactive_core.features.inbox.rules import replies

        yield from replies.wake_times(state, now)


def _awaits_triage(state: State) -> bool:
    if not inbox.sources_of(state):
        return False
    from pactive_core.features.inbox.rules import triage

    return triage.has_backlog(state)


def _has_commands(state: State) -> bool:
    sources = inbox.sources_of(state).values()
    return any(each.commands and state.machines.is_ours(each.spec.poster) for each in sources)


def _recall(change: Change, run: runs.Run) -> Iterator[str]:
    trigger = run.trigger
    if run.assistant_id in memory.memories_of(change.state) or trigger.room or trigger.sender:
        from pactive_core.features.memory.rules import recall

        yield from recall.prompt_parts(change, run)


def _warn_of_outbound(change: Change, task: tasks.Task) -> Iterator[str]:
    if task.spec.outbound:
        from pactive_core.features.manifest.rules import outbound

        yield from outbound.task_warnings(change, task)


_HOOKS = Hooks(
    before_outcome=[_withdraw_requests, _answer_sender, _queue_reply],
    after_outcome=[_tell_of_ending, _raise_notices],
    after_worktree=[_tell_of_branch],
    each_round=[_tell_of_holds, _end_requests, _update_alerts],
    wake_times=[_notice_times, _reply_times],
    has_backlog=[_has_commands, _awaits_triage],
    prompt_parts=[_recall],
    task_warnings=[_warn_of_outbound],
)


def _close_restored(change: Change, sent_by: datetime, sent_early: Container[str]) -> None:
    from pactive_core.features import recovery  # A root is rarely restored.

    recovery.close_restored(change, sent_by, sent_early)


SCHEMA = Schema(_EVENTS, FullState, _HOOKS, _close_restored)


def _notice_jobs(scope: "JobScope", change: Change) -> "Iterator[Job]":
    if notices.notices_of(change.state).pending or notices.notices_of(change.state).posting:
        from pactive_core.features.notices import jobs

        yield from jobs.due(scope, change)


def _inbox_jobs(scope: "JobScope", change: Change) -> "Iterator[Job]":
    sources = inbox.sources_of(change.state).values()
    if not scope.is_one_run and any(each.undecided or each.replies for each in sources):
        from pactive_core.features.inbox.jobs import commands

        yield from commands.due(scope, change)


JOB_SOURCES = (_notice_jobs, _inbox_jobs)


def supervisors(context: "Context") -> "list[Supervisor]":
    """Make what keeps the features' commands running under a daemon."""
    from pactive_core.features.inbox.jobs.supervisor import Connections

    return [Connections(context)]
