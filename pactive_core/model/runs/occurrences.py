"""Counts the occurrences of a task that have fallen due, however long nothing ticked."""

from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct

from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.time.recurrence import Interval, Rule

EXACT_UP_TO = 1000
LATE = timedelta(seconds=90)
"""Cron ticks once a minute, so a run is not late before this."""


class Due(Struct, frozen=True):
    """How many occurrences are due, the latest of them, and the one after that."""

    number: int
    latest: datetime
    next: datetime | None


def due_by(task: Task, now: datetime) -> Due | None:
    """Return the occurrences up to `now` that no run covers yet."""
    first, spec = task.next_due_at, task.spec
    if first is None or first > now:
        return None
    end = min(now, spec.until.at) if spec.until else now
    due = _count(spec.rule, spec.timezone, first, max(first, end))
    return Due(due.number, due.latest, spec.within_end(due.next)) if spec.until else due


def due_since_trigger(state: State, run: Run, now: datetime) -> Due | None:
    """Return the later occurrences that a waiting run would cover if it were claimed now."""
    task = state.task_of(run)
    if task is None or not run.is_unsent or task.spec.proposed or state.is_paused(task):
        return None
    return due_by(task, now)


@lru_cache(maxsize=256)  # Tasks that share a rule fall due together.
def _count(rule: Rule, zone: str, first: datetime, end: datetime) -> Due:
    if isinstance(rule, Interval):
        following = rule.after(end, zone)
        number = -((first - following) // rule.period)  # Rounded up, as `first` may be snoozed.
        return Due(number, max(first, following - rule.period), following)
    number, latest = 1, first
    while (upcoming := rule.after(latest, zone)) and upcoming <= end:
        if number > EXACT_UP_TO:
            return Due(number, _latest(rule, zone, upcoming, end), rule.after(end, zone))
        number, latest = number + 1, upcoming
    return Due(number, latest, upcoming)


def _latest(rule: Rule, zone: str, known: datetime, end: datetime) -> datetime:
    """Return the last occurrence by `end`, found by halving from one that is `known`."""
    while (following := rule.after(known, zone)) and following <= end:
        middle = following + (end - following) / 2
        later = rule.after(middle, zone)
        known, end = (later, end) if later and later <= end else (following, middle)
    return known
