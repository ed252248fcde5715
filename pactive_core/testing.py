"""A clock that moves only when told to, for tests of programs that use pactive."""

from collections.abc import Callable
from datetime import datetime, timedelta

from pactive_core.model.change import Uptime
from pactive_core.model.time.durations import Duration, seconds_in


class ManualClock:
    """A clock that a test moves by hand, for `Pactive(state_dir, clock=...)`.

    Each move wakes whatever waits on it: `deliveries()`, a session's `wait`, and the daemon.
    """

    def __init__(self, start: datetime | str = "2027-01-01T00:00:00Z") -> None:
        self._now = _instant(start)
        self._awake = self._now.timestamp()
        self._subscribers: set[Callable[[], None]] = set()

    def __call__(self) -> datetime:
        return self._now

    @property
    def now(self) -> datetime:
        return self._now

    @now.setter
    def now(self, instant: datetime) -> None:
        self._awake += max(0, instant.timestamp() - self._now.timestamp())
        self._move_to(instant)

    def set(self, instant: datetime | str) -> None:
        """Jump to an instant, forwards or backwards."""
        self.now = _instant(instant)

    def advance(self, by: Duration) -> None:
        """Move on by `"1h30m"`, a number of seconds, or a timedelta."""
        self.now += timedelta(seconds=seconds_in(by))

    def sleep(self, duration: Duration) -> None:
        """Move on as a laptop does whose lid is closed. That time counts toward no timeout."""
        self._move_to(self._now + timedelta(seconds=seconds_in(duration)))

    def uptime(self) -> Uptime:
        """Return the time spent awake, by which pactive tells a sleep from a long turn."""
        return Uptime(awake=round(self._awake, 3))

    def subscribe(self, on_move: Callable[[], None]) -> Callable[[], None]:
        """Have `on_move` called after each move, and return the function that ends this."""
        self._subscribers.add(on_move)
        return lambda: self._subscribers.discard(on_move)

    def _move_to(self, instant: datetime) -> None:
        self._now = instant
        for on_move in self._subscribers.copy():
            on_move()


def _instant(given: datetime | str) -> datetime:
    return datetime.fromisoformat(given) if isinstance(given, str) else given
