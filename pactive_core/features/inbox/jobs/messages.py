"""Turns a channel's message into an event of its source, with its files."""

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.api import inbox
from pactive_core.features.inbox.events import TurnedAway
from pactive_core.features.inbox.jobs import attachments
from pactive_core.features.inbox.rules import intake, owners
from pactive_core.features.inbox.rules.intake import Fate, source_named
from pactive_core.features.inbox.rules.parse import Arrival, arrival
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.runs.settings import withholds_tools
from pactive_core.model.text.surrogates import mended_text
from pactive_core.runtime.adapters.channel import Message
from pactive_core.runtime.context import Context

_NO_TEXT = "[no text]"
_NOT_DIRECT = (
    "[pactive] This room is named as an owner's, but others are in it. So only someone who has"
    " paired is an owner here, and I answer only when I am mentioned."
)
_WRONG_CODE = "[pactive] That code is wrong, or has lapsed. `pactive source pair` makes a new one."


def take(context: Context, source_id: str, message: Message) -> Fate:
    """Record the message, and return what became of it."""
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
    if fate != "repeated" and event.is_from_person:
        _explain(context.store, source_id, event, fate)
    return fate


def _explain(store: Store, source_id: str, event: Arrival, fate: Fate) -> None:
    """Tell someone who may take themselves for an owner why they are none."""

    def decide(change: Change) -> None:
        source = source_named(change.state, source_id)
        if is_in_group:
            text, occasion = _NOT_DIRECT, f"group {event.room}"
        elif owners.is_wrong_code(change, source, event):
            text, occasion = (
                _WRONG_CODE,
                f"code {event.room} {source.pairing and source.pairing.seq}",
            )
        else:
            return
        room, post_id = Room(source_id, event.room), attachments.short_id(source_id, occasion)
        inbox.post_once(store, change, room, source.spec.assistant_id or "", text, f"p-{post_id}")

    with store.read() as (state, _):
        spec = (source := source_named(state, source_id)).spec
        is_in_group = event.room in spec.owner_rooms and not owners.room_of(source, event).owner
        may_be_a_code = fate == "sender" and source.pairing
    if is_in_group or may_be_a_code:
        store.change(decide)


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
    store = context.store

    def decide(change: Change) -> None:
        source = source_named(change.state, source_id)
        change.record(TurnedAway, source_id=source_id, counts={"invalid": 1})
        try:
            event = _arrival_of(message, _NO_TEXT)
        except InvalidValue:
            return
        is_pairing = source.pairing and change.now < source.pairing.until and event.is_direct
        expects_answer = event.mention and event.is_from_person
        if (is_pairing or owners.is_heard(source.spec, event)) and expects_answer:
            text = f"[pactive] That message cannot be read, since {why}."
            room = owners.room_of(source, event)
            # Anyone but an owner is told once an hour, since no limit counts these posts.
            occasion = message.id if room.owner else f"{room.name} {change.now:%F %H}"
            post_id = f"p-{attachments.short_id(source_id, occasion)}"
            inbox.post_once(store, change, room, source.spec.assistant_id or "", text, post_id)

    store.change(decide)
    return "invalid"
