"""Decisions about sessions: whose they are, what their turns mean, and when they are idle."""

from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run, Triggered
from pactive_core.model.events.sessions import Compacted, Prompted, Session, SessionOpened, Settled
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.runs.destination import WaitReason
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
    reports_usage: bool = True,
    pane: str | None = None,
    repository: str | None = None,
) -> Session:
    """Record a new session, for `assistant` or else the one that the folder belongs to."""
    change.mask.refuse_secret(f"{session_id} {host}", "session's id or host")
    owner = assignee(change, assistant or assistant_for(change.state, folder))
    drop_idle_runs(change, session_id, "session-closed")
    change.record(
        SessionOpened,
        session_id=session_id,
        assistant_id=owner.id,
        host=host,
        folder=folder,
        holder=holder,
        reports_usage=reports_usage,
        pane=pane,
        repository=repository,
    )
    return change.state.sessions[session_id]


def prompted(change: Change, session: Session) -> None:
    drop_idle_runs(change, session.id, "person-returned")
    change.record(Prompted, session_id=session.id, assistant_id=session.assistant_id)


def settled(change: Change, session: Session) -> None:
    change.record(Settled, session_id=session.id, assistant_id=session.assistant_id)


def compacted(change: Change, session: Session) -> None:
    change.record(Compacted, session_id=session.id, assistant_id=session.assistant_id)


class Presence(Struct, frozen=True):
    """What only the host knows of a session. It changes too often to go into the ledger."""

    busy: bool = False
    """A turn, a compaction or a shell line is running."""
    input_pending: bool = False
    """A draft, a dialog or a queued message."""
    active_at: datetime | None = None
    """When either was last so."""

    @property
    def wait_reason(self) -> WaitReason | None:
        if self.busy or self.input_pending:
            return WaitReason("busy" if self.busy else "input-pending")
        return None


def why_not_idle(
    state: State,
    assistant: Assistant | None,
    session: Session | None,
    host: Presence,
    now: datetime,
) -> WaitReason | None:
    """Return the first reason why the session is not idle, or None if it is."""
    if not config.IDLE_ENABLED.of(state):
        return WaitReason("disabled")
    if not (assistant and assistant.enabled):
        return WaitReason("assistant-disabled")
    if session is None:
        return WaitReason("no-session")
    if not session.epoch:
        return WaitReason("no-turn-yet")
    claims = (run.claim for run in state.runs_in_flight())
    if session.in_turn or any(claim and claim.session_id == session.id for claim in claims):
        return WaitReason("busy")
    if host.wait_reason:
        return host.wait_reason
    quiet_since = max(session.active_at, host.active_at or session.active_at)
    idle_at = quiet_since + timedelta(seconds=config.IDLE_SECONDS.of(state, assistant))
    if idle_at > now:
        return WaitReason("too-soon", idle_at)
    most = config.MAX_PER_EPOCH.of(state, assistant)
    return WaitReason("epoch-spent") if most is not None and session.idle_runs >= most else None


def trigger_if_idle(change: Change, session_id: str | None, host: Presence) -> datetime | None:
    """Trigger an idle run if it is time. Return when to look again, if nothing else happens."""
    if (session := change.state.sessions.get(session_id or "")) is None:
        return None
    state, assistant = change.state, change.state.assistants.get(session.assistant_id)
    if host.input_pending:
        drop_idle_runs(change, session.id, "person-returned")
    if wait := why_not_idle(state, assistant, session, host, change.now):
        return wait.retry_at
    assert assistant
    if not (state.paused or assistant.paused or _waiting_idle_runs(state, session.id)):
        change.record(
            Triggered,
            run_id=change.new_id("r"),
            assistant_id=assistant.id,
            source="idle",
            due_at=change.now,
            origin=session.origin,
        )
    return None


def drop_idle_runs(change: Change, session_id: str, reason: str) -> None:
    """Close the session's waiting idle runs as stale."""
    for run in _waiting_idle_runs(change.state, session_id):
        change.record_outcome(run, "stale", reason)


def _waiting_idle_runs(state: State, session_id: str) -> list[Run]:
    return [
        run
        for run in state.runs.values()
        if run.trigger.source == "idle"
        and run.phase == "waiting"
        and run.trigger.origin
        and run.trigger.origin.session_id == session_id
    ]
