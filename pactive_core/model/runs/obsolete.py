"""Finds the waiting runs whose purpose has gone."""

from pactive_core.model.access.reach import reach_of
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.base import Actor
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.runs import Run, Status
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.idle import obsolete_check_in
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.state import State


def obsolete_reason(state: State, run: Run) -> tuple[Status, str] | None:
    """Return the status and reason that close a waiting run whose purpose has gone."""
    trigger = run.trigger
    if run.stopping:
        return "cancelled", "stopped"
    # A new prompt replaces neither the answer that a run follows nor a conversation that has begun.
    if run.is_erased and (state.task_of(run) is None or trigger.follows or run.begun):
        return "cancelled", "erased"
    if run.assistant_id not in state.assistants:
        return "cancelled", "assistant-removed"
    if trigger.follows and not run.begun and _is_out_of_reach(state, run):
        return "cancelled", "out-of-reach"
    if trigger.heard and (reason := _lost_its_room(state, run)):
        return "cancelled", reason
    if trigger.source == "idle":
        return obsolete_check_in(state, run)
    if trigger.note_id and not run.begun:
        return _obsolete_answer(state, run, trigger.note_id)
    if trigger.source == "task" and trigger.prompt is None and state.task_of(run) is None:
        return "cancelled", "task-cancelled"
    if run.begun and not isinstance(destination_of(state, run), SessionState):
        return None if _goes_to(state, run, run.begun.adapter) else ("failed", run.begun.reason)
    is_astray = trigger.continues and not _goes_to(state, run, trigger.continues.host)
    return ("failed", "host-changed") if is_astray else None


def _lost_its_room(state: State, run: Run) -> str | None:
    """Name what has gone: its source, or the owner's right to go on with a conversation."""
    trigger = run.trigger
    if not state.source_of(trigger.room):
        return "source-removed"
    return "owner-removed" if trigger.continues and outside(trigger.room) else None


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
