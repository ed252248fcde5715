"""What notices and replies share while they wait to be sent."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from pactive_core.model.events.machines import Owned
from pactive_core.model.time.durations import back_off

if TYPE_CHECKING:
    from pactive_core.model.state import State

_FIRST_RETRY_SECONDS = 30
_LEFT_TO_ITS_MACHINE = timedelta(minutes=5)
"""Well past the timeout of a command that sends."""


class _Attempt(Owned, Protocol):
    """Work that one machine has begun, though its command or channel may have moved since."""

    @property
    def begun_at(self) -> datetime | None: ...


def is_at_work_elsewhere(state: "State", work: _Attempt, now: datetime) -> bool:
    """Return whether another machine began it and may still report. Its locks do not show here."""
    is_recent = work.begun_at is not None and now - work.begun_at < _LEFT_TO_ITS_MACHINE
    return is_recent and not state.machines.is_ours(work)


class Outgoing(Struct, array_like=True, gc=False, kw_only=True):
    """A text that waits for a command to send it, at most once: a notice or a reply."""

    sending: bool = False
    failures: int = 0
    failed_at: datetime | None = None
    begun_at: datetime | None = None
    machine_id: str | None = None
    """When and where the last attempt began."""

    def due_at(self, now: datetime) -> datetime:
        if self.sending or self.failed_at is None or self.failed_at > now:
            return now
        return self.failed_at + back_off(_FIRST_RETRY_SECONDS, self.failures)
