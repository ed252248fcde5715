"""What an assistant keeps from run to run. The state holds only the latest of each."""

from collections.abc import Callable
from operator import attrgetter

from msgspec import Struct

from pactive_core.model.events.assistants import AssistantEvent
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.tasks import Task
from pactive_core.model.state import State

OWNER = "owner"
"""The scope of what the owner's own turns are told. Each other one is also a thread."""
FOLDER = "folder:"
"""What the thread of a project begins with. Its path follows."""
WHOLE = "assistant"
"""The thread of an assistant as a whole."""
FOCUS = "focus"


class Memory(Struct, array_like=True):
    scopes: dict[str, dict[str, "MemoryNoted"]] = {}
    """By scope, then by slug, the newest last."""
    summaries: dict[str, "SummarySet | FocusSet"] = {}
    """By thread."""
    ended: dict[str, "SummarySet | FocusSet"] = {}
    """By task id, oldest first: the summaries of the tasks that may yet be revived."""


memories_of: Callable[[State], dict[str, Memory]] = attrgetter("memories")
"""Return the feature's part of the state: each memory, by assistant id."""


def memory_of(state: State, assistant_id: str) -> Memory:
    """Return the assistant's memory, or an empty one that is not stored."""
    return memories_of(state).get(assistant_id) or Memory()


def _stored_memory(state: State, assistant_id: str) -> Memory:
    return memories_of(state).setdefault(state.assistants[assistant_id].id, Memory())


class MemoryEvent(AssistantEvent, frozen=True, kw_only=True):
    """An entry in an assistant's notes."""

    scope: str = OWNER

    @staticmethod
    def key(assistant_id: str, scope: str | None = None) -> str:
        return f"memory {assistant_id} {scope or ''}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return self.key(self.assistant_id), self.key(self.assistant_id, self.scope)


class MemoryNoted(MemoryEvent, frozen=True, kw_only=True):
    """A note was saved. It replaces the note with its slug, and those that it `supersedes`."""

    slug: str
    text: str
    tags: tuple[str, ...] = ()
    source: str | None = None
    confidence: float | None = None
    rev: int = 1
    supersedes: tuple[str, ...] = ()

    def apply(self, state: State) -> None:
        notes = _stored_memory(state, self.assistant_id).scopes.setdefault(self.scope, {})
        for slug in (self.slug, *self.supersedes):
            notes.pop(slug, None)
        notes[self.slug] = self


class MemoryForgotten(MemoryEvent, frozen=True, kw_only=True):
    slug: str

    def apply(self, state: State) -> None:
        del _stored_memory(state, self.assistant_id).scopes[self.scope][self.slug]


class NothingToSave(MemoryEvent, frozen=True, kw_only=True):
    """A turn had nothing worth keeping, which tells it from one that never looked."""

    text: str = ""


class SummarySet(AssistantEvent, frozen=True, kw_only=True):
    thread: str
    text: str
    title: str | None = None
    rev: int
    covers: int
    """The `seq` up to which it tells of its thread."""

    @staticmethod
    def key(assistant_id: str, thread: str) -> str:
        return f"summary {assistant_id} {thread}"

    @property
    def history_keys(self) -> tuple[str, ...]:
        return (self.key(self.assistant_id, self.thread),)

    def apply(self, state: State) -> None:
        _stored_memory(state, self.assistant_id).summaries[self.thread] = self


class FocusSet(SummarySet, frozen=True, kw_only=True):
    """The paragraph that deciders read, which is kept as a summary is. An empty one clears it."""


def focus_thread(room: Room | None) -> str:
    """Return the thread under which a room's own focus is kept, or the assistant's."""
    return f"{FOCUS} {room.thread}" if room else FOCUS


def focus_for(state: State, assistant_id: str, room: Room) -> str:
    """Return the focus by which a room's events are judged: its own, else the assistant's."""
    found = map(memory_of(state, assistant_id).summaries.get, (focus_thread(room), FOCUS))
    return next((each.text for each in found if each and each.text), "")


def is_under(thread: str, prefix: str) -> bool:
    """Return whether the thread starts so, or is the focus of one that does."""
    return thread.removeprefix(f"{FOCUS} ").startswith(prefix)


def forget_threads(state: State, prefix: str) -> None:
    """Drop the notes, summary and focus of each thread that starts so, in every memory."""
    for memory in memories_of(state).values():
        for kept in memory.scopes, memory.summaries:
            for thread in [thread for thread in kept if is_under(thread, prefix)]:
                del kept[thread]


def on_task_dropped(state: State, task: Task) -> None:
    memory = memories_of(state).get(task.assistant_id)
    summary = memory and memory.summaries.pop(f"task:{task.id}", None)
    if memory and summary and task.id in state.ended:
        memory.ended[task.id] = summary
        while (oldest := next(iter(memory.ended))) not in state.ended:
            del memory.ended[oldest]


def on_task_revived(state: State, task: Task) -> None:
    memory = memory_of(state, task.assistant_id)
    if summary := memory.ended.pop(task.id, None):
        memory.summaries[summary.thread] = summary


def on_assistant_removed(state: State, assistant_id: str) -> None:
    memories_of(state).pop(assistant_id, None)
    forget_threads(state, f"peer:{assistant_id}")


EVENTS = MemoryNoted | MemoryForgotten | NothingToSave | SummarySet | FocusSet
