"""Explains why check-ins that a person has turned on can never come."""

from collections.abc import Iterator
from datetime import datetime

from pactive_core.model import config
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.explain.views import Finding
from pactive_core.model.explain.why import in_words
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.runs.guards import GUARDS, GuardInput, first_wait_reason
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.durations import DAY

_RECENT = 14 * DAY


def idle_findings(state: State, now: datetime) -> Iterator[Finding]:
    """Yield a finding if idle is on and no assistant can get a check-in, or if it is half on."""
    everyone = state.assistants.values()
    if not config.IDLE_ENABLED.of(state):
        if any(config.IDLE_TARGETS.of(state, each) for each in everyone):
            detail = f"{config.IDLE_TARGETS.name} does nothing while idle.enabled is off"
            yield Finding("note", "idle-off", detail, _turn_on(config.IDLE_ENABLED))
        return
    enabled = [each for each in everyone if each.enabled]
    in_use = [each for each in enabled if each.target or _uses_sessions(state, each, now)]
    obstacles = [_obstacle(state, each, now) for each in in_use or enabled]
    if all(obstacles):
        why, action = next(filter(None, obstacles), None) or _nobody_enabled(state)
        detail = f"idle is on, but no check-in can come: {why}"
        yield Finding("warn", "idle-never", detail, action)


def _uses_sessions(state: State, assistant: Assistant, now: datetime) -> bool:
    is_recent = assistant.session_at and now - assistant.session_at < _RECENT
    return bool(is_recent or state.sessions_of(assistant.id))


def _nobody_enabled(state: State) -> tuple[str, str]:
    likeliest = max(state.assistants.values(), key=lambda each: bool(each.session_at), default=None)
    name = likeliest.name if likeliest else DEFAULT_ASSISTANT
    return "no assistant is enabled", command_line("assistant", "enable", name, "--confirm")


def _obstacle(state: State, assistant: Assistant, now: datetime) -> tuple[str, str | None] | None:
    """Return what keeps all check-ins from an enabled assistant, and the command that lifts it."""
    if (key := config.MAX_PER_EPOCH).of(state, assistant) == 0:
        unset = command_line("config", "unset", key.name, *_scope(key, assistant), "--confirm")
        return f"{key.name} is 0 for {assistant.name}", unset
    target, switch = assistant.target, config.IDLE_TARGETS
    has_only_target = target and not (target.pane or _uses_sessions(state, assistant, now))
    if has_only_target and not switch.of(state, assistant):
        why = f"{assistant.name} has a target and no recent session, and {switch.name} is off"
        return why, _turn_on(switch, *_scope(switch, assistant))
    given = GuardInput(state, assistant, now)
    waits = (first_wait_reason(given, [guard]) for guard in GUARDS if guard.key)
    endless = next((wait for wait in waits if wait and not wait.retry_at), None)
    return in_words(state, endless, assistant, None) if endless else None


def _scope(key: config.Key[object], assistant: Assistant) -> tuple[str, ...]:
    """Return the flag that a command needs to change the value that the assistant has now."""
    return ("--assistant", assistant.name) if key.name in assistant.config else ()


def _turn_on(key: config.Key[bool], *scope: str) -> str:
    return command_line("config", "set", key.name, "true", *scope, "--confirm")
