"""Closes runs: chooses each one's status, and starts the notice and the retry that follow."""

from datetime import datetime, timedelta

from pactive_core.model import idle
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Run, Status, Stopping
from pactive_core.model.events.usage import Usage
from pactive_core.model.events.waiting import Merged
from pactive_core.model.runs.notes import requeue_notes
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.occurrences import due_since_trigger
from pactive_core.model.runs.trigger import fire
from pactive_core.model.state import State


def merge(change: Change, run: Run) -> None:
    """Merge the occurrences that fell due during a run's wait. Called once, as the wait ends."""
    if due := due_since_trigger(change.state, run, change.now):
        missed = run.missed + due.number
        change.step(run, Merged, missed=missed, latest_due_at=due.latest, next_due_at=due.next)


def close(
    change: Change,
    run: Run,
    status: Status,
    reason: str | None = None,
    detail: str | None = None,
    usage: Usage | None = None,
    may_retry: bool = True,
) -> None:
    """Record the outcome, and what follows from it: a notice, and a retry."""
    task = change.state.task_of(run)
    # A turn that was stopped may have done part of its work. Refused tools would be refused again.
    was_stopped = run.stopping or (reason or "").endswith(("timeout", "output-limit"))
    failed = may_retry and status == "failed" and not (was_stopped or run.denied_tools or run.begun)
    retry = bool(failed and task and task.attempt < task.spec.retries and not task.out_of_times)
    outcome = change.record_outcome(run, status, reason, detail=detail, usage=usage, retry=retry)
    for after in change.hooks.after_outcome:
        after(change, run, task, outcome)
    if retry:
        requeue_notes(change, run.notes)
        if task and change.state.can_fire(task):
            fire(change, task, change.now)


def close_waiting(
    change: Change, run: Run, status: Status, reason: str, detail: str | None = None
) -> None:
    """Close a waiting run, unless it is closed already, as a follow-up is by its message's end."""
    if run.id in change.state.runs:
        merge(change, run)
        if run.begun and reason == run.begun.reason:
            detail = "its work had begun in a session or host that has gone, and is not sent again"
        close(change, run, status, reason, detail)


def close_if_obsolete(change: Change, run: Run) -> None:
    """Close a run that has just returned to the queue, if its purpose has gone meanwhile."""
    if ending := obsolete_reason(change.state, run):
        close_waiting(change, run, *ending)


def begin_stopping(change: Change, run: Run, status: Status, reason: str = "stopped") -> None:
    """Record how a run in flight will close, before its turn is stopped. The first call wins."""
    if not run.stopping:
        change.step(run, Stopping, status=status, reason=reason)


def close_in_flight(
    change: Change, run: Run, reason: str, detail: str | None = None, usage: Usage | None = None
) -> None:
    """Close a run in flight that will get no last receipt, by the evidence so far."""
    if run.phase == "answered" and not run.done:
        close_by_answer(change, run)
    elif run.stopping:
        close(change, run, run.stopping.status, run.stopping.reason, None, usage)
    else:
        close(change, run, "unknown", reason, detail, usage)


def close_by_answer(change: Change, run: Run) -> None:
    """Close an answered run by its answer, unless its done test has yet to decide."""
    if run.done:
        return
    if run.answerless:
        close(change, run, "ended")
    elif run.denied_tools:
        close_as_denied(change, run)
    elif run.silence and run.must_answer:
        close(change, run, "failed", "no-answer", run.detail or "it had to answer, and was silent")
    elif run.silence:
        close(change, run, "noop", run.silence, run.detail)
    else:
        close(change, run, "ok", None, run.detail)


def close_as_denied(change: Change, run: Run) -> None:
    """Fail a run whose host refused its tools. The answer's detail says how to allow them."""
    refused = f"its host refused to run {', '.join(run.denied_tools)}"
    close(change, run, "failed", "tools-denied", ". ".join(filter(None, (refused, run.detail))))


def stale_after(state: State, run: Run, now: datetime) -> datetime | None:
    """Return the last instant at which a waiting run is still of use, as known at `now`."""
    task = state.task_of(run)
    if task is None or task.spec.grace_seconds is None or run.begun:
        return run.due_at + idle.LATEST if run.trigger.source == "idle" and not run.begun else None
    grace = timedelta(seconds=task.spec.grace_seconds)
    due = due_since_trigger(state, run, now) if now > run.latest_due_at + grace else None
    return (due.latest if due else run.latest_due_at) + grace
