"""Says which login a run uses, and until when a limit or the person's reserve holds it."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec import json

from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState

if TYPE_CHECKING:
    from pactive_core.model.state import State


def login_at(assistant: Assistant, destination: object) -> str:
    """Return the login of a session, of the assistant's target, or else of its outbox."""
    if isinstance(destination, SessionState):
        return login_of_session(destination)
    target = destination if isinstance(destination, Binding) else None
    return _login_of(assistant.id, target, assistant.login_id)


def login_of_session(session: SessionState) -> str:
    return session.login_id or f"{session.host}:{session.machine_id or 'session'}"


def logins_of(state: "State", assistant: Assistant) -> set[str]:
    """Return the logins to which the assistant's runs may go."""
    destinations = assistant.target, *state.sessions_of(assistant.id)
    return {login_at(assistant, each) for each in destinations}


def login_in_flight(state: "State", run: Run) -> str:
    """Return the login with which a run was sent."""
    assert run.claim
    if run.is_script:
        return ""
    if session := state.sessions.get(run.claim.session_id or ""):
        return login_of_session(session)
    target = run.target if run.claim.destination == "target" else None
    return _login_of(run.assistant_id, target, run.login_id)


def held_until(state: "State", login_id: str, reason: str, now: datetime) -> datetime | None:
    """Return until when a limit of this kind holds the login. After that, one run tries first."""
    hold = state.holds.get(login_id)
    if hold is None or hold.first.reason != reason:
        return None
    if hold.until > now:
        return hold.until
    turns = (run for run in state.runs_in_flight() if login_in_flight(state, run) == login_id)
    since = hold.renewed_at
    tries = (run.deadline for run in turns if run.claimed_at and run.claimed_at >= since)
    return max(filter(None, tries), default=None)


def reserved_until(state: "State", login_id: str, reserve: int) -> datetime | None:
    """Return when the last window resets of which less than `reserve` percent is left."""
    fills = state.fills.get(login_id, {}).values()
    return max((each.resets_at for each in fills if each.percent > 100 - reserve), default=None)


def to_look_up(state: "State", now: datetime) -> Iterator[Assistant]:
    """Yield the assistants whose target may have a held login, and has not been asked for it."""
    hosts = {key.rpartition(":")[0] for key, hold in state.holds.items() if hold.until > now}
    for each in state.assistants.values():
        if each.target and each.target.adapter in hosts and each.login_id is None:
            yield each


def lift_holds(state: "State", assistant_id: str | None, now: datetime, only: str | None) -> None:
    """Let a run try the logins of one assistant or all now, or `only` those held for a reason."""
    own = logins_of(state, state.assistants[assistant_id]) if assistant_id else state.holds
    for key, hold in state.holds.items():
        is_own = key in own or hold.first.assistant_id == assistant_id
        if is_own and only in (None, hold.first.reason) and hold.until > now:
            hold.renewed_at, hold.seconds = now, 0


def _login_of(assistant_id: str, target: Binding | None, seen: str | None) -> str:
    """Return the login that was `seen`. Targets that name no credentials share one if alike."""
    if target is None:
        return f"outbox:{assistant_id}"
    if seen:
        return seen
    command = target.command and (target.command.argv[0], target.command.env_file)
    alike = json.encode((command, target.options), order="sorted")
    return f"{target.adapter}:{crc32(alike + (target.machine_id or '').encode()):08x}"
