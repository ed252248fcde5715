"""Posts a test notice in a room, and waits for what becomes of it."""

from functools import partial

from pactive_core.features.inbox.events import Replied, Reply, sources_of
from pactive_core.features.inbox.jobs.commands import reply_due
from pactive_core.features.inbox.rules import replies
from pactive_core.features.notices.jobs import NOTIFY_SECONDS, TEST_TEXT
from pactive_core.features.notices.rules.posts import why_held
from pactive_core.ledger import posix
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.workers import JobScope, pending_jobs
from pactive_core.runtime.machines import has_daemon

_POLL_SECONDS = 0.2


def try_out(context: Context, room: Room) -> str | None:
    """Post the test, and return what went wrong. A test that has failed is not tried again."""
    store = context.store

    def queue(change: Change) -> tuple[str, str | None]:
        source, post_id = change.state.source_of(room), change.new_id("p")
        assistant_id = (source and source.assistant_id) or ""
        why = why_held(change.state, room, assistant_id)
        channel = source and source.is_chat and sources_of(change.state)[source.id].spec.channel
        if not why and channel and not has_daemon(store, change.state, channel):
            why = "a channel posts only under `pactive daemon`, which is not running"
        if not why:
            replies.post(change, room, assistant_id, TEST_TEXT, post_id=post_id)
        return post_id, why

    post_id, why = store.change(queue)
    if why:
        return why
    posix.wait_until(partial(_is_decided, context, room, post_id), NOTIFY_SECONDS, _POLL_SECONDS)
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
    fault = f"it was still waiting after {NOTIFY_SECONDS} seconds"
    if any(each.failures for each in queue.values()):
        fault = sources_of(change.state)[room.source_id].reply_fault or "an earlier post fails"
    if not reply.may_be_posted:
        replies.give_up(change, reply, fault)
    return fault
