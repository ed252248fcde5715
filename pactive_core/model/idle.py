"""Decides when a session or a target is idle and gets a check-in, and when that has gone stale.

A session is judged by its own process, which sees the host. That includes the session in a pane.
Any other target is judged by a tick or the daemon, and its check-ins have no origin.
"""

from datetime import datetime, timedelta

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run, Status, Triggered
from pactive_core.model.events.sessions import Origin, SessionState
from pactive_core.model.runs.destination import WaitReason
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY

LATEST = DAY
"""How late a check-in may be, as when a switch is turned on months later."""


class Presence(Struct, frozen=True):
    """What only the host knows of a session. It changes too often to go into the ledger."""

    busy: bool = False
    """A turn, a compaction or a shell line is running."""
    input_pending: bool = False
    """A draft, a dialog or a queued message."""
    active_at: datetime | None = None
    """When the session was last busy or had input pending."""

    @property
    def wait_reason(self) -> WaitReason | None:
        if self.busy or self.input_pending:
            return WaitReason("busy" if self.busy else "input-pending")
        return None


class _Silence(Struct, frozen=True):
    """The facts about a session or a target that decide whether it is idle."""

    since: datetime
    idle_runs: int | None
    """How many check-ins it has had in this epoch. None while it has no epoch."""
    wait_reason: WaitReason | None = None
    """What is going on there now."""


def why_not_idle(
    state: State,
    assistant: Assistant | None,
    session: SessionState | None,
    host: Presence,
    now: datetime,
) -> WaitReason | None:
    """Return the first reason why the session is not idle, or None if it is."""
    if assistant is None or session is None:
        return _judge(state, assistant, None, now)
    return _judge(state, assistant, _session_silence(state, assistant, session, host, now), now)


def trigger_if_idle(change: Change, session_id: str | None, host: Presence) -> datetime | None:
    """Trigger a session's check-in if it is time. Return when to look again, if nothing happens."""
    if (session := change.state.sessions.get(session_id or "")) is None:
        return None
    state, assistant = change.state, change.state.assistants.get(session.assistant_id)
    if host.input_pending:
        drop_idle_runs(change, session.id, "person-returned")
    if wait := why_not_idle(state, assistant, session, host, change.now):
        return wait.retry_at
    assert assistant
    if not (state.paused or assistant.paused or _waiting_idle_runs(state, session.id)):
        _trigger(change, assistant.id, session.origin)
    return None


def target_check_ins(state: State, now: datetime) -> dict[str, datetime]:
    """Return, by assistant id, when each target gets a check-in if nothing happens until then."""
    if state.paused or not config.IDLE_ENABLED.of(state):
        return {}
    times = {}
    for assistant in state.assistants.values():
        if assistant.target and not (assistant.target.pane or assistant.paused):
            silence = _target_silence(state, assistant, now)
            wait = _judge(state, assistant, silence, now)
            at = wait.retry_at if wait else now
            if at and not _judge(state, assistant, silence, at):  # Its epoch may be spent.
                times[assistant.id] = at
    for run in state.runs.values() if times else ():
        if run.assistant_id in times and not state.is_script(run):
            del times[run.assistant_id]
    return times


def trigger_idle_targets(change: Change, assistant_id: str | None) -> None:
    """Trigger a check-in for each target that is idle, of one assistant or all."""
    for key, at in target_check_ins(change.state, change.now).items():
        if at <= change.now and assistant_id in (None, key):
            _trigger(change, key, None)


def drop_idle_runs(change: Change, session_id: str, reason: str) -> None:
    """Close the session's waiting idle runs as stale."""
    for run in _waiting_idle_runs(change.state, session_id):
        change.record_outcome(run, "stale", reason)


def obsolete_check_in(state: State, run: Run) -> tuple[Status, str] | None:
    """Return the status and reason that close a waiting check-in that is no longer wanted."""
    assistant, origin = state.assistants[run.assistant_id], run.trigger.origin
    session = state.sessions.get(origin.session_id) if origin else None
    if origin and (session is None or session.used > run.trigger.seq):
        return "stale", "person-returned" if session else "session-closed"
    if not origin and assistant.idle_runs is None:  # Without its target, a session would take it.
        return "stale", "target-changed"
    as_target = _is_judged_as_target(state, assistant, session)
    if not (config.IDLE_ENABLED.of(state) and (as_target or (session and session.epoch))):
        return "cancelled", "disabled"
    had_work = assistant.active_at and assistant.active_at >= run.due_at
    is_overtaken = as_target and (had_work or _has_work(state, assistant))
    return ("stale", "other-work") if is_overtaken else None


def obsolete_once_free(run: Run) -> tuple[Status, str] | None:
    """Return what closes a check-in whose target is free again, if it was found in use.

    The silence that the check-in was for is over, and the next counts from this outcome.
    """
    was_in_use = run.trigger.source == "idle" and {"busy", "input-pending"} & {*run.wait_reasons}
    return ("stale", "person-returned") if was_in_use and not run.trigger.origin else None


def _judge(
    state: State, assistant: Assistant | None, silence: _Silence | None, now: datetime
) -> WaitReason | None:
    """Return the first reason why a quiet session or target is not idle, or None if it is."""
    if not config.IDLE_ENABLED.of(state):
        return WaitReason("disabled")
    if not (assistant and assistant.enabled):
        return WaitReason("assistant-disabled")
    if silence is None:
        return WaitReason("no-session")
    if silence.idle_runs is None:
        return WaitReason("no-turn-yet")
    if silence.wait_reason:
        return silence.wait_reason
    idle_at = silence.since + timedelta(seconds=config.IDLE_SECONDS.of(state, assistant))
    if idle_at > now:
        return WaitReason("too-soon", idle_at)
    most = config.MAX_PER_EPOCH.of(state, assistant)
    return WaitReason("epoch-spent") if most is not None and silence.idle_runs >= most else None


def _target_silence(state: State, assistant: Assistant, now: datetime) -> _Silence | None:
    """Return the silence of the assistant's target, unless it is to have no check-ins."""
    since = assistant.active_at
    if since is None or not config.IDLE_TARGETS.of(state, assistant):
        return None
    late = now - since - timedelta(seconds=config.IDLE_SECONDS.of(state, assistant))
    return _Silence(since, assistant.idle_runs) if late <= LATEST else None


def _session_silence(
    state: State, assistant: Assistant, session: SessionState, host: Presence, now: datetime
) -> _Silence:
    """Return a session's silence. If it is a target too, the later of its two epochs holds."""
    claims = (run.claim for run in state.runs_in_flight())
    is_busy = session.in_turn or any(claim and claim.session_id == session.id for claim in claims)
    since = max(session.active_at, host.active_at or session.active_at)
    counts = [session.idle_runs] if session.epoch else []
    if _is_judged_as_target(state, assistant, session):
        is_busy = is_busy or _has_work(state, assistant)
        if as_target := _target_silence(state, assistant, now):
            since = max(since, as_target.since)
            counts += [] if as_target.idle_runs is None else [as_target.idle_runs]
    wait_reason = WaitReason("busy") if is_busy else host.wait_reason
    return _Silence(since, min(counts, default=None), wait_reason)


def _is_judged_as_target(state: State, assistant: Assistant, session: SessionState | None) -> bool:
    """Return whether `policy.idleTargets` applies: to the session, or with None to the target."""
    is_target = assistant.target and (session is None or assistant.target.is_pane_of(session))
    return bool(is_target) and config.IDLE_TARGETS.of(state, assistant)


def _has_work(state: State, assistant: Assistant) -> bool:
    """Return whether the assistant has an open run that is neither a check-in nor a script."""
    runs = state.runs_of(assistant.id)
    return any(run.trigger.source != "idle" and not state.is_script(run) for run in runs)


def _trigger(change: Change, assistant_id: str, origin: Origin | None) -> None:
    change.record(
        Triggered,
        run_id=change.new_id("r"),
        assistant_id=assistant_id,
        source="idle",
        due_at=change.now,
        origin=origin,
    )


def _waiting_idle_runs(state: State, session_id: str) -> list[Run]:
    return [
        run
        for run in state.runs.values()
        if run.trigger.source == "idle"
        and run.phase == "waiting"
        and run.trigger.origin
        and run.trigger.origin.session_id == session_id
    ]
