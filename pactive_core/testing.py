"""A clock that moves only when told to, for tests of programs that use pactive."""

from datetime import datetime, timedelta

from pactive_core.model.durations import Duration, seconds_in


class ManualClock:
    """Pass it as `Pactive(state_dir, clock=...)`."""

    def __init__(self, start: datetime | str = "2027-01-01T00:00:00Z") -> None:
        self.set(start)

    def __call__(self) -> datetime:
        return self.now

    def set(self, instant: datetime | str) -> None:
        """Jump to an instant, forwards or backwards."""
        self.now = datetime.fromisoformat(instant) if isinstance(instant, str) else instant

    def advance(self, by: Duration) -> None:
        """Move on by `"1h30m"`, a number of seconds, or a timedelta."""
        self.now += timedelta(seconds=seconds_in(by))
