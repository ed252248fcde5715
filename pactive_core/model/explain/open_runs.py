"""Says why an open run is still open."""

from datetime import datetime

from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.literals import Reason
from pactive_core.model.runs.destination import Destination, WaitReason, destination_of
from pactive_core.model.runs.obsolete import obsolete_reason
from pactive_core.model.runs.queue import BUSY, wait_reason
from pactive_core.model.runs.settings import tools_wait
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State

AWAITING_TICK = WaitReason("awaiting-tick")
AWAITING_SESSION = WaitReason("awaiting-session")
AWAITING_WORKER = WaitReason("awaiting-worker")


def reason_now(
    state: State, run: Run, now: datetime, busy: set[str], by_hand: bool = False
) -> WaitReason:
    """Return why an open run is open, as far as the ledger can tell. There is always a reason."""
    if run.reserved or run.phase == "answered":
        return WaitReason("checking")
    if request := state.request_of(run):
        return WaitReason("approval", request[1], request[0])
    if run.phase != "waiting":
        reason: Reason = "ambiguous" if "ambiguous" in run.wait_reasons else "in-flight"
        turn = run.claim.into_run_id if run.claim else None
        return WaitReason(reason, run.deadline, turn and f"it shares the turn of {turn}")
    if obsolete_reason(state, run):
        return AWAITING_TICK
    destination = destination_of(state, run)
    if wait := wait_reason(state, run, destination, now, busy, by_hand):
        if wait.reason == "paused" and not wait.source:
            return WaitReason("paused", state.paused_until(run.assistant_id, state.task_of(run)))
        return wait
    if "tools" in run.wait_reasons and (wait := tools_wait(state, run)):
        return wait
    if "settings" in run.wait_reasons and isinstance(destination, Binding):
        return WaitReason("settings")
    if isinstance(destination, Binding) and "unreachable" in run.wait_reasons:
        return WaitReason("unreachable")
    return reason_at(state, run.assistant_id, destination)


def reason_at(state: State, assistant_id: str, destination: Destination) -> WaitReason:
    """Return what a run that nothing holds still waits for at its destination."""
    if isinstance(destination, SessionState):
        return BUSY if destination.in_turn else AWAITING_SESSION
    if isinstance(destination, WaitReason):
        return AWAITING_WORKER if is_taken(state, assistant_id) else destination
    return AWAITING_TICK
