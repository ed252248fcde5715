"""Chooses the waiting notes that go with a run's prompt, and gives them back for its retry."""

from collections.abc import Iterable

from pactive_core.errors import WrongState
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.records import has_erased_text
from pactive_core.model.runs.destination import may_receive
from pactive_core.model.state import State

NOTES_AT_ONCE = 200
CHARACTERS_AT_ONCE = 64 * 1024
_KEPT = ("note_id", "assistant_id", "room", "heard", "about", "text", "session_id", "project")


def notes_that_fit(state: State, run: Run, session_id: str | None) -> tuple[str, ...]:
    """Return the ids of the oldest notes that fit the prompt. The first always fits."""
    if state.script_of(run):
        return ()
    taken: list[str] = []
    size = 0
    waiting = state.notes.get(run.assistant_id, {})
    place = state.sessions.get(session_id or "") or state.definition_of(run).origin
    own = waiting.get(run.trigger.note_id or "")
    for note in ({own.note_id: own} | waiting if own else waiting).values():
        if not own and _has_its_own_run(state, note):
            continue
        is_other_session = note.session_id in state.sessions and note.session_id != session_id
        is_other_project = place and note.project not in (None, place.project)
        is_elsewhere = is_other_session or is_other_project or not _fits(note, run.trigger.room)
        if is_elsewhere or not may_receive(state, session_id, note.room):
            continue
        size += note.size
        if taken and (size > CHARACTERS_AT_ONCE or len(taken) == NOTES_AT_ONCE):
            break
        taken.append(note.note_id)
    return tuple(taken)


def _fits(note: NoteLeft, room: Room | None) -> bool:
    """Return whether a run of that room may have the note. Others read an owner's group."""
    if room and room.shared:
        return bool(note.room and note.room.thread == room.thread)
    return not outside(room) or note.room == room


def _has_its_own_run(state: State, note: NoteLeft) -> bool:
    """Return whether a run is about to bring the note, so that no other prompt should."""
    wake = state.runs.get(note.wake_id or "")
    return bool(wake and (wake.trigger.person_asked or state.assistants[wake.assistant_id].enabled))


def require_whole(state: State, retry: Run, notes: Iterable[NoteLeft]) -> None:
    """Refuse a retry whose prompt, commands, events or notes have had text erased."""
    task = state.task_of(retry)
    if has_erased_text(retry.trigger, task and task.spec, *notes):
        raise WrongState(
            f"text of {retry.trigger.retry_of} was erased, so it cannot be sent again",
            f"Edit {task.id}, then: pactive run {task.id}" if task else "Schedule or send it anew.",
        )


def requeue_notes(change: Change, notes: Iterable[NoteLeft], wake_id: str | None = None) -> None:
    """Put a run's notes back in the queue for its retry. A note's id keeps it from doubling."""
    for note in change.state.current_notes(notes):
        kept = {name: getattr(note, name) for name in _KEPT}
        change.record(NoteLeft, again=True, wake_id=wake_id if note.wake_id else None, **kept)
