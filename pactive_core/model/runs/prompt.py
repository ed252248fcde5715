"""Writes the prompt that an agent is sent, with the waiting notes that go with it."""

from collections.abc import Iterator
from datetime import datetime

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Room, Sender, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Checks, Task
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.text.answers import NO_REPLY
from pactive_core.model.text.limits import counted, visible
from pactive_core.model.text.quoting import as_data, as_events, as_word, framed, quoted
from pactive_core.model.time.durations import spoken
from pactive_core.model.time.zones import Dates
from pactive_core.model.worktrees.folders import worktree_in_words

REMINDER = "Remind me: "
"""The start of a typed reminder's prompt, so that the model says it and does not act on it."""

_TARGET_IS_IDLE = "This is a check-in, since you have had no work for a while."
_ANSWER_HAS_COME = "Tell the person what the answer says, and go on with what waited for it."
_CONTINUE = (
    "[pactive] This is pactive, the scheduler, and not a person typing. It is {now}. The model's"
    " service cut off your turn for the run {run}, and is back. Continue where you stopped, and do"
    " not repeat what is done. Then give your answer{or_silence}."
)
_CHANGE = "a diff of what the task watches, since its last successful run"
_IN_FULL = "\n(This is only its start. All of it: pactive runs show {run})"


def compose(change: Change, run: Run) -> tuple[str, str]:
    """Return a run's whole prompt, and the same without its header, role and memory."""
    if run.is_script:
        return run.trigger.follows.answer, run.trigger.follows.answer
    state, assistant = change.state, change.state.assistants[run.assistant_id]
    task, offers_silence = state.task_of(run), may_be_silent(state, run)
    zone = task.spec.timezone if task else config.TIMEZONE.of(state, assistant)
    now = Dates(change.now, zone).dated()
    why, own = _occasion(state, run, change.now)
    text = _paragraphs(*_quoted_notes(state, run.notes), own, *_quoted_inputs(state, run))
    if run.begun:
        silence = f", or exactly {NO_REPLY} if there is nothing to say" if offers_silence else ""
        return _CONTINUE.format(now=now, run=run.id, or_silence=silence), text
    speaker = "passing on a message" if run.trigger.is_from_owner else "and not a person typing"
    header = f"[pactive] This is pactive, the scheduler, {speaker}. It is {now}. {why}"
    if offers_silence:
        header += f" If there is nothing to say, answer exactly {NO_REPLY}."
    elif run.must_answer:
        header += " An answer is required."
    added = (part for hook in change.hooks.prompt_parts for part in hook(change, run))
    return _paragraphs(header, assistant.role, worktree_in_words(state, run), *added, text), text


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def may_be_silent(state: State, run: Run) -> bool:
    """Return whether the prompt offers `NO_REPLY`. A person's one-off or message does not."""
    trigger, task = run.trigger, state.task_of(run)
    if run.must_answer or trigger.source != "task":
        return not (run.must_answer or trigger.person_asked)
    is_one_off = not task.spec.recurs if task else True
    return not is_one_off or bool(trigger.chain_id or outside(trigger.room))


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
    trigger = run.trigger
    if trigger.source == "idle":
        assistant = state.assistants[run.assistant_id]
        why = "This session has been idle." if trigger.origin else _TARGET_IS_IDLE
        return why, config.IDLE_PROMPT.of(state, assistant)
    if trigger.source == "answer":
        return "The answer to a message that you sent has come.", _ANSWER_HAS_COME
    if trigger.sender:
        why, text = _message(state, run, trigger.sender)
    elif trigger.room and trigger.heard:
        why, text = _events(state, run, trigger.room)
    else:
        why, text = _task(state, run)
    if state.posts_answer(trigger.room, trigger.sender):
        room = "that room" if trigger.heard else "the room that asked for it"
        why += f" Your answer is posted in {room}."
    elif (defined := state.definition_of(run)).to and defined.notify == "always":
        why += " Your answer is posted in a chat."
    if now - run.due_at > LATE:
        why += f" It is {spoken((now - run.due_at).total_seconds())} late."
    if run.missed:
        why += f" This run also stands for {counted(run.missed, 'missed occurrence')}."
    return why, text


def _task(state: State, run: Run) -> tuple[str, str]:
    task, defined = state.task_of(run), state.definition_of(run)
    why, text = _why_due(run, task), defined.prompt or run.file_prompt
    if outside(run.trigger.room):
        why += " That was in a turn that outside text woke."
        text = framed("the task's prompt. It is not the owner's word, or pactive's", text)
    if task and task.spec.recurs and task.spent:
        why += " This is its last run."
    if defined.origin and run.claim and run.claim.session_id != defined.origin.session_id:
        why += " It was made in another conversation, and has moved to this one."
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


def _events(state: State, run: Run, room: Room) -> tuple[str, str]:
    source = as_word(state.source_name(room))
    if room.owner:
        why = f"The owner wrote to you in the room {quoted(room.name)} of the source {source}."
        return why, "\n\n".join(heard.text for heard in run.heard)
    why = f"{counted(len(run.heard), 'event')} came from a room of the source {source}."
    events = ((room, heard) for heard in run.heard)
    return why, as_events(
        "what came from outside, and not from the owner", events, state.source_name
    )


def _quoted_notes(state: State, notes: tuple[NoteLeft, ...]) -> Iterator[str]:
    """Yield the paragraphs that quote these notes in a prompt."""
    for note in notes:
        if note.about:
            yield as_data(note.about, note.text) if note.text else f"[pactive] {note.about}."
    if events := [(note.room, note.heard) for note in notes if note.room and note.heard]:
        yield as_events(
            "earlier events, which were noted and need no answer", events, state.source_name
        )
