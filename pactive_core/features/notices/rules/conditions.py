"""Alerts to problems that no outcome shows: a spent budget, nowhere to go, no success."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.notices import events
from pactive_core.features.notices.events import (
    Alert,
    audiences,
    is_notified,
    notices_of,
    notify_command,
    own_room,
    rooms_in_order,
)
from pactive_core.features.notices.rules import alerts, posts
from pactive_core.features.notices.rules.logins import held_logins
from pactive_core.features.notices.rules.notices import label
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs import guards
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of
from pactive_core.model.runs.guards import FOREVER, GuardInput
from pactive_core.model.runs.queue import is_switched_off, wait_reason
from pactive_core.model.runs.queue_index import QueueIndex
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.durations import HOUR, spoken

_BUDGETS = (
    (guards.token_limit, config.TOKEN_LIMIT, "token-limit"),
    (guards.cost_limit, config.COST_LIMIT, "cost-limit"),
)
_LONGEST_WAIT = HOUR
"""How long a due run is waited for. After a sleep it may be behind many others."""
_TASKS_NAMED = 5
_ALL_CLEAR = {
    "budget": "it is within its budget again",
    "nowhere": "its run no longer waits for somewhere to go",
    "login": "its runs no longer wait for a login that was refused",
    "source": "it works again",
    "expect": "it is no longer overdue",
}


class Problem(NamedTuple):
    """A condition to alert a person to, from `begins` until `ends`."""

    subject: str
    assistant_id: str
    about: str
    reason: str
    what: str
    begins: datetime
    ends: datetime = FOREVER
    awaits: str | None = None
    """The task whose run is waited for from now on, before its problem begins."""
    is_untried: bool = False
    """Its run is free to be tried again, which may show that the problem has gone."""
    task_id: str | None = None
    room: Room | None = None


class Expectation(NamedTuple):
    overdue_at: datetime
    """If this lies ahead, the task is judged afresh then."""
    wait_begins: bool = False
    """The wait for its run counts from now, and no round has recorded that yet."""


def each_round(change: Change, has_dispatched: bool) -> None:
    """Raise an alert as a problem begins, and an all-clear as it ends.

    `has_dispatched` says that the round has tried to hand over the runs that are free to go.
    """
    state, now = change.state, change.now
    problems = list(_problems(state, now))
    for each in problems:
        if task_id := each.awaits:
            change.record(events.SuccessAwaited, task_id=task_id, assistant_id=each.assistant_id)
    present = {
        each.subject: each
        for each in problems
        if each.begins <= now and (has_dispatched or not each.is_untried)
    }
    for each in present.values():
        words = each.about, each.reason, f"{each.what} ({each.reason})."
        alerts.report(
            change, each.assistant_id, each.subject, *words, task_id=each.task_id, room=each.room
        )
    for subject, alert in list(notices_of(state).alerts.items()):
        if subject not in present and (at := _closes_at(state, subject, alert, now)) and at <= now:
            _close(change, subject, alert)
    posts.take_back(change)


def wake_times(state: State, now: datetime) -> Iterator[datetime]:
    """Yield the times at which `each_round` will record something, or a notice is due."""
    yield from posts.wake_times(state, now)
    latest_first = sorted(_problems(state, now), key=lambda each: each.begins, reverse=True)
    problems = {each.subject: each for each in latest_first}
    for problem in problems.values():
        if not (alert := alerts.standing(state, problem.subject)):
            yield now if problem.awaits else max(now, problem.begins)
            continue
        if alert.lost:
            yield max(now, problem.begins, alerts.repeats_at(state, alert, now))
        if problem.ends is not FOREVER:
            yield problem.ends
    for subject, alert in notices_of(state).alerts.items():
        is_present = subject in problems and problems[subject].begins <= now
        if not is_present and (at := _closes_at(state, subject, alert, now)):
            yield max(now, at)


def _closes_at(state: State, subject: str, alert: Alert, now: datetime) -> datetime | None:
    """Return when an alert whose problem is absent takes its next step, if time alone decides."""
    if _has_gone(state, subject, alert):
        return now
    kind, _, about = subject.partition(" ")
    if (task := state.tasks.get(about)) and (
        _is_still_stranded(state, task) if kind == "nowhere" else state.is_paused(task)
    ):
        return None
    # A failing task recovers by its next good outcome.
    return alerts.settles_at(alert) or (None if kind == "failing" else now)


def _is_still_stranded(state: State, task: Task) -> bool:
    """Return whether a task's run stopped waiting without having found anywhere to go."""
    if isinstance(destination_of(state, task), WaitReason):
        return task.sent_due_at != task.fired_due_at
    failing = alerts.standing(state, f"failing {task.id}")
    return bool(failing and failing.raised.reason == "grace")


def _close(change: Change, subject: str, alert: Alert) -> None:
    if alert.recovered_at:
        alerts.all_clear(change, alert.raised, "the trouble has not come back.")
    elif _has_gone(change.state, subject, alert):
        change.record(events.AlertDropped, subject=subject)
    else:
        alerts.recover(change, subject, f"{_ALL_CLEAR[subject.partition(' ')[0]]}.")


def _has_gone(state: State, subject: str, alert: Alert) -> bool:
    """Return whether what an alert is about no longer exists, or no longer concerns its room."""
    kind, _, about = subject.partition(" ")
    raised = alert.raised
    if task := state.tasks.get(raised.about_task_id or ""):
        return not is_notified(state, task.assistant_id, own_room(task.spec))
    if kind == "source":
        source = sources_of(state).get(about)
        return not (source and source.spec.should_listen)
    if raised.room and kind in ("budget", "login"):
        return raised.room not in audiences(state, raised.assistant_id)
    return not (about in state.tasks or about in state.assistants or kind in ("nowhere", "login"))


def _problems(state: State, now: datetime) -> Iterator[Problem]:
    """Yield the present problems, and those that will begin if nothing changes."""
    watched = {key for key in state.assistants if is_notified(state, key)}
    for assistant in state.assistants.values():
        for holds_until, key, reason in _BUDGETS:
            until = holds_until(GuardInput(state, assistant, now))
            if until and now < until < FOREVER:
                yield from _spent_budget(state, assistant, key.name, reason, now, until)
    yield from (Problem(*each[:5], now, room=each.room) for each in held_logins(state, now))
    yield from _sources_that_are_down(state, now)
    busy = busy_slots(state)
    for run in _possibly_stranded(state):
        room = own_room(state.definition_of(run))
        is_watched = room or run.assistant_id in watched
        if is_watched and (problem := _nowhere_to_go(state, run, now, busy)):
            yield problem._replace(task_id=run.task_id, room=room)
    for task in state.tasks.values():
        if not (seconds := task.spec.expect_seconds):
            continue
        room = own_room(task.spec)
        if (room or task.assistant_id in watched) and (due := expectation_of(state, task, now)):
            yield Problem(
                f"expect {task.id}",
                task.assistant_id,
                label(state, task.assistant_id, task),
                "expect",
                f"no success for {spoken(seconds)}",
                due.overdue_at,
                awaits=task.id if due.wait_begins else None,
                task_id=task.id,
                room=room,
            )


def _sources_that_are_down(state: State, now: datetime) -> Iterator[Problem]:
    """Yield each source that is down, unless an alert could only go through that source."""
    for source in sources_of(state).values():
        if source.is_down and (key := source.spec.assistant_id):
            rooms = {room.source_id for room in rooms_in_order(state, key)} - {source.id}
            if rooms or notify_command(state, key):
                kind, show = (
                    source.spec.connection_kind,
                    command_line("source", "show", source.name),
                )
                about, what = f"the {kind} of {source.name}", f"it keeps failing; `{show}` says why"
                yield Problem(f"source {source.id}", key, about, "listener-down", what, now)


def _spent_budget(
    state: State, assistant: Assistant, key: str, reason: str, now: datetime, until: datetime
) -> Iterator[Problem]:
    for room in audiences(state, assistant.id):
        what = f"{key} is spent, so its runs wait{_tasks_of(state, assistant.id, room)}"
        subject = f"budget {assistant.id}" + (f" {room.thread}" if room else "")
        yield Problem(subject, assistant.id, assistant.name, reason, what, now, until, room=room)


def _nowhere_to_go(state: State, run: Run, now: datetime, busy: set[str]) -> Problem | None:
    if not (reason := _stranded_reason(state, run)) or state.definition_of(run).notify == "never":
        return None
    task, destination = state.task_of(run), destination_of(state, run)
    problem = Problem(
        f"nowhere {run.task_id or run.assistant_id}",
        run.assistant_id,
        label(state, run.assistant_id, task, run),
        reason,
        f"{run.id} has had nowhere to go for an hour",
        _free_since(run, task) + HOUR,
    )
    # A pause, or a hand-over that may yet be released, neither begins nor ends the problem.
    if alerts.standing(state, problem.subject):
        return problem._replace(begins=run.triggered_at + HOUR)
    if run.phase != "waiting" or is_switched_off(state, run):
        return None
    if isinstance(destination, WaitReason):
        return problem
    # Only a try tells whether a target is back, as after a sleep it may well be.
    if wait := wait_reason(state, run, destination, now, busy):
        return problem if wait.reason in ("unreachable", "settings") else None
    return problem._replace(is_untried=True)


def _possibly_stranded(state: State) -> Iterator[Run]:
    """Yield the runs that may have nowhere to go. Of those that share an alert, one will do."""
    yield from (state.runs[run_id] for run_id in state.in_flight | state.reserved)
    queue_index = QueueIndex.of(state)
    for first in queue_index.heads():
        if first.assistant_id in state.assistants and _stranded_reason(state, first):
            yield from queue_index.group_of(first) if first.task_id else [first]


def _tasks_of(state: State, assistant_id: str, room: Room | None) -> str:
    names = [t.spec.name or t.id for t in state.tasks_of(assistant_id) if room in (None, t.spec.to)]
    more = ", ..." if names[_TASKS_NAMED:] else ""
    return f": {', '.join(names[:_TASKS_NAMED])}{more}" if names else ""


def _stranded_reason(state: State, run: Run) -> str | None:
    if run.phase not in ("waiting", "claimed"):
        return None
    if isinstance(destination := destination_of(state, run), WaitReason):
        return None if run.claim or is_taken(state, run.assistant_id) else destination.reason
    if isinstance(destination, Binding) and destination.pane and "no-session" in run.wait_reasons:
        return "no-session"
    if run.phase == "waiting" and "settings" in run.wait_reasons:
        return "settings"
    is_down = isinstance(destination, Binding) and "unreachable" in run.wait_reasons
    return "unreachable" if is_down else None


def expectation_of(state: State, task: Task, now: datetime) -> Expectation | None:
    """Return when the task is overdue. None if nothing is expected, or its run is under way.

    A task gets its chance first: after a pause, a sleep or quiet hours it is overdue only once a
    run has failed, or has not gone out in good time.
    """
    if task.spec.expect_seconds is None or task.succeeded_at is None or state.is_paused(task):
        return None
    period = timedelta(seconds=task.spec.expect_seconds)
    due = task.succeeded_at + period
    if due > now or alerts.standing(state, f"expect {task.id}"):
        return Expectation(due)
    if task.resumed_at:
        due = max(due, _first_chance(task, task.resumed_at, period))
    due = _after_quiet_hours(state, task, due, period)
    if due > now or (task.failed_at and task.failed_at >= due):
        return Expectation(due)
    return _chance(GuardInput.for_task(state, task, now), task, due, min(period, _LONGEST_WAIT))


def _free_since(run: Run, task: Task | None) -> datetime:
    """Return when a waiting run was triggered, or its task resumed if that came later."""
    return max(run.triggered_at, (task and task.resumed_at) or run.triggered_at)


def _after_quiet_hours(state: State, task: Task, due: datetime, period: timedelta) -> datetime:
    """Put `due` off to the end of quiet hours, or with a grace to the next occurrence."""
    end = guards.quiet_hours(GuardInput.for_task(state, task, due))
    if end is None or task.spec.grace_seconds is None:
        return end or due
    return _first_chance(task, end, period)


def _first_chance(task: Task, free_at: datetime, period: timedelta) -> datetime:
    """Return the first occurrence from `free_at` on, but no more than `period` later."""
    return min(task.spec.after(free_at - timedelta.resolution) or free_at, free_at + period)


def _chance(given: GuardInput, task: Task, due: datetime, wait: timedelta) -> Expectation | None:
    """Judge a task whose success was `due` by now, and that has not failed since."""
    state, now = given.state, given.now
    run = state.runs.get(task.run_id or "")
    if run and (run.claim or run.reserved):
        return None
    if quiet_until := guards.quiet_hours(given):
        return Expectation(quiet_until)
    has_run_coming = run or task.retry_of or (task.next_due_at and task.next_due_at <= now)
    if not has_run_coming or guards.lasting_wait_reason(given):
        return Expectation(due)
    if task.awaited_from and task.awaited_from >= due:
        return Expectation(task.awaited_from + wait)
    # With no one to tell, no round records the start of the wait.
    if run and (
        isinstance(destination_of(state, run), WaitReason)
        or not is_notified(state, task.assistant_id, own_room(task.spec))
    ):
        return Expectation(max(due, _free_since(run, task) + wait))
    return Expectation(now + wait, wait_begins=True)
