"""Resolves names and ids. `find_x` may return None, and `x_named` raises instead.

What is out of the caller's reach is not found.
"""

import re

from pactive_core.errors import AmbiguousName, NotFound, UnknownAssistant, UnknownSource
from pactive_core.model.access.reach import EVERYTHING, Reach
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.provenance import SourcePolicy
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, did_you_mean, name_key

DEFAULT_ASSISTANT = "default"
LAST = "last"


def is_id_prefix(key: str, letter: str) -> bool:
    """Return whether the text is the start of an id with that letter, and not a whole one."""
    return re.fullmatch(f"{letter}-[0-9a-z]{{1,9}}", key) is not None


def may_be_short(key: str) -> bool:
    """Return whether the text has a short form for a task. `References` resolves those."""
    return key == LAST or "/" in key or is_id_prefix(key, "t")


def find_assistant(state: State, ref: str, reach: Reach = EVERYTHING) -> Assistant | None:
    key = name_key(ref)
    found = state.assistants.get(state.assistant_ids.get(key, key))
    return found if found and reach.knows(found.id) else None


def known_names(state: State, reach: Reach) -> list[str]:
    return [name for name, assistant_id in state.assistant_ids.items() if reach.knows(assistant_id)]


def assistant_named(state: State, ref: str, reach: Reach = EVERYTHING) -> Assistant:
    if assistant := find_assistant(state, ref, reach):
        return assistant
    add = f"If it is new, add it with: {command_line('assistant', 'add', ref, '--confirm')}"
    advice = did_you_mean(ref, known_names(state, reach)) or add
    # An id is of one that was removed, and cannot be added.
    raise UnknownAssistant(f"there is no assistant {ref!r}", None if "#" in ref else advice)


def assistant_filter(state: State, ref: str | None, reach: Reach = EVERYTHING) -> str | None:
    """Return the assistant id to filter by. `default` is valid even before it exists."""
    if ref == DEFAULT_ASSISTANT and ref not in state.assistant_ids:
        return f"{DEFAULT_ASSISTANT}#"
    return None if ref is None else assistant_named(state, ref, reach).id


def readable_filter(state: State, ref: str | None, reach: Reach) -> str | None:
    """Return the id as `assistant_filter` does, but refuse one that the caller may not read."""
    found = assistant_filter(state, ref, reach)
    reach.require_reads(found if found in state.assistants else None)
    return found


def source_named(state: State, ref: str, reach: Reach = EVERYTHING) -> SourcePolicy:
    key = name_key(ref)
    sources = [each for each in state.source_policies.values() if reach.reads(each.assistant_id)]
    for source in sources:
        if key in (source.id, source.name):
            return source
    raise UnknownSource(
        f"there is no source {ref!r}",
        did_you_mean(ref, (source.name for source in sources)) or "`pactive source ls` lists them.",
    )


def find_task(
    state: State, ref: str, own_assistant: str | None = None, reach: Reach = EVERYTHING
) -> Task | None:
    """Return a live task. The caller's own assistant wins a name that several assistants use.

    A name can be guessed, so it finds only a task that the caller may read.
    """
    key = name_key(ref)
    if task := state.tasks.get(key):
        return task if reach.knows(task.assistant_id) else None
    own = find_assistant(state, own_assistant, reach) if own_assistant else None
    if own and key in own.task_ids and reach.reads(own.id):
        return state.tasks[own.task_ids[key]]
    owners = [a for a in state.assistants.values() if key in a.task_ids and reach.reads(a.id)]
    if len(owners) > 1:
        ids = ", ".join(f"{owner.task_ids[key]} ({owner.name})" for owner in owners)
        raise AmbiguousName(f"several tasks are named {ref!r}", f"Give one of the ids: {ids}")
    return state.tasks[owners[0].task_ids[key]] if owners else None


def task_named(
    state: State, ref: str, own_assistant: str | None = None, reach: Reach = EVERYTHING
) -> Task:
    if task := find_task(state, ref, own_assistant, reach):
        return task
    raise NotFound(f"there is no live task {ref!r}", "`pactive tasks` lists them.")


def namesake(state: State, assistant_id: str, name: str | None) -> Task | None:
    """Return the live task that has this name among one assistant's tasks."""
    task_ids = state.assistants[assistant_id].task_ids
    return state.tasks.get(task_ids.get(name_key(name), "")) if name else None
