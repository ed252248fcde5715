"""The round: settle what is over, fire what is due, hand over what may go.

All scheduling is here. What only the outside world knows comes in as `Observations`.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from math import inf

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events import runs as events
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed, Custody, Destination, Reserved, Run, Usage
from pactive_core.model.events.sessions import Session
from pactive_core.model.events.tasks import Tests
from pactive_core.model.idle import Presence, judge_idleness
from pactive_core.model.records import View
from pactive_core.model.runs import checks, notes, outcome
from pactive_core.model.runs.destination import Place, busy_slots, destination_of, lane_of
from pactive_core.model.runs.guards import GUARDS, GuardInput, WaitReason
from pactive_core.model.runs.prompt import compose
from pactive_core.model.runs.queue import hold_on, is_awaited
from pactive_core.model.runs.queue_index import lineup_of
from pactive_core.model.runs.trigger import fire_due
from pactive_core.model.state import State

TURNS_AT_ONCE = 48
"""For one process. Each takes four file descriptors, and macOS gives a process 256."""

_GUARD_REASONS = {guard.reason for guard in GUARDS}


class Readiness(Struct, frozen=True):
    """What a target said when it was asked whether it can take a run."""

    target: Binding
    custody: Custody
    hold: WaitReason | None
    patience: float | None = None


class Observations(Struct):
    abandoned: dict[int, str] = {}
    """By `seq`: claims and reservations whose process is gone, and whose command is stopped."""
    usage: dict[int, Usage] = {}
    """By `seq`: what the turns of those claims had used."""
    readiness: dict[str, Readiness] = {}
    """By assistant id."""
    previous_tick_at: datetime | None = None


class DispatchScope(Struct, kw_only=True):
    """Which runs the process that runs the round can carry."""

    destination: Destination
    room: int
    """How many more it can take on."""
    assistant_id: str | None = None
    run_id: str | None = None
    """If given, it carries only this run."""
    last_seq: float = inf
    """It carries no run that was triggered later."""
    by_hand: bool = False
    session_id: str | None = None
    presence: Presence = Presence()
    """Of that session."""
    custody: Custody = "process"
    """Of the runs that go to that session."""
    runs_tests: bool = True
    simulated: bool = False
    """For a forecast: every destination is ready, and every test passes."""


class Delivery(View, frozen=True):
    """A prompt that has been claimed, and must now be sent."""

    id: str
    assistant_id: str
    task_id: str | None
    prompt: str
    deadline: datetime


class Round(Struct):
    claimed: list[tuple[Claimed, Delivery]] = []
    to_ask: dict[str, Binding] = {}
    """The targets, by assistant id, whose readiness is all that a run still waits for."""
    reserved: list[tuple[Reserved, Tests]] = []
    retry_at: datetime | None = None
    """When time first changes anything for a run that this pass left waiting."""
    idle_at: datetime | None = None
    """When the carrier's session will be idle, if nothing happens in it."""

    @property
    def taken(self) -> int:
        return len(self.claimed) + len(self.reserved)

    def look_again(self, at: datetime | None) -> None:
        if at and (self.retry_at is None or at < self.retry_at):
            self.retry_at = at


def run_round(change: Change, seen: Observations, carrier: DispatchScope) -> Round:
    open_round(change, seen, carrier)
    session = change.state.sessions.get(carrier.session_id or "")
    idle_at = judge_idleness(change, session, carrier.presence) if session else None
    result = hand_over(change, seen, carrier)
    result.idle_at = idle_at
    return result


def open_round(change: Change, seen: Observations, carrier: DispatchScope) -> None:
    """All of a round that comes before its hand-overs."""
    settle(change, seen)
    fire_due(change, carrier.assistant_id, seen.previous_tick_at)
    supervise(change, has_tried=False)


def supervise(change: Change, *, has_tried: bool = True) -> None:
    for hook in change.hooks.each_round:
        hook(change, has_tried)


def settle(change: Change, seen: Observations) -> None:
    for run in [change.state.runs[run_id] for run_id in change.state.reserved]:
        if run.reserved and run.reserved.seq in seen.abandoned:
            change.step(run, events.Unreserved)
    for run in change.state.runs_in_flight():
        if run.claim is None:
            continue
        if run.claim.seq in seen.abandoned:
            reason, usage = seen.abandoned[run.claim.seq], seen.usage.get(run.claim.seq)
            outcome.give_up(change, run, reason, None, None if run.phase == "answered" else usage)
        elif run.phase == "answered":
            outcome.close_by_answer(change, run)
        elif run.custody != "process" and run.deadline and run.deadline <= change.now:
            outcome.give_up(change, run, "deadline")
        elif run.custody != "process" and run.claim.session_id not in (
            None,
            *change.state.sessions,
        ):
            outcome.give_up(change, run, "session-closed")


def hand_over(change: Change, seen: Observations, carrier: DispatchScope) -> Round:
    state, result = change.state, Round()
    busy, limited = busy_slots(state), set[str]()
    for run in _candidates(state, carrier, limited):
        if _expire(change, run, carrier, result):
            continue
        place = destination_of(state, run)
        lane = lane_of(run, place)
        if (lane in busy and "busy" in run.noted and not run.passed) or lane in result.to_ask:
            continue
        hold = hold_on(state, run, place, change.now, busy, carrier.by_hand)
        verdict = hold or _ask_destination(run, place, seen, carrier, change.now)
        if isinstance(verdict, WaitReason):
            _note(change, run, verdict)
            result.look_again(verdict.retry_at)
            if verdict.reason == "global-limit":
                limited.add(run.id)
        elif verdict is None or result.taken >= carrier.room:
            continue
        elif isinstance(verdict, Binding):
            result.to_ask[lane] = verdict
        elif _take(change, run, carrier, verdict, result):
            busy.add(lane)
            if result.taken == carrier.room and carrier.destination != "session":
                break  # The pass that follows the end of a turn goes on from here.
    return result


def _take(
    change: Change, run: Run, carrier: DispatchScope, custody: Custody, result: Round
) -> bool:
    """Claim the run, or reserve it if its tests come first. The guards are then asked again."""
    if carrier.simulated or not checks.is_untested(change.state, run, change.now):
        result.claimed.append(_claim(change, run, carrier, custody))
    elif carrier.runs_tests:
        result.reserved.append(checks.reserve(change, run, carrier.session_id))
    return bool(run.claim or run.reserved)


def _candidates(state: State, carrier: DispatchScope, limited: set[str]) -> Iterable[Run]:
    if carrier.run_id:
        run = state.runs.get(carrier.run_id)
        return [run] if run and run.phase == "waiting" and not run.reserved else []
    session = state.sessions.get(carrier.session_id or "")
    assistant_id = session.assistant_id if session else carrier.assistant_id
    return lineup_of(state).worth_a_look(state, assistant_id, carrier.last_seq, limited)


def _expire(change: Change, run: Run, carrier: DispatchScope, result: Round) -> bool:
    """Close a waiting run that is no longer wanted, or too late to be of use."""
    if ending := outcome.obsolete_reason(change.state, run):
        outcome.close_waiting(change, run, *ending)
        return True
    last_chance = outcome.stale_after(change.state, run, change.now)
    by_hand = carrier.by_hand or is_awaited(run, change.now)
    if last_chance and last_chance < change.now and not by_hand:
        outcome.close_waiting(change, run, "stale", "grace")
        return True
    result.look_again(last_chance and last_chance + timedelta.resolution)
    return False


def _ask_destination(
    run: Run, place: Place, seen: Observations, carrier: DispatchScope, now: datetime
) -> WaitReason | Binding | Custody | None:
    """What holds the run, a target to ask first, the custody to claim, or None if not ours."""
    if carrier.simulated:
        return "deadline"
    if isinstance(place, WaitReason):
        return "deadline" if carrier.destination == "outbox" else place
    if isinstance(place, Session):
        return (
            (carrier.presence.hold or carrier.custody) if place.id == carrier.session_id else None
        )
    if carrier.destination != "target":
        return None
    readiness = seen.readiness.get(run.assistant_id)
    if readiness is None or readiness.target != place:
        return place
    patience = readiness.patience
    if patience is not None and (carrier.by_hand or (now - run.due_at).total_seconds() >= patience):
        return readiness.custody
    return readiness.hold or readiness.custody


def _note(change: Change, run: Run, hold: WaitReason) -> None:
    if hold.reason in run.noted and not run.passed:
        return
    if hold.reason in _GUARD_REASONS:
        change.step(run, events.Blocked, reason=hold.reason, retry_at=hold.retry_at)
    elif hold.reason == "unreachable":
        change.step(run, events.Unreachable, detail=hold.detail)
    else:
        change.step(run, events.Queued, reason=hold.reason, detail=hold.detail)


def _claim(
    change: Change, run: Run, carrier: DispatchScope, custody: Custody
) -> tuple[Claimed, Delivery]:
    state, task = change.state, change.state.task_of(run)
    own_timeout = task.spec.timeout_seconds if task else run.trigger.timeout_seconds
    timeout = own_timeout or config.TIMEOUT.of(state, state.assistants[run.assistant_id])
    deadline = change.now + timedelta(seconds=timeout)
    by_hand = carrier.by_hand or is_awaited(run, change.now)
    outcome.merge(change, run)
    claim = change.step(
        run,
        Claimed,
        destination=carrier.destination,
        custody=custody,
        deadline=deadline,
        awake=change.uptime.awake,
        session_id=carrier.session_id,
        by_hand=by_hand,
        paced=GuardInput.for_run(state, run, change.now, by_hand).is_paced,
        notes=notes.to_ride_with(state, run, carrier.session_id),
    )
    prompt = "" if carrier.simulated else compose(change, run)
    return claim, Delivery(run.id, run.assistant_id, run.task_id, prompt, deadline)
