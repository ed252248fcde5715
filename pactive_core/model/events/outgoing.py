"""What notices and replies share while they wait to be sent."""

from datetime import datetime

from msgspec import Struct

from pactive_core.model.time.durations import back_off

_FIRST_RETRY_SECONDS = 30


class Outgoing(Struct, array_like=True, gc=False, kw_only=True):
    """A text that waits for a command to send it, at most once: a notice or a reply."""

    sending: bool = False
    failures: int = 0
    failed_at: datetime | None = None

    def due_at(self, now: datetime) -> datetime:
        if self.sending or self.failed_at is None or self.failed_at > now:
            return now
        return self.failed_at + back_off(_FIRST_RETRY_SECONDS, self.failures)
