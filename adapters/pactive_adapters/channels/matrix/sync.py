"""Follows `/sync`: accepts invitations, fills gaps, and keeps the place."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec
import nio  # type: ignore[import-untyped]

from pactive_adapters.channels.matrix.api import Session
from pactive_adapters.channels.matrix.events import MESSAGE_TYPES, Reader
from pactive_core.adapter import Receiver, Refused

SAVE_SECONDS = 300
"""How often at most the place is saved for a room's chatter, which leaves no other line."""
JOIN_SECONDS = 300
"""The wait after a failed attempt to join, which may have held up all rooms until it timed out."""
MOST_INVITATIONS = 10
_NOTHING = {"not_types": ["*"]}
_EVENTS = {"types": [*MESSAGE_TYPES, "m.room.member"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "timeline": {**_EVENTS, "limit": 20},
        "state": {**_NOTHING, "lazy_load_members": True},
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}


class _Place(msgspec.Struct, omit_defaults=True):
    """What the cursor holds."""

    account: str
    since: str
    invited: list[str] = []
    """Rooms that could not be joined yet. `/sync` names an invitation only once."""


class Listener:
    """Passes on what is new in each room, from the saved place or else from now."""

    def __init__(self, session: Session, receiver: Receiver) -> None:
        self._session, self._receiver = session, receiver
        self._account = session.account()
        self._reader = Reader(session, self._account)
        self._join_at: dict[str, float] = {}
        self._saved_at = time.monotonic()
        self._is_unsaved = False

    def run(self, poll_seconds: float) -> None:
        since = self._start()
        self._join()
        self._receiver.connected()
        while True:
            response = self._sync(since, poll_seconds, _FILTER)
            fates = set()
            for room, news in response.rooms.join.items():
                events = self._new_events(room, news.timeline, since)
                fates |= set(map(self._receiver.receive, self._reader.messages(room, events)))
            since = response.next_batch
            self._is_unsaved |= bool(fates)
            is_due = self._is_unsaved and time.monotonic() - self._saved_at >= SAVE_SECONDS
            # What was refused must not come again after a restart, when it might be taken.
            if is_due or fates - {"skipped", "repeated"}:
                self._save(since)
            self._join()

    def _start(self) -> str:
        if cursor := self._receiver.cursor:
            place = msgspec.json.decode(cursor, type=_Place)
            if place.account == self._account:
                self._join_at = dict.fromkeys(place.invited, 0)
                return place.since
        # For two minutes, Synapse gives its last answer to the same request, with that old place.
        unique = {**_FILTER, "presence": {"not_types": ["*", str(uuid4())]}}
        since = str(self._sync(None, 0, unique).next_batch)  # The rooms' history is left unread.
        self._save(since)
        return since

    def _save(self, since: str) -> None:
        place = _Place(self._account, since, list(self._join_at)[-MOST_INVITATIONS:])
        self._receiver.save_cursor(msgspec.json.encode(place).decode())
        self._saved_at, self._is_unsaved = time.monotonic(), False

    def _sync(self, since: str | None, wait: float, wanted: Mapping[str, object]) -> Any:
        async def request(client: Any) -> Any:
            client.rooms.clear()  # The SDK would keep each member of each room.
            return await client.sync(int(wait * 1000), wanted, since, set_presence="offline")

        response = self._session.call(request, wait)
        self._join_at.update(dict.fromkeys(response.rooms.invite, 0))
        return response

    def _join(self) -> None:
        """Accept the invitations. One that fails does not end the connection."""
        for room, due in list(self._join_at.items()):
            if due > time.monotonic():
                continue
            wait: float | None = None
            try:
                self._session.call(partial(nio.AsyncClient.join, room_id=room))
            except Refused as refusal:
                wait = refusal.retry_after
            except ConnectionError:
                wait = JOIN_SECONDS
            if wait is None:
                del self._join_at[room]
                self._is_unsaved = True
            else:
                self._join_at[room] = time.monotonic() + wait

    def _new_events(self, room: str, timeline: Any, since: str) -> list[Any]:
        """Return all after `since`, or in a room that was just joined, all after the invitation."""
        events: list[Any] = []
        for event in self._backwards(room, timeline, since):
            if self._is_own(event, "join") and event.prev_membership != "join":
                if event.prev_membership == "invite":
                    events = self._after_invitation(room, timeline) or events
                break
            events.append(event)
        return events[::-1]

    def _after_invitation(self, room: str, timeline: Any) -> list[Any]:
        events: list[Any] = []
        for event in self._backwards(room, timeline, None):
            if self._is_own(event, "invite"):
                return events
            events.append(event)
        return []

    def _is_own(self, event: Any, membership: str) -> bool:
        is_own = isinstance(event, nio.RoomMemberEvent) and event.state_key == self._account
        return is_own and event.membership == membership

    def _backwards(self, room: str, timeline: Any, end: str | None) -> Iterator[Any]:
        """Yield the room's events from the newest, fetching those that `/sync` left out."""
        yield from reversed(timeline.events)
        start = timeline.prev_batch if timeline.limited or end is None else None
        while start:
            request = partial(
                nio.AsyncClient.room_messages,
                room_id=room,
                start=start,
                end=end,
                limit=100,
                message_filter=_EVENTS,
            )
            if not (page := self._session.look_up(request)):
                return
            yield from page.chunk
            start = page.end if page.end != start else None
