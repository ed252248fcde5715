"""Chooses where a run goes: its task's script, a session, a target, or else the outbox."""

from datetime import datetime

from msgspec import Struct

from pactive_core.model.events.assistants import Binding, Script
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import Origin, SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.literals import Reason
from pactive_core.model.state import State


class WaitReason(Struct, frozen=True):
    """Why a run waits, and until when, if time alone will free it."""

    reason: Reason
    retry_at: datetime | None = None
    detail: str | None = None
    source: str | None = None
    """The name of the source whose setting holds it."""


NO_TARGET = WaitReason("no-target")
NO_SESSION = WaitReason("no-session")
NEEDS_TARGET = WaitReason(
    "no-target", None, "no answer for outside may come from a person's session"
)
_NEEDS_FLAG = "outside text goes to a session only if its source has --to-session"

Destination = SessionState | Binding | WaitReason
"""A `WaitReason` stands for the outbox, and says why there is nowhere else."""


def route_of(state: State, work: Run | Task) -> tuple[str, Origin | None, WaitReason | None]:
    """Return all that the destination depends on, as the arguments of `destination_for`."""
    is_message = isinstance(work, Run) and work.trigger.sender is not None
    room = work.trigger.room if isinstance(work, Run) else work.spec.room
    barred = _kept_from_sessions(state, room, is_message) if room else None
    return work.assistant_id, state.definition_of(work).origin, barred


def destination_of(state: State, work: Run | Task) -> Destination:
    if isinstance(work, Run) and (begun := work.begun):
        target = None if begun.session_id else state.assistants[work.assistant_id].target
        return state.sessions.get(begun.session_id or "") or target or NO_SESSION
    return state.script_of(work) or destination_for(state, *route_of(state, work))


def _kept_from_sessions(state: State, room: Room, is_message: bool) -> WaitReason | None:
    """Return the reason that keeps the room's work out of a person's session, if there is one.

    A session has the person's shell, and a conversation that must not leak into a posted answer.
    """
    if not outside(room):
        return NEEDS_TARGET if room.shared else None
    source = state.source_of(room)
    if source is None or is_message or state.posts_answer(room):
        return NEEDS_TARGET
    return None if source.to_session else WaitReason("no-target", None, _NEEDS_FLAG, source.name)


def may_receive(state: State, session_id: str | None, room: Room | None) -> bool:
    """Return whether the room's text may go to the session. None stands for a target."""
    session = state.sessions.get(session_id or "")
    if session is None or not outside(room):
        return True
    target, source = state.assistants[session.assistant_id].target, state.source_of(room)
    is_the_target = bool(target and target.is_pane_of(session))
    return is_the_target or bool(source and source.to_session)


def destination_for(
    state: State, assistant_id: str, origin: Origin | None = None, barred: WaitReason | None = None
) -> Destination:
    """Return the destination of an assistant's work, which stays in the project of its `origin`.

    `barred` keeps the work out of all sessions except one that is the assistant's target.
    """
    target = state.assistants[assistant_id].target
    if target and origin is None and not target.pane:
        return target
    own = state.sessions_of(assistant_id)
    if target and (origin is None or (origin.pane and origin.pane == target.pane)):
        return max((s for s in own if s.pane == target.pane), key=lambda s: s.used, default=target)
    sessions = [s for s in own if not origin or origin.shares_project(s)]
    best = max(sessions, key=lambda s: (_nearness(s, origin), s.used)) if sessions else None
    is_there = origin and target and target.command and target.command.cwd == origin.folder
    if target and is_there and (barred or not (best and _nearness(best, origin))):
        return target
    return (barred or best) if best else NO_SESSION if origin else NO_TARGET


def _nearness(session: SessionState, origin: Origin | None) -> int:
    """Score a session: 3 for the origin, 2 for its process, 1 for its folder, and else 0."""
    if origin is None or session.folder != origin.folder:
        return 0
    return 3 if session.id == origin.session_id else 1 + (session.host_pid == origin.host_pid)


def slot_of(run: Run, destination: Destination) -> str:
    """Return the run's slot, which takes one run at a time. A target and its outbox share one."""
    if isinstance(destination, Script):
        return run.id
    return destination.id if isinstance(destination, SessionState) else run.assistant_id


def busy_slots(state: State) -> set[str]:
    """Return the slots in use. A run keeps its slot during its check, so the result stays fresh."""
    busy = set(Flights.of(state).slots) if state.in_flight else set()
    for run in map(state.runs.__getitem__, state.reserved):
        if (lease := run.reserved) and not run.claim:
            busy.add(run.id if state.is_script(run) else lease.session_id or lease.assistant_id)
    return busy
