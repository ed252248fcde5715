"""The ways in which a run closes without a last word from its destination."""

from datetime import datetime, timedelta

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.occurrences import due_since_trigger
from pactive_core.model.slices.runs import Merged, Outcome, Run, Status
from pactive_core.model.state import State


def merge(change: Change, run: Run) -> None:
    """Recorded only as a run stops waiting, so that waiting does not grow the ledger."""
    if due := due_since_trigger(change.state, run, change.now):
        missed = run.missed + due.number
        change.step(run, Merged, missed=missed, latest_due_at=due.latest, next_due_at=due.next)


def withdraw(change: Change, run: Run, status: Status, reason: str) -> None:
    """Close a run that is still waiting."""
    merge(change, run)
    change.step(run, Outcome, status=status, reason=reason)


def give_up(change: Change, run: Run, reason: str, detail: str | None = None) -> None:
    """Close a run in flight by the evidence that there is."""
    if run.phase == "answered":
        close_by_answer(change, run)
    elif run.stopping:
        change.step(run, Outcome, status=run.stopping, reason="stopped")
    else:
        change.step(run, Outcome, status="unknown", reason=reason, detail=detail)


def close_by_answer(change: Change, run: Run, detail: str | None = None) -> None:
    if run.silent:
        change.step(run, Outcome, status="noop", reason="no-reply", detail=detail)
    else:
        change.step(run, Outcome, status="ok", detail=detail)


def unwanted(state: State, run: Run) -> tuple[Status, str] | None:
    """The status and reason with which a waiting run closes, if what it was for has gone."""
    trigger = run.trigger
    if run.stopping:
        return "cancelled", "stopped"
    if run.assistant_id not in state.assistants:
        return "cancelled", "assistant-removed"
    if trigger.source == "idle" and trigger.origin:
        session = state.sessions.get(trigger.origin.session_id)
        if session is None or session.used > trigger.seq:
            return "stale", "person-returned" if session else "session-closed"
        return None if config.IDLE_ENABLED.of(state) else ("cancelled", "disabled")
    if trigger.prompt is None and state.task_of(run) is None:
        return "cancelled", "task-cancelled"
    return None


def stale_after(state: State, run: Run, now: datetime) -> datetime | None:
    """The last instant at which a waiting run is still of use, as things stand at `now`."""
    task = state.task_of(run)
    if task is None or task.spec.grace_seconds is None:
        return None
    grace = timedelta(seconds=task.spec.grace_seconds)
    if now <= run.latest_due_at + grace:
        return run.latest_due_at + grace
    due = due_since_trigger(state, run, now)
    return (due.latest if due else run.latest_due_at) + grace
