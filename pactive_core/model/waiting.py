"""The order in which waiting runs go, and what keeps each of them waiting."""

from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from heapq import merge
from itertools import starmap

from pactive_core.model.closing import unwanted
from pactive_core.model.guards import Ask, Hold, back_off, first_hold
from pactive_core.model.places import Place, lane_of, place_of
from pactive_core.model.slices.runs import Run
from pactive_core.model.slices.sessions import Session
from pactive_core.model.state import State

BUSY = Hold("busy")
AWAITING_TICK = Hold("awaiting-tick")
AWAITING_SESSION = Hold("awaiting-session")

SESSION_PATIENCE = timedelta(seconds=5)
"""How long `pactive run` waits for a session to take the run. Then it waits like any other."""

# The first wait after a claim that sent nothing. A person's keystroke is soon over.
_BACK_OFF_SECONDS = {"unreachable": 30, "busy": 1, "input-pending": 1}


def rank(state: State, run: Run) -> tuple[float, int, datetime, bool]:
    """Those that preempt, then by age; within a minute, by priority; then pollers last."""
    minute = run.due_at.timestamp() // 60
    if task := state.task_of(run):
        return minute, -task.spec.priority, run.due_at, task.spec.frequent
    trigger = run.trigger
    return 0 if trigger.preempts else minute, -trigger.priority, run.due_at, trigger.floods


def in_order(state: State, runs: list[Run]) -> list[Run]:
    return sorted((run for run in runs if run.phase == "waiting"), key=partial(rank, state))


def is_awaited(run: Run, now: datetime) -> bool:
    return bool(run.requested_at and run.requested_at <= now < run.requested_at + SESSION_PATIENCE)


class Backlog:
    """The runs that a carrier set out to carry, in the order that they had then.

    A pass through it ends for each assistant at its first run that is taken, so that draining
    many runs does not look at all of them each time.
    """

    def __init__(self, state: State, runs: list[Run]) -> None:
        self._lines: dict[str, deque[tuple[int, str]]] = {}
        for place, run in enumerate(in_order(state, runs)):
            self._lines.setdefault(run.assistant_id, deque()).append((place, run.id))

    def runs(self, state: State, is_taken: Callable[[str], bool]) -> Iterator[Run]:
        def line_of(assistant_id: str, line: deque[tuple[int, str]]) -> Iterator[tuple[int, str]]:
            while line and line[0][1] not in state.runs:
                line.popleft()
            for entry in line:
                yield entry
                if is_taken(assistant_id):
                    return

        for _, run_id in merge(*starmap(line_of, self._lines.items())):
            if (run := state.runs.get(run_id)) and run.phase == "waiting":
                yield run


def hold_on(
    state: State, run: Run, place: Place, now: datetime, busy: set[str], by_hand: bool = False
) -> Hold | None:
    """Guards first, then what the ledger knows of the destination."""
    by_hand = by_hand or is_awaited(run, now)
    if (room := run.trigger.room) and run.trigger.heard:
        source = state.sources.get(room.source_id)
        if source and source.spec.paused:
            return Hold("paused", None, source.name)
    if hold := first_hold(Ask.for_run(state, run, now, by_hand)):
        return hold
    if lane_of(run, place) in busy:
        return BUSY
    if run.released_at and not by_hand:
        retry_at = run.released_at + back_off(_BACK_OFF_SECONDS[run.refusal], run.releases)
        if retry_at > now:
            return Hold(run.refusal, retry_at)
    return None


def reason_now(
    state: State, run: Run, now: datetime, busy: set[str], by_hand: bool = False
) -> Hold:
    """Why an open run is open, as far as the ledger can tell. There is always a reason."""
    if run.reserved or run.phase == "answered":
        return Hold("checking")
    if run.phase != "waiting":
        return Hold("ambiguous" if "ambiguous" in run.noted else "in-flight", run.deadline)
    if unwanted(state, run):
        return AWAITING_TICK
    place = place_of(state, run)
    if hold := hold_on(state, run, place, now, busy, by_hand):
        return hold
    if isinstance(place, Session) or "unreachable" not in run.noted:
        return reason_at(place)
    return place if isinstance(place, Hold) else Hold("unreachable")


def reason_at(place: Place) -> Hold:
    """What a run that no guard holds still waits for there."""
    if isinstance(place, Session):
        return BUSY if place.in_turn else AWAITING_SESSION
    return place if isinstance(place, Hold) else AWAITING_TICK
