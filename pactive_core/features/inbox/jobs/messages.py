"""Turns a channel's message into an event of its source, with its files."""

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.api import inbox
from pactive_core.features.inbox.events import TurnedAway
from pactive_core.features.inbox.jobs import attachments, explanations
from pactive_core.features.inbox.rules import intake, owners
from pactive_core.features.inbox.rules.intake import Fate, source_named
from pactive_core.features.inbox.rules.parse import Arrival, arrival
from pactive_core.model.change import Change
from pactive_core.model.runs.settings import withholds_tools
from pactive_core.model.text.surrogates import mended_text
from pactive_core.runtime.adapters.channel import Message
from pactive_core.runtime.context import Context

_NO_TEXT = "[no text]"


def take(context: Context, source_id: str, message: Message) -> Fate:
    """Record the message, and return what became of it."""
    _note_room(context, source_id, message)
    try:
        event = _arrival_of(message)
    except InvalidValue as fault:
        return _refuse(context, source_id, message, fault.cause)
    if message.unreadable:
        return _refuse(context, source_id, message, message.unreadable)
    if message.attachments:
        event = _with_attachments(context, source_id, message, event)
    [fate] = inbox.take(context, source_id, [event])
    if event.attachments and fate not in ("accepted", "repeated"):
        attachments.remove(context.store, event.attachments)
    if fate == "full":
        explanations.why_dropped(context.store, source_id, event)
    if fate != "repeated" and event.is_from_person:
        explanations.why_no_owner(context.store, source_id, event, fate)
    return fate


def _note_room(context: Context, source_id: str, message: Message) -> None:
    room = message.room
    with context.store.read() as (state, _):
        source = source_named(state, source_id)
        is_alone = owners.is_alone(source.spec, room, message.sender, message.is_direct)
        if not owners.has_room_changed(source, room, is_alone):
            return
        tell = room not in source.spec.owner_rooms  # Such a room has `why_no_owner`.

    def decide(change: Change) -> None:
        owners.note_room(change, source_named(change.state, source_id), room, is_alone, tell=tell)

    context.store.change(decide)


def _arrival_of(message: Message, text: str | None = None) -> Arrival:
    given = {name: getattr(message, name) for name in ("id", "sender", "room")}
    text = text or (message.text if message.text.strip() else _NO_TEXT)
    return replace(
        arrival(given | {"text": text, "mention": message.mention or message.is_direct}),
        is_direct=message.is_direct,
        is_from_person=message.is_from_person,
        reply_to=message.reply_to,
        quote=mended_text(message.quote),
    )


def _with_attachments(
    context: Context, source_id: str, message: Message, event: Arrival
) -> Arrival:
    """Fetch the files of a message that will be taken, and name them in its text."""
    store = context.store
    with store.read() as (state, _):
        source = source_named(state, source_id)
        room, backlog = owners.room_of(source, event), intake.backlog_without_notes(state, source)
        is_new = not inbox.taken_before(store.history, source_id, {message.id})
        if not (is_new and intake.fate_of(source, room, event, backlog) == "accepted"):
            return event
        has_no_tools = withholds_tools(state, room)
    if has_no_tools:
        folder, lines = None, attachments.named_only(message.attachments)
    else:
        folder, lines = attachments.keep(context, source_id, message)
    text = "\n".join([event.text, *lines] if message.text.strip() else lines)
    return replace(event, text=text, attachments=folder)


def _refuse(context: Context, source_id: str, message: Message, why: str) -> Fate:
    """Count a message that cannot be read, and say so to someone who expects an answer."""

    def decide(change: Change) -> None:
        source = source_named(change.state, source_id)
        change.record(TurnedAway, source_id=source_id, counts={"invalid": 1})
        try:
            event = _arrival_of(message, _NO_TEXT)
        except InvalidValue:  # Its sender or room is the fault, so nobody can be told.
            return
        explanations.why_unread(context.store, change, source, event, why)

    context.store.change(decide)
    return "invalid"
