"""Triggers the runs that a person asks for, with `pactive run` or `pactive retry`."""

from collections.abc import Sequence
from operator import attrgetter

from pactive_core.errors import WrongState
from pactive_core.model.change import Change
from pactive_core.model.events.following import After
from pactive_core.model.events.runs import Run, RunEvent, Triggered
from pactive_core.model.events.tasks import Scheduled, Task
from pactive_core.model.events.waiting import Appended, Requested
from pactive_core.model.lookup import namesake
from pactive_core.model.runs.destination import WaitReason, destination_of
from pactive_core.model.runs.guards import GuardInput, first_wait_reason
from pactive_core.model.runs.occurrences import Due
from pactive_core.model.runs.trigger import fire, open_run
from pactive_core.model.state import State


def fire_by_hand(change: Change, task: Task) -> Run:
    """Trigger the task's run now, and record that a person waits, for whoever delivers it."""
    run = _run_for_now(change, task)
    if run.requested_at != change.now:
        change.step(run, Requested)
    return run


def _run_for_now(change: Change, task: Task) -> Run:
    """Return the task's waiting run, or a new one. A one-off keeps its time until that succeeds."""
    if task.spec.proposed:
        raise WrongState(f"{task.id} is only proposed", f"pactive approve {task.id} --confirm")
    if run := change.state.run_of(task):
        if run.phase != "waiting":
            raise _still_open(run)
        return run
    now = change.now
    if run := None if change.state.is_paused(task) else fire(change, task, now, by_hand=True):
        return run
    if isinstance(rule := task.spec.rule, After):
        return _with_next_answer(change, task, rule)
    if task.spec.is_once_after(now):
        _require_free_now(change, task)
    return open_run(change, task, now, Due(1, now, task.next_due_at), by_hand=True)


def _with_next_answer(change: Change, task: Task, rule: After) -> Run:
    """Trigger a follower's run for the oldest answer that waits, or refuse if none does."""
    if run := fire(change, task, change.now, by_hand=True):
        return run
    first = rule.name or rule.task_id
    again = f"\nOr repeat the last run: pactive retry {task.id}" if task.last_run_id else ""
    raise WrongState(
        f"{task.spec.name or task.id} needs a new answer from {first}, and there is none",
        f"Run {first} first: pactive run {rule.task_id}{again}",
    )


def retry(
    change: Change, closed: Triggered, steps: Sequence[RunEvent], last_definition: Scheduled | None
) -> Run:
    """Trigger a new run of a closed run's task, even an ended one, or of its message or events."""
    state, now = change.state, change.now
    if closed.source == "idle":
        raise WrongState(f"{closed.run_id} was an idle run, which has no task to repeat")
    task = state.tasks.get(closed.task_id or "") or _made_again(state, last_definition)
    for run in state.runs.values():
        same_task = run.task_id and run.task_id in (closed.task_id, task and task.id)
        if same_task or closed.run_id in (run.id, run.trigger.retry_of):
            raise _still_open(run)
    if closed.assistant_id not in state.assistants:
        raise WrongState(f"the assistant of {closed.run_id} was removed", "Schedule it anew.")
    if task:
        due = Due(1, now, task.next_due_at)
        return open_run(change, task, now, due, retry_of=closed.run_id, follows=closed.follows)
    if closed.source != "task":
        appended = (step.heard for step in steps if isinstance(step, Appended))
        own = "prompt", "origin", "sender", "room", "settings", "timeout_seconds", "worktree"
        again = {
            name: getattr(closed, name) for name in (*own, "continues", "note_id", "person_asked")
        }
        again["heard"] = (*closed.heard, *appended)
    elif last_definition:
        spec = last_definition.task
        again = dict(spec.run_options(), prompt=spec.prompt, room=spec.room, follows=closed.follows)
    else:
        raise WrongState(f"the ledger no longer has the prompt of {closed.run_id}")
    again["room"] = state.current_room(again["room"])
    triggered = change.record(
        Triggered,
        run_id=change.new_id("r"),
        assistant_id=closed.assistant_id,
        task_id=closed.task_id,
        source=closed.source,
        due_at=now,
        retry_of=closed.run_id,
        **again,
    )
    return state.runs[triggered.run_id]


def _made_again(state: State, ended: Scheduled | None) -> Task | None:
    """Return the live task that replaces an ended one, by having the same name and work.

    There is none while tasks still follow the ended one, since they would miss its answer.
    """
    if not ended or ended.assistant_id not in state.assistants or ended.task_id in state.followers:
        return None
    task = namesake(state, ended.assistant_id, ended.task.name)
    work = attrgetter("prompt", "script", "tests", "room")
    return task if task and work(task.spec) == work(ended.task) and not task.spec.proposed else None


def _require_free_now(change: Change, task: Task) -> None:
    """Refuse to run a one-off before its time, unless it can go at once."""
    given = GuardInput.for_task(change.state, task, change.now, by_hand=True)
    wait = first_wait_reason(given) or destination_of(change.state, task)
    if isinstance(wait, WaitReason):
        cause = f"{task.id} cannot run now ({wait.reason}), so it keeps its time"
        raise WrongState(cause, f"pactive why {task.id}")


def _still_open(run: Run) -> WrongState:
    cause = f"{run.id} is still open, and a task has one run at a time"
    return WrongState(cause, f"pactive why {run.id}")
