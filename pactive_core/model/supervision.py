"""Troubles that no outcome announces: a spent budget, a run with nowhere to go, no success."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from pactive_core.model import config, guards
from pactive_core.model.change import Change
from pactive_core.model.durations import HOUR, spoken
from pactive_core.model.guards import FOREVER, Ask, Hold
from pactive_core.model.lineup import lineup_of
from pactive_core.model.notices import alert, all_clear, label
from pactive_core.model.places import place_of
from pactive_core.model.slices.assistants import Binding
from pactive_core.model.slices.notices import AlertDropped
from pactive_core.model.slices.runs import Run
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State

_BUDGETS = (
    (guards.token_limit, config.TOKEN_LIMIT, "token-limit"),
    (guards.cost_limit, config.COST_LIMIT, "cost-limit"),
)
_TASKS_NAMED = 5
_ALL_CLEAR = {
    "budget": "it is within its budget again",
    "nowhere": "its run no longer waits for somewhere to go",
    "expect": "it is no longer overdue",
}


class Trouble(NamedTuple):
    subject: str
    assistant_id: str
    about: str
    reason: str
    what: str
    begins: datetime
    ends: datetime = FOREVER


def supervise(change: Change) -> None:
    """One alert as a trouble begins, and one all-clear as it ends."""
    state, now = change.state, change.now
    present = {each.subject: each for each in _troubles(state, now) if each.begins <= now}
    for subject, assistant_id, about, reason, what, *_ in present.values():
        if subject not in state.alerts:
            alert(change, assistant_id, subject, about, reason, f"{what} ({reason}).")
    for subject, raised in list(state.alerts.items()):
        if verdict := _verdict(state, subject, subject in present):
            if verdict == "dropped" or not state.notify_command(raised.assistant_id):
                change.record(AlertDropped, subject=subject)
            else:
                all_clear(change, raised, f"{verdict}.")


def supervision_times(state: State, now: datetime) -> Iterator[datetime]:
    """When `supervise` will have something to record."""
    latest_first = sorted(_troubles(state, now), key=lambda each: each.begins, reverse=True)
    troubles = {each.subject: each for each in latest_first}
    for trouble in troubles.values():
        if trouble.subject not in state.alerts:
            yield max(now, trouble.begins)
        elif trouble.ends is not FOREVER:
            yield trouble.ends
    for subject in state.alerts:
        if _verdict(state, subject, subject in troubles and troubles[subject].begins <= now):
            yield now


def success_due_by(task: Task) -> datetime | None:
    if task.spec.expect_seconds is None or task.succeeded_at is None:
        return None
    return task.succeeded_at + timedelta(seconds=task.spec.expect_seconds)


def _verdict(state: State, subject: str, is_present: bool) -> str | None:
    """The all-clear for an open alert, `dropped`, or None while it stands."""
    kind, _, about = subject.partition(" ")
    exists = about in state.tasks or about in state.assistants
    if kind == "failing":  # Its task's next good outcome clears it.
        return None if exists else "dropped"
    if is_present:
        return None
    task = state.tasks.get(about)
    if kind == "expect" and task and state.is_paused(task):
        return None
    return _ALL_CLEAR[kind] if exists or kind == "nowhere" else "dropped"


def _troubles(state: State, now: datetime) -> Iterator[Trouble]:
    """Those that are, and those that will be if nothing changes."""
    watched = {key for key in state.assistants if state.notify_command(key)}
    for assistant in (each for each in state.assistants.values() if each.id in watched):
        for holds_until, key, reason in _BUDGETS:
            until = holds_until(Ask(state, assistant, None, now))
            if until and now < until < FOREVER:
                what = f"{key.name} is spent, so its runs wait{_tasks_of(state, assistant.id)}"
                yield Trouble(
                    f"budget {assistant.id}", assistant.id, assistant.name, reason, what, now, until
                )
    for run in _possibly_stranded(state):
        if run.assistant_id in watched and (lack := _lack_of(state, run)):
            about = label(state, run.assistant_id, state.task_of(run), run)
            subject, what = (
                f"nowhere {run.task_id or run.assistant_id}",
                f"{run.id} has had nowhere to go for an hour",
            )
            # `due_at` moves with a clock that is set back, and the trigger's own time does not.
            since = run.trigger.at + (run.due_at - run.trigger.due_at)
            # A hand-over that may yet be released neither begins the trouble nor ends it.
            if run.phase == "waiting" or subject in state.alerts:
                yield Trouble(subject, run.assistant_id, about, lack, what, since + HOUR)
    for task in state.tasks.values():
        if (
            (due := success_due_by(task))
            and task.assistant_id in watched
            and not state.is_paused(task)
        ):
            about = label(state, task.assistant_id, task)
            what = f"no success for {spoken(task.spec.expect_seconds or 0)}"
            yield Trouble(f"expect {task.id}", task.assistant_id, about, "expect", what, due)


def _possibly_stranded(state: State) -> Iterator[Run]:
    """Runs with no task share one alert for their assistant, so the first of a line will do."""
    yield from (state.runs[run_id] for run_id in state.in_flight | state.reserved)
    lineup = lineup_of(state)
    for first in lineup.firsts():
        if first.assistant_id in state.assistants and _lack_of(state, first):
            yield from lineup.line_of(first) if first.task_id else [first]


def _tasks_of(state: State, assistant_id: str) -> str:
    names = [task.spec.name or task.id for task in state.tasks_of(assistant_id)]
    more = ", ..." if names[_TASKS_NAMED:] else ""
    return f": {', '.join(names[:_TASKS_NAMED])}{more}" if names else ""


def _lack_of(state: State, run: Run) -> str | None:
    if run.phase not in ("waiting", "claimed"):
        return None
    if isinstance(place := place_of(state, run), Hold):
        return None if run.claim else place.reason
    if isinstance(place, Binding) and place.pane and "no-session" in run.noted:
        return "no-session"
    return "unreachable" if "unreachable" in run.noted and isinstance(place, Binding) else None
