"""When the next round will have something to do."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Session
from pactive_core.model.hooks import Hooks
from pactive_core.model.runs import outcome
from pactive_core.model.runs.destination import busy_slots, destination_of, lane_of
from pactive_core.model.runs.guards import GuardInput, WaitReason
from pactive_core.model.runs.queue import hold_on
from pactive_core.model.runs.queue_index import lineup_of
from pactive_core.model.state import State
from pactive_core.model.time.zones import next_time_of_day, zone_named

LOOK_AGAIN = timedelta(seconds=30)


class Wake(Struct):
    at: datetime | None
    """When time alone gives a round something to do. It may have gone by."""
    watching: bool
    """Something outside the ledger may do so sooner: a carrier dies, or a target comes back."""
    untaken: bool
    """A run is ready for `outbox take`."""

    def for_a_loop(self, now: datetime) -> datetime | None:
        if self.watching or self.untaken:
            return max(now, min(self.at or now + LOOK_AGAIN, now + LOOK_AGAIN))
        return self.at and max(now, self.at)


def next_wake(state: State, now: datetime, hooks: Hooks, *, after_round: bool = False) -> Wake:
    """What is still due `after_round` is for another carrier, so it wakes no one here."""
    busy = busy_slots(state)
    wake = Wake(None, watching=bool(busy or state.sessions), untaken=False)
    times: list[datetime | None] = []
    for run in state.runs_in_flight():
        times.append(run.deadline if run.custody != "process" else None)
        times.append(now if run.phase == "answered" and not run.reserved else None)
    for run in lineup_of(state).firsts():
        if outcome.obsolete_reason(state, run):
            times.append(now)
        else:
            times += _new_reasons(state, run, now)
            times.append(_next_try(state, run, now, busy, wake))
    times += (at for wake_times in hooks.wake_times for at in wake_times(state, now))
    if any(has_backlog(state) for has_backlog in hooks.has_backlog):
        times.append(now)
        wake.watching = True
    wake.at = min((at for at in times if at and (at > now or not after_round)), default=None)
    for task in state.tasks.values():
        due = now if task.retry_of else task.next_due_at
        if due and (wake.at is None or due < wake.at) and state.can_fire(task):
            wake.at = due
    return wake


def _new_reasons(state: State, run: Run, now: datetime) -> Iterator[datetime]:
    """When the passing of time will turn against a waiting run."""
    if last_chance := outcome.stale_after(state, run, now):
        yield last_chance + timedelta(microseconds=1)
    if "quiet-hours" not in run.noted and (
        window := GuardInput.for_run(state, run, now).quiet_window()
    ):
        yield next_time_of_day(window[0], now, zone_named(config.TIMEZONE.of(state)))


def _next_try(state: State, run: Run, now: datetime, busy: set[str], wake: Wake) -> datetime | None:
    place = destination_of(state, run)
    hold = hold_on(state, run, place, now, busy)
    if hold is None and isinstance(place, WaitReason):
        hold, wake.untaken = place, True
    if hold is None:
        wake.watching = True
        refused_before = {"unreachable", "busy", "input-pending", "no-session"}.intersection(
            run.noted
        )
        return None if refused_before or isinstance(place, Session) else now
    return hold.retry_at if hold.reason in run.noted or lane_of(run, place) in busy else now
