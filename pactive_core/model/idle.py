"""Whether a session is idle, and the run that it then gets."""

from datetime import datetime, timedelta

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run, Triggered
from pactive_core.model.events.sessions import Session
from pactive_core.model.runs.guards import WaitReason
from pactive_core.model.state import State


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
