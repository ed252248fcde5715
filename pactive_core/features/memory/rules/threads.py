"""Parses and formats threads and scopes, which say what a summary or a memory note is about."""

from collections.abc import Callable

from pactive_core.errors import InvalidValue
from pactive_core.features.memory.events import FOLDER, OWNER, WHOLE
from pactive_core.model.access import permissions, projects
from pactive_core.model.access.reach import reach_of
from pactive_core.model.events.base import Actor
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import Triggered
from pactive_core.model.lookup import assistant_named, source_named, task_named
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_label, checked_text

_OTHERS = "folder:/PATH, peer:ASSISTANT or room:SOURCE/ROOM"
_LONGEST_PATH = 4096


def thread_of(trigger: Triggered) -> str | None:
    """Return the thread of a run's room, sender or task."""
    if trigger.room:
        return trigger.room.thread
    if trigger.sender and trigger.sender.assistant_id:
        return f"peer:{trigger.sender.assistant_id}"
    return f"task:{trigger.task_id}" if trigger.task_id else None


def is_in_sight(state: State, actor: Actor | None, scope: str) -> bool:
    """Return whether a caller that names no scope sees it. Another project's it does not."""
    project = projects.project_of(state, actor)
    return project is None or not scope.startswith(FOLDER) or scope == FOLDER + project


def scope_named(state: State, actor: Actor | None, text: str | None) -> str:
    return _named(state, actor, text, OWNER, f"A scope is {OWNER}, {_OTHERS}.")


def thread_named(
    state: State,
    actor: Actor | None,
    text: str | None,
    assistant_id: str,
    task_ref: Callable[[State, str], str],
) -> str:
    """Return the thread that the text names. `task_ref` resolves a task's short forms."""
    kind, _, ref = (text or "").partition(":")
    if kind.strip().lower() != "task" or not ref:
        return _named(state, actor, text, WHOLE, f"A thread is {WHOLE}, task:TASK, {_OTHERS}.")
    permissions.require_unconfined(actor, "use another thread than its room's")
    task = task_named(state, task_ref(state, ref), assistant_id, reach_of(state, actor))
    if task.assistant_id != assistant_id:
        owner = state.name_of(task.assistant_id)
        raise InvalidValue(f"{task.id} is a task of {owner}", f"Give --assistant {owner}.")
    return f"task:{task.id}"


def shown(state: State, thread: str) -> str:
    """Return the thread with names for ids, so that it can be typed again."""
    kind, _, ref = thread.partition(":")
    if kind == "room":
        source_id, _, room = ref.partition("/")
        return f"room:{state.source_name(Room(source_id, room))}/{room}"
    return f"peer:{state.name_of(ref)}" if kind == "peer" else thread


def _named(state: State, actor: Actor | None, text: str | None, default: str, forms: str) -> str:
    if room := permissions.confined_to(actor):
        if text not in (None, "room", shown(state, room.thread)):
            permissions.require_unconfined(actor, "use another thread or scope than its room's")
        return room.thread
    if text is None:
        project = projects.project_of(state, actor)
        return FOLDER + project if project else default
    kind, _, ref = text.partition(":")
    kind = kind.strip().lower()
    if kind == "folder" and ref.startswith("/"):
        return FOLDER + _checked_path(ref)
    if (kind, ref) == (default, ""):
        return default
    if kind == "peer" and ref:
        return f"peer:{assistant_named(state, ref, reach_of(state, actor)).id}"
    if kind == "room" and "/" in ref:
        source, _, name = ref.partition("/")
        found = source_named(state, source, reach_of(state, actor))
        return Room(found.id, checked_label(name, "room")).thread
    raise InvalidValue(f"cannot use {text!r}", forms)


def _checked_path(text: str) -> str:
    path = checked_text(text, "folder", _LONGEST_PATH).rstrip("/")
    if not path.isprintable() or {"", ".", ".."}.intersection(path.split("/")[1:]):
        raise InvalidValue(f"{text!r:.80} is not a folder's plain path")
    return path or "/"
