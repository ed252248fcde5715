"""Adds, changes and removes assistants, and sets config."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from pactive_core.errors import DuplicateName
from pactive_core.model import config
from pactive_core.model.access.reach import reach_of
from pactive_core.model.change import Change
from pactive_core.model.events import assistants as events
from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.root import ConfigSet, ConfigUnset
from pactive_core.model.lookup import DEFAULT_ASSISTANT, assistant_named
from pactive_core.model.records import loaded
from pactive_core.model.text.limits import checked_name, checked_text, command_line, name_key


def add(
    change: Change,
    name: str,
    title: str | None = None,
    role: str | None = None,
    scope: str | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> Assistant:
    name = _free_name(change, name)
    traits = checked_traits(change, title, role, scope, metadata)
    new_id = f"{name}#{change.random_text(6)}"
    change.record(events.AssistantAdded, assistant_id=new_id, name=name, **traits)
    return change.state.assistants[new_id]


def assignee(change: Change, ref: str) -> Assistant:
    """Return the assistant that something is assigned to. `default` is made on first use."""
    if name_key(ref) == DEFAULT_ASSISTANT and DEFAULT_ASSISTANT not in change.state.assistant_ids:
        return add(change, DEFAULT_ASSISTANT)
    return assistant_named(change.state, ref, reach_of(change.state, change.actor))


def rename(change: Change, ref: str, name: str) -> Assistant:
    assistant = assistant_named(change.state, ref)
    if name_key(name) != assistant.name:
        name = _free_name(change, name)
        change.record(events.AssistantRenamed, assistant_id=assistant.id, name=name)
    return assistant


def describe(change: Change, ref: str, given: Mapping[str, Any]) -> Assistant:
    """Set those of an assistant's title, role, scope and metadata that are given."""
    assistant = assignee(change, ref)
    traits = checked_traits(change, **traits_of(assistant) | dict(given))
    if traits != {what: getattr(assistant, what) for what in traits}:
        change.record(events.AssistantDescribed, assistant_id=assistant.id, **traits)
    return assistant


def traits_of(assistant: Assistant) -> dict[str, Any]:
    """Return what describes an assistant, as a caller would give it."""
    texts = {"title": assistant.title, "role": assistant.role, "scope": assistant.scope}
    return texts | {"metadata": loaded(assistant.metadata)}


def checked_traits(
    change: Change,
    title: str | None,
    role: str | None,
    scope: str | None,
    metadata: Mapping[str, Any] | None,
) -> dict[str, str | None]:
    """Check what describes an assistant, and return it as it is stored."""
    from pactive_core.model.metadata import stored  # Few changes describe an assistant.

    given = {"title": title, "role": role, "scope": scope}
    checked = {what: checked_text(text, what) if text else None for what, text in given.items()}
    masked = {what: change.masked(text) for what in ("title", "role") if (text := given[what])}
    return checked | masked | {"metadata": stored(metadata, change.masked)}


def switch(change: Change, ref: str, enabled: bool) -> Assistant:
    assistant = assignee(change, ref)
    if assistant.enabled != enabled:
        change.record(events.AssistantSwitched, assistant_id=assistant.id, enabled=enabled)
    return assistant


def bind(change: Change, ref: str, target: Binding | None) -> Assistant:
    """Give an assistant a target on this machine, or none."""
    assistant = assignee(change, ref)
    target = target and replace(target, machine_id=change.state.machines.here)
    if assistant.target != target:
        change.record(events.AssistantBound, assistant_id=assistant.id, target=target)
    return assistant


def remove(change: Change, ref: str) -> Assistant:
    """Remove an assistant, cancel its waiting runs and close its sessions."""
    from pactive_core.model.runs.outcome import close_waiting  # `schedule` needs no runs.

    assistant = assistant_named(change.state, ref)
    for run in change.state.runs_of(assistant.id):
        if run.phase == "waiting":
            close_waiting(change, run, "cancelled", "assistant-removed")
    change.close_sessions(change.state.sessions_of(assistant.id), "assistant-removed")
    change.record(events.AssistantRemoved, assistant_id=assistant.id, name=assistant.name)
    return assistant


def set_config(change: Change, name: str, value: object, ref: str | None) -> None:
    key = config.key_named(name, per_assistant=ref is not None)
    parsed = key.parse(change.masked(value) if isinstance(value, str) else value)
    assistant_id = None if ref is None else assignee(change, ref).id
    if (key.name, parsed) not in change.state.config_of(assistant_id).items():
        change.record(ConfigSet, key=key.name, value=parsed, assistant_id=assistant_id)


def fill_config(change: Change, assistant: Assistant, values: Mapping[Any, object]) -> None:
    """Set those of these keys for which the assistant has no value of its own."""
    for name, value in values.items():
        key = config.key_named(str(name), per_assistant=True)
        if key.name in assistant.config:
            key.parse(value)
        else:
            set_config(change, key.name, value, assistant.id)


def unset_config(change: Change, name: str, ref: str | None) -> None:
    key = config.key_named(name, per_assistant=ref is not None)
    assistant_id = None if ref is None else assignee(change, ref).id
    if key.name in change.state.config_of(assistant_id):
        change.record(ConfigUnset, key=key.name, assistant_id=assistant_id)


def _free_name(change: Change, text: str) -> str:
    name = checked_name(text)
    change.mask.refuse_secret(name, "name")
    if name in change.state.assistant_ids:
        raise DuplicateName(
            f"there is already an assistant {name!r}",
            f"Choose another name, or see it with: {command_line('assistant', 'show', name)}",
        )
    return name
