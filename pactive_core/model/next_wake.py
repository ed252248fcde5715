"""Works out when the next round will have something to do."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.change import Change, Hooks
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.idle import target_check_ins
from pactive_core.model.machines import runs_here
from pactive_core.model.runs import outcome
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of, slot_of
from pactive_core.model.runs.guards import FOREVER, LOGIN_REASONS, GuardInput
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.queue import wait_reason
from pactive_core.model.runs.queue_index import QueueIndex
from pactive_core.model.state import State
from pactive_core.model.time.zones import next_time_of_day, zone_named

POLL_INTERVAL = timedelta(seconds=30)
_REFUSALS = {"unreachable", "busy", "input-pending", "no-session", "settings", "tools"}


class Wake(Struct):
    """When the next round is needed, and whether a loop must poll until then."""

    at: datetime | None
    """When time alone gives a round something to do. It may be in the past."""
    watching: bool
    """Something outside the ledger may do so sooner: a process dies, or a target comes back."""
    in_outbox: bool
    """A run is ready for `outbox take`."""

    def for_a_loop(self, now: datetime) -> datetime | None:
        """Return when a loop should run its next round, allowing for what it must poll."""
        if self.watching or self.in_outbox:
            return max(now, min(self.at or FOREVER, now + POLL_INTERVAL))
        return self.at and max(now, self.at)


def next_wake(state: State, now: datetime, hooks: Hooks, *, after_round: bool = False) -> Wake:
    """Return when a round is next needed. Work still due `after_round` is another process's."""
    busy = busy_slots(state)
    wake = Wake(None, watching=bool(busy or state.sessions), in_outbox=False)
    times: list[datetime | None] = []
    for run in filter(partial(runs_here, state), state.runs_in_flight()):
        times.append(run.deadline if run.custody != "process" else None)
        times.append(now if run.phase == "answered" and not run.reserved else None)
    for run in QueueIndex.of(state).heads():
        if obsolete_reason(state, run):
            times.append(now)
        else:
            times += _new_reasons(state, run, now)
            times.append(_next_try(state, run, now, busy, wake))
    times += (at for wake_times in hooks.wake_times for at in wake_times(state, now))
    times += state.pause_ends.values()
    times += target_check_ins(state, now).values()
    left = (live.planned for run_id, live in state.worktrees.items() if run_id not in state.runs)
    is_to_be_closed = any(map(state.machines.is_ours, left))
    if is_to_be_closed or any(has_backlog(state) for has_backlog in hooks.has_backlog):
        times.append(now)
        wake.watching = True
    wake.at = min((at for at in times if at and (at > now or not after_round)), default=None)
    for task in state.tasks.values():
        due = state.due_at(task, now) if task.retry_of or task.owed else task.next_due_at
        if due and (wake.at is None or due < wake.at) and state.can_fire(task):
            wake.at = due
    return wake


def _new_reasons(state: State, run: Run, now: datetime) -> Iterator[datetime]:
    """Yield the times at which a waiting run goes stale, or its quiet hours begin."""
    if stale_at := outcome.stale_after(state, run, now):
        yield stale_at + timedelta(microseconds=1)
    is_new = "quiet-hours" not in run.wait_reasons
    if is_new and (window := GuardInput.for_run(state, run, now).quiet_window()):
        zone = config.TIMEZONE.of(state, state.assistants[run.assistant_id])
        yield next_time_of_day(window[0], now, zone_named(zone))


def _next_try(state: State, run: Run, now: datetime, busy: set[str], wake: Wake) -> datetime | None:
    destination = destination_of(state, run)
    wait = wait_reason(state, run, destination, now, busy)
    if wait is None and isinstance(destination, WaitReason):
        wait, wake.in_outbox = destination, True
    if wait is None and not runs_here(state, run):
        return None
    if wait is None:
        wake.watching = True
        was_refused = _REFUSALS.intersection(run.wait_reasons)
        return None if was_refused or isinstance(destination, SessionState) else now
    if wait.reason in LOGIN_REASONS and isinstance(destination, Binding):
        wake.watching = True  # Its key may be changed.
    is_recorded = wait.reason in run.wait_reasons or slot_of(run, destination) in busy
    return wait.retry_at if is_recorded else now


def session_wake(change: Change, idle_at: datetime | None, ours: Claimed | None) -> datetime | None:
    """Return when a session's next round is due: for the queue, its idleness or its deadline."""
    state, now = change.state, change.now
    wake = next_wake(state, now, change.hooks, after_round=True).for_a_loop(now)
    run = state.runs.get(ours.run_id) if ours else None
    coming = (at for at in (idle_at, run.deadline if run else None) if at and at > now)
    return min(filter(None, (wake, *coming)), default=None)
