"""The order in which waiting runs go, and what keeps each of them waiting."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs import guards
from pactive_core.model.runs.destination import Destination, WaitReason, slot_of
from pactive_core.model.runs.guards import SHARES, GuardInput, Traits, first_wait_reason
from pactive_core.model.runs.settings import needing_a_target, tools_wait
from pactive_core.model.state import State
from pactive_core.model.time.durations import back_off
from pactive_core.model.worktrees.folders import folder_wait

BUSY = WaitReason("busy")

BY_HAND_TIMEOUT = timedelta(seconds=5)
"""How long `pactive run` waits for another process to take its run. Then all guards apply again."""
LONGEST_DEBOUNCE = timedelta(seconds=60)

# The first wait after a claim that sent nothing. A person's keystroke is soon over.
_BACK_OFF_SECONDS = {"unreachable": 30, "busy": 1, "input-pending": 1}

# For how many minutes outside events and frequent tasks let later runs go first.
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
    """Return the rank that the run had when it fell due. `rank_now` may move it further back."""
    minute, trigger = _minute_of(run.due_at), run.trigger
    tier, yields, priority = _USUAL, 0, task.spec.priority if task else trigger.priority
    if traits.share == "frequent":
        yields = 0 if priority > 0 else _FREQUENT_YIELDS
    elif traits.share == "events":
        tier, yields = _PREEMPTS if trigger.preempts else _USUAL, _EVENTS_YIELD
    elif traits.share == "owner":
        tier = _OWNER
    return Rank(tier, minute + yields, minute, -priority, run.due_at, SHARES.index(traits.share))


def rank_now(state: State, run: Run, first: Rank) -> Rank:
    """Return the run's present rank, given the rank that it had when it fell due.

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
    """Return a reason to wait if the run's events came from a source that is paused."""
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
    if (until := run.debounce_until) and now < until <= now + LONGEST_DEBOUNCE:
        return WaitReason("debounce", until)  # A later one shows that the clock was set back.
    if slot_of(run, destination) in busy:
        return BUSY
    if not isinstance(destination, Binding) and (wait := tools_wait(state, run)):
        return wait
    if run.released_at and not given.by_hand:
        retry_at = run.released_at + back_off(_BACK_OFF_SECONDS[run.refusal], run.releases)
        if retry_at > now:
            return WaitReason(run.refusal, retry_at)
    return folder_wait(state, run) or needing_a_target(state.own_settings(run), destination)


def _minute_of(at: datetime) -> float:
    return at.timestamp() // 60
