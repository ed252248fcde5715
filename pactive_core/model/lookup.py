"""Finds what a name or an id refers to."""

from pactive_core.errors import AmbiguousName, NotFound, UnknownAssistant, UnknownSource
from pactive_core.model.slices.assistants import Assistant
from pactive_core.model.slices.inbox import Source
from pactive_core.model.slices.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.text import command_line, did_you_mean, name_key

DEFAULT_ASSISTANT = "default"


def find_assistant(state: State, ref: str) -> Assistant | None:
    key = name_key(ref)
    return state.assistants.get(state.assistant_ids.get(key, key))


def assistant_named(state: State, ref: str) -> Assistant:
    if assistant := find_assistant(state, ref):
        return assistant
    raise UnknownAssistant(
        f"there is no assistant {ref!r}",
        did_you_mean(ref, state.assistant_ids)
        or f"Add it with: {command_line('assistant', 'add', ref, '--confirm')}",
    )


def assistant_filter(state: State, ref: str | None) -> str | None:
    """The id to filter by. `default` is always a valid name, also before it has anything."""
    if ref == DEFAULT_ASSISTANT and ref not in state.assistant_ids:
        return f"{DEFAULT_ASSISTANT}#"
    return None if ref is None else assistant_named(state, ref).id


def source_named(state: State, ref: str) -> Source:
    key = name_key(ref)
    for source in state.sources.values():
        if key in (source.id, source.name):
            return source
    raise UnknownSource(
        f"there is no source {ref!r}",
        did_you_mean(ref, (source.name for source in state.sources.values()))
        or "`pactive source ls` lists them.",
    )


def find_task(state: State, ref: str, own_assistant: str | None = None) -> Task | None:
    """A live task. An agent's own assistant settles a name that several assistants use."""
    key = name_key(ref)
    if task := state.tasks.get(key):
        return task
    own = find_assistant(state, own_assistant) if own_assistant else None
    if own and key in own.task_ids:
        return state.tasks[own.task_ids[key]]
    owners = [each for each in state.assistants.values() if key in each.task_ids]
    if len(owners) > 1:
        ids = ", ".join(f"{owner.task_ids[key]} ({owner.name})" for owner in owners)
        raise AmbiguousName(f"several tasks are named {ref!r}", f"Give one of the ids: {ids}")
    return state.tasks[owners[0].task_ids[key]] if owners else None


def task_named(state: State, ref: str, own_assistant: str | None = None) -> Task:
    if task := find_task(state, ref, own_assistant):
        return task
    raise NotFound(f"there is no live task {ref!r}", "`pactive tasks` lists them.")
