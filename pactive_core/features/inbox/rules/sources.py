"""Adds, edits and removes sources."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, get_args

from msgspec.structs import replace

from pactive_core.errors import DuplicateName, InvalidValue, NotFound
from pactive_core.features.inbox import events
from pactive_core.features.inbox.events import Capture, Policy, Route, Source, SourceSpec
from pactive_core.features.inbox.rules import intake, replies, unheard
from pactive_core.features.memory.events import is_under, memories_of
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Allowance
from pactive_core.model.records import View
from pactive_core.model.runs import outcome
from pactive_core.model.state import State
from pactive_core.model.tasks import define
from pactive_core.model.text.limits import (
    checked_label,
    checked_name,
    checked_number,
    counted,
    name_key,
    several,
    tidy,
    visible,
)

MOST_WAITING = 100_000
COMMANDS = ("listen", "decider", "reply")
CHAT_DEFAULTS: dict[str, Any] = {"capture": "mention", "policy": "append"}
_CHOICES = {"capture": Capture, "route": Route, "policy": Policy, "allow": Allowance}


class Removal(View, frozen=True):
    """What is deleted with a source. Its history stays in the ledger."""

    source: str
    plan_id: str
    waiting_runs: int
    undecided: int
    notes: int
    replies: int
    tasks: int
    memory_notes: int
    summaries: int
    warnings: tuple[str, ...] = ()
    """What becomes of the answers and alerts that `--to` sends to its rooms."""

    @property
    def in_words(self) -> str:
        numbers = {
            "waiting run": self.waiting_runs,
            "undecided event": self.undecided,
            "waiting note": self.notes,
            "unsent answer": self.replies,
            "task": self.tasks,
            "memory note": self.memory_notes,
            "room summary text": self.summaries,
        }
        return ", ".join(counted(number, noun) for noun, number in numbers.items() if number)


def add(change: Change, name: str, assistant: str | None, given: Mapping[str, Any]) -> Source:
    assistant_id = None if assistant is None else assignee(change, assistant).id
    source_id = f"{_free_name(change, name)}#{change.random_text(6)}"
    return _save(change, source_id, new_spec(assistant_id, given))


def new_spec(assistant_id: str | None, given: Mapping[str, Any]) -> SourceSpec:
    """Return the given settings, with the defaults for their kind of source."""
    is_chat = (channel := given.get("channel")) and channel.is_chat
    return SourceSpec(assistant_id, **(CHAT_DEFAULTS if is_chat else {}) | checked(given))


def rename(change: Change, ref: str, name: str) -> Source:
    source = intake.source_named(change.state, ref)
    name = source.name if name_key(name) == source.name else _free_name(change, name)
    return _save(change, source.id, replace(source.spec, name=name))


def unpair(change: Change, ref: str, sender: str) -> Source:
    """Take an owner's rights from a paired sender, and from all that waits of theirs."""
    source = intake.source_named(change.state, ref)
    paired = dict(source.spec.paired)
    if sender not in paired:
        known = ", ".join(map(visible, paired)) or "none"
        raise NotFound(f"{sender!r} has not paired with {source.name}", f"Its owners: {known}.")
    chat = paired.pop(sender)
    rooms = tuple(room for room in source.spec.owner_rooms if room != chat)
    return _save(change, source.id, replace(source.spec, paired=paired, owner_rooms=rooms))


def source_called(state: State, name: str) -> Source | None:
    """Return the source with exactly that name."""
    return next((each for each in events.sources_of(state).values() if each.name == name), None)


def _free_name(change: Change, name: str) -> str:
    name = checked_name(name)
    change.mask.refuse_secret(name, "name")
    if "/" in name:
        raise InvalidValue("a source's name cannot hold '/', which sets it apart from a room's")
    if source_called(change.state, name):
        raise DuplicateName(f"there is already a source {name!r}", "Change it with `source edit`.")
    return name


def bind(change: Change, ref: str, assistant: str) -> Source:
    source = intake.source_named(change.state, ref)
    return edit(change, source.id, {"assistant_id": assignee(change, assistant).id})


def edit(change: Change, ref: str, given: Mapping[str, Any]) -> Source:
    source = intake.source_named(change.state, ref)
    return _save(change, source.id, replace(source.spec, **checked(given)))


def set_room(change: Change, ref: str, room: str, given: Mapping[str, Any]) -> Source:
    """Set a room's own rules. With none given, the room follows its source again."""
    source = intake.source_named(change.state, ref)
    room = _plain_room(source.spec, source.name, checked_label(room, "room"))
    rooms = dict(source.spec.rooms)
    old = rooms.pop(room, events.RoomRules())
    if given:
        rooms[room] = replace(old, **checked(given))
    return _save(change, source.id, replace(source.spec, rooms=rooms))


def removal_of(state: State, source: Source) -> Removal:
    """Return what removing the source would delete, with an id that changes if that does."""
    from hashlib import sha256  # Slow to import, and only a removal needs it.

    rooms = f"room:{source.id}/"
    notes = (note for own in state.notes.values() for note in own.values())
    memories = memories_of(state).values()
    scopes = (own for m in memories for scope, own in m.scopes.items() if scope.startswith(rooms))
    summaries = (s for m in memories for s in m.summaries.values() if is_under(s.thread, rooms))
    going: list[list[object]] = [
        [(run.id, len(run.heard)) for run in intake.waiting_runs(state, source)],
        [*source.undecided],
        [note.seq for note in notes if note.room and note.room.source_id == source.id],
        [*source.replies, *_answers_to_come(state, source)],
        [task.id for task in unheard.tasks_of(state, source)],
        [note.seq for own in scopes for note in own.values()],
        [summary.seq for summary in summaries],
    ]
    plan_id = sha256(repr((source.id, going)).encode()).hexdigest()[:12]
    runs, undecided, waiting_notes, unsent, tasks, remembered, summed_up = map(len, going)
    return Removal(
        source.name, plan_id, runs, undecided, waiting_notes, unsent, tasks, remembered, summed_up
    )


def remove(change: Change, source: Source) -> None:
    for run in intake.waiting_runs(change.state, source):
        outcome.close_waiting(change, run, "cancelled", "source-removed")
    for task in unheard.tasks_of(change.state, source):
        define.cancel(change, task.id)
    change.record(events.SourceRemoved, source_id=source.id)


def watch_losses(state: State) -> Callable[[], Iterator[tuple[list[str], str]]]:
    """Note what waits now. The result yields what is lost since then: its ids, and a sentence."""
    runs = [*state.runs]
    tasks = [(task, task.spec.room) for task in state.tasks.values() if task.spec.room]
    running = [t.id for t, _ in tasks if not state.is_paused_for_good(None, t.id)]
    posted = [(t, r) for t, r in tasks if replies.takes_task_answers(state, r, t.assistant_id)]
    sources = [(each, each.spec, each.owed_answers) for each in events.sources_of(state).values()]

    def since() -> Iterator[tuple[list[str], str]]:
        for run_id in (each for each in runs if each not in state.runs):
            yield [run_id], f"{run_id} is cancelled, as its sender is no longer heard"
        for task_id in running:
            if task_id in state.tasks and state.is_paused_for_good(None, task_id):
                yield [task_id], f"{task_id} is paused, as whoever asked for it is no longer heard"
        for task, room in posted:
            if not replies.takes_task_answers(state, room, task.assistant_id):
                where = visible(room.name)
                yield [task.id], f"the answers of {task.id} are no longer posted in {where}"
        for source, old, owed in sources:
            label, spec = f"the source {source.name}", source.spec
            if dropped := [key for key in owed if key not in source.replies]:
                poster = "the channel" if old.is_chat else "the reply command"
                gone = "an owner" if spec.posts_replies else poster
                answers = counted(len(dropped), "unsent answer")
                yield dropped, f"{gone} of {label} goes, and with it {answers}"
            if old.paired and old.service != spec.service:
                text = f"the channel of {label} changes, so its owners must pair again"
                yield [*old.paired], text

    return since


def _answers_to_come(state: State, source: Source) -> Iterator[str]:
    """Yield the turns under way whose answers the source is to post."""
    for run in state.runs_in_flight():
        is_ours = (room := run.trigger.room) and room.source_id == source.id
        if is_ours and state.posts_answer(room, run.trigger.sender) and not run.passed_on:
            yield run.id


def _save(change: Change, source_id: str, spec: SourceSpec) -> Source:
    routes = (spec.route, *(rules.route for rules in spec.rooms.values()))
    if "decision" in routes and spec.decider is None:
        raise InvalidValue("the route `decision` needs a decider", "Give --decider COMMAND.")
    old = events.sources_of(change.state).get(source_id)
    if old and old.spec.service != spec.service:
        spec = replace(spec, paired={})  # On another service, the same id is someone else.
    _check_channel(change.state, source_id, spec)
    spec = _with_plain_rooms(spec, spec.name or source_id.partition("#")[0])
    for label in spec.labels - old.spec.labels if old else spec.labels:
        change.mask.refuse_secret(label, "room or sender")
    if old is None:
        change.record(events.SourceSet, source_id=source_id, source=spec)
    elif old.spec != spec:
        unheard.redefine(change, old, spec)
    return events.sources_of(change.state)[source_id]


def _plain_room(spec: SourceSpec, name: str, room: str) -> str:
    """Take `SOURCE/ROOM` for a chat's room too, since that is how rooms are shown."""
    return room.removeprefix(f"{name}/") if spec.is_chat else room


def _with_plain_rooms(spec: SourceSpec, name: str) -> SourceSpec:
    plain = partial(_plain_room, spec, name)
    return replace(
        spec,
        rooms={plain(room): rules for room, rules in spec.rooms.items()},
        owner_rooms=tuple(map(plain, spec.owner_rooms)),
        only_rooms=tuple(map(plain, spec.only_rooms)),
    )


def _check_channel(state: State, source_id: str, spec: SourceSpec) -> None:
    if spec.channel is None:
        return
    if spec.listen or (spec.reply and spec.is_chat):
        both = "--listen" if spec.listen else "--reply"
        raise InvalidValue(f"a source with --channel {spec.channel.adapter} takes no {both}")
    if spec.owner_rooms and not spec.is_chat:
        raise InvalidValue(f"a {spec.channel.adapter} is no person, so it can have no --owner-room")
    for other in events.sources_of(state).values():
        theirs = other.spec.channel and replace(other.spec.channel, machine_id=None)
        if other.id != source_id and theirs == replace(spec.channel, machine_id=None):
            raise InvalidValue(
                f"{other.name} has the same channel, and two would take each other's messages",
                "Give this one an account and an --env-file of its own.",
            )


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of a source or a room as they are stored, or raise."""
    fields = dict(given)
    for key, value in given.items():
        if key == "allow":
            words = (word for each in several(value) for word in tidy(each).split(","))
            fields[key] = tuple(dict.fromkeys(_choice(key, w) for w in words if w.strip()))
        elif key in _CHOICES:
            fields[key] = _choice(key, value)
        elif key in ("senders", "owner_rooms", "only_rooms"):
            what = "sender" if key == "senders" else "room"
            fields[key] = tuple(dict.fromkeys(checked_label(v, what) for v in several(value)))
        elif key == "max_waiting":
            fields[key] = checked_number(value, "--max-waiting", 1, MOST_WAITING)
    return fields


def _choice(key: str, value: object) -> str:
    word, choices = tidy(str(value)).lower(), get_args(_CHOICES[key])
    if word not in choices:
        raise InvalidValue(f"--{key} cannot be {value!r}", f"Choose from {', '.join(choices)}.")
    return word
