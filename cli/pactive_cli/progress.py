"""A line on the terminal that says what a slow command is doing, and how far it has got."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pactive_core.ledger import progress

_QUIET_SECONDS = 1.0
_FRAME_SECONDS = 0.1
_SPINNER = "|/-\\"
_ERASE_LINE = "\r\x1b[K"

_DOING = {
    "tick": "waiting for agents",
    **dict.fromkeys(("run", "reply", "watch"), "waiting for the agent"),
    "forecast": "simulating the days ahead",
    "doctor": "checking the ledger and targets",
    **dict.fromkeys(("log", "runs", "usage"), "reading the ledger"),
}
_SERVERS = ("daemon", "bridge", "mcp")


class _Line:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.ended = threading.Event()
        self.quiet_since = 0.0
        self._is_drawn = False

    def keep_drawing(self, doing: str, started: float) -> None:
        while not self.ended.wait(_FRAME_SECONDS):
            with self.lock:
                now = time.monotonic()
                if now - self.quiet_since >= _QUIET_SECONDS and not self.ended.is_set():
                    frame = _SPINNER[int(now / _FRAME_SECONDS) % len(_SPINNER)]
                    work = progress.current()
                    what = f"{work.doing}: {int(work.fraction * 100)}%" if work else doing
                    self._write(f"{frame} {what} ({now - started:.0f} s)")

    def erase(self) -> None:
        if self._is_drawn:
            self._write("")

    def _write(self, text: str) -> None:
        self._is_drawn = bool(text)
        with suppress(OSError):  # The terminal was closed.
            os.write(2, f"{_ERASE_LINE}{text}".encode())


_line = _Line()


@contextmanager
def shown(command: str) -> Iterator[None]:
    """Show the progress line once the command has printed nothing for a second."""
    can_erase = os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"
    if can_erase and command not in _SERVERS:
        _line.quiet_since = time.monotonic()
        arguments = _DOING.get(command, "working"), _line.quiet_since
        threading.Thread(target=_line.keep_drawing, args=arguments, daemon=True).start()
    try:
        yield
    finally:
        end()


def end() -> None:
    with _line.lock:
        _line.ended.set()
        _line.erase()


@contextmanager
def aside(fd: int) -> Iterator[None]:
    """Hide the line while a standard stream is used. A pipe, too, may end on the terminal."""
    if os.path.isfile(fd):
        yield
        return
    with _line.lock:
        _line.erase()
        yield
        _line.quiet_since = time.monotonic()
