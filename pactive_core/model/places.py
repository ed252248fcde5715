"""Where a run goes: a session, its assistant's target, or, with nowhere else, the outbox."""

from pactive_core.model.guards import Hold
from pactive_core.model.slices.assistants import Binding
from pactive_core.model.slices.rooms import outside
from pactive_core.model.slices.runs import Run
from pactive_core.model.slices.sessions import Origin, Session
from pactive_core.model.state import State

NO_TARGET = Hold("no-target")
NO_SESSION = Hold("no-session")
NOT_A_PERSONS = Hold("no-target", None, "no answer for outside may come from a person's session")

Place = Session | Binding | Hold
"""A Hold stands for the outbox, and says why there is nowhere else."""


def origin_of(state: State, run: Run) -> Origin | None:
    task = state.task_of(run)
    return task.spec.origin if task else run.trigger.origin


def place_of(state: State, run: Run) -> Place:
    place = place_for(state, run.assistant_id, origin_of(state, run))
    if isinstance(place, Session) and answers_outside(state, run):
        target = state.assistants[run.assistant_id].target
        return place if target and target.pane and target.pane == place.pane else NOT_A_PERSONS
    return place


def answers_outside(state: State, run: Run) -> bool:
    """Its answer can reach a stranger, so it must not draw on a person's conversation."""
    room = outside(run.trigger.room)
    source = room and state.sources.get(room.source_id)
    return bool(room and (run.trigger.sender or (source and source.spec.reply)))


def place_for(state: State, assistant_id: str, origin: Origin | None) -> Place:
    """What was made in a session stays in that session's folder, also once the session is gone."""
    target = state.assistants[assistant_id].target
    if target and (origin is None or (origin.pane and origin.pane == target.pane)):
        return (target.pane and _session_in(state, assistant_id, target.pane)) or target
    sessions = [
        session
        for session in state.sessions.values()
        if session.assistant_id == assistant_id and (not origin or session.folder == origin.folder)
    ]
    if sessions:
        return max(sessions, key=lambda s: (bool(origin and s.id == origin.session_id), s.used))
    if origin is None:
        return NO_TARGET
    return (
        target if target and target.command and target.command.cwd == origin.folder else NO_SESSION
    )


def _session_in(state: State, assistant_id: str, pane: str) -> Session | None:
    inside = (
        s for s in state.sessions.values() if (s.pane, s.assistant_id) == (pane, assistant_id)
    )
    return max(inside, key=lambda session: session.used, default=None)


def lane_of(run: Run, place: Place) -> str:
    """One run is in flight in each lane. An assistant's target and its outbox share one."""
    return place.id if isinstance(place, Session) else run.assistant_id


def busy_lanes(state: State) -> set[str]:
    """A run holds its lane while its tests run too, so that what they found is still fresh."""
    held = (state.runs[run_id] for run_id in (*state.in_flight, *state.reserved))
    return {
        hold.session_id or hold.assistant_id for run in held if (hold := run.claim or run.reserved)
    }
