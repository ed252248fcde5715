"""Tells the daemon when it may restart, once pactive's files have been replaced."""

import time
from collections.abc import Callable, Mapping, Sequence

from pactive_core.model.text.limits import counted
from pactive_core.runtime.installation import keep_code, why_it_cannot_start

_FIRST_WAIT_SECONDS = 0.5
"""How long the files must stay as they are, before they are tried."""
_LONGEST_WAIT_SECONDS = 60.0


class Upgrade:
    """Follows an upgrade from the first changed file until the new code starts.

    `tell` is given a sentence for each step. `check` is a command that has to succeed too.
    """

    def __init__(self, tell: Callable[[str], object], check: Sequence[str]) -> None:
        self._installation, self._tell, self._check = keep_code(), tell, check
        self._changes: Mapping[str, object] = {}
        self._failure: str | None = None
        self._wait, self._try_at = _FIRST_WAIT_SECONDS, 0.0

    @property
    def has_begun(self) -> bool:
        return bool(self._changes)

    def look(self, running: int) -> None:
        """Look at the files. `running` is the number of turns and commands that have yet to end."""
        changes = self._installation.changes()
        if changes == self._changes:
            return
        if not changes:
            self._tell("pactive's files are back as they were, so the daemon goes on.")
        elif not self._changes:
            self._tell(_first_notice(running))
        self._changes, self._failure, self._wait = changes, None, _FIRST_WAIT_SECONDS
        self._try_at = time.monotonic() + self._wait

    def is_ready(self) -> bool:
        """Whether the new code is whole, and starts. After each failure it is tried less often."""
        if self.seconds_to_next_try() > 0:
            return False
        failure = why_it_cannot_start(self._check)
        if self._installation.changes() != self._changes:
            self.look(running=0)  # The installer is still at work.
            return False
        if failure and failure != self._failure:
            self._tell(
                f"The installed pactive does not start: {failure}\n"
                "Nothing is sent until it does. If no installer is at work, install it again."
            )
        self._failure, self._wait = failure, min(2 * self._wait, _LONGEST_WAIT_SECONDS)
        self._try_at = time.monotonic() + self._wait
        return failure is None

    def seconds_to_next_try(self) -> float:
        return self._try_at - time.monotonic()


def _first_notice(running: int) -> str:
    notice = "pactive's files have changed, so the daemon sends nothing more until it restarts."
    if not running:
        return notice
    return f"{notice} It waits for {counted(running, 'turn')}, for as long as their timeouts allow."
