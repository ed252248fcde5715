"""Decides whom a source hears, who its owners are, and which of their messages are commands."""

import re
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pactive_core.errors import InvalidValue
from pactive_core.features.inbox.events import Paired, PairingOffered, RoomSeen, Source, SourceSpec
from pactive_core.features.inbox.rules import replies
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.text.limits import counted, tidy
from pactive_core.model.time.zones import Dates

if TYPE_CHECKING:
    from pactive_core.features.inbox.rules.parse import Arrival

COMMANDS = ("status", "tasks", "cancel", "pause", "resume", "approve", "deny", "help")
PAIRING_LASTS = timedelta(hours=1)

_CODE_CHARACTERS = 12
"""A code is too long to guess. A limit on tries would let a stranger spoil it."""
_LONGEST_COMMAND = 500
_MEANT = {"start": "help", "pair": "help", "stop": "cancel"}
_QUESTIONS = ("status", "tasks")
_AS_ALIKE = 0.8
_IN_A_GROUP = " To get its reports and requests in private, pair once more in a direct chat."
_LEFT_BEHIND = " Your earlier chat was still owed {}, which `pactive runs` shows."
_WELCOME = "[pactive] You are now an owner of {assistant}. Write to it here, or send /help."
_JOINED = (
    "[pactive] Others can read this room now, so what is for its owner alone is not posted here."
    " Once they have gone, write to me."
)
_GAP = (
    "[pactive] I lost my connection after {}, and may have missed messages."
    " Send again what has had no answer."
)


def room_of(source: Source, event: "Arrival") -> Room:
    """Return the event's room, which is the owner's if an owner wrote the event."""
    spec = source.spec
    if not event.is_from_person:
        return Room(source.id, event.room)
    if event.is_direct and event.room in spec.owner_rooms:
        return Room(source.id, event.room, owner=True)
    if event.sender in spec.paired:
        return Room(source.id, event.room, True, event.sender, shared=not event.is_direct)
    return Room(source.id, event.room)


def is_heard(spec: SourceSpec, event: "Arrival") -> bool:
    """Return whether the source takes events from that sender in that room."""
    is_owners_chat = spec.is_chat and event.is_direct and event.room in spec.owner_rooms
    return is_owners_chat or event.sender in spec.paired or spec.hears(event.room, event.sender)


def is_alone(spec: SourceSpec, room: str, sender: str | None, is_direct: bool) -> bool:
    """Return whether a message shows its room to be private. Its owner may have left it."""
    return is_direct and (None in spec.readers_of(room) or sender in spec.paired)


def has_room_changed(source: Source, room: str, is_direct: bool) -> bool:
    """Return whether a message shows that others have entered an owner's room, or left it."""
    if room in source.shared_rooms:
        return is_direct
    return room in source.spec.rooms_of_owners and not is_direct


def note_room(change: Change, source: Source, room: str, is_direct: bool, *, tell: bool) -> None:
    """Record whether others are in an owner's room, since what is for the owner alone waits."""
    if is_direct == (room in source.shared_rooms):
        change.record(RoomSeen, source_id=source.id, room=room, is_direct=is_direct)
        if tell and not is_direct:
            replies.post(change, Room(source.id, room), source.spec.assistant_id or "", _JOINED)


def tell_of_gap(change: Change, source: Source, since: datetime) -> None:
    """Tell the owners that the service may have dropped what they wrote since that time."""
    assistant = change.state.assistants.get(source.spec.assistant_id or "")
    dates = Dates(change.now, config.TIMEZONE.of(change.state, assistant))
    tell_owners(change, source, _GAP.format(dates.briefly(since)))


def tell_owners(change: Change, source: Source, text: str) -> None:
    """Queue a text for each of the owners' rooms."""
    for room in dict.fromkeys(source.spec.rooms_of_owners):
        replies.post(change, Room(source.id, room), source.spec.assistant_id or "", text)


def command_in(text: str) -> tuple[str, str] | None:
    """Return the command that a message is, and the words after it. A misspelt one is help."""
    if len(text) > _LONGEST_COMMAND:
        return None
    word, _, rest = " ".join(text.split()).partition(" ")
    # A phone's keyboard may add a capital or a full stop, or give a full-width slash.
    typed = re.fullmatch(r"/([a-z]+)([.,!?。]?)", tidy(word).lower())
    if typed is None:
        return None
    if (name := _MEANT.get(typed[1], typed[1])) in COMMANDS:
        if typed[2] == "?" and name not in _QUESTIONS:  # It asks about the command.
            return "help", ""
        return name, "" if typed[1] == "stop" else rest  # "/stop the deploy" ends no task.
    from difflib import get_close_matches

    return ("help", "") if get_close_matches(name, COMMANDS, cutoff=_AS_ALIKE) else None


def offer_pairing(change: Change, source: Source) -> str:
    """Make a one-time code, in place of any earlier one. Only its digest is stored."""
    if not source.spec.is_chat:
        raise InvalidValue(
            f"{source.name} is no chat channel, so no one can pair with it",
            "For a --listen command, name a room as yours with --owner-room.",
        )
    code = change.random_text(_CODE_CHARACTERS).upper()
    until = change.now + PAIRING_LASTS
    change.record(PairingOffered, source_id=source.id, sha256=_digest(source, code), until=until)
    return "-".join(re.findall("....", code))


def pair(change: Change, source: Source, event: "Arrival") -> bool:
    """Make the sender an owner if the event is the code, and return whether it was."""
    offer, assistant_id = source.pairing, source.spec.assistant_id
    if not (offer and assistant_id and event.id and event.sender and event.is_from_person):
        return False
    if len(event.text) > _LONGEST_COMMAND or not offer.at <= change.now < offer.until:
        return False
    typed = re.sub(r"^/?(PAIR|START)\b|[\W_]", "", tidy(event.text).upper().strip("`"))
    if _digest(source, typed) != offer.sha256:
        return False
    room = event.room if event.is_direct else source.spec.paired.get(event.sender)
    answers = source.owed_answers
    change.record(Paired, source_id=source.id, sender=event.sender, room=room, event_id=event.id)
    welcome = _WELCOME.format(assistant=change.state.name_of(assistant_id))
    welcome += "" if room else _IN_A_GROUP
    if dropped := {*answers} - source.replies.keys():
        welcome += _LEFT_BEHIND.format(counted(len(dropped), "answer"))
    return replies.post(change, Room(source.id, event.room), assistant_id, welcome)


def is_wrong_code(change: Change, source: Source, event: "Arrival") -> bool:
    """Return whether a person tries to pair in a direct chat, soon after a code was made."""
    is_lately = source.pairing and change.now < source.pairing.until + PAIRING_LASTS
    is_try = tidy(event.text[:_LONGEST_COMMAND]).lower().startswith("/pair")
    return bool(is_lately and is_try and event.is_direct and event.is_from_person)


def _digest(source: Source, code: str) -> str:
    from hashlib import sha256  # Slow to import, and most sources have no code out.

    alike = code.translate(str.maketrans("OIL", "011"))
    return sha256(f"{source.id} {alike}".encode()).hexdigest()
