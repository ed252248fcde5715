"""Decides on which machine work runs."""

from pactive_core.model.events.assistants import Script
from pactive_core.model.events.machines import Owned
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.destination import Destination, WaitReason, destination_of
from pactive_core.model.state import State


def place_at(state: State, assistant_id: str, destination: Destination) -> Owned | None:
    """Return the session, target or command that ties a destination to a machine, if any does.

    A script runs where its assistant's target is, and without one where it was scheduled.
    """
    if isinstance(destination, Script):
        return state.assistants[assistant_id].target or destination.command
    return None if isinstance(destination, WaitReason) else destination


def place_of(state: State, work: Run | Task) -> Owned | None:
    """Return the claim, session, target or command that ties the work to a machine, if any does."""
    if isinstance(work, Run) and work.claim:
        return None if work.claim.destination == "outbox" else work.claim
    if work.assistant_id not in state.assistants:
        return None
    return place_at(state, work.assistant_id, destination_of(state, work))


def runs_here(state: State, work: Run | Task) -> bool:
    """Return whether this machine may send the work, run its commands and close its turn."""
    return state.machines.is_ours(place_of(state, work))
