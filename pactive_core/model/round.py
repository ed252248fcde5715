"""The round: close the runs that are over, trigger those that are due, and claim what may go.

All scheduling is here. The tick, the daemon, sessions, the outbox, the dry run and the forecast
each call `run_round` with a scope of their own, and then act on the `Round` that it returns.
"""

from collections.abc import Hashable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed, Custody, Reserved, Run
from pactive_core.model.events.tasks import Checks
from pactive_core.model.events.usage import Usage
from pactive_core.model.events.waiting import Blocked, Queued, Unreachable, Unreserved
from pactive_core.model.idle import trigger_idle_targets, trigger_if_idle
from pactive_core.model.indexes.flights import may_be_over
from pactive_core.model.machines import runs_here
from pactive_core.model.runs import checks, outcome
from pactive_core.model.runs.delivery import Delivery as Delivery
from pactive_core.model.runs.delivery import delivery_of
from pactive_core.model.runs.destination import WaitReason, busy_slots, destination_of, slot_of
from pactive_core.model.runs.guards import GUARDS, GuardInput
from pactive_core.model.runs.notes import notes_that_fit
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.queue import is_awaited, wait_reason
from pactive_core.model.runs.queue_index import QueueIndex, Waits
from pactive_core.model.runs.trigger import fire
from pactive_core.model.scopes import Claim, DispatchScope, Probe, Reserve, SessionScope
from pactive_core.model.tasks.pause import end_pauses
from pactive_core.model.worktrees import folders

_GUARD_REASONS = {guard.reason for guard in GUARDS}


class Observations(Struct, frozen=True):
    """What a round needs to know that the ledger cannot tell."""

    abandoned: dict[int, str] = {}
    """Why each lease was abandoned, by its `seq`. Its process is gone, and its command stopped."""
    usage: dict[int, Usage] = {}
    """What the turn of each abandoned claim had used, by the claim's `seq`."""
    previous_tick_at: datetime | None = None


class Round(Struct, frozen=True):
    """What the caller of a round must do next."""

    deliveries: list[tuple[Claimed, Delivery]]
    """The prompts to send."""
    reservations: list[tuple[Reserved, Checks]]
    """The checks to run."""
    probes: dict[str, Binding]
    """The targets to ask whether they are ready, by assistant id. A run waits for the answer."""
    retry_at: datetime | None
    """The earliest time at which a run that was left waiting may go, or goes stale."""
    idle_at: datetime | None = None
    """When the scope's session will be idle, if nothing happens in it."""


def run_round(change: Change, scope: DispatchScope, seen: Observations) -> Round:
    """Record all that has become due, and return the work that the caller must now do."""
    close_finished(change, seen)
    if change.state.pause_ends:
        end_pauses(change)
    for task in scope.due_tasks(change):
        fire(change, task, change.now, seen.previous_tick_at)
    call_round_hooks(change, has_dispatched=False)
    if isinstance(scope, SessionScope):
        idle_at = trigger_if_idle(change, scope.session_id, scope.presence)
        return replace(dispatch(change, scope), idle_at=idle_at)
    if scope.destination == "target":
        trigger_idle_targets(change, scope.assistant_id)
    return dispatch(change, scope)


def close_finished(change: Change, seen: Observations) -> None:
    """Close each run in flight that is answered, abandoned or overdue, or whose session closed."""
    state = change.state
    for run in [state.runs[run_id] for run_id in state.reserved]:
        if run.reserved and run.reserved.seq in seen.abandoned:
            change.step(run, Unreserved)
    for run in state.runs_in_flight() if seen.abandoned else may_be_over(state, change.now):
        if (claim := run.claim) is None or not runs_here(state, run):
            continue
        if claim.seq in seen.abandoned:
            usage = None if run.phase == "answered" else seen.usage.get(claim.seq)
            outcome.close_in_flight(change, run, seen.abandoned[claim.seq], None, usage)
        elif run.phase == "answered":
            outcome.close_by_answer(change, run)
        elif run.custody == "process":
            continue  # Its live process will report.
        elif run.deadline and run.deadline <= change.now:
            outcome.close_in_flight(change, run, "deadline")
        elif claim.session_id and claim.session_id not in state.sessions:
            outcome.close_in_flight(change, run, "session-closed")


def call_round_hooks(change: Change, *, has_dispatched: bool) -> None:
    """Let the features record what time has brought about, such as alerts."""
    for hook in change.hooks.each_round:
        hook(change, has_dispatched)


def dispatch(change: Change, scope: DispatchScope) -> Round:
    """Go through the queue in order: claim the runs that may go, and record why the others wait.

    This is the last step of a round. Callers repeat it alone as probes, checks and turns end.
    """
    state, now, busy = change.state, change.now, busy_slots(change.state)
    probes: dict[str, Binding] = {}
    scope.note_logins(change)
    waits: dict[str, WaitReason | None] = {}
    capacity, deliveries, reservations, retry_times = scope.capacity, [], [], []
    for run in _candidates(change, scope, waits):
        stale_after = outcome.stale_after(state, run, now)
        if _close_if_unwanted(change, run, stale_after, scope):
            continue
        retry_times.append(stale_after and stale_after + timedelta.resolution)
        destination = destination_of(state, run)
        slot = slot_of(run, destination)
        if slot in probes or (slot in busy and _is_recorded(run, "busy")):
            continue
        wait = waits[run.id] = wait_reason(state, run, destination, now, busy, scope.by_hand)
        action = wait or scope.action_for(change, run, destination)
        if isinstance(action, WaitReason):
            _record_wait(change, run, action)
            retry_times.append(action.retry_at)
        elif capacity > 0 and isinstance(action, Claim):
            deliveries.append(_claim(change, run, scope, action.custody))
        elif capacity > 0 and isinstance(action, Reserve):
            by_hand = scope.by_hand or is_awaited(run, now)
            reservations.append(checks.reserve(change, run, scope.session_id, by_hand))
        elif capacity > 0 and isinstance(action, Probe):
            probes[slot] = action.target
        if run.claim or run.reserved:
            busy.add(slot)
            capacity -= 1
            if capacity <= 0 and not scope.session_id:  # A session records why the rest wait.
                break  # The dispatch that follows the end of a turn goes on from here.
    probes |= scope.logins_to_probe(change, waits)
    return Round(deliveries, reservations, probes, min(filter(None, retry_times), default=None))


def _candidates(change: Change, scope: DispatchScope, waits: Waits) -> Iterator[Run]:
    """Yield the runs to decide on. Runs behind a held one of their group only get its reason."""
    state = change.state
    if scope.run_id:
        if (run := state.runs.get(scope.run_id)) and run.phase == "waiting" and not run.reserved:
            yield run
        return
    session = state.sessions.get(scope.session_id or "")
    assistant_id = session.assistant_id if session else scope.assistant_id
    held: dict[Hashable, WaitReason] = {}
    queue, now = QueueIndex.of(state), change.now if scope.worker_id else None
    for run, group in queue.candidates(state, assistant_id, scope.last_seq, waits, now):
        if wait := held.get(alike := run.task_id or group):  # Each task has a pace of its own.
            _record_wait(change, run, wait)
            continue
        yield run
        if wait := waits.get(run.id):
            held[alike] = wait
        else:
            held.clear()  # What the caller did with the run may change every answer.


def _close_if_unwanted(
    change: Change, run: Run, stale_after: datetime | None, scope: DispatchScope
) -> bool:
    """Close a waiting run whose purpose has gone, or that is too late to be of use."""
    ending = obsolete_reason(change.state, run) or scope.obsolete_reason(run)
    is_late = stale_after and stale_after < change.now
    if not ending and is_late and not (scope.by_hand or is_awaited(run, change.now)):
        ending = "stale", "grace"
    if ending:
        outcome.close_waiting(change, run, *ending)
    return bool(ending)


def _is_recorded(run: Run, reason: str) -> bool:
    """Return whether this wait is already recorded. One after a passed check never is."""
    return reason in run.wait_reasons and not run.passed


def _record_wait(change: Change, run: Run, wait: WaitReason) -> None:
    if _is_recorded(run, wait.reason):
        return
    if wait.reason in _GUARD_REASONS:
        change.step(run, Blocked, reason=wait.reason, retry_at=wait.retry_at)
    elif wait.reason == "unreachable":
        change.step(run, Unreachable, detail=wait.detail)
    else:
        change.step(run, Queued, reason=wait.reason, detail=wait.detail)


def _claim(
    change: Change, run: Run, scope: DispatchScope, custody: Custody
) -> tuple[Claimed, Delivery]:
    state = change.state
    deadline = change.now + timedelta(seconds=checks.timeout_of(state, run))
    by_hand = scope.by_hand or is_awaited(run, change.now)
    outcome.merge(change, run)
    claim = change.step(
        run,
        Claimed,
        destination="script" if state.script_of(run) else scope.destination,
        custody=custody,
        deadline=deadline,
        awake=change.uptime.awake,
        session_id=scope.session_id,
        worker_id=scope.worker_id,
        by_hand=by_hand,
        folder=folders.folder_taken_by(state, run),
        settings=replace(folders.settings_at_destination(state, run), setup=None),
        paced=GuardInput.for_run(state, run, change.now, by_hand).is_paced,
        for_owner=run.trigger.is_from_owner,
        notes=() if run.begun else notes_that_fit(state, run, scope.session_id),
    )
    return claim, delivery_of(state, run, *scope.prompt_for(change, run))
