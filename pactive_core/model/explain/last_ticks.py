"""The times at which rounds last ran. A round with nothing to do leaves no other trace."""

from datetime import datetime

from msgspec import Struct


class LastTicks(Struct, frozen=True):
    tick: datetime | None
    take: datetime | None
    """An `outbox take` serves the outbox alone, so it must not hide that cron has stopped."""

    @property
    def either(self) -> datetime | None:
        return max(filter(None, (self.tick, self.take)), default=None)
