"""A simulated state as the rounds to come see it, with its times counted from now.

Two equal phases lead to the same runs, a period apart, for as long as the schedules repeat.
Tasks, runs and assistants are compared whole, but for the fields that are blanked here. So a
new field can only make two phases differ, unless it is a time that a round waits for.
"""

from bisect import bisect_right
from collections.abc import Container, Iterator
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model import config, idle
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.guards import GuardInput, cooldown
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR

_COUNTED = 2 * HOUR
"""Pacing counts the hour before a claim that may itself be an hour old."""

# What only tells a person of the past, and what a phase holds in another form.
_BLANK_TASK = dict.fromkeys(
    ("run_id", "last_run_id", "last_result", "fired_due_at", "sent_due_at", "succeeded_at")
) | dict.fromkeys(("next_due_at", "handovers", "owed"))
_BLANK_RUN = dict.fromkeys(("id", "trigger", "due_at", "latest_due_at"))
_BLANK_ASSISTANT = dict.fromkeys(
    ("triggered", "last_run_id", "delivered_at", "claims", "paced", "spent", "active_at")
)


class Phase(Struct, frozen=True):
    """What must be equal at both ends of a period. The tasks' next times are no part of it."""

    limits: list[object]
    runs: list[object]
    tasks: list[object]
    milestones: list[datetime]
    """When the pauses, holds and cooldowns of now end, in order."""


def phase_of(state: State, now: datetime) -> Phase:
    """Return the phase of a state whose open runs all wait, and were triggered by a simulation."""
    return Phase(
        [
            _recent_claims(state, now, _COUNTED),
            [*state.holds],
            *(_of_assistant(state, each, now) for each in state.assistants.values()),
        ],
        [_of_run(run, now) for run in state.runs.values()],
        [_of_task(task) for task in state.tasks.values()],
        sorted(at for at in _milestones(state, now) if at and at > now),
    )


def move_on(state: State, by: timedelta, cycling: Container[str]) -> None:
    """Give the state the same phase so much later. `cycling` has the tasks that run meanwhile."""
    state.indexes.clear()
    scopes: list[State | Assistant] = [state, *state.assistants.values()]
    for scope in scopes:
        scope.claims = [at + by for at in scope.claims]
        scope.paced = [(at + by, flow) for at, flow in scope.paced]
    for assistant in state.assistants.values():
        assistant.spent = [(at + by, tokens, cost) for at, tokens, cost in assistant.spent]
        assistant.active_at = assistant.active_at and assistant.active_at + by
    for run in state.runs.values():
        run.due_at, run.latest_due_at = run.due_at + by, run.latest_due_at + by
    for task in state.tasks.values():
        if task.next_due_at and task.id in cycling:
            task.next_due_at += by


def _of_task(task: Task) -> object:
    owed = task.owed and [replace(each, run_id="") for each in task.owed]
    return replace(task, **_BLANK_TASK), task.spec.times and task.handovers, owed


def _of_run(run: Run, now: datetime) -> object:
    trigger = run.trigger
    cause = trigger.source, trigger.attempt, trigger.follows and replace(trigger.follows, run_id="")
    return replace(run, **_BLANK_RUN), now - run.due_at, now - run.latest_due_at, cause


def _of_assistant(state: State, assistant: Assistant, now: datetime) -> object:
    gap = timedelta(seconds=config.MIN_INTERVAL.of(state, assistant))
    seen: list[object] = [replace(assistant, **_BLANK_ASSISTANT)]
    seen.append(_recent_claims(assistant, now, max(gap, _COUNTED)))
    if config.TOKEN_LIMIT.of(state, assistant) or config.COST_LIMIT.of(state, assistant):
        seen.append(_recent(assistant.spent, now, DAY))
    if config.IDLE_TARGETS.of(state, assistant) and assistant.active_at:
        idle_after = timedelta(seconds=config.IDLE_SECONDS.of(state, assistant))
        seen.append(min(now - assistant.active_at, idle_after + idle.LATEST + HOUR))
    return seen


def _recent_claims(scope: State | Assistant, now: datetime, length: timedelta) -> object:
    ages = [now - at for at in scope.claims[bisect_right(scope.claims, now - length) :]]
    return ages, _recent(scope.paced, now, length)


def _recent(entries: list[Any], now: datetime, length: timedelta) -> list[object]:
    """Return the entries of that last length of time, each with its age in place of its time."""
    first = bisect_right(entries, now - length, key=itemgetter(0))
    return [(now - at, *rest) for at, *rest in entries[first:]]


def _milestones(state: State, now: datetime) -> Iterator[datetime | None]:
    yield from state.pause_ends.values()
    yield from (hold.until for hold in state.holds.values())
    yield from (fill.resets_at for fills in state.fills.values() for fill in fills.values())
    for assistant in state.assistants.values():
        if assistant.failed_at:
            yield cooldown(GuardInput(state, assistant, now))
    for task in state.tasks.values():
        if task.failed_at:
            yield cooldown(GuardInput.for_task(state, task, now))
