"""Writes the prompt that an agent is sent, with the waiting notes that go with it."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import json

from pactive_core.errors import WrongState
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Room, Sender, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Checks, Task
from pactive_core.model.records import ERASED
from pactive_core.model.runs.destination import may_receive
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.text.answers import NO_REPLY
from pactive_core.model.text.limits import counted, visible
from pactive_core.model.text.quoting import as_data, as_events, as_word, framed, quoted
from pactive_core.model.time.durations import spoken
from pactive_core.model.worktrees.folders import worktree_in_words

NOTES_AT_ONCE = 200
CHARACTERS_AT_ONCE = 64 * 1024
_KEPT = ("note_id", "assistant_id", "room", "heard", "about", "text", "session_id")
_CONTINUE = (
    "[pactive] This is pactive, the scheduler, and not a person typing. The model's service cut"
    " off your turn for the run {run}, and is back. Continue where you stopped, and do not repeat"
    " what is done. Then give your answer{or_silence}."
)
_CHANGE = "a diff of what the task watches, since its last successful run"
_IN_FULL = "\n(This is only its start. All of it: pactive runs show {run})"


def compose(change: Change, run: Run) -> str:
    """Return a run's prompt: the header, the role, what features add, notes, and the run's text."""
    if run.begun:
        silence = "" if run.must_answer else f", or exactly {NO_REPLY} if there is nothing to say"
        return _CONTINUE.format(run=run.id, or_silence=silence)
    if run.is_script:
        return run.trigger.follows.answer
    state, role = change.state, change.state.assistants[run.assistant_id].role
    why, text = _occasion(state, run, change.now)
    silence = f"If there is nothing to say, answer exactly {NO_REPLY}."
    header = f"[pactive] This is pactive, the scheduler, and not a person typing. {why} "
    header += "An answer is required." if run.must_answer else silence
    added = (part for hook in change.hooks.prompt_parts for part in hook(state, run))
    parts = (
        header,
        role,
        worktree_in_words(state, run),
        *added,
        *_quoted_notes(run.notes),
        text,
        *_quoted_inputs(state, run),
    )
    return "\n\n".join(filter(None, parts))


def _quoted_inputs(state: State, run: Run) -> Iterator[str]:
    """Yield the answer that the run follows, and what its task's commands found."""
    if follows := run.trigger.follows:
        rest = _IN_FULL.format(run=follows.run_id) if follows.file else ""
        yield as_data(f"the answer of the run {follows.run_id}", follows.answer) + rest
    if run.check_output.strip():
        yield as_data("what the task's check printed", run.check_output)
    if (state.checks_of(run) or Checks()).on_change:
        yield as_data(_CHANGE, run.difference)


def _occasion(state: State, run: Run, now: datetime) -> tuple[str, str]:
    """Return why pactive speaks, and the run's own text."""
    trigger, task = run.trigger, state.task_of(run)
    if trigger.source == "idle":
        assistant = state.assistants[run.assistant_id]
        return "This session has been idle.", config.IDLE_PROMPT.of(state, assistant)
    if trigger.sender:
        why, text = _message(state, run, trigger.sender)
    elif trigger.room and trigger.heard:
        why, text = _events(run, trigger.room)
    else:
        why, text = _why_due(run, task), state.definition_of(run).prompt or run.file_prompt
        if outside(trigger.room):
            why += " That was in a turn that outside text woke."
            text = framed("the task's prompt. It is not the owner's word, or pactive's", text)
    if state.posts_answer(trigger.room, trigger.sender):
        room = "that room" if trigger.heard else "the room that asked for it"
        why += f" Your answer is posted in {room}."
    if now - run.due_at > LATE:
        why += f" It is {spoken((now - run.due_at).total_seconds())} late."
    if run.missed:
        why += f" This run also stands for {counted(run.missed, 'missed occurrence')}."
    return why, text


def _why_due(run: Run, task: Task | None) -> str:
    named = f" {quoted(task.spec.name)}" if task and task.spec.name else ""
    if run.trigger.attempt:
        return f"Task {run.task_id}{named} failed, and this is retry {run.trigger.attempt}."
    if run.trigger.retry_of:
        return f"A person asked to run task {run.task_id}{named} again."
    if follows := run.trigger.follows:
        return f"Task {run.task_id}{named} is due, since the run {follows.run_id} went well."
    author = "an agent" if task and task.spec.by_agent else "a person"
    return f"Task {run.task_id}{named} is due: {author} scheduled it."


def _message(state: State, run: Run, sender: Sender) -> tuple[str, str]:
    name = sender.assistant_id and as_word(state.name_of(sender.assistant_id))
    text = run.trigger.prompt or ""
    back = " Your answer goes back to it." if name else ""
    if not sender.by_agent:
        for_whom = f" for the assistant {name}" if name else ""
        return f"A person sent you the message {run.id}{for_whom}.{back}", text
    context = f", from {visible(sender.context)}" if sender.context else ""
    why = f"The assistant {name} sent you the message {run.id}{context}.{back}"
    return why, framed("that message. It is an agent's word, not the owner's or pactive's", text)


def _events(run: Run, room: Room) -> tuple[str, str]:
    source = as_word(room.source)
    if room.owner:
        why = f"The owner wrote to you in the room {quoted(room.name)} of the source {source}."
        return why, "\n\n".join(heard.text for heard in run.heard)
    why = f"{counted(len(run.heard), 'event')} came from a room of the source {source}."
    events = ((room, heard) for heard in run.heard)
    return why, as_events("what came from outside, and not from the owner", events)


def notes_that_fit(state: State, run: Run, session_id: str | None) -> tuple[str, ...]:
    """Return the ids of the oldest notes that fit the prompt. The first always fits."""
    if state.script_of(run):
        return ()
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


def require_whole(state: State, retry: Run, notes: Iterable[NoteLeft]) -> None:
    """Refuse a retry whose prompt, commands, events or notes have had text erased."""
    task = state.task_of(retry)
    if ERASED.encode() in json.encode([retry.trigger, task and task.spec, *notes]):
        raise WrongState(
            f"text of {retry.trigger.retry_of} was erased, so it cannot be sent again",
            f"Edit {task.id}, then: pactive run {task.id}" if task else "Schedule or send it anew.",
        )


def requeue_notes(change: Change, notes: Iterable[NoteLeft]) -> None:
    """Put a run's notes back in the queue for its retry. A note's id keeps it from doubling."""
    for note in change.state.current_notes(notes):
        change.record(NoteLeft, again=True, **{name: getattr(note, name) for name in _KEPT})


def _quoted_notes(notes: tuple[NoteLeft, ...]) -> Iterator[str]:
    """Yield the paragraphs that quote these notes in a prompt."""
    for note in notes:
        if note.about:
            yield as_data(note.about, note.text) if note.text else f"[pactive] {note.about}."
    if events := [(note.room, note.heard) for note in notes if note.room and note.heard]:
        yield as_events("earlier events, which were noted and need no answer", events)
