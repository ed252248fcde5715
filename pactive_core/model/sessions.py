"""Decisions about sessions: whose they are, and what their turns mean."""

from fnmatch import fnmatchcase

from pactive_core.errors import DuplicateName
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.sessions import (
    Compacted,
    Prompted,
    SessionOpened,
    SessionState,
    Settled,
)
from pactive_core.model.idle import drop_idle_runs
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.state import State


def assistant_for(state: State, folder: str) -> str:
    """Return the assistant whose scope matches the folder, or one above it, in the most detail."""
    parts = folder.split("/")
    folders = ["/".join(parts[:depth]) or "/" for depth in range(1, len(parts) + 1)]
    matches = [
        (len(scope.replace("*", "")), assistant.id)
        for assistant in state.assistants.values()
        if (scope := assistant.scope)
        and any(fnmatchcase(each, scope) for each in (*folders, f"{folder}/"))
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else DEFAULT_ASSISTANT


def open_session(
    change: Change,
    session_id: str,
    host: str,
    folder: str,
    holder: str,
    assistant: str | None,
    pane: str | None = None,
    repository: str | None = None,
    host_pid: int | None = None,
    may_change_owner: bool = True,
) -> SessionState:
    """Record a new session, for `assistant` or else the one that the folder belongs to.

    A person may resume a conversation under another assistant. A program's users may not.
    """
    change.mask.refuse_secret(f"{session_id} {host}", "session's id or host")
    owner = assignee(change, assistant or assistant_for(change.state, folder))
    if not may_change_owner and _users_of(change.state, session_id) - {owner.id}:
        raise DuplicateName(
            f"the session id {session_id!r} is in use by another assistant", "Choose another id."
        )
    drop_idle_runs(change, session_id, "session-closed")
    change.record(
        SessionOpened,
        session_id=session_id,
        assistant_id=owner.id,
        host=host,
        folder=folder,
        holder=holder,
        pane=pane,
        repository=repository,
        host_pid=host_pid,
    )
    return change.state.sessions[session_id]


def _users_of(state: State, session_id: str) -> set[str]:
    """Return the assistants that have the session open, or a turn in it that has not ended."""
    users = {
        run.assistant_id
        for run in state.runs.values()
        if (turn := run.claim or run.begun) and turn.session_id == session_id
    }
    return users | {session.assistant_id} if (session := state.sessions.get(session_id)) else users


def prompted(change: Change, session: SessionState) -> None:
    drop_idle_runs(change, session.id, "person-returned")
    change.record(Prompted, session_id=session.id, assistant_id=session.assistant_id)


def settled(change: Change, session: SessionState, went_through: bool = False) -> None:
    if went_through and session.in_turn and change.state.holds:
        from pactive_core.model.runs import deferral  # A hook seldom needs it.

        deferral.free_for(change, session)
    change.record(Settled, session_id=session.id, assistant_id=session.assistant_id)


def compacted(change: Change, session: SessionState) -> None:
    change.record(Compacted, session_id=session.id, assistant_id=session.assistant_id)
