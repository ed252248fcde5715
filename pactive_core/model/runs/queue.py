"""The order in which waiting runs go, and what keeps each of them waiting."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model.access.reach import reach_of
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Run, Status
from pactive_core.model.events.sessions import Session
from pactive_core.model.events.tasks import Task
from pactive_core.model.idle import obsolete_check_in
from pactive_core.model.runs import guards
from pactive_core.model.runs.destination import (
    Destination,
    WaitReason,
    destination_of,
    slot_of,
)
from pactive_core.model.runs.guards import SHARES, GuardInput, Traits, first_wait_reason
from pactive_core.model.runs.settings import needing_a_target
from pactive_core.model.state import State
from pactive_core.model.time.durations import back_off
from pactive_core.model.worktrees.folders import folder_wait

BUSY = WaitReason("busy")
AWAITING_TICK = WaitReason("awaiting-tick")
AWAITING_SESSION = WaitReason("awaiting-session")

BY_HAND_TIMEOUT = timedelta(seconds=5)
"""How long `pactive run` waits for another process to take its run, which then waits like any."""

# The first wait after a claim that sent nothing. A person's keystroke is soon over.
_BACK_OFF_SECONDS = {"unreachable": 30, "busy": 1, "input-pending": 1}

# For so many minutes a paced run lets later runs go first. After that its age counts.
_EVENTS_YIELD, _FREQUENT_YIELDS = 30, 60

# Whatever their age, an owner room's messages go first, and then the events that preempt.
_OWNER, _PREEMPTS, _USUAL = range(3)


class Rank(Struct, frozen=True, order=True, gc=False):
    """A waiting run's position in the queue. The lowest goes first."""

    tier: int
    position: float
    """The minute in which it was due, plus those for which it lets later runs go first."""
    minute: float
    minus_priority: int
    due_at: datetime
    share: int


def rank(run: Run, task: Task | None, traits: Traits) -> Rank:
    """Return the run's rank as it fell due, which `rank_now` may put back."""
    minute, trigger = _minute_of(run.due_at), run.trigger
    tier, yields, priority = _USUAL, 0, task.spec.priority if task else trigger.priority
    if traits.share == "frequent":
        yields = 0 if priority > 0 else _FREQUENT_YIELDS
    elif traits.share == "events":
        tier, yields = _PREEMPTS if trigger.preempts else _USUAL, _EVENTS_YIELD
    elif trigger.source == "inbox":
        tier = _OWNER
    return Rank(tier, minute + yields, minute, -priority, run.due_at, SHARES.index(traits.share))


def rank_now(state: State, run: Run, first: Rank) -> Rank:
    """Return the run's present rank, given its `first`.

    An event's wait counts from its assistant's last event that went out. Otherwise all of an old
    flood would stand ahead of each new reminder.
    """
    if SHARES[first.share] == "events" and (assistant := state.assistants.get(run.assistant_id)):
        for at, flow in reversed(assistant.paced):
            if flow == assistant.id:
                return replace(first, position=max(first.position, _minute_of(at) + _EVENTS_YIELD))
    return first


def in_order(state: State, runs: list[Run]) -> list[Run]:
    """Return those of the runs that wait, in the order in which they go."""

    def position(run: Run) -> Rank:
        task = state.task_of(run)
        return rank_now(state, run, rank(run, task, Traits.of(task, run.trigger)))

    return sorted((run for run in runs if run.phase == "waiting"), key=position)


def is_awaited(run: Run, now: datetime) -> bool:
    """Return whether a person is waiting for the run in `pactive run`."""
    return bool(run.requested_at and run.requested_at <= now < run.requested_at + BY_HAND_TIMEOUT)


def is_switched_off(state: State, run: Run) -> bool:
    """Return whether a pause or a disabled assistant holds the run. Both come before any limit."""
    given = GuardInput.for_run(state, run, run.due_at)
    return any((source_pause(state, run), guards.paused(given), guards.assistant_disabled(given)))


def source_pause(state: State, run: Run) -> WaitReason | None:
    """Return the reason to wait of a run whose events came from a source that is paused."""
    source = state.source_of(run.trigger.room) if run.trigger.heard else None
    return WaitReason("paused", source=source.name) if source and source.paused else None


def wait_reason(
    state: State,
    run: Run,
    destination: Destination,
    now: datetime,
    busy: set[str],
    by_hand: bool = False,
) -> WaitReason | None:
    """Return what holds a waiting run: a guard, its busy destination, or a back-off from there."""
    given = GuardInput.for_run(state, run, now, by_hand or is_awaited(run, now))
    if wait := source_pause(state, run) or first_wait_reason(given):
        return wait
    if slot_of(run, destination) in busy:
        return BUSY
    if run.released_at and not given.by_hand:
        retry_at = run.released_at + back_off(_BACK_OFF_SECONDS[run.refusal], run.releases)
        if retry_at > now:
            return WaitReason(run.refusal, retry_at)
    return folder_wait(state, run) or needing_a_target(state.own_settings(run), destination)


def reason_now(
    state: State, run: Run, now: datetime, busy: set[str], by_hand: bool = False
) -> WaitReason:
    """Return why an open run is open, as far as the ledger can tell. There is always a reason."""
    if run.reserved or run.phase == "answered":
        return WaitReason("checking")
    if run.phase != "waiting":
        reason = "ambiguous" if "ambiguous" in run.wait_reasons else "in-flight"
        return WaitReason(reason, run.deadline)
    if obsolete_reason(state, run):
        return AWAITING_TICK
    destination = destination_of(state, run)
    if wait := wait_reason(state, run, destination, now, busy, by_hand):
        if wait.reason == "paused" and not wait.source:
            return WaitReason("paused", state.paused_until(run.assistant_id, state.task_of(run)))
        return wait
    if "settings" in run.wait_reasons and isinstance(destination, Binding):
        return WaitReason("settings")
    if isinstance(destination, Session) or "unreachable" not in run.wait_reasons:
        return reason_at(destination)
    return destination if isinstance(destination, WaitReason) else WaitReason("unreachable")


def reason_at(destination: Destination) -> WaitReason:
    """Return what a run that nothing holds still waits for at its destination."""
    if isinstance(destination, Session):
        return BUSY if destination.in_turn else AWAITING_SESSION
    return destination if isinstance(destination, WaitReason) else AWAITING_TICK


def obsolete_reason(state: State, run: Run) -> tuple[Status, str] | None:
    """Return the status and reason that close a waiting run whose purpose has gone."""
    trigger = run.trigger
    if run.stopping:
        return "cancelled", "stopped"
    # A task's run waits for a new prompt, but the answer that it follows has gone for good.
    if run.is_erased and (state.task_of(run) is None or trigger.follows):
        return "cancelled", "erased"
    if run.assistant_id not in state.assistants:
        return "cancelled", "assistant-removed"
    if trigger.follows and not run.begun and _is_out_of_reach(state, run):
        return "cancelled", "out-of-reach"
    if trigger.heard and trigger.room and not state.source_of(trigger.room):
        return "cancelled", "source-removed"
    if trigger.source == "idle":
        return obsolete_check_in(state, run)
    if trigger.note_id and not run.begun:
        return _obsolete_answer(state, run, trigger.note_id)
    if trigger.source == "task" and trigger.prompt is None and state.task_of(run) is None:
        return "cancelled", "task-cancelled"
    if run.begun and not isinstance(destination_of(state, run), Session):
        return None if _goes_to(state, run, run.begun.adapter) else ("failed", run.begun.reason)
    is_astray = trigger.continues and not _goes_to(state, run, trigger.continues.host)
    return ("failed", "host-changed") if is_astray else None


def _obsolete_answer(state: State, run: Run, note_id: str) -> tuple[Status, str] | None:
    """Close a run that has no answer left to bring. With its session gone, the note waits on."""
    if note_id not in state.notes.get(run.assistant_id, ()):
        return "cancelled", "answer-gone"
    is_open = run.trigger.origin and run.trigger.origin.session_id in state.sessions
    return None if is_open else ("cancelled", "session-closed")


def _is_out_of_reach(state: State, run: Run) -> bool:
    """Return whether an agent's task would get an answer that the agent may no longer read."""
    if not ((task := state.task_of(run)) and task.spec.by_agent):
        return False
    reach = reach_of(state, Actor("agent", assistant=task.assistant_id))
    return not reach.reads(run.trigger.follows.assistant_id)


def _goes_to(state: State, run: Run, host: str | None) -> bool:
    """Return whether the run still goes to the host that has its conversation."""
    return isinstance(to := destination_of(state, run), Binding) and to.adapter == host


def _minute_of(at: datetime) -> float:
    return at.timestamp() // 60
