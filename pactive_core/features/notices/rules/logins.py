"""Words the one notice of a usage limit, and the one alert of a refused login."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from pactive_core.features.notices.events import audiences, notices_of, setting_key
from pactive_core.model import config
from pactive_core.model.events.logins import Hold
from pactive_core.model.events.provenance import Room
from pactive_core.model.runs.logins import logins_of
from pactive_core.model.state import State
from pactive_core.model.time.zones import wall_at, zone_named


class HeldLogin(NamedTuple):
    subject: str
    assistant_id: str
    about: str
    reason: str
    what: str
    room: Room | None


def held_logins(state: State, now: datetime) -> Iterator[HeldLogin]:
    """Yield each hold that a person must know of, once for each command or room concerned."""
    for login_id, hold in state.holds.items():
        reason, host = hold.first.reason, login_id.rpartition(":")[0]
        if reason not in ("usage-limit", "login"):
            continue
        users = [
            key for key, each in state.assistants.items() if login_id in logins_of(state, each)
        ]
        if reason == "usage-limit" and hold.first.assistant_id in state.assistants:
            users.insert(0, hold.first.assistant_id)  # Or a rebind could bring a second notice.
        first_users: dict[str, tuple[str, Room | None]] = {}
        for key in users:
            for room in audiences(state, key):
                first_users.setdefault(
                    room.thread if room else setting_key(state, key), (key, room)
                )
        for owner, (key, room) in first_users.items():
            # Each usage limit is news. A refused login that comes back may be flapping.
            which = login_id if reason == "login" else f"{hold.first.seq}"
            subject, about = f"{reason} {which} {owner}".strip(), f"{state.name_of(key)}, {host}"
            if reason == "login" or hold.until > now or subject in notices_of(state).alerts:
                yield HeldLogin(subject, key, about, reason, _in_words(state, hold), room)


def _in_words(state: State, hold: Hold) -> str:
    if hold.first.reason == "login":
        return (
            "its login was refused, so all runs on it wait, and one tries it now and then."
            " Log in again, or put a valid key in its --env-file; `pactive resume --all` then tries"
            " at once"
        )
    return f"all runs on its login wait for a usage limit, until {_local(state, hold.until)}"


def _local(state: State, at: datetime) -> str:
    zone = config.TIMEZONE.of(state)
    return f"{wall_at(at, zone_named(zone)):%Y-%m-%d %H:%M} {zone}"
