"""Finds what a name or an id referred to, also after it has ended."""

from collections.abc import Sequence

from pactive_core.errors import NotFound
from pactive_core.ledger.history import History
from pactive_core.model.lookup import assistant_filter, find_assistant, find_task
from pactive_core.model.slices.assistants import AssistantRemoved
from pactive_core.model.slices.notes import NoteLeft
from pactive_core.model.slices.runs import Claimed, Released, RunEvent, Triggered
from pactive_core.model.slices.tasks import Scheduled
from pactive_core.model.state import State
from pactive_core.model.text import name_key


def assistant_id(state: State, history: History, ref: str | None) -> str | None:
    if ref is not None and not find_assistant(state, ref):
        key = name_key(ref)
        for event in history.mentioning(key):
            if isinstance(event, AssistantRemoved) and key in (event.name, event.assistant_id):
                return event.assistant_id
    return assistant_filter(state, ref)


def last_definition(history: History, ref: str) -> Scheduled | None:
    key = name_key(ref)
    for event in history.mentioning(key):
        if isinstance(event, Scheduled) and key in (event.task_id, event.task.name):
            return event
    return None


def task_id(state: State, history: History, ref: str, own_assistant: str | None) -> str:
    if task := find_task(state, ref, own_assistant):
        return task.id
    if ended := last_definition(history, ref):
        return ended.task_id
    raise NotFound(f"there has never been a task {ref!r}", "`pactive tasks` lists the live ones.")


def notes_of(history: History, steps: Sequence[RunEvent]) -> list[NoteLeft]:
    """Those that rode with a run's hand-over, in their order."""
    last = next((s for s in reversed(steps) if isinstance(s, Claimed | Released)), None)
    ids = last.notes if isinstance(last, Claimed) else ()
    events, found = history.mentioning("noteLeft"), dict[str, NoteLeft]()
    while len(found) < len(ids) and (event := next(events, None)):
        if isinstance(event, NoteLeft) and event.note_id in ids:
            found[event.note_id] = event
    return [found[note_id] for note_id in ids if note_id in found]


def run(history: History, ref: str) -> tuple[Triggered, list[RunEvent]]:
    if found := history.run(name_key(ref)):
        return found
    raise NotFound(f"there is no run {ref!r}", "`pactive runs` lists the latest.")
