"""Which notes ride with a prompt, and how they read there."""

from collections.abc import Iterable, Iterator

from pactive_core.model.change import Change
from pactive_core.model.events.notes import NoteLeft
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.runs import Run
from pactive_core.model.runs.destination import may_hear
from pactive_core.model.state import State
from pactive_core.model.text.quoting import as_data, as_events

NOTES_AT_ONCE = 200
CHARACTERS_AT_ONCE = 64 * 1024
_KEPT = ("note_id", "assistant_id", "room", "heard", "about", "text", "session_id")


def to_ride_with(state: State, run: Run, session_id: str | None) -> tuple[str, ...]:
    """The oldest that fit, and at least one. The rest wait for the next prompt."""
    taken: list[str] = []
    room, size = outside(run.trigger.room), 0
    for note in state.notes.get(run.assistant_id, {}).values():
        is_anothers = note.session_id in state.sessions and note.session_id != session_id
        if (
            is_anothers
            or (room and note.room != room)
            or not may_hear(state, session_id, note.room)
        ):
            continue
        size += note.size
        if taken and (size > CHARACTERS_AT_ONCE or len(taken) == NOTES_AT_ONCE):
            break
        taken.append(note.note_id)
    return tuple(taken)


def leave_again(change: Change, rode: Iterable[NoteLeft]) -> None:
    """For a retry, what its run was told rides once more. Its id keeps it from doubling."""
    for note in change.state.notes_as_they_are_now(rode):
        change.record(NoteLeft, again=True, **{name: getattr(note, name) for name in _KEPT})


def in_prompt(notes: tuple[NoteLeft, ...]) -> Iterator[str]:
    for note in notes:
        if note.about:
            yield as_data(note.about, note.text) if note.text else f"[pactive] {note.about}."
    if events := [(note.room, note.heard) for note in notes if note.room and note.heard]:
        yield as_events("earlier events, which were noted and need no answer", events)
