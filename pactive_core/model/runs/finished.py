"""The result of any command that pactive runs: a turn, a check, a notice, a decider or a reply."""

import re
from typing import Literal

from msgspec import Struct

Cut = Literal["not-started", "timeout", "output-limit", "lingered"]


class Finished(Struct, frozen=True):
    """How a command ended, and what it printed."""

    exit_code: int | None
    """Negative for a signal. None if it was `cut`."""
    stdout: str = ""
    stderr: str = ""
    cut: Cut | None = None
    """Why it did not run to its own end.

    `not-started`: its stdin was given nothing, and `stderr` says why. `lingered`: its reader saw
    the end of the turn, and it did not exit.
    """
    stdout_is_open: bool = False
    """It has exited, but something that it left running could still print more."""

    @property
    def timed_out(self) -> bool:
        return self.cut == "timeout"

    @property
    def has_surely_failed(self) -> bool:
        """Whether it did not start, or itself reported a failure. Else it may have acted."""
        return self.cut == "not-started" or (self.exit_code or 0) > 0

    @property
    def has_crashed(self) -> bool:
        """Whether Python or Node exited 1 of an uncaught error. A failed `assert` is a meant no."""
        if self.exit_code != 1:
            return False
        _, *frames = re.split(r'(?m)^[ |]+File ".*", line \d+.*', self.stderr)
        if frames:
            return not re.match(r"(\n .*)*\nAssertionError\b", frames[-1])
        return bool(re.search(r"(?m)^Node\.js v[\d.]+\s*\Z", self.stderr))
