"""Gives an accepted event its run: a new one, or the one that still waits in its room."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from pactive_core.features.inbox.events import Source, SourceSpec
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Heard, Room
from pactive_core.model.events.runs import Run, Triggered
from pactive_core.model.events.waiting import Appended

if TYPE_CHECKING:
    from pactive_core.features.conversations.rules import Continuation

EVENTS_IN_A_RUN = 500
CHARACTERS_IN_A_RUN = 128 * 1024
_MOST_DEBOUNCES = 10
"""Someone who never stops writing gets an answer after this many waits."""


def is_asked(spec: SourceSpec, room: Room, heard: Heard) -> bool:
    """Return whether an owner has addressed the assistant in a chat, and waits for its answer."""
    return spec.is_chat and room.owner and heard.mention


def wake(
    change: Change, source: Source, room: Room, heard: Heard, earlier: "Continuation | None" = None
) -> None:
    """Trigger a run for the event, or append it to its room's run while that still waits.

    With `earlier`, the run goes on with that conversation, as one from `pactive reply` does.
    """
    spec, policy = source.spec, source.spec.rules_of(room.name).policy
    run = change.state.runs.get(source.last_runs.get(room.name, ""))
    is_open = policy in ("append", "steer") or (run and _is_debouncing(change, run))
    if is_open and run and _can_join(run, source, room, heard, earlier):
        until = _debounce_until(change, source, room, run.due_at)
        change.step(run, Appended, room=room, heard=heard, debounce_until=until)
        return
    where: dict[str, Any] = earlier.as_fields() if earlier else {"assistant_id": spec.assistant_id}
    change.record(
        Triggered,
        run_id=change.new_id("r"),
        source="inbox",
        due_at=change.now,
        room=room,
        heard=(heard,),
        preempts=policy == "preempt",
        steers=policy == "steer" and room.owner and not heard.reply_to,
        debounce_until=_debounce_until(change, source, room, change.now),
        person_asked=is_asked(spec, room, heard),
        **where,
    )


def _debounce_until(change: Change, source: Source, room: Room, first: datetime) -> datetime | None:
    """Return until when an owner's messages in a chat wait for another. `first` came then."""
    if not (source.spec.is_chat and room.owner):
        return None
    assistant = change.state.assistants.get(source.spec.assistant_id or "")
    wait = timedelta(seconds=config.DEBOUNCE.of(change.state, assistant))
    until = min(change.now + wait, first + _MOST_DEBOUNCES * wait)
    return until if until > change.now else None


def _is_debouncing(change: Change, run: Run) -> bool:
    return bool(run.debounce_until and change.now < run.debounce_until)


def _can_join(
    run: Run, source: Source, room: Room, heard: Heard, earlier: "Continuation | None"
) -> bool:
    trigger = run.trigger
    if earlier:
        is_same = trigger.continues == earlier.conversation
    else:
        is_same = room.owner if trigger.continues else run.assistant_id == source.spec.assistant_id
    if not (run.is_unsent and is_same and trigger.room == room):
        return False
    size = len(trigger.heard[0].text) + run.appended_size + len(heard.text)
    return size <= CHARACTERS_IN_A_RUN and len(run.appended or ()) + 1 < EVENTS_IN_A_RUN
