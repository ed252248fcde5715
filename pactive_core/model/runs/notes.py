"""Chooses the waiting notes that go with a prompt, and formats them."""

from collections.abc import Iterable, Iterator

from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.runs import Run
from pactive_core.model.runs.destination import may_receive
from pactive_core.model.state import State
from pactive_core.model.text.quoting import as_data, as_events

NOTES_AT_ONCE = 200
CHARACTERS_AT_ONCE = 64 * 1024
_KEPT = ("note_id", "assistant_id", "room", "heard", "about", "text", "session_id")


def for_prompt(state: State, run: Run, session_id: str | None) -> tuple[str, ...]:
    """Return the ids of the oldest notes that fit the prompt. The first always fits."""
    taken: list[str] = []
    room, size = outside(run.trigger.room), 0
    for note in state.notes.get(run.assistant_id, {}).values():
        is_other_session = note.session_id in state.sessions and note.session_id != session_id
        is_other_room = room and note.room != room
        if is_other_session or is_other_room or not may_receive(state, session_id, note.room):
            continue
        size += note.size
        if taken and (size > CHARACTERS_AT_ONCE or len(taken) == NOTES_AT_ONCE):
            break
        taken.append(note.note_id)
    return tuple(taken)


def requeue(change: Change, notes: Iterable[NoteLeft]) -> None:
    """Put a run's notes back in the queue for its retry. A note's id keeps it from doubling."""
    for note in change.state.current_notes(notes):
        change.record(NoteLeft, again=True, **{name: getattr(note, name) for name in _KEPT})


def in_prompt(notes: tuple[NoteLeft, ...]) -> Iterator[str]:
    """Yield the paragraphs that quote these notes in a prompt."""
    for note in notes:
        if note.about:
            yield as_data(note.about, note.text) if note.text else f"[pactive] {note.about}."
    if events := [(note.room, note.heard) for note in notes if note.room and note.heard]:
        yield as_events("earlier events, which were noted and need no answer", events)
