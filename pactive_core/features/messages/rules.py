"""Sends a message, follows it up until its run closes, and tells its sender how that went."""

from datetime import timedelta

from msgspec.structs import replace

from pactive_core.errors import AmbiguousName, LimitExceeded, UnknownAssistant
from pactive_core.model import config
from pactive_core.model.access import permissions
from pactive_core.model.access.permissions import Chain
from pactive_core.model.access.reach import reach_of
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, NoteLeft
from pactive_core.model.events.base import Actor
from pactive_core.model.events.provenance import Sender, outside
from pactive_core.model.events.runs import Run, Status, Triggered
from pactive_core.model.events.sessions import Origin, SessionState
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec, Unscheduled
from pactive_core.model.lookup import DEFAULT_ASSISTANT, find_assistant, known_names
from pactive_core.model.runs.settings import inheriting
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_text, checked_thread_name, did_you_mean, name_key
from pactive_core.model.text.quoting import as_word, quoted
from pactive_core.model.time.durations import Duration, typed, whole_seconds
from pactive_core.model.time.recurrence import Interval

MOST_WAITING = 1000
"""The cap on one assistant's waiting messages, and on the answers that wait for it."""
ANSWER_CHARACTERS = 16 * 1024
_QUOTED_CHARACTERS = 500
_SHORTEST_PREFIX = 4


def send(
    change: Change,
    to: str,
    text: str,
    from_: str | None,
    chain: Chain | None,
    thread: str | None = None,
) -> Run:
    """Queue a message as a run of an assistant, or of the open session that `to` names."""
    state, actor = change.state, change.actor
    permissions.require_allowed(state, actor, "send")
    text = checked_text(text, "message")
    if thread is not None:
        permissions.require_unconfined(actor, "use another thread than its room's")
        change.mask.refuse_secret(thread := checked_thread_name(thread), "thread's name")
    author = None if from_ is None else assignee(change, from_)
    if author:
        permissions.require_own_assistant(change, author.id)
    receiver, origin = _receiver(change, to)
    _require_capacity(state, receiver, author)
    triggered = change.record(
        Triggered,
        run_id=change.new_id("r"),
        assistant_id=receiver.id,
        source="message",
        due_at=change.now,
        prompt=text,
        origin=origin,
        chain_id=chain.id if chain else None,
        chain_runs=chain.with_one_more(state, author or receiver) if chain else 0,
        after_check_in=bool(chain and chain.after_check_in),
        sender=replace(_sender(change, author), thread=thread),
        settings=_limits(chain, receiver),
        room=permissions.confined_to(actor),  # Passing outside text on must not lift its bounds.
    )
    return state.runs[triggered.run_id]


def follow_up(change: Change, message: Run, every: Duration, chain: Chain | None) -> Task:
    """Schedule a reminder for the sender. It needs no approval, as the message's chain caps it."""
    state, trigger = change.state, message.trigger
    assert trigger.sender and trigger.sender.assistant_id and trigger.prompt  # noqa: PT018
    permissions.require_allowed(state, change.actor, "schedule")
    seconds = whole_seconds(every, "--check-every")
    session = state.sessions.get(trigger.sender.session_id or "")
    asked = " ".join(trigger.prompt[:_QUOTED_CHARACTERS].split())
    receiver = as_word(state.name_of(message.assistant_id))
    spec = TaskSpec(
        f"Your message {message.id} to {receiver} has had no answer"
        f" yet. This follow-up ends by itself when the answer comes. The message began: {asked!r}",
        f"every {typed(seconds)}",
        Interval(seconds, change.now),
        config.TIMEZONE.of(state),
        by_agent=True,
        chain_id=trigger.chain_id,
        after_check_in=trigger.after_check_in,
        origin=session.origin if session else None,
        room=change.actor.room if change.actor else None,
        awaits=message.id,
        settings=_limits(chain, state.assistants[trigger.sender.assistant_id]),
        metadata=chain.metadata if chain else None,
    )
    scheduled = change.record(
        Scheduled,
        task_id=change.new_id("t"),
        assistant_id=trigger.sender.assistant_id,
        task=spec,
        next_due_at=change.now + timedelta(seconds=seconds),
        new=True,
        chain_runs=trigger.chain_runs or 1,
    )
    return state.tasks[scheduled.task_id]


def _limits(chain: Chain | None, of: Assistant) -> RunSettings:
    """Return the settings that an assistant's work takes over from the turn that asks for it."""
    return inheriting(NO_SETTINGS, chain.limits, of.target) if chain else NO_SETTINGS


def _receiver(change: Change, to: str) -> tuple[Assistant, Origin | None]:
    state, key = change.state, name_key(to)
    reach = reach_of(state, change.actor)
    may_add_it = reach.knows(key) and key == DEFAULT_ASSISTANT and key not in state.assistant_ids
    if may_add_it or find_assistant(state, key, reach):
        return assignee(change, key), None
    permissions.require_unconfined(change.actor, "write to any but an assistant, by its name")
    sessions = {id: each for id, each in state.sessions.items() if reach.knows(each.assistant_id)}
    if session := sessions.get(key) or _session_named(state, change.actor, key):
        return state.assistants[session.assistant_id], session.origin
    raise UnknownAssistant(
        f"there is no assistant or open session {to!r}",
        did_you_mean(to, [*known_names(state, reach), *sessions])
        or "`pactive assistant ls` and `pactive sessions` list them.",
    )


def _session_named(state: State, actor: Actor | None, key: str) -> SessionState | None:
    """Return the session that the start of its id names, or its folder's path or last names.

    Of several in one project, it is the one that was used last, and not the caller's own.
    """
    reach, own = reach_of(state, actor), actor.session_id if actor else None
    known = [each for each in state.sessions.values() if reach.knows(each.assistant_id)]
    found = [each for each in known if len(key) >= _SHORTEST_PREFIX and each.id.startswith(key)]
    end = f"/{key.strip('/')}"
    in_folder = [
        each
        for each in known
        if reach.reads(each.assistant_id) and each.id != own
        if any(
            path == end if key.startswith("/") else path.endswith(end)
            for path in (each.folder, each.project)
        )
    ]
    if len({(each.project, each.assistant_id) for each in in_folder}) == 1:
        in_folder = [max(in_folder, key=lambda each: (each.folder.endswith(end), each.used))]
    found += (each for each in in_folder if each not in found)
    if found[1:]:
        ids = ", ".join(as_word(each.id) for each in found)
        raise AmbiguousName(f"{key!r} matches several sessions", f"Give one of them: {ids}")
    return found[0] if found else None


def _sender(change: Change, author: Assistant | None) -> Sender:
    state, agent = change.state, permissions.agent_in(change)
    if agent is None:
        return Sender(False, author.id if author else None)
    session, run = state.sessions.get(agent.session_id or ""), state.runs.get(agent.run_id or "")
    context = []
    if session:
        context.append(f"its {as_word(session.host)} session in {quoted(session.folder)}")
    if room := permissions.confined_to(agent):
        source = as_word(state.source_name(room))
        context.append(f"a turn that outside text from the source {source} woke")
    elif run:
        context.append(f"its {run.trigger.source} run {run.id}")
        context += [f"task {run.task_id}"] if run.task_id else []
    elif not agent.run_id:
        context.append("a turn that a person started")
    sender = Sender(True, author.id if author else None, context=", ".join(context) or None)
    return replace(sender, session_id=session.id, project=session.project) if session else sender


def _require_capacity(state: State, receiver: Assistant, author: Assistant | None) -> None:
    if sum(bool(run.trigger.sender) for run in state.runs_of(receiver.id)) >= MOST_WAITING:
        raise LimitExceeded(f"{MOST_WAITING} messages wait for {receiver.name}, the limit")
    notes = state.notes.get(author.id, {}).values() if author else ()
    if author and sum(bool(note.answer_of) for note in notes) >= MOST_WAITING:
        raise LimitExceeded(f"{MOST_WAITING} answers wait for a prompt to {author.name}, the limit")


def before_outcome(change: Change, run: Run, status: Status, reason: str | None) -> None:
    """Give the sender the answer, or why there is none, and end the follow-up."""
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
    if run.trigger.origin and run.assistant_id == sender.assistant_id:
        name += f" in {as_word(run.trigger.origin.project.rpartition('/')[2])}"
    message = f"{run.id} in the thread {as_word(sender.thread)}" if sender.thread else run.id
    if status == "ok" and run.answer:
        about = f"the answer of {name} to your message {message}"
        text = run.answer.text[:ANSWER_CHARACTERS]
        if run.answer.file or text != run.answer.text:
            about = f"the start of {about} (`pactive runs show {run.id}` has it all)"
    elif status == "noop":
        about = f"{name} had nothing to say to your message {message}"
    else:
        ending = f"{status} ({reason})" if reason and reason.replace("-", "").isalnum() else status
        about = f"Your message {message} to {name} will get no answer: it closed as {ending}"
    asker = _session_to_wake(state, run) if status == "ok" and run.answer else None
    note = change.record(
        NoteLeft,
        note_id=change.new_id("n"),
        assistant_id=sender.assistant_id,
        room=run.trigger.room,
        about=about,
        text=text,
        answer_of=run.id,
        session_id=sender.session_id,
        project=sender.project,
        wake_id=change.new_id("r") if asker else None,
    )
    if asker and note.wake_id:
        change.record(
            Triggered,
            run_id=note.wake_id,
            assistant_id=asker.assistant_id,
            source="answer",
            due_at=change.now,
            origin=asker.origin,
            note_id=note.note_id,
            chain_id=run.trigger.chain_id or run.id,
            chain_runs=state.awaited[run.id] + 1,
            after_check_in=run.trigger.after_check_in,
            person_asked=not run.trigger.chain_id,
        )


def will_wake(state: State, message: Run) -> bool:
    """Return whether an answer that came now would start a turn in the sender's session."""
    asker = _session_to_wake(state, message)
    return bool(
        asker and (state.assistants[asker.assistant_id].enabled or not message.trigger.chain_id)
    )


def _session_to_wake(state: State, message: Run) -> SessionState | None:
    """Return the open session that sent the message, if its chain has room for one more run."""
    sender, claim = message.trigger.sender, message.claim
    session = state.sessions.get(sender.session_id or "") if sender else None
    if not (sender and session and session.assistant_id == sender.assistant_id):
        return None
    if outside(message.trigger.room) or (claim and claim.session_id == session.id):
        return None  # It may not see the answer, or has given it.
    limit = config.MAX_CHAIN_RUNS.of(state, state.assistants[session.assistant_id])
    return session if limit is None or state.awaited[message.id] < limit else None
