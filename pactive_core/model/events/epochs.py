"""Counts a target's idle check-ins in each *epoch*: the time from one ok run to the next."""

from typing import TYPE_CHECKING

from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.runs import Run

if TYPE_CHECKING:
    from pactive_core.model.events.endings import Outcome
    from pactive_core.model.state import State


def target_reached(state: "State", run: Run) -> Binding | None:
    """Return the target that a run in flight was sent to, itself or through its pane's session."""
    if (claim := run.claim) is None:
        return None
    if claim.destination == "target":
        return run.target
    session = state.sessions.get(claim.session_id or "")
    return run.target if run.target and session and run.target.is_pane_of(session) else None


def update_epoch(state: "State", assistant: Assistant, run: Run, outcome: "Outcome") -> None:
    """Update, for a closed run, when its target was last active and how many check-ins it had."""
    if (target := assistant.target) is None:
        return
    if run.trigger.source == "idle":
        origin = run.trigger.origin
        if assistant.idle_runs is not None and (origin is None or target.is_pane_of(origin)):
            assistant.active_at = outcome.at
            assistant.idle_runs += bool(run.begun or outcome.status != "stale")
    elif target_reached(state, run) == target:
        assistant.active_at = outcome.at
        # A pane with no plugin shows no answer. What a check-in led to would bring the next one.
        if outcome.status in ("ok", "ended") and not run.trigger.after_check_in:
            assistant.idle_runs = 0


def end_epochs(state: "State") -> None:
    """End every target's epoch, since the ledger may lack a check-in that was sent in it."""
    for assistant in state.assistants.values():
        assistant.idle_runs = None
