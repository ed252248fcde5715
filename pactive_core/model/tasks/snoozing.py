"""Snoozes a task: puts off its next run, or has the run that has just come again.

Nothing here changes a recurring task's definition. An extra run is a one-off of its own.
"""

import re
from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, WrongState
from pactive_core.model.change import Change
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec
from pactive_core.model.lookup import namesake
from pactive_core.model.records import ERASED, has_erased_text
from pactive_core.model.state import State
from pactive_core.model.tasks import define, timing
from pactive_core.model.tasks.repeats import repeat_of, with_work_of
from pactive_core.model.time.durations import HOUR, typed
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import When, first_occurrence, parse_once, written
from pactive_core.model.time.zones import Dates

JUST_NOW = HOUR
"""For how long a run counts as having just come."""


def snooze(change: Change, defined: Scheduled, when: When, *, has_just_come: bool) -> Task:
    """Snooze the task with that last definition, and return the task that will now come."""
    state, now = change.state, change.now
    task = state.tasks.get(defined.task_id)
    spec = task.spec if task else defined.task
    if spec.proposed:
        approve = f"pactive approve {defined.task_id} --confirm"
        raise WrongState(f"{defined.task_id} is only proposed", approve)
    if not spec.has_times:
        raise InvalidValue(f"the task has no time to put off, since it is {spec.when!r}")
    calendar = timing.calendar_of(change, defined.assistant_id)
    when = bare_time(when) if isinstance(when, str) else when
    rule = parse_once(when, now, spec.timezone, "snooze", calendar)
    first_occurrence(rule, now, spec.timezone)
    has_just_come = has_just_come or not task or _has_just_spoken(task, now)
    again = repeat_of(state, spec.repeats or defined.task_id)
    for each in filter(None, (again, task)):
        due = _next_time(state, each)
        if due and (each is again or due <= rule.at or not has_just_come):
            rule = rule if has_just_come else _after(rule, due, each.spec, now)
            return _put_off(change, each, rule)
    if task and state.is_paused(task):
        raise WrongState(f"{task.id} is paused", f"pactive resume {task.id}")
    return _repeat(change, defined, spec, rule)


def bare_time(text: str) -> str:
    """Return a snooze's time without the word before it, as in `for 1h` or `until 3pm`."""
    return re.sub(r"(?i)^\s*((for|by|until|till|to|another)\s+)+", "", text)


def _next_time(state: State, task: Task) -> datetime | None:
    """Return when the task's next run that has not been sent is due, if it has one to come."""
    if (run := state.run_of(task)) and run.is_unsent:
        return run.due_at
    return None if task.spent else task.next_due_at


def _has_just_spoken(task: Task, now: datetime) -> bool:
    last = task.last_result if task.spec.recurs else None
    has_spoken = last and last.status not in ("noop", "cancelled", "stale")
    return bool(task.run_id or (last and has_spoken and now - last.at <= JUST_NOW))


def _after(rule: Once, due: datetime, spec: TaskSpec, now: datetime) -> Once:
    """Count a delay from when the task is due. Refuse a time that comes before that."""
    if rule.elapsed and due > now:
        is_a_delay = isinstance(spec.rule, Once) and spec.rule.elapsed
        return Once(due + (rule.at - now), now, is_a_delay)
    if rule.at <= due and due > now:
        raise InvalidValue(
            f"the task is not due until {Dates(now, spec.timezone).dated(due)}",
            "Snooze it to a later time, or edit it to have it come sooner.",
        )
    return rule


def _put_off(change: Change, task: Task, rule: Once) -> Task:
    spec, run = task.spec, change.state.run_of(task)
    if spec.within_end(rule.at) is None:
        raise InvalidValue("the task ends before that time", "Pause it, or give it a later end.")
    change.redefine(task, spec if spec.recurs else _once(spec, rule), rule.at)
    if run and run.is_unsent:
        define.cancel_waiting_run(change, task, "snoozed")
    return task


def _repeat(change: Change, defined: Scheduled, old: TaskSpec, rule: Once) -> Task:
    """Make a one-off that does once more what the task did."""
    state, owner, task_id = change.state, defined.assistant_id, change.new_id("t")
    if has_erased_text(old) or old.awaits:
        cause = f"its text has {ERASED} in it" if not old.awaits else "it only follows up a message"
        raise WrongState(f"{defined.task_id} cannot come again, since {cause}", "Schedule it anew.")
    name = None if old.declarer or namesake(state, owner, old.name) else old.name
    own = replace(_once(old, rule), name=name, repeats=old.repeats or defined.task_id)
    spec = with_work_of(replace(old, room=state.current_room(old.room)), own)
    change.record(
        Scheduled, task_id=task_id, assistant_id=owner, task=spec, next_due_at=rule.at, new=True
    )
    return state.tasks[task_id]


def _once(spec: TaskSpec, rule: Once) -> TaskSpec:
    delay = round((rule.at - rule.set_at).total_seconds()) if rule.elapsed else 0
    is_round = delay and (delay < 60 or delay % 60 == 0)  # Nobody can read `691142s`.
    return replace(spec, when=typed(delay) if is_round else written(rule.at), rule=rule)
