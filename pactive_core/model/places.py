"""Where a run goes: a session, its assistant's target, or, with nowhere else, the outbox."""

from pactive_core.model.guards import Hold
from pactive_core.model.slices.assistants import Binding
from pactive_core.model.slices.rooms import Room, outside
from pactive_core.model.slices.runs import Run
from pactive_core.model.slices.sessions import Origin, Session
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State

NO_TARGET = Hold("no-target")
NO_SESSION = Hold("no-session")
NOT_A_PERSONS = Hold("no-target", None, "no answer for outside may come from a person's session")

Place = Session | Binding | Hold
"""A Hold stands for the outbox, and says why there is nowhere else."""


def origin_of(state: State, run: Run) -> Origin | None:
    task = state.task_of(run)
    return task.spec.origin if task else run.trigger.origin


def place_of(state: State, work: Run | Task) -> Place:
    if isinstance(work, Task):
        origin, is_public = work.spec.origin, is_posted_outside(state, work.spec.room)
    else:
        origin, is_public = origin_of(state, work), answers_outside(state, work)
    return place_for(state, work.assistant_id, origin, is_public)


def is_posted_outside(state: State, room: Room | None) -> bool:
    source = room and not room.owner and state.sources.get(room.source_id)
    return bool(source and source.spec.reply)


def answers_outside(state: State, run: Run) -> bool:
    """By a reply, or by the note to a sender whose turn outside text woke."""
    room = run.trigger.room
    return bool(run.trigger.sender and outside(room)) or is_posted_outside(state, room)


def place_for(
    state: State, assistant_id: str, origin: Origin | None = None, is_public: bool = False
) -> Place:
    """What was made in a session stays in that session's folder, also once the session is gone.

    An answer that can reach a stranger must not draw on a person's conversation.
    """
    target = state.assistants[assistant_id].target
    if target and (origin is None or (origin.pane and origin.pane == target.pane)):
        return (target.pane and _session_in(state, assistant_id, target.pane)) or target
    sessions = [
        session
        for session in state.sessions.values()
        if session.assistant_id == assistant_id and (not origin or session.folder == origin.folder)
    ]
    if sessions and not is_public:
        return max(sessions, key=lambda s: (bool(origin and s.id == origin.session_id), s.used))
    if origin and target and target.command and target.command.cwd == origin.folder:
        return target
    return NOT_A_PERSONS if sessions else NO_SESSION if origin else NO_TARGET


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
