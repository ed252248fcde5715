"""Works out a task's rule, its zone and its next occurrence, as it is scheduled or edited."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.following import After, Manual
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.tasks.following import untimed_rule
from pactive_core.model.time.durations import spoken
from pactive_core.model.time.recurrence import ClockRule, Once, Rule
from pactive_core.model.time.when import (
    When,
    continuing,
    first_occurrence,
    has_other_calendar,
    parse_when,
    written,
    zone_in,
)
from pactive_core.model.time.zones import checked_zone


def zone_given(when: When, tz: str | None, current: str | None) -> str | None:
    """Return the zone that `--when` or `--tz` names."""
    return zone_in(when, None if tz is None else checked_zone(tz, current))


def calendar_of(change: Change, assistant_id: str) -> str | None:
    return config.CALENDAR.of(change.state, change.state.assistants[assistant_id])


def means_other_times(spec: TaskSpec, now: datetime, calendar: str | None) -> bool:
    """Say whether the same words now mean other times, as `10m` does, or a new calendar's days."""
    rule = spec.rule
    if has_other_calendar(spec.when, rule, calendar):
        return True
    if not isinstance(rule, Once) or not (rule.elapsed or rule.at > now):
        return False
    anew = parse_when(spec.when, now, spec.timezone, calendar)
    return isinstance(anew, Once) and anew.at != rule.at


def rule_for(change: Change, assistant_id: str, when: When, zone: str) -> Rule | Manual | After:
    untimed = untimed_rule(change, assistant_id, when, zone)
    return untimed or parse_when(when, change.now, zone, calendar_of(change, assistant_id))


def with_when(change: Change, assistant_id: str, spec: TaskSpec, when: When, zone: str) -> TaskSpec:
    """Return the spec with a new `when`. An equal recurring rule keeps its occurrences."""
    rule, old = rule_for(change, assistant_id, when, zone), spec.rule
    if isinstance(rule, Rule) and isinstance(old, Rule):
        rule = continuing(rule, when, old, spec.when, change.now)
    elif rule == old:
        rule = old
    return replace(spec, when=written(when), rule=rule, timezone=zone)


def is_rescheduled(old: TaskSpec, new: TaskSpec) -> bool:
    """Say whether the schedule starts afresh. A rule that is kept is the very same object."""
    rezoned = isinstance(new.rule, ClockRule) and new.timezone != old.timezone
    return new.rule is not old.rule or rezoned


def next_due(change: Change, old: Task | None, spec: TaskSpec, moved: bool) -> datetime | None:
    """Return the task's next occurrence. Refuse an end that leaves it none."""
    rule = spec.rule
    if isinstance(rule, Manual | After):
        due = None
    elif old is None or moved:
        due = first_occurrence(rule, change.now, spec.timezone)
    elif spec.recurs and (old.next_due_at is None or old.spec.proposed > spec.proposed):
        due = rule.after(change.now, spec.timezone)
    else:
        due = old.next_due_at
    due = spec.within_end(due)
    if due is None and spec.has_times and (moved or not (old and old.run_id)):
        if old and spec.until and spec.until is old.spec.until:
            left = spoken(max((spec.until.at - change.now).total_seconds(), 0))
            raise InvalidValue(
                f"the task ends in {left}, before its next occurrence",
                "Give it a later end with --until, or none with --until none.",
            )
        raise InvalidValue("--until comes before the task's next occurrence")
    sent = old.handovers if old and (moved or spec.times != old.spec.times) else 0
    if spec.times and spec.times <= sent:
        raise InvalidValue(
            f"--times counts all of the task's sent runs, and it has had {sent}",
            "Give a higher number, or cancel the task.",
        )
    return due


def has_sent_its_last(change: Change, task: Task) -> bool:
    """Say whether the task is a one-off in flight, so that a new time asks for one more run."""
    run = change.state.run_of(task)
    return bool(not task.spec.recurs and task.spent and run and not run.is_unsent)
