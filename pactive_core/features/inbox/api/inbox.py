"""`Pactive.inbox`: the way in for outside events."""

import os
import select
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice

from pactive_core.errors import EventsRefused, InvalidValue
from pactive_core.features.inbox.api import SourceRef
from pactive_core.features.inbox.events import Replied, Source, sources_of
from pactive_core.features.inbox.rules import intake, replies
from pactive_core.features.inbox.rules.intake import REFUSALS, Fate, source_named
from pactive_core.features.inbox.rules.parse import Arrival, Lines, arrival, digest_of, masked
from pactive_core.ledger.index.history import History
from pactive_core.ledger.store import Store
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room, heard_key
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, counted
from pactive_core.runtime.api.arguments import id_of
from pactive_core.runtime.context import Api, Context

BATCH_BYTES = 1024 * 1024
_FLOOD_BYTES = 2 * BATCH_BYTES
"""Each batch of a flood rewrites much of the index, so fewer are faster."""
_BATCH_EVENTS = 10_000
_FAULTS_NAMED = 5


class Intake(View, frozen=True):
    """What became of the events of one call."""

    source: str
    accepted: int
    repeated: int
    skipped: int
    """Events without a mention, in a room that captures only mentions."""
    refused: int
    fates: tuple[Fate, ...]
    """What became of each event or bad line, in order."""


class Inbox(Api):
    """Takes in outside events. An event that is accepted is on disk when the call returns.

    If any event is refused, the call raises `EventsRefused`, whose `intake` has the counts.
    """

    def put(
        self,
        source: SourceRef,
        text: str,
        *,
        id: str | int | None = None,
        sender: str | int | None = None,
        room: str | int | None = None,
        mention: bool = False,
    ) -> Intake:
        """Give a source one event. An event with an `id` is never taken twice."""
        event = {"text": text, "id": id, "sender": sender, "room": room, "mention": mention}
        return self.put_many(source, [event])

    def put_many(self, source: SourceRef, events: Iterable[Mapping[str, object]]) -> Intake:
        """Give a source events with the keys of `put`. If one is malformed, none is taken."""
        source = id_of(source)
        return self._result(source, self._take_all(source, [arrival(each) for each in events]))

    def put_lines(self, source: SourceRef, fd: int) -> Intake:
        """Take JSON lines from a descriptor as they come, until it ends. Bad lines stop nothing."""
        source = id_of(source)
        permissions.require_person(self._context.actor, "put events into the inbox")
        self._result(source, [])
        lines, fates, faults = Lines(), list[Fate](), list[InvalidValue]()
        while True:
            found = list(lines.feed(chunk := read_available(fd, _FLOOD_BYTES)))
            taken = iter(self._take_all(source, [e for e in found if isinstance(e, Arrival)]))
            fates += (next(taken) if isinstance(each, Arrival) else "invalid" for each in found)
            faults = [*faults, *(e for e in found if isinstance(e, InvalidValue))][:_FAULTS_NAMED]
            if not chunk:
                return self._result(source, fates, faults)

    def _take_all(self, ref: str, arrivals: list[Arrival]) -> list[Fate]:
        """Take the events in batches, between which other writers have their turn."""
        rest, fates = iter(arrivals), list[Fate]()
        while batch := list(islice(rest, _BATCH_EVENTS)):
            fates += take(self._context, ref, batch)
        return fates

    def _result(self, ref: str, fates: list[Fate], faults: Sequence[InvalidValue] = ()) -> Intake:
        counts = Counter(fates)
        bad = counts["invalid"]
        with self._store.read() as (state, _):
            source = source_named(state, ref)
            causes = [(counts[r], *_refusal(source, r)) for r in REFUSALS if counts[r]]
        taken = counts["accepted"], counts["repeated"], counts["skipped"]
        intake = Intake(source.name, *taken, len(fates) - sum(taken), tuple(fates))
        said = [f"{counted(number, 'event')} refused, since {why}" for number, why, _ in causes]
        if bad:
            said.append(f"{counted(bad, 'bad line')} ({'; '.join(f.cause for f in faults)})")
        if not said:
            return intake
        said += [f"{intake.accepted} accepted"] if intake.accepted else []
        refusal = EventsRefused("; ".join(said), causes[0][2] if causes else faults[0].next_step)
        refusal.intake, refusal.exit_code = intake, 2 if bad or counts["full"] else 1
        raise refusal


def take(
    context: Context,
    ref: str,
    arrivals: Sequence[Arrival],
    *,
    when_full: intake.WhenFull = "refuse",
) -> list[Fate]:
    """Record a batch of events with one sync, and return what became of each.

    Only a person may: an agent could wake itself for ever, and speak as the owner.
    """
    permissions.require_person(context.actor, "put events into the inbox")
    store, ids = context.store, {each.id for each in arrivals if each.id is not None}

    def decide(change: Change) -> list[Fate]:
        source = source_named(change.state, ref)
        known = taken_before(store.history, source.id, ids)
        safe = masked(arrivals, change.mask, source.spec, known)
        answered = partial(_answered_run, store, change.state)
        return intake.put(change, source, safe, known, when_full=when_full, answered_run=answered)

    return store.change(decide) if arrivals else []


def _answered_run(store: Store, state: State, room: Room, event: Arrival) -> intake.RepliedTo:
    from pactive_core.features.inbox.api.answered import answered_run  # Only channels have replies.

    return answered_run(store.history, state, room, event)


def taken_before(history: History, source_id: str, ids: set[str]) -> set[str]:
    """Return those of `ids` that the source has ever taken.

    An id that was masked counts too, though its secret may no longer be known as one.
    """
    keys = [(heard_key(source_id, form), each) for each in ids for form in (each, digest_of(each))]
    in_use = history.keys_in_use(key for key, _ in keys)
    return {each for key, each in keys if key in in_use}


def post_once(
    store: Store, change: Change, room: Room, assistant_id: str, text: str, post_id: str
) -> None:
    """Queue pactive's own words for a room, unless a text with this id ever was."""
    is_owed = post_id in sources_of(change.state)[room.source_id].replies
    if not (is_owed or store.history.keys_in_use([Replied.key_of_end(post_id)])):
        replies.post(change, room, assistant_id, text, post_id=post_id)


def read_available(fd: int, most: int = BATCH_BYTES) -> bytes:
    """Read all that is ready, so that a flood shares a sync and a trickle is not delayed."""
    chunks, ready = [os.read(fd, most)], select.poll()
    ready.register(fd, select.POLLIN)
    size = len(chunks[0])
    while chunks[-1] and size < most and ready.poll(1):
        chunks.append(os.read(fd, most - size))
        size += len(chunks[-1])
    return b"".join(chunks)


def _refusal(source: Source, reason: Fate) -> tuple[str, str]:
    name = source.name
    if reason == "unbound":
        bind = command_line("source", "bind", name, "--assistant", "NAME", "--confirm")
        return f"{name} is unbound", f"Bind it with: {bind}"
    if reason == "paused":
        resume = command_line("source", "resume", name, "--confirm")
        return f"{name} is paused", f"Resume it with: {resume}"
    if reason == "sender":
        show = command_line("source", "show", name)
        return f"{name} does not accept that sender or room", f"See whom it hears with: {show}"
    cap = f"{source.spec.max_waiting} events or {intake.WAITING_CHARACTERS >> 20} Mi characters"
    return (
        f"{name} is full: at most {cap} may wait",
        "Put them again later; those that have an id are never taken twice.",
    )
