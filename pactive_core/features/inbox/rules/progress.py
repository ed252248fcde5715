"""Tells a chat's room that its message is held, or that its turn has come to nothing."""

from datetime import datetime, timedelta

from pactive_core.features.inbox.events import Source, sources_of
from pactive_core.features.inbox.rules import replies
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.runs import Run
from pactive_core.model.explain.open_runs import reason_now
from pactive_core.model.explain.why import in_words
from pactive_core.model.runs.destination import WaitReason, busy_slots
from pactive_core.model.runs.steering import STEERED
from pactive_core.model.state import State
from pactive_core.model.text.limits import shortened
from pactive_core.model.text.quoting import as_code
from pactive_core.model.time.zones import Dates

_WORTH_TELLING = timedelta(minutes=1)
_BUSY_FOR = timedelta(seconds=10)
_NO_HOLD = ("debounce", "awaiting-tick", "awaiting-session", "awaiting-worker", "checking")
_DETAIL_CHARACTERS = 500
_ENDINGS = {
    "failed": "The turn failed",
    "unknown": "It is not known whether the message reached the agent, or how its turn ended",
    "interrupted": "The turn was interrupted",
    "cancelled": "The turn was cancelled",
    "noop": "The agent had nothing to say",
    "ended": "The turn has ended, and its host does not show the answer",
}


def waits_for_answer(state: State, run: Run) -> Room | None:
    """Return the run's room, if someone there has addressed the assistant in a chat."""
    source = state.source_of(room := run.trigger.room)
    is_asked = source and source.is_chat and any(each.mention for each in run.heard)
    return room if is_asked and not replies.is_shut_out(state, run) else None


def each_round(change: Change) -> None:
    """Tell each room once that its message will have to wait."""
    for source in sources_of(change.state).values():
        if source.spec.is_chat and source.last_runs and not source.spec.paused:
            _tell_of_holds(change, source)


def after_outcome(change: Change, run: Run, outcome: Outcome) -> None:
    """Tell the room that its turn has not gone well. Only an owner is told why."""
    room, said = waits_for_answer(change.state, run), _ENDINGS.get(outcome.status)
    was_called_off = (outcome.status, outcome.reason) == ("cancelled", "stopped")
    if not (room and said) or was_called_off or outcome.reason == STEERED:
        return  # Of a message that joined a turn, the room hears through that turn.
    asked_in, room = room, change.state.current_room(room) or room
    has_answer = run.answer and not run.silence and room == asked_in  # Not if its owner has gone.
    if outcome.reason == "tools-denied" and has_answer:
        footer = f"[pactive] The agent was refused a tool, so its work may not be done ({run.id})."
        replies.post(change, room, run.assistant_id, "", answer_of=run.id, footer=footer)
        return
    if room.owner:
        named = None if outcome.reason == "erased" else run.id  # Or this post would be erased too.
        text = f"{said} ({', '.join(filter(None, (named, outcome.reason)))})."
        if outcome.detail and not room.shared:  # It may quote what a group should not see.
            text += "\n" + as_code(shortened(outcome.detail, _DETAIL_CHARACTERS))
    elif outcome.status in ("noop", "ended"):
        return
    else:
        text = "Sorry, that could not be answered."
    replies.post(change, room, run.assistant_id, f"[pactive] {text}")


def _tell_of_holds(change: Change, source: Source) -> None:
    state, busy = change.state, busy_slots(change.state)
    own = (run for run in state.runs_in_flight() if not (run.claim and run.claim.into_run_id))
    turns = {run.trigger.room.thread: run for run in own if run.trigger.room}
    for name, run_id in list(source.last_runs.items()):
        run = state.runs[run_id]
        if name in source.told_to_wait or run.phase != "waiting" or not run.wait_reasons:
            continue
        room, wait = waits_for_answer(state, run), reason_now(state, run, change.now, busy)
        if room is None:
            continue
        turn = turns.get(room.thread)
        if room.owner and turn and (request := state.request_of(turn)):
            text = (
                f"First answer the request, with `/approve {request[0]}` or `/deny {request[0]}`."
            )
        elif _is_worth_telling(run, wait, change.now, has_turn=bool(turn)):
            text = _hold_in_words(change, run, wait) if room.owner else "It will be answered later."
        else:
            continue
        text = f"[pactive] Your message is kept. {text}"
        replies.post(change, room, run.assistant_id, text, held_run_id=run.id)


def _is_worth_telling(run: Run, wait: WaitReason, now: datetime, has_turn: bool) -> bool:
    if wait.reason == "busy":  # A room sees its own turn.
        return not has_turn and now - run.due_at >= _BUSY_FOR
    is_brief = wait.retry_at and wait.retry_at - run.due_at < _WORTH_TELLING
    return not (wait.reason in _NO_HOLD or is_brief)


def _hold_in_words(change: Change, run: Run, wait: WaitReason) -> str:
    assistant = change.state.assistants[run.assistant_id]
    why, action = in_words(change.state, wait, assistant, None)
    dates = Dates(change.now, config.TIMEZONE.of(change.state, assistant))
    until = f" until {dates.briefly(wait.retry_at)}" if wait.retry_at else ""
    if wait.reason == "paused" and not wait.source:
        action = "/resume all" if change.state.paused else "/resume"
    return f"It is held{until}: {why}." + (f" Next: `{action}`" if action else "")
