"""Raises the notices that an outcome calls for, and tracks each attempt to send a notice."""

from collections.abc import Iterator
from datetime import timedelta

from pactive_core.features.notices import events
from pactive_core.features.notices.events import (
    Notice,
    Noticed,
    is_notified,
    notices_of,
    own_room,
    rooms_in_order,
)
from pactive_core.features.notices.rules import alerts
from pactive_core.model.change import Change
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.guards import FOREVER, GuardInput, quiet_hours
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.text.quoting import quoted
from pactive_core.model.worktrees.events import LiveWorktree

MOST_TRIES = 20  # With their back-off, these span about three days.
_CLEARED_BY_A_CHECK = {
    "check-error",
    "check-timeout",
    "on-change-error",
    "on-change-timeout",
    "grace",
}
"""A check that finds nothing to do shows that the check works, and no more than that."""


def label(state: State, assistant_id: str, task: Task | None, run: Run | None = None) -> str:
    """Name the assistant and the task, for someone who has only this notice."""
    if task:
        return task_label(state, assistant_id, task.id, task.spec.name)
    if run and run.task_id:
        return task_label(state, assistant_id, run.task_id, run.trigger.name)
    name = state.name_of(assistant_id)
    return f"{name}, {run.trigger.source}" if run else name


def task_label(state: State, assistant_id: str, task_id: str, name: str | None) -> str:
    task = f"{quoted(name)} ({task_id})" if name else task_id
    return f"{state.name_of(assistant_id)}, task {task}"


def after_outcome(change: Change, run: Run, task: Task | None, outcome: Outcome) -> None:
    """Raise a notice for an unseen answer, an alert for a failure, or an all-clear."""
    state, subject = change.state, f"failing {run.task_id or run.assistant_id}"
    about = label(state, run.assistant_id, task, run)
    with_worktree = run.id if run.id in state.worktrees else None
    defined = task.spec if task else run.trigger
    notify, room = defined.notify, own_room(defined)
    if not is_notified(state, run.assistant_id, room):
        return
    if outcome.status == "ok" and notify == "always" and _is_owed(state, run, room):
        withheld = _why_withheld(state, run)
        change.record(
            Noticed,
            notice_id=change.new_id("n"),
            assistant_id=run.assistant_id,
            kind="answer",
            about=about,
            text=f"[pactive] {about}:{withheld}",
            answer_of=None if withheld else run.id,
            run_id=with_worktree,
            about_task_id=run.task_id,
            room=room,
        )
    if outcome.status in ("ok", "noop", "ended"):
        alert = notices_of(state).alerts.get(subject)
        reasons = set(alert.causes.values()) if alert else set()
        if outcome.reason != "nothing-to-do" or reasons <= _CLEARED_BY_A_CHECK:
            alerts.recover(change, subject, f"{run.id} went well.")
        alerts.recover(change, f"expect {run.task_id}", "it has had a success.")
    elif notify != "never" and _is_failure(state, run, task, outcome):
        said = f"\n\n{outcome.detail}" if outcome.detail else ""
        ending = f"{outcome.status} ({outcome.reason})"
        what, cause = f"{run.id} ended {ending}.{said}", alerts.cause_of(ending, said)
        alerts.report(
            change,
            run.assistant_id,
            subject,
            about,
            outcome.reason,
            what,
            cause,
            with_worktree,
            task_id=run.task_id,
            room=room,
        )
    nowhere = f"nowhere {run.task_id}"
    has_expired = outcome.status == "stale" and run.task_id not in state.tasks
    if has_expired and nowhere in notices_of(state).alerts:
        change.record(events.AlertDropped, subject=nowhere)


def after_worktree(change: Change, live: LiveWorktree, is_kept: bool) -> None:
    """Raise a notice of a branch that no other notice will name, as after a silent answer."""
    state, task = change.state, change.state.tasks.get(live.planned.task_id or "")
    pending = notices_of(state).pending.values()
    if live.notify == "never" or (live.notify == "trouble" and not is_kept):
        return
    answers_in_room = task and task.spec.room and not task.spec.to  # It has no `--to` to follow.
    is_seen = live.is_watched and not live.to
    if not (is_seen or any(each.raised.run_id == live.planned.run_id for each in pending)):
        about = label(state, live.planned.assistant_id, task)
        if task is None and (task_id := live.planned.task_id):
            about = task_label(state, live.planned.assistant_id, task_id, live.task_name)
        change.record(
            Noticed,
            notice_id=change.new_id("n"),
            assistant_id=live.planned.assistant_id,
            kind="answer",
            about=about,
            text=f"[pactive] {about}: {live.planned.run_id} has left work.",
            run_id=live.planned.run_id,
            about_task_id=None if answers_in_room else live.planned.task_id,
            room=live.to,
        )


def _is_failure(state: State, run: Run, task: Task | None, outcome: Outcome) -> bool:
    if outcome.status == "stale" and task and _was_skipped_on_purpose(state, run, task):
        return False
    return outcome.status in ("failed", "unknown", "stale") and run.trigger.source != "idle"


def _was_skipped_on_purpose(state: State, run: Run, task: Task) -> bool:
    """Return whether quiet hours and the task's last pause cover the whole grace of a stale run.

    A gap of one tick at either end does not count.
    """
    end = run.latest_due_at + timedelta(seconds=task.spec.grace_seconds or 0)
    at = min(run.latest_due_at + LATE, end)
    resumed_at = FOREVER if state.is_paused(task) else task.resumed_at
    while True:
        if resumed_at and (task.paused_at or at) <= at < resumed_at:
            at = resumed_at
        elif quiet_until := quiet_hours(GuardInput.for_task(state, task, at)):
            at = quiet_until
        else:
            return False
        if at >= end - LATE:
            return True


def _is_owed(state: State, run: Run, room: Room | None) -> bool:
    """Return whether an answer gets a notice. A task's room gets each, also one that was seen."""
    if room is None:
        return _is_unseen(state, run)
    return not (run.passed_on and run.trigger.room and run.trigger.room.thread == room.thread)


def _why_withheld(state: State, run: Run) -> str:
    """Return what a room is told in place of the answer of a stranger's task, if this is one."""
    if run.task_id and outside(run.trigger.room) and any(rooms_in_order(state, run.assistant_id)):
        return f" {run.id} has an answer for another room. See: pactive runs show {run.id}"
    return ""


def _is_unseen(state: State, run: Run) -> bool:
    """Return whether no one has read the answer: not its sender, its room or a person.

    A person sees what they run by hand, and their own sessions; a fleet's pane has no one.
    """
    if run.claim is None or run.claim.by_hand or run.passed_on:
        return False
    session = state.sessions.get(run.claim.session_id or "")
    return run.claim.destination != "session" or bool(session and session.pane)


def next_in_line(state: State) -> Iterator[Notice]:
    """Yield the first notice on each subject, so that an all-clear never overtakes its alert."""
    ahead = {notice.raised.subject for notice in notices_of(state).posting.values()}
    for notice in notices_of(state).pending.values():
        is_first = not notice.raised.subject or notice.raised.subject not in ahead
        if is_first and notice.raised.run_id not in state.worktrees:
            yield notice
        ahead.add(notice.raised.subject)


def begin_attempt(change: Change, raised: Noticed) -> bool:
    """Record the attempt before the command starts, so that no notice is sent twice.

    Return False if the notice has been given up or begun meanwhile, and is not to be sent.
    """
    notice = notices_of(change.state).pending.get(raised.notice_id)
    if notice is None or notice.may_be_posted or notice.sending:
        return False
    if not change.state.machines.is_ours(events.notify_command(change.state, raised.assistant_id)):
        return False  # The command has moved, and its new machine sends the notice.
    change.record(events.Notifying, notice_id=raised.notice_id, assistant_id=raised.assistant_id)
    return True


def give_up(change: Change, raised: Noticed, detail: str, *, maybe_sent: bool = False) -> None:
    change.record(
        events.NotifyFailed,
        notice_id=raised.notice_id,
        assistant_id=raised.assistant_id,
        detail=detail,
        given_up=True,
        maybe_sent=maybe_sent,
    )


def end_attempt(
    change: Change, raised: Noticed, fault: str | None, *, maybe_sent: bool = False
) -> None:
    """Record how the command went. Only a notice that surely did not go out is tried again."""
    if notice := notices_of(change.state).pending.get(raised.notice_id):
        ids = {"notice_id": raised.notice_id, "assistant_id": raised.assistant_id}
        if fault is None:
            change.record(events.Notified, **ids)
        elif maybe_sent or notice.failures + 1 >= MOST_TRIES:
            give_up(change, raised, fault, maybe_sent=maybe_sent)
        else:
            change.record(
                events.NotifyFailed, detail=fault, given_up=False, maybe_sent=False, **ids
            )
