"""Tells a message's sender how its run closed, and ends its follow-up."""

from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.runs import Run, Status
from pactive_core.model.events.tasks import Unscheduled
from pactive_core.model.text.quoting import as_word

ANSWER_CHARACTERS = 16 * 1024


def before_outcome(change: Change, run: Run, status: Status, reason: str | None) -> None:
    """Leave the sender a note with the answer, or with why there is none, and end the follow-up."""
    _tell_sender(change, run, status, reason)
    state = change.state
    if task := state.tasks.get(state.follow_ups.get(run.id, "")):
        change.record(Unscheduled, task_id=task.id, assistant_id=task.assistant_id)
        if (reminder := state.runs.get(task.run_id or "")) and reminder.phase == "waiting":
            change.record_outcome(reminder, "cancelled", "answered")


def _tell_sender(change: Change, run: Run, status: Status, reason: str | None) -> None:
    state, sender = change.state, run.trigger.sender
    if sender is None or sender.assistant_id not in state.assistants or run.passed_on:
        return
    name, text = as_word(state.name_of(run.assistant_id)), ""
    if status == "ok" and run.answer:
        about = f"the answer of {name} to your message {run.id}"
        text = run.answer.text[:ANSWER_CHARACTERS]
        if run.answer.file or text != run.answer.text:
            about = f"the start of {about} (`pactive runs show {run.id}` has it all)"
    elif status == "noop":
        about = f"{name} had nothing to say to your message {run.id}"
    else:
        ending = f"{status} ({reason})" if reason and reason.replace("-", "").isalnum() else status
        about = f"Your message {run.id} to {name} will get no answer: it closed as {ending}"
    change.record(
        NoteLeft,
        note_id=change.new_id("n"),
        assistant_id=sender.assistant_id,
        room=run.trigger.room,
        about=about,
        text=text,
        answer_of=run.id,
        session_id=sender.session_id,
    )
