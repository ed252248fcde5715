"""The order in which waiting runs go, and what keeps each of them waiting."""

from datetime import datetime

from pactive_core.model.closing import is_unwanted
from pactive_core.model.guards import Ask, Hold, back_off, first_hold
from pactive_core.model.slices.runs import Destination, Run
from pactive_core.model.state import State

BUSY = Hold("busy")
NO_TARGET = Hold("no-target")
AWAITING_TICK = Hold("awaiting-tick")
_RELEASE_BACK_OFF_SECONDS = 30


def destination_of(state: State, run: Run) -> Destination:
    return "target" if state.assistants[run.assistant_id].target else "outbox"


def busy_assistants(state: State) -> set[str]:
    """An assistant's target and its outbox are one destination: one run is in flight there."""
    return {run.assistant_id for run in state.runs.values() if run.phase != "waiting"}


def in_order(state: State, runs: list[Run]) -> list[Run]:
    """Oldest first; within a minute, by priority; at the same instant, pollers last."""

    def place(run: Run) -> tuple[float, int, datetime, bool]:
        minute = run.due_at.timestamp() // 60
        if task := state.task_of(run):
            return minute, -task.spec.priority, run.due_at, task.spec.frequent
        return minute, 0, run.due_at, False

    return sorted((run for run in runs if run.phase == "waiting"), key=place)


def hold_on(
    state: State, run: Run, now: datetime, busy: set[str], by_hand: bool = False
) -> Hold | None:
    """Guards first, then what the ledger knows of the destination."""
    if hold := first_hold(Ask.for_run(state, run, now, by_hand)):
        return hold
    if run.assistant_id in busy:
        return BUSY
    if run.released_at and not by_hand:
        retry_at = run.released_at + back_off(_RELEASE_BACK_OFF_SECONDS, run.releases)
        if retry_at > now:
            return Hold("unreachable", retry_at)
    return None


def reason_now(state: State, run: Run, now: datetime, busy: set[str]) -> Hold:
    """Why an open run is open, as far as the ledger can tell. There is always a reason."""
    if run.phase != "waiting":
        return Hold("ambiguous" if "ambiguous" in run.noted else "in-flight", run.deadline)
    if is_unwanted(state, run):
        return AWAITING_TICK
    if hold := hold_on(state, run, now, busy):
        return hold
    if destination_of(state, run) == "outbox":
        return NO_TARGET
    return Hold("unreachable") if "unreachable" in run.noted else AWAITING_TICK
