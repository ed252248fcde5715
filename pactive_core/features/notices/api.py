"""`Pactive.notify`: the command or the room that tells a person of answers and problems."""

import builtins
from functools import partial

from pactive_core.errors import InvalidValue, NotFound, NotifyError, WrongState
from pactive_core.features.inbox.events import Replied, Reply, sources_of
from pactive_core.features.inbox.jobs.commands import reply_due
from pactive_core.features.inbox.rules import replies
from pactive_core.features.notices import events, jobs
from pactive_core.features.notices.events import given_up_by, notices_of, setting_key
from pactive_core.features.notices.rules.commands import set_notify, setting_of
from pactive_core.features.notices.rules.posts import why_held
from pactive_core.ledger import posix
from pactive_core.model.access import permissions
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import parse_room, typed_room
from pactive_core.model.text.limits import counted
from pactive_core.runtime.api.arguments import AssistantRef, Command, Path, id_of
from pactive_core.runtime.api.room_warnings import room_warnings
from pactive_core.runtime.context import Api, Context
from pactive_core.runtime.dispatch.workers import JobScope, pending_jobs
from pactive_core.runtime.machines import has_daemon
from pactive_core.runtime.process import stored_command

_POLL_SECONDS = 0.2


class NotifyView(View, frozen=True):
    """Where notices go: one assistant's own, or with no `assistant` those of all the others."""

    assistant: str | None
    command: StoredCommand | None
    waiting: int
    """Notices that have not gone out."""
    warnings: tuple[str, ...] = ()
    to: str | None = None
    """The room, as `SOURCE/ROOM`. The command then gets only what the room cannot take."""


class Notify(Api):
    """Sets where notices go, for the state root or, in its place, for one assistant."""

    def set(
        self,
        command: Command | None = None,
        *,
        to: str | None = None,
        assistant: AssistantRef | None = None,
        cwd: Path | None = None,
        env_file: Path | None = None,
        confirm: bool = False,
    ) -> NotifyView:
        """Set a command, a room, or a room with a command to fall back on."""
        if command is None:
            if to is None:
                raise InvalidValue("notices need a --command, or a room: --to SOURCE/ROOM")
            if cwd or env_file:
                raise InvalidValue("--cwd and --env-file go with --command")
            return self._change(None, to, id_of(assistant), confirm)
        store = self._store
        stored = stored_command.store(command, cwd, env_file, (), store.secrets, store.machine())
        warnings = stored_command.warnings(stored)
        if store.storage.database and not store.stamps(only_own=True).tick:
            warnings.append("only this machine runs the command, and it has no tick or daemon yet")
        return self._change(stored, to, id_of(assistant), confirm, *warnings)

    def unset(self, *, assistant: AssistantRef | None = None, confirm: bool = False) -> NotifyView:
        return self._change(None, None, id_of(assistant), confirm)

    def list(self) -> builtins.list[NotifyView]:
        permissions.require_person(self._context.actor, "see stored commands")
        with self._store.read() as (state, _):
            notices = notices_of(state)
            return [_view(state, owner) for owner in {**notices.commands, **notices.rooms}]

    def test(self, *, assistant: AssistantRef | None = None) -> None:
        """Send a notice now, to the room and to the command, and raise if either fails.

        If it goes through after a notice was given up, `status` no longer reports that.
        """
        permissions.require_person(self._context.actor, "send a notification")
        with self._store.read() as (state, _):
            owner = setting_key(state, assistant_filter(state, id_of(assistant)) or "")
            command, room = setting_of(state, owner)
            where, was_failing = room and typed_room(state, room), bool(given_up_by(state, owner))
            if other := state.machines.other(command):
                raise WrongState(f"the notify command is on the machine {other}", "Test it there.")
        if command is None and room is None:
            raise NotFound(
                "no notify command is set, and no room", "See: pactive notify set --help"
            )
        faults = []
        if room and (fault := _try_room(self._context, room)) is not None:
            faults.append(f"nothing was posted in {where}: {fault}")
        if command and (fault := jobs.try_out(self._store, command)) is not None:
            faults.append(f"the notify command failed: {fault}")
        if faults:
            raise NotifyError("; ".join(faults))

        def record(change: Change) -> None:
            if assistant_ids := given_up_by(change.state, owner):
                change.record(events.Notified, notice_id="test", assistant_id=assistant_ids[0])

        if was_failing:
            self._context.change(record)

    def _change(
        self,
        command: StoredCommand | None,
        to: str | None,
        ref: str | None,
        confirm: bool,
        *warnings: str,
    ) -> NotifyView:
        def decide(change: Change) -> NotifyView:
            state, owner = change.state, None if ref is None else assignee(change, ref).id
            room = None if to is None else parse_room(change, to)
            old_command, old_room = setting_of(state, owner or "")
            dropped = set_notify(change, owner, command, room)
            more = [*room_warnings(self._store, state, room)] if room else []
            if dropped:
                more.append(f"this drops {counted(len(dropped), 'unsent notice')}")
            if room and old_command and not command:
                more.append("this replaces the notify command. To fall back on one, give both")
            if command and old_room and not room:
                more.append(f"this replaces --to {typed_room(state, old_room)}")
            return _view(state, owner or "", (*warnings, *more))

        return self._context.confirmed(decide, confirm, "change the notify command")


def _view(state: State, owner: str, warnings: tuple[str, ...] = ()) -> NotifyView:
    notices, (command, room) = notices_of(state), setting_of(state, owner)
    unsent = *notices.pending.values(), *notices.posting.values()
    waiting = sum(setting_key(state, each.raised.assistant_id) == owner for each in unsent)
    to = typed_room(state, room) if room else None
    return NotifyView(state.name_of(owner) or None, command, waiting, warnings, to)


def _try_room(context: Context, room: Room) -> str | None:
    """Post a test notice, and return what went wrong. A test that has failed is not tried again."""
    store = context.store

    def queue(change: Change) -> tuple[str, str | None]:
        source, post_id = change.state.source_of(room), change.new_id("p")
        assistant_id = (source and source.assistant_id) or ""
        why = why_held(change.state, room, assistant_id)
        channel = source and source.is_chat and sources_of(change.state)[source.id].spec.channel
        if not why and channel and not has_daemon(store, change.state, channel):
            why = "a channel posts only under `pactive daemon`, which is not running"
        if not why:
            replies.post(change, room, assistant_id, jobs.TEST_TEXT, post_id=post_id)
        return post_id, why

    post_id, why = store.change(queue)
    if why:
        return why
    posix.wait_until(
        partial(_is_decided, context, room, post_id), jobs.NOTIFY_SECONDS, _POLL_SECONDS
    )
    if fault := store.change(partial(_withdraw, room, post_id)):
        return fault
    with store.read():
        end = next(store.history.find(Replied, Replied.key_of_end(post_id)), None)
    if end is None:
        return "its source has gone, or can no longer post"
    return None if end.status == "sent" else end.detail or f"it ended {end.status}"


def _queue_of(state: State, room: Room) -> dict[str, Reply]:
    source = sources_of(state).get(room.source_id)
    return {k: r for k, r in source.replies.items() if r.owed.room == room.name} if source else {}


def _is_decided(context: Context, room: Room, post_id: str) -> bool:
    """Run the source's reply command if it is due. Return whether the test is over, or stuck."""

    def look(change: Change) -> bool:
        queue = _queue_of(change.state, room)
        if post_id not in queue or any(reply.failures for reply in queue.values()):
            return True
        scope = JobScope(context, context.store.change, None, is_one_run=True)
        pending.extend(reply_due(scope, change, sources_of(change.state)[room.source_id]))
        return False

    with pending_jobs() as pending:
        is_decided = context.store.change(look)
        while pending:
            pending.pop().run()
    return is_decided


def _withdraw(room: Room, post_id: str, change: Change) -> str | None:
    queue = _queue_of(change.state, room)
    if (reply := queue.get(post_id)) is None:
        return None
    fault = f"it was still waiting after {jobs.NOTIFY_SECONDS} seconds"
    if any(each.failures for each in queue.values()):
        fault = sources_of(change.state)[room.source_id].reply_fault or "an earlier post fails"
    if not reply.may_be_posted:
        replies.give_up(change, reply, fault)
    return fault
