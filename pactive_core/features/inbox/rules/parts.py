"""Tracks a channel's attempts to post the parts of a reply. No part is posted twice."""

from datetime import datetime, timedelta
from typing import NamedTuple

from pactive_core.features.inbox import events
from pactive_core.features.inbox.events import Reply, ReplyOwed, ReplyStatus, sources_of
from pactive_core.features.inbox.rules import replies
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room

MOST_TRIES = 30  # With their waits, these span over three hours.
_KEY_MARGIN = timedelta(minutes=5)
"""A request takes time, and must arrive before the service has forgotten its key."""


class Attempt(NamedTuple):
    """How one attempt to post a part went."""

    status: ReplyStatus
    detail: str | None = None
    message_id: str | None = None
    retry_after: float | None = None
    """For a failure that may pass."""


class Keys(NamedTuple):
    """For how long a service knows a repeated post by its key, and a digest of the login."""

    seconds: float
    login_id: str

    def hold(self, reply: Reply, now: datetime) -> bool:
        """Return whether a repeat would be known. Matrix, for one, keeps keys by device."""
        since = reply.unsure_since or reply.begun_at
        lasts = timedelta(seconds=self.seconds) - _KEY_MARGIN
        return bool(reply.login_id == self.login_id and since and since <= now < since + lasts)


def begin(change: Change, owed: ReplyOwed, keys: Keys, is_last: bool) -> bool:
    """Record that the reply's next part is about to be posted. Return False if it is not to be."""
    source = sources_of(change.state).get(owed.source_id)
    reply = replies.reply_for(change.state, owed)
    if not (source and reply and change.state.machines.is_ours(source.spec.poster)):
        return False
    if reply.sending or not any(r is reply for r in replies.next_in_line(change.state, source)):
        return False
    if reply.unsure_since and not keys.hold(reply, change.now):
        _close(change, reply, Attempt("unknown", "it can no longer be asked for again"), is_last)
        return False
    change.record(events.Replying, login_id=keys.login_id, **replies.ids_of(owed))
    return True


def end(change: Change, owed: ReplyOwed, attempt: Attempt, keys: Keys, is_last: bool) -> None:
    """Record how the attempt went. One that may have posted is repeated only under its key."""
    reply = replies.reply_for(change.state, owed)
    if not (reply and reply.sending):
        return
    poster = sources_of(change.state)[owed.source_id].spec.poster
    if not any(map(change.state.machines.is_ours, (reply, poster))):
        return  # The channel has moved, and the attempt that is open is its new machine's.
    if attempt.status == "unknown":
        may_retry = keys.hold(reply, change.now)
    else:
        may_retry = attempt.retry_after is not None
    if may_retry and reply.failures + 1 < MOST_TRIES:
        ids = replies.ids_of(owed)
        change.record(
            events.Replied, status=attempt.status, detail=attempt.detail, retry=True, **ids
        )
    elif attempt.status == "failed" and reply.unsure_since:
        _close(change, reply, attempt._replace(status="unknown"), is_last)
    else:
        _close(change, reply, attempt, is_last)


def _close(change: Change, reply: Reply, attempt: Attempt, is_last: bool) -> None:
    """Record a part's end. The last has the whole reply's status, and its room is told of loss."""
    owed, status, detail = reply.owed, attempt.status, attempt.detail
    if is_last and status == "sent" and reply.loss:
        status, detail = "unknown", reply.loss.detail  # The room has some, and perhaps not all.
    change.record(
        events.Replied,
        status=status,
        detail=detail,
        more=not is_last,
        message_id=attempt.message_id,
        **replies.ids_of(owed),
    )
    if is_last and status != "sent" and (reply.part or owed.kind != "status"):
        what = "A part of my last message" if reply.part else "My last message"
        is_refused = (reply.loss or attempt).status == "failed"
        fate = "could not be posted" if is_refused else "may not have arrived"
        where = f" It is kept: `pactive runs show {owed.answer_of}`" if owed.answer_of else ""
        room = Room(owed.source_id, owed.room)
        replies.post(change, room, owed.assistant_id, f"[pactive] {what} {fate}.{where}")
