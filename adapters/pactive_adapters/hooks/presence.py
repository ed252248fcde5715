"""Reads what hooks do not tell: that a turn was stopped, a dialog is open, or a person types."""

import os
import time
from datetime import UTC, datetime

import msgspec

from pactive_adapters.hooks.variants import Variant
from pactive_core.adapter import Presence

# Linux moves a terminal's access time only when a key falls into a new span of this length.
_KEY_SPAN_SECONDS = 8
_TYPING_SECONDS = 2


class _Status(msgspec.Struct):
    status: str


class PresenceReader:
    def __init__(self, variant: Variant, pid: int) -> None:
        import psutil

        self._status_file = os.path.join(variant.home(), "sessions", f"{pid}.json")
        self._terminal = psutil.Process(pid).terminal()

    def status(self) -> str | None:
        """Return `busy`, `waiting` (at a dialog), a word for idle, or None if that is unknown."""
        try:
            with open(self._status_file, "rb") as file:
                return msgspec.json.decode(file.read(), type=_Status).status
        except (OSError, msgspec.DecodeError):
            return None

    def presence(self, status: str | None) -> Presence:
        """Return the presence. Typing is seen as `w` sees it, by the terminal's access time."""
        try:
            read_at = os.stat(self._terminal or "").st_atime
        except OSError:
            return Presence(status == "busy", status == "waiting")
        last_key_by = (read_at // _KEY_SPAN_SECONDS + 1) * _KEY_SPAN_SECONDS
        typing = read_at - _KEY_SPAN_SECONDS < time.time() < last_key_by + _TYPING_SECONDS
        active_at = datetime.fromtimestamp(min(read_at, time.time()), UTC)
        return Presence(status == "busy", status == "waiting" or typing, active_at)
