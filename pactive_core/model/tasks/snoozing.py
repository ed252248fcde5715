"""Snoozes a task: nothing comes of it until a later time, and then it comes."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, WrongState
from pactive_core.model.change import Change
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec
from pactive_core.model.lookup import namesake
from pactive_core.model.records import ERASED
from pactive_core.model.tasks import define, timing
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import When, first_occurrence, parse_once, written
from pactive_core.model.time.zones import Dates


def snooze(change: Change, task: Task, when: When, *, from_now: bool) -> Task:
    """Put off a live task's next run, or give one that has just come a run more."""
    spec, due = task.spec, task.next_due_at
    if spec.proposed:
        raise WrongState(f"{task.id} is only proposed", f"pactive approve {task.id} --confirm")
    start = None if from_now or _has_just_come(task, change.now) else due
    at = _time_meant(change, task.assistant_id, spec, when, start)
    run = change.state.runs.get(task.run_id or "")
    replaces_a_run = bool(run and run.is_unsent) or bool(due and due <= at and not task.spent)
    if not spec.recurs:
        spec = replace(spec, when=written(at), rule=Once(at, change.now))
    elif spec.until and spec.until.at < at:
        spec = replace(spec, until=Once(at, change.now))
    if spec.times and not replaces_a_run:
        spec = replace(spec, times=spec.times + 1)
    change.record(
        Scheduled, task_id=task.id, assistant_id=task.assistant_id, task=spec, next_due_at=at
    )
    if run and run.is_unsent:
        define.cancel_waiting_run(change, task, "snoozed")
    return task


def repeat(change: Change, ended: Scheduled, when: When) -> Task:
    """Make a one-off that does once more what a task did that has ended."""
    old, state = ended.task, change.state
    if ended.assistant_id not in state.assistants:
        raise WrongState(f"the assistant of {ended.task_id} was removed", "Schedule it anew.")
    if ERASED in old.prompt or old.awaits or old.proposed:
        raise WrongState(f"{ended.task_id} has ended, and cannot come again", "Schedule it anew.")
    at = _time_meant(change, ended.assistant_id, old, when, None)
    spec = replace(
        old,
        when=written(at),
        rule=Once(at, change.now),
        name=None if namesake(state, ended.assistant_id, old.name) else old.name,
        room=state.current_room(old.room),
        **dict.fromkeys(("until", "times", "expect_seconds", "declarer", "chain_id")),
    )
    task_id, owner = change.new_id("t"), ended.assistant_id
    change.record(
        Scheduled, task_id=task_id, assistant_id=owner, task=spec, next_due_at=at, new=True
    )
    return state.tasks[task_id]


def _has_just_come(task: Task, now: datetime) -> bool:
    """Return whether the task's last run is nearer than its next."""
    last, due = task.last_result, task.next_due_at
    if task.run_id or due is None or due <= now:
        return True
    return bool(task.spec.recurs and last and now - last.at < due - now)


def _time_meant(
    change: Change, assistant_id: str, spec: TaskSpec, when: When, due: datetime | None
) -> datetime:
    """Return the time that `when` names. A delay counts from `due`, if that is given."""
    if not spec.has_times:
        raise InvalidValue(f"the task has no time to put off, since it is {spec.when!r}")
    now, calendar = change.now, timing.calendar_of(change, assistant_id)
    rule = parse_once(when, now, spec.timezone, "snooze", calendar)
    at = first_occurrence(rule, now, spec.timezone)
    if due and rule.elapsed:
        return due + (at - now)
    if due and at <= due:
        raise InvalidValue(
            f"the task is not due until {Dates(now, spec.timezone).dated(due)}",
            "Snooze it to a later time, or edit it to have it come sooner.",
        )
    return at
