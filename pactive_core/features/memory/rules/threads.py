"""Parses and formats threads and scopes, which say what a summary or a memory note is about."""

from collections.abc import Callable

from pactive_core.errors import InvalidValue
from pactive_core.features.memory.events import FOCUS, FOLDER, OWNER, WHOLE
from pactive_core.model.access import permissions, projects
from pactive_core.model.access.reach import Reach, reach_of
from pactive_core.model.events.base import Actor
from pactive_core.model.events.provenance import Room, peer_thread
from pactive_core.model.events.runs import Triggered
from pactive_core.model.lookup import assistant_named, find_assistant, source_named, task_named
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_label, checked_text, checked_thread_name

THIS = "this"
"""Stands for the thread of the caller's turn."""
_OTHERS = "folder:/PATH, peer:ASSISTANT[/NAME], person:NAME or room:SOURCE/ROOM"
_A_ROOM = "A room is SOURCE/ROOM."
_LONGEST_PATH = 4096


def thread_of(trigger: Triggered) -> str | None:
    """Return the thread of a run's room, sender or task."""
    if trigger.room:
        return trigger.room.thread
    if trigger.sender:
        return peer_thread(trigger.sender.assistant_id, trigger.sender.thread)
    return f"task:{trigger.task_id}" if trigger.task_id else None


def is_in_sight(state: State, actor: Actor | None, scope: str) -> bool:
    """Return whether a caller that names no scope sees it. Another project's it does not."""
    project = projects.project_of(state, actor)
    return project is None or not scope.startswith(FOLDER) or scope == FOLDER + project


def scope_named(state: State, actor: Actor | None, text: str | None) -> str:
    forms = f"A scope is {OWNER}, {_OTHERS}."
    if (scope := named(state, actor, text, OWNER, forms)).startswith("task:"):
        raise InvalidValue("a task has a summary, but no notes of its own", forms)
    return scope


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
        return named(state, actor, text, WHOLE, f"A thread is {WHOLE}, task:TASK, {_OTHERS}.")
    permissions.require_unconfined(actor, "use another thread than its room's")
    task = task_named(state, task_ref(state, ref), assistant_id, reach_of(state, actor))
    require_task_of(state, task.id, task.assistant_id, assistant_id)
    return f"task:{task.id}"


def require_task_of(state: State, task_id: str, whose: str, assistant_id: str) -> None:
    if whose != assistant_id:
        owner = state.name_of(whose)
        raise InvalidValue(f"{task_id} is a task of {owner}", f"Give --assistant {owner}.")


def shown(state: State, thread: str) -> str:
    """Return the thread with names for ids, so that it can be typed again."""
    if thread.startswith(f"{FOCUS} "):
        return f"{FOCUS} of {shown(state, thread.partition(' ')[2])}"
    if room := room_of(thread):
        return f"room:{state.source_name(room)}/{room.name}"
    if peer := peer_of(thread):
        return f"peer:{state.name_of(peer)}{thread.removeprefix(f'peer:{peer}')}"
    return thread


def room_of(thread: str) -> Room | None:
    return Room(*_id_and_rest(thread)) if thread.startswith("room:") else None


def peer_of(thread: str) -> str | None:
    """Return the id of the assistant at a thread's other end."""
    return _id_and_rest(thread)[0] if thread.startswith("peer:") else None


def _id_and_rest(thread: str) -> tuple[str, str]:
    """Split at the slash after the id. The name with which an id begins may have slashes too."""
    ref = thread.partition(":")[2]
    end = ref.find("/", max(ref.find("#"), 0))
    return (ref, "") if end < 0 else (ref[:end], ref[end + 1 :])


def room_named(state: State, actor: Actor | None, text: str | None) -> Room | None:
    """Return the room that `SOURCE/ROOM` or `this` names. A confined turn has only its own."""
    if text is None:
        return permissions.confined_to(actor)
    is_whole = text == THIS or text.startswith("room:")
    if "/" in text or is_whole:
        thread = named(state, actor, text if is_whole else f"room:{text}", "", _A_ROOM)
        if room := room_of(thread):
            return room
    raise InvalidValue(f"cannot use {text!r}", _A_ROOM)


def named(state: State, actor: Actor | None, text: str | None, default: str, forms: str) -> str:
    """Return the thread or scope, other than a task's, that the text names. `forms` is advice."""
    if room := permissions.confined_to(actor):
        if text not in (None, "room", THIS, shown(state, room.thread)):
            permissions.require_unconfined(actor, "use another thread or scope than its room's")
        return room.thread
    if text is None:
        project = projects.project_of(state, actor)
        return FOLDER + project if project else default
    if text == THIS:
        return _thread_of_turn(state, actor, forms)
    kind, _, ref = text.partition(":")
    kind = kind.strip().lower()
    if kind == "folder" and ref.startswith("/"):
        return FOLDER + _checked_path(ref)
    if (kind, ref) == (default, ""):
        return default
    if kind == "peer" and ref:
        return _peer_named(state, reach_of(state, actor), ref)
    if kind == "person" and ref:
        return f"person:{checked_thread_name(ref)}"
    if kind == "room" and "/" in ref:
        source, _, name = ref.partition("/")
        found = source_named(state, source, reach_of(state, actor))
        return Room(found.id, checked_label(name, "room")).thread
    raise InvalidValue(f"cannot use {text!r}", forms)


def _peer_named(state: State, reach: Reach, ref: str) -> str:
    peer, slash, name = ref.rpartition("/")
    if not slash or find_assistant(state, ref, reach):  # An assistant's name may have a slash.
        return f"peer:{assistant_named(state, ref, reach).id}"
    return f"peer:{assistant_named(state, peer, reach).id}/{checked_thread_name(name)}"


def _thread_of_turn(state: State, actor: Actor | None, forms: str) -> str:
    run = state.runs.get(actor.run_id or "") if actor else None
    if thread := run and thread_of(run.trigger):
        return thread
    raise InvalidValue(f"{THIS!r} works only in the turn of a room, a peer or a task", forms)


def _checked_path(text: str) -> str:
    path = checked_text(text, "folder", _LONGEST_PATH).rstrip("/")
    if not path.isprintable() or {"", ".", ".."}.intersection(path.split("/")[1:]):
        raise InvalidValue(f"{text!r:.80} is not a folder's plain path")
    return path or "/"
