"""Finds what a name or an id referred to, also after it has ended."""

from collections.abc import Sequence

from pactive_core.errors import NotFound
from pactive_core.ledger.history import History
from pactive_core.model.access.reach import EVERYTHING, Reach
from pactive_core.model.events.assistants import AssistantRemoved, NoteLeft
from pactive_core.model.events.runs import Claimed, Released, RunEvent, Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.lookup import find_assistant, find_task, readable_filter
from pactive_core.model.state import State
from pactive_core.model.text.limits import name_key


def assistant_id(
    state: State, history: History, ref: str | None, reach: Reach = EVERYTHING
) -> str | None:
    """Return the id of the assistant that `ref` names, or named until it was removed."""
    if ref is not None and reach.level == "all" and not find_assistant(state, ref):
        key = name_key(ref)
        for event in history.of_kind(AssistantRemoved, key):
            if key in (event.name, event.assistant_id):
                return event.assistant_id
    return readable_filter(state, ref, reach)


def last_definition(history: History, ref: str, reach: Reach = EVERYTHING) -> Scheduled | None:
    """Return the newest definition of the task with that name or id."""
    key = name_key(ref)
    for event in history.of_kind(Scheduled, key):
        if key in (event.task_id, event.task.name) and reach.reads(event.assistant_id):
            return event
    return None


def task_id(
    state: State, history: History, ref: str, own_assistant: str | None, reach: Reach
) -> str:
    """Return the id of the live task that `ref` names, else of the last that it named."""
    if task := find_task(state, ref, own_assistant, reach):
        reach.require_reads(task.assistant_id)
        return task.id
    if ended := last_definition(history, ref, reach):
        return ended.task_id
    raise NotFound(f"there has never been a task {ref!r}", "`pactive tasks` lists the live ones.")


def notes_of(history: History, steps: Sequence[RunEvent]) -> list[NoteLeft]:
    """Return the notes that were sent with a run's prompt, in their order."""
    last = next((s for s in reversed(steps) if isinstance(s, Claimed | Released)), None)
    ids = last.notes if isinstance(last, Claimed) else ()
    notes, found = history.of_kind(NoteLeft, "noteLeft"), dict[str, NoteLeft]()
    while len(found) < len(ids) and (note := next(notes, None)):
        if note.note_id in ids:
            found[note.note_id] = note
    return [found[note_id] for note_id in ids if note_id in found]


def run(history: History, ref: str, reach: Reach = EVERYTHING) -> tuple[Triggered, list[RunEvent]]:
    """Return a run's trigger and steps, if the caller may read them."""
    if (found := history.run(name_key(ref))) and reach.knows(found[0].assistant_id):
        if not reach.reads_run(found[0]):
            raise reach.refusal()
        return found
    raise NotFound(f"there is no run {ref!r}", "`pactive runs` lists the latest.")
