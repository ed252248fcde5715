"""What a closing run makes a person hear of, and when each notice is to be sent."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pactive_core.model.change import Change
from pactive_core.model.guards import back_off
from pactive_core.model.quoting import quoted
from pactive_core.model.slices.notices import Notice, Noticed, Notified, NotifyFailed
from pactive_core.model.slices.runs import Outcome, Run
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State

MOST_TRIES = 20
"""They span about three days."""

_FIRST_WAIT_SECONDS = 30


def label(state: State, assistant_id: str, task: Task | None, run: Run | None = None) -> str:
    """Names the assistant and the task, for someone who has only this notice."""
    name = state.name_of(assistant_id)
    if task:
        return (
            f"{name}, task {quoted(task.spec.name)} ({task.id})"
            if task.spec.name
            else f"{name}, task {task.id}"
        )
    return (
        f"{name}, {f'task {run.task_id}' if run.task_id else run.trigger.source}" if run else name
    )


def alert(
    change: Change, assistant_id: str, subject: str, about: str, reason: str | None, what: str
) -> None:
    _raise(
        change,
        assistant_id,
        "alert",
        about,
        f"ALERT {about}: {what}",
        subject=subject,
        reason=reason,
    )


def all_clear(change: Change, raised: Noticed, what: str) -> None:
    text = f"All clear, {raised.about}: {what}"
    _raise(change, raised.assistant_id, "all-clear", raised.about, text, subject=raised.subject)


def _raise(
    change: Change,
    assistant_id: str,
    kind: Literal["answer", "alert", "all-clear"],
    about: str,
    text: str,
    subject: str | None = None,
    reason: str | None = None,
    answer_of: str | None = None,
) -> None:
    change.record(
        Noticed,
        notice_id=change.new_id("n"),
        assistant_id=assistant_id,
        kind=kind,
        about=about,
        text=f"[pactive] {text}",
        subject=subject,
        reason=reason,
        answer_of=answer_of,
    )


def after_outcome(change: Change, run: Run, task: Task | None, outcome: Outcome) -> None:
    """`task` is the run's task as it was, also if the outcome ended it."""
    state, subject = change.state, f"failing {run.task_id or run.assistant_id}"
    about, raised = label(state, run.assistant_id, task, run), state.alerts.get(subject)
    if outcome.status == "ok" and _is_unseen(state, run):
        _raise(change, run.assistant_id, "answer", about, f"{about}:", answer_of=run.id)
    failed = outcome.status in ("failed", "unknown", "stale") and run.trigger.source != "idle"
    if failed and raised is None:
        said = f"\n\n{outcome.detail}" if outcome.detail else ""
        what = f"{run.id} ended {outcome.status} ({outcome.reason}).{said}"
        alert(change, run.assistant_id, subject, about, outcome.reason, what)
    elif raised and outcome.status in ("ok", "noop", "ended"):
        # A check that finds nothing to do shows that the check works, and no more than that.
        only_checked = outcome.reason == "nothing-to-do"
        if not only_checked or raised.reason in ("check-error", "check-timeout", "grace"):
            all_clear(change, raised, f"{run.id} went well.")
    overdue = state.alerts.get(f"expect {run.task_id}")
    if overdue and outcome.status in ("ok", "noop", "ended"):
        all_clear(change, overdue, "it has had a success.")


def _is_unseen(state: State, run: Run) -> bool:
    """A person sees what they run by hand, and their own sessions; a fleet's pane has no one.

    An answer that goes back to its sender or its room has its reader there.
    """
    if run.claim is None or run.claim.by_hand or run.passed_on:
        return False
    session = state.sessions.get(run.claim.session_id or "")
    return run.claim.destination != "session" or bool(session and session.pane)


def next_in_line(state: State) -> Iterator[Notice]:
    """An all-clear waits for its alert, so that the last word on a subject is the true one."""
    ahead: set[str | None] = set()
    for notice in state.notices.values():
        if not notice.raised.subject or notice.raised.subject not in ahead:
            yield notice
        ahead.add(notice.raised.subject)


def due_at(notice: Notice, now: datetime) -> datetime:
    if notice.failed_at is None or notice.failed_at > now:
        return now
    return notice.failed_at + back_off(_FIRST_WAIT_SECONDS, notice.failures)


def record_attempt(change: Change, raised: Noticed, fault: str | None) -> None:
    """It never changes a run."""
    if notice := change.state.notices.get(raised.notice_id):
        ids = {"notice_id": raised.notice_id, "assistant_id": raised.assistant_id}
        if fault is None:
            change.record(Notified, **ids)
        else:
            change.record(
                NotifyFailed, detail=fault, given_up=notice.failures + 1 >= MOST_TRIES, **ids
            )
