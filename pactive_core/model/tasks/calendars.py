"""Finds tasks whose working days and holidays may not be those that the person expects."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from pactive_core.model.config import CALENDAR
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, counted
from pactive_core.model.time.recurrence import RRule
from pactive_core.model.time.when import has_other_calendar
from pactive_core.model.time.zones import wall_at, zone_named


def calendar_findings(state: State, tasks: Iterable[Task], now: datetime) -> Iterator[Finding]:
    """Yield each year whose calendar is not known, and the tasks that keep an earlier calendar."""
    years: set[tuple[str, int]] = set()
    outdated = []
    for task in tasks:
        spec, rule = task.spec, task.spec.rule
        if isinstance(rule, RRule) and rule.days.calendar and task.next_due_at:
            due = wall_at(max(task.next_due_at, now), zone_named(spec.timezone))
            years.add((rule.days.calendar, due.year))
        calendar = CALENDAR.of(state, state.assistants[task.assistant_id])
        if has_other_calendar(spec.when, rule, calendar):
            outdated.append(task)
    if years:
        from pactive_core.model.time.calendars import is_known

        for country, year in sorted(each for each in years if not is_known(*each)):
            detail = (
                f"the calendar of {country} for {year} is not known yet, so some holidays and"
                " make-up days are missed; upgrade the Python package holidays once it has them"
            )
            yield Finding("warn", "calendar-unknown", detail)
    if outdated:
        first = outdated[0]
        detail = (
            f"the key calendar has changed, and does not hold for {counted(len(outdated), 'task')}"
            f" with working days or holidays, such as {first.spec.name or first.id}"
        )
        again = command_line("edit", first.id, "--when", first.spec.when)
        yield Finding("warn", "calendar-changed", detail, again)
