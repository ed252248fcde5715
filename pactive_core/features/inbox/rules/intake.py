"""Accepts or refuses the events that a source is given."""

from collections import Counter
from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from pactive_core.features.inbox import events
from pactive_core.features.inbox.events import RoomRules, Source, SourceSpec, sources_of
from pactive_core.features.inbox.rules import owners, waking
from pactive_core.model import lookup
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Heard, Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.state import State
from pactive_core.model.text.limits import shortened
from pactive_core.model.text.quoting import as_data

if TYPE_CHECKING:
    from pactive_core.features.conversations.rules import Continuation
    from pactive_core.features.inbox.rules.parse import Arrival

Fate = Literal["accepted", "repeated", "skipped", "unbound", "paused", "sender", "full", "invalid"]
WhenFull = Literal["refuse", "hold", "accept"]
REFUSALS: tuple[Fate, ...] = ("unbound", "paused", "sender", "full")

WAITING_CHARACTERS = 32 * 1024 * 1024
CHATTER_SHARE = 0.9
"""How much of a source may be chatter: events without a mention that wait for its decider."""
OWNER_SHARE = 1.1
"""A source that strangers have filled still takes the owner's messages."""
_QUOTE = 2000
"""How many characters are kept of the message to which an event replies."""


class Backlog(NamedTuple):
    """How much of a source's input waits: for its run, for a decision, or as a note."""

    events: int
    characters: int

    def fits(self, spec: SourceSpec, share: float, text: str) -> bool:
        characters = self.characters + len(text)
        return self.events < spec.max_waiting * share and characters <= WAITING_CHARACTERS * share

    def with_event(self, characters: int) -> "Backlog":
        return Backlog(self.events + 1, self.characters + characters)


class RepliedTo(NamedTuple):
    """Our post to which a message replies, if any, its run, and how to go on with that."""

    post_key: str | None = None
    run_id: str | None = None
    continuation: "Continuation | None" = None


def source_named(state: State, ref: str) -> Source:
    """Return the source with that name or id, or raise `UnknownSource`."""
    return sources_of(state)[lookup.source_named(state, ref).id]


def waiting_runs(state: State, source: Source) -> list[Run]:
    return [
        run
        for run in state.runs.values()
        if (room := run.trigger.room) and room.source_id == source.id and run.phase == "waiting"
    ]


def count_waiting(state: State, source: Source) -> int:
    return backlog_without_notes(state, source).events + len(_notes_of(state, source))


def backlog_without_notes(state: State, source: Source) -> Backlog:
    """Return the backlog without the notes, which are dropped when newer events need the space."""
    texts = [heard.text for run in waiting_runs(state, source) for heard in run.heard]
    texts += (received.heard.text for received in source.undecided.values())
    return Backlog(len(texts), sum(map(len, texts)))


def _notes_of(state: State, source: Source) -> list[NoteLeft]:
    notes = (note for own in state.notes.values() for note in own.values())
    return [note for note in notes if note.heard and note.room and note.room.source_id == source.id]


def _displaced(state: State, source: Source, backlog: Backlog) -> tuple[str, ...]:
    """Return the ids of the notes that no longer fit: the oldest, and the owner's last of all."""
    notes = _notes_of(state, source)
    notes.sort(key=lambda note: (outside(note.room) is None, note.seq), reverse=True)
    for kept, note in enumerate(notes):
        backlog = backlog.with_event(note.size)
        if backlog.events > source.spec.max_waiting or backlog.characters > WAITING_CHARACTERS:
            return tuple(each.note_id for each in notes[kept:])
    return ()


def put(
    change: Change,
    source: Source,
    arrivals: Iterable["Arrival"],
    known_ids: Container[str],
    *,
    when_full: WhenFull = "refuse",
    answered_run: "Callable[[Room, Arrival], RepliedTo]" = lambda room, event: RepliedTo(),
) -> list[Fate]:
    """Accept or refuse each event, and return what became of it. `known_ids` are repeats.

    To `hold` when full, the caller keeps the first event that does not fit, and all after it.
    Chatter is refused all the same, or the mentions behind it would wait for ever.
    Notes keep no event out: the oldest are dropped, and counted.
    `answered_run` finds the run whose post a message replies to.
    """
    fates, taken = list[Fate](), set[str]()
    backlog = backlog_without_notes(change.state, source)
    for each in arrivals:
        rules, room = source.spec.rules_of(each.room), owners.room_of(source, each)
        is_repeat = each.id is not None and (each.id in taken or each.id in known_ids)
        fate = "repeated" if is_repeat else fate_of(source, room, each, backlog)
        if fate not in ("repeated", "paused") and owners.pair(change, source, each):
            fates.append("accepted")
            taken.add(each.id or "")
            continue
        if fate == "full" and when_full != "refuse" and not _is_chatter(rules, each):
            if when_full == "hold":
                break
            fate = "accepted"
        fates.append(fate)
        if fate == "accepted":
            backlog = backlog.with_event(len(each.text))
            earlier = answered_run(room, each) if each.reply_to or each.quote else RepliedTo()
            taken.add(_accept(change, source, room, each, earlier))
    notes = _displaced(change.state, source, backlog) if taken else ()
    counts = Counter[str](fate for fate in fates if fate != "accepted")
    if counts := counts + Counter(displaced=len(notes)):
        change.record(events.TurnedAway, source_id=source.id, counts=dict(counts), notes=notes)
    return fates


def fate_of(source: Source, room: Room, event: "Arrival", backlog: Backlog) -> Fate:
    """Return whether the source takes an event that is no repeat, or why not."""
    spec = source.spec
    rules = spec.rules_of(event.room)
    if spec.assistant_id is None:
        return "unbound"
    if spec.paused:
        return "paused"
    if not owners.is_heard(spec, event):
        return "sender"
    if rules.capture == "mention" and not event.mention:
        return "skipped"
    share = OWNER_SHARE if room.owner else CHATTER_SHARE if _is_chatter(rules, event) else 1
    has_space = backlog.fits(spec, share, event.text) or _is_command(spec, room, event)
    return "accepted" if has_space else "full"


def _accept(
    change: Change, source: Source, room: Room, event: "Arrival", earlier: RepliedTo
) -> str:
    """Record the event as a command, as one for the decider, or in a run. Return its id."""
    spec, text = source.spec, event.text
    is_command = _is_command(spec, room, event)
    if not (is_command or earlier.continuation):
        text += _what_it_replies_to(event, earlier)
    event_id = event.id or change.new_id("e")
    heard = Heard(event_id, text, event.sender, event.mention, event.attachments, earlier.post_key)
    if is_command:
        change.record(events.CommandReceived, room=room, heard=heard)
    elif spec.rules_of(room.name).route == "decision" and not waking.is_asked(spec, room, heard):
        change.record(events.Received, room=room, heard=heard)
    else:
        waking.wake(change, source, room, heard, earlier.continuation)
    return heard.id


def _what_it_replies_to(event: "Arrival", earlier: RepliedTo) -> str:
    """Name a run's post, which is quoted when the prompt is made, or quote any other message."""
    if earlier.run_id:
        return f"\n\n[In reply to your post for the run {earlier.run_id}]"
    if not event.quote.strip():
        return ""
    return "\n\n" + as_data("the message to which that replies", shortened(event.quote, _QUOTE))


def _is_command(spec: SourceSpec, room: Room, event: "Arrival") -> bool:
    """Return whether an owner gives a command. In a group it may be meant for another bot."""
    is_for_us = room.owner and spec.posts_replies and (event.mention or not spec.is_chat)
    return bool(is_for_us and owners.command_in(event.text))


def _is_chatter(rules: RoomRules, each: "Arrival") -> bool:
    return rules.route == "decision" and not each.mention
