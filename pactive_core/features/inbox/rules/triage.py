"""Decides whether an event wakes its assistant, becomes a note, or is ignored."""

import json
import re
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, cast, get_args

import msgspec

from pactive_core.features.inbox.events import Decided, Received, Source, Verdict, sources_of
from pactive_core.features.inbox.rules import waking
from pactive_core.features.memory.events import focus_for
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.provenance import Room
from pactive_core.model.runs.receipts import storable
from pactive_core.model.state import State
from pactive_core.model.time.durations import HOUR

LEAST_CONFIDENCE = 0.6
_READ_CHARACTERS = 16 * 1024
_OBJECTS_TRIED = 20
_WORDS = r"(?i)\W*(wake|note|ignore)[\s,:]+(\d*\.?\d+) ?(%)?[^\w%]*"


class Opinion(NamedTuple):
    """What a decider said. With no verdict, `detail` is why it gave none."""

    verdict: Verdict | None
    confidence: float | None = None
    detail: str | None = None


class _Answer(msgspec.Struct):
    decision: str
    confidence: float
    reason: str | None = None


def can_decide(state: State, source: Source) -> bool:
    """Return whether the decider has events, and may run. It may cost money, so pauses stop it."""
    assistant = state.assistants.get(source.spec.assistant_id or "")
    if not (source.undecided and assistant and assistant.enabled):
        return False
    if not state.machines.is_ours(source.spec.decider):
        return False
    return not (state.paused or assistant.paused or source.spec.paused)


def has_backlog(state: State) -> bool:
    return any(can_decide(state, source) for source in sources_of(state).values())


def next_to_ask(change: Change, source: Source) -> Received | None:
    """Return the next event for the decider: the owner's first, then mentions.

    Without a decider, or past its limit, all events are decided at once, as if it were down.
    """
    limit = config.DECISION_LIMIT.of(change.state, change.state.assistants[_assistant_id(source)])
    if source.spec.decider is None:
        _decide_the_rest(change, source, "no-decider")
    elif limit is not None and sum(change.now - at < HOUR for at in source.asked) >= limit:
        _decide_the_rest(change, source, "decision-limit")
    waiting = source.undecided.values()
    rooms = source.spec.owner_rooms
    owners = (each for each in (waiting if rooms else ()) if each.room.name in rooms)
    mentions = (each for each in waiting if each.heard.mention)
    return next(chain(owners, mentions, waiting), None)


def question(state: State, source: Source, received: Received) -> str:
    """Return what a decider gets on its stdin."""
    event = {key: getattr(received.heard, key) for key in ("id", "text", "sender", "mention")}
    event["room"] = received.room.name
    asked = {
        "source": source.name,
        "assistant": state.name_of(_assistant_id(source)),
        "focus": focus_for(state, _assistant_id(source), received.room),
        "event": event,
    }
    return f"{msgspec.json.encode(asked).decode()}\n"


def opinion_in(stdout: str) -> Opinion:
    """Parse a decider's output: `wake 0.9` on its last line, or its last JSON object."""
    text = stdout[-_READ_CHARACTERS:].strip()
    last_line = text.rstrip("`").strip().rpartition("\n")[2][:200]  # It may be in a code fence.
    if words := re.fullmatch(_WORDS, last_line):
        said: _Answer | None = _Answer(words[1], float(words[2]) / (100 if words[3] else 1))
    else:
        said = _last_object(text)
    if said and said.decision.lower() in get_args(Verdict) and 0 <= said.confidence <= 1:
        verdict = cast(Verdict, said.decision.lower())
        return Opinion(verdict, said.confidence, said.reason and storable(said.reason[:500]))
    return Opinion(None, detail=f"it gave no decision with a confidence: {text[-200:]!r}")


def record(change: Change, received: Received, opinion: Opinion, timed_out: bool) -> None:
    """Record a decider's answer, unless its source was removed or unbound meanwhile."""
    source = sources_of(change.state).get(received.room.source_id)
    if source is None or source.spec.assistant_id is None:
        return
    if received.heard.id in source.undecided:
        _decide(change, source, received, opinion, None)
    if timed_out:  # Or each of the others would be held up as long.
        _decide_the_rest(change, source, "decider-down")


def _decide_the_rest(change: Change, source: Source, reason: str) -> None:
    """Decide all waiting events without the decider: mentions wake, and the rest are notes."""
    for received in list(source.undecided.values()):
        _decide(change, source, received, Opinion(None), reason)


def _last_object(text: str) -> _Answer | None:
    said, end = None, 0
    for start in [brace.start() for brace in re.finditer(r'\{\s*"', text)][-_OBJECTS_TRIED:]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                found, end = json.JSONDecoder().raw_decode(text, start)
                said = msgspec.convert(found, _Answer, strict=False)
    return said


def _ruling(opinion: Opinion, mention: bool) -> tuple[Verdict, str | None]:
    if opinion.verdict is None:
        return "wake" if mention else "note", "decider-down"
    if opinion.verdict != "note" and (opinion.confidence or 0) < LEAST_CONFIDENCE:
        return "note", "low-confidence"
    if opinion.verdict == "ignore" and mention:
        return "note", "mention"
    return opinion.verdict, None


def _decide(
    change: Change, source: Source, received: Received, opinion: Opinion, unasked: str | None
) -> None:
    heard, assistant_id = received.heard, _assistant_id(source)
    room = Room(source.id, received.room.name, received.room.name in source.spec.owner_rooms)
    if source.spec.channel:  # There a room's name does not show who wrote.
        room = change.state.current_room(received.room) or room
    decision, reason = _ruling(opinion, heard.mention)
    change.record(
        Decided,
        source_id=source.id,
        assistant_id=assistant_id,
        event_id=heard.id,
        decision=decision,
        said=opinion.verdict,
        confidence=opinion.confidence,
        reason=unasked or reason,
        detail=opinion.detail,
        asked=unasked is None,
    )
    if decision == "wake":
        waking.wake(change, source, room, heard)
    elif decision == "note":
        note_id = change.new_id("n")
        change.record(NoteLeft, note_id=note_id, assistant_id=assistant_id, room=room, heard=heard)


def _assistant_id(source: Source) -> str:
    assert source.spec.assistant_id
    return source.spec.assistant_id
