"""Accepts or refuses the events that a source is given, and turns them into runs."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from pactive_core.features.inbox import events
from pactive_core.features.inbox.events import RoomRules, Source, SourceSpec, sources_of
from pactive_core.model import lookup
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Heard, Room, outside
from pactive_core.model.events.runs import Run, Triggered
from pactive_core.model.events.waiting import Appended
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.features.inbox.rules.parse import Arrival

Fate = Literal["accepted", "repeated", "skipped", "unbound", "paused", "sender", "full", "invalid"]
WhenFull = Literal["refuse", "hold", "accept"]
REFUSALS: tuple[Fate, ...] = ("unbound", "paused", "sender", "full")

WAITING_CHARACTERS = 32 * 1024 * 1024
CHATTER_SHARE = 0.9
"""How much of a source may be chatter: events without a mention that wait for its decider."""
OWNER_SHARE = 1.1
"""A source that strangers have filled still takes the owner's messages."""
EVENTS_IN_A_RUN = 500
CHARACTERS_IN_A_RUN = 128 * 1024


class Backlog(NamedTuple):
    """How much of a source's input waits: for its run, for a decision, or as a note."""

    events: int
    characters: int

    def fits(self, spec: SourceSpec, share: float, text: str) -> bool:
        characters = self.characters + len(text)
        return self.events < spec.max_waiting * share and characters <= WAITING_CHARACTERS * share

    def with_event(self, characters: int) -> "Backlog":
        return Backlog(self.events + 1, self.characters + characters)


def source_named(state: State, ref: str) -> Source:
    """Return the source with that name or id, or raise `UnknownSource`."""
    return sources_of(state)[lookup.source_named(state, ref).id]


def rules_of(spec: SourceSpec, room: str) -> RoomRules:
    """Return the room's own rules, with its source's for those that it does not set."""
    own = spec.rooms.get(room) or RoomRules()
    capture, route = own.capture or spec.capture, own.route or spec.route
    return RoomRules(capture, route, own.policy or spec.policy)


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
) -> list[Fate]:
    """Accept or refuse each event, and return what became of it. `known_ids` are repeats.

    To `hold` when full, the caller keeps the first event that does not fit, and all after it.
    Chatter is refused all the same, or the mentions behind it would wait for ever.
    Notes keep no event out: the oldest are dropped, and counted.
    """
    spec, fates, taken = source.spec, list[Fate](), set[str]()
    backlog = backlog_without_notes(change.state, source)
    for each in arrivals:
        rules = rules_of(spec, each.room)
        is_repeat = each.id is not None and (each.id in taken or each.id in known_ids)
        fate = "repeated" if is_repeat else _fate(spec, rules, each, backlog)
        if fate == "full" and when_full != "refuse" and not _is_chatter(rules, each):
            if when_full == "hold":
                break
            fate = "accepted"
        fates.append(fate)
        if fate != "accepted":
            continue
        backlog = backlog.with_event(len(each.text))
        heard = Heard(each.id or change.new_id("e"), each.text, each.sender, each.mention)
        room = Room(source.id, each.room, each.room in spec.owner_rooms)
        taken.add(heard.id)
        if rules.route == "decision":
            change.record(events.Received, room=room, heard=heard)
        else:
            wake(change, source, room, heard)
    notes = _displaced(change.state, source, backlog) if taken else ()
    counts = Counter[str](fate for fate in fates if fate != "accepted")
    if counts := counts + Counter(displaced=len(notes)):
        change.record(events.TurnedAway, source_id=source.id, counts=dict(counts), notes=notes)
    return fates


def wake(change: Change, source: Source, room: Room, heard: Heard) -> None:
    """Trigger a run for the event, or append it to its room's run while that still waits."""
    assert source.spec.assistant_id
    policy = rules_of(source.spec, room.name).policy
    run = change.state.runs.get(source.last_runs.get(room.name, ""))
    if policy == "append" and run and _can_join(run, source, room, heard):
        change.step(run, Appended, room=room, heard=heard)
        return
    change.record(
        Triggered,
        run_id=change.new_id("r"),
        assistant_id=source.spec.assistant_id,
        source="inbox",
        due_at=change.now,
        room=room,
        heard=(heard,),
        preempts=policy == "preempt",
    )


def _fate(spec: SourceSpec, rules: RoomRules, each: "Arrival", backlog: Backlog) -> Fate:
    if spec.assistant_id is None:
        return "unbound"
    if spec.paused:
        return "paused"
    if spec.senders and each.sender not in spec.senders:
        return "sender"
    if rules.capture == "mention" and not each.mention:
        return "skipped"
    share = CHATTER_SHARE if _is_chatter(rules, each) else 1
    share = OWNER_SHARE if each.room in spec.owner_rooms else share
    return "accepted" if backlog.fits(spec, share, each.text) else "full"


def _is_chatter(rules: RoomRules, each: "Arrival") -> bool:
    return rules.route == "decision" and not each.mention


def _can_join(run: Run, source: Source, room: Room, heard: Heard) -> bool:
    is_same = run.assistant_id == source.spec.assistant_id and run.trigger.room == room
    if not (run.is_unsent and is_same):
        return False
    size = len(run.trigger.heard[0].text) + run.appended_size + len(heard.text)
    return size <= CHARACTERS_IN_A_RUN and len(run.appended or ()) + 1 < EVENTS_IN_A_RUN
