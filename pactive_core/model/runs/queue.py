"""The order in which waiting runs go, and what keeps each of them waiting."""

from collections.abc import Hashable
from datetime import datetime, timedelta
from enum import IntEnum, auto
from typing import NamedTuple

from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Session
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.destination import Place, destination_of, kept_from_sessions, lane_of
from pactive_core.model.runs.guards import (
    PACING,
    GuardInput,
    WaitReason,
    assistant_disabled,
    back_off,
    first_wait_reason,
    paused,
)
from pactive_core.model.runs.outcome import obsolete_reason
from pactive_core.model.state import State

BUSY = WaitReason("busy")
AWAITING_TICK = WaitReason("awaiting-tick")
AWAITING_SESSION = WaitReason("awaiting-session")

SESSION_PATIENCE = timedelta(seconds=5)
"""How long `pactive run` waits for a session to take the run. Then it waits like any other."""

# The first wait after a claim that sent nothing. A person's keystroke is soon over.
_BACK_OFF_SECONDS = {"unreachable": 30, "busy": 1, "input-pending": 1}


class Tier(IntEnum):
    """Runs go in this order, whatever their age."""

    OWNER = auto()
    """An owner room's message."""
    PREEMPTS = auto()
    USUAL = auto()


class Share(IntEnum):
    """How much of an hourly limit a run may use. The limit treats all runs of one share alike."""

    WHOLE = 0
    EVENTS = auto()
    FREQUENT = auto()


# For so many minutes a paced run lets later runs go first. After that its age counts.
_EVENTS_YIELD, _FREQUENT_YIELDS = 30, 60


class Rank(NamedTuple):
    """A waiting run's place in the order. The lowest goes first."""

    tier: Tier
    turn: float
    """The minute in which it was due, plus those for which it lets later runs go first."""
    minute: float
    minus_priority: int
    due_at: datetime
    share: Share


def rank(state: State, run: Run) -> Rank:
    """Return the run's rank as it fell due, which `rank_now` may put back."""
    minute, trigger = _minute_of(run.due_at), run.trigger
    tier, yields, priority, share = Tier.USUAL, 0, trigger.priority, Share.WHOLE
    if task := state.task_of(run):
        priority = task.spec.priority
        if task.spec.is_paced:
            yields, share = 0 if priority > 0 else _FREQUENT_YIELDS, Share.FREQUENT
    elif trigger.floods:
        tier = Tier.PREEMPTS if trigger.preempts else Tier.USUAL
        yields, share = _EVENTS_YIELD, Share.EVENTS
    elif trigger.source == "inbox":
        tier = Tier.OWNER
    return Rank(tier, minute + yields, minute, -priority, run.due_at, share)


def rank_now(state: State, run: Run, first: Rank) -> Rank:
    """Return the run's present rank, given its `first`.

    An event's wait counts from its assistant's last event that went out. Otherwise all of an old
    flood would stand ahead of each new reminder.
    """
    if first.share is Share.EVENTS and (assistant := state.assistants.get(run.assistant_id)):
        for at, stream in reversed(assistant.paced):
            if stream == assistant.id:
                return first._replace(turn=max(first.turn, _minute_of(at) + _EVENTS_YIELD))
    return first


def _minute_of(at: datetime) -> float:
    return at.timestamp() // 60


def in_order(state: State, runs: list[Run]) -> list[Run]:
    waiting = (run for run in runs if run.phase == "waiting")
    return sorted(waiting, key=lambda run: rank_now(state, run, rank(state, run)))


def is_awaited(run: Run, now: datetime) -> bool:
    return bool(run.requested_at and run.requested_at <= now < run.requested_at + SESSION_PATIENCE)


def group_key(state: State, run: Run) -> Hashable:
    """Equal for waiting runs between which no guard, destination or ending tells a difference.

    It holds all that a round reads of a run but its age, by which a line is ordered.
    One that has times of its own is like no other, and this is then its id.
    A task's pace is such a time. It counts only from when it has first held the run, which a
    round records before it goes on down the line, so that a long line is not broken up early.
    """
    trigger, task = run.trigger, state.task_of(run)
    if run.stopping or run.released_at or run.requested_at or trigger.source == "idle":
        return run.id
    kind = trigger.source, trigger.urgent, kept_from_sessions(state, run)
    facts = run.assistant_id, run.noted, not run.passed, kind
    if task:
        has_own_times = task.spec.grace_seconds is not None or PACING in run.noted
        return run.id if has_own_times else (facts, task_group_key(task))
    if obsolete_reason(state, run):
        return run.id
    pause = _source_pause(state, run)
    return facts, trigger.origin, not trigger.chain_id, not trigger.tests, trigger.floods, pause


def task_group_key(task: Task) -> Hashable:
    """Equal for tasks between which no guard or destination tells a difference."""
    if task.failed_at:
        return task.id
    spec = task.spec
    held = task.paused, spec.proposed, not spec.chain_id, not spec.tests
    return task.assistant_id, spec.origin, spec.room, spec.is_paced, spec.urgent, held


def is_switched_off(state: State, run: Run) -> bool:
    """It is held ahead of the global limit, by what only a person can change."""
    ask = GuardInput.for_run(state, run, run.due_at)
    return bool(_source_pause(state, run) or paused(ask) or assistant_disabled(ask))


def _source_pause(state: State, run: Run) -> WaitReason | None:
    source = state.source_of(run.trigger.room) if run.trigger.heard else None
    return WaitReason("paused", source=source.name) if source and source.paused else None


def hold_on(
    state: State, run: Run, place: Place, now: datetime, busy: set[str], by_hand: bool = False
) -> WaitReason | None:
    """Guards first, then what the ledger knows of the destination."""
    by_hand = by_hand or is_awaited(run, now)
    if hold := _source_pause(state, run) or first_wait_reason(
        GuardInput.for_run(state, run, now, by_hand)
    ):
        return hold
    if lane_of(run, place) in busy:
        return BUSY
    if run.released_at and not by_hand:
        retry_at = run.released_at + back_off(_BACK_OFF_SECONDS[run.refusal], run.releases)
        if retry_at > now:
            return WaitReason(run.refusal, retry_at)
    return None


def reason_now(
    state: State, run: Run, now: datetime, busy: set[str], by_hand: bool = False
) -> WaitReason:
    """Why an open run is open, as far as the ledger can tell. There is always a reason."""
    if run.reserved or run.phase == "answered":
        return WaitReason("checking")
    if run.phase != "waiting":
        return WaitReason("ambiguous" if "ambiguous" in run.noted else "in-flight", run.deadline)
    if obsolete_reason(state, run):
        return AWAITING_TICK
    place = destination_of(state, run)
    if hold := hold_on(state, run, place, now, busy, by_hand):
        return hold
    if isinstance(place, Session) or "unreachable" not in run.noted:
        return reason_at(place)
    return place if isinstance(place, WaitReason) else WaitReason("unreachable")


def reason_at(place: Place) -> WaitReason:
    """What a run that no guard holds still waits for there."""
    if isinstance(place, Session):
        return BUSY if place.in_turn else AWAITING_SESSION
    return place if isinstance(place, WaitReason) else AWAITING_TICK
