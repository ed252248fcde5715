"""Tells a limit of the model's service from Claude Code's other errors, and when it ends."""

import os
import re
from datetime import UTC, datetime

from msgspec import Struct

from pactive_adapters.json_lines import decoded
from pactive_adapters.service_errors import Reason, instant, reason_of_status
from pactive_core import Limited, WindowUsed
from pactive_core.adapter import wait_until

_BY_KIND: dict[str | None, Reason] = {
    "rate_limit": "usage-limit",
    "billing_error": "usage-limit",
    "overloaded": "overloaded",
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "cloud_credential_error": "login",
}
_DEAD_TOKEN = r"(?i)\b(token|credentials?)\b.*\b(revoked|expired|invalid)\b"
_TAIL_BYTES = 2**18
_SAVING_SECONDS = 0.5


class _Window(Struct, rename="camel"):
    utilization: float | None = None
    """From 0 to 1."""
    resets_at: float | None = None


class RateLimit(_Window, rename="camel"):
    """What the service last said of a subscription. Its own fields are of the tightest window."""

    status: str = ""
    rate_limit_type: str | None = None
    unified_windows: dict[str, _Window | None] = {}

    def windows(self) -> list[WindowUsed]:
        named = {self.rate_limit_type or "": self, **self.unified_windows}
        return [
            WindowUsed(name, round(min(max(window.utilization, 0), 1) * 100, 6), resets_at)
            for name, window in named.items()
            if name and window and window.utilization is not None
            if (resets_at := instant(window.resets_at))
        ]

    def reset(self) -> datetime | None:
        """When requests are taken again, if they are refused now."""
        return instant(self.resets_at) if self.status == "rejected" else None


class _SavedError(Struct, rename="camel"):
    """The line of a saved conversation that shows a subscription's limit."""

    timestamp: datetime
    quota_limits: RateLimit


def reason_of(kind: str | None, status: int | None, message: str = "") -> Reason | None:
    """Return the limit that an error shows, by the host's name for it and its HTTP status."""
    if status and (reason := reason_of_status(status)):
        return reason
    # The host blames the login for every 403, also that of a model which the account lacks.
    if kind == "authentication_failed" and status == 403 and not re.search(_DEAD_TOKEN, message):
        return None
    if kind == "server_error" and status is None:
        return "offline"
    return _BY_KIND.get(kind)


def live_limit(kind: str | None, message: str, conversation_file: str) -> Limited | None:
    """Return the limit that ended a turn in a live session, from what its hook is told.

    The turn always counts as begun: its prompt stays in the conversation, and at a reset the host
    goes on with it by itself, so a second sending would be done twice.
    """
    status = re.search(r"API Error: (\d{3})\b", message)
    if not (reason := reason_of(kind, int(status[1]) if status else None, message)):
        return None
    resets_at = None
    if reason == "usage-limit":
        # The hook has the reset only in words, and may run before the host has saved the error.
        wait_until(lambda: _saved_reset(conversation_file), _SAVING_SECONDS, 0.05)
        resets_at = _saved_reset(conversation_file)
    return Limited(reason, True, resets_at, message or None)


def _saved_reset(conversation_file: str) -> datetime | None:
    """Return the reset of a limit that the host has saved within the last minute."""
    try:
        with open(conversation_file, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
            lines = [line for line in file if b'"quotaLimits"' in line]
    except (OSError, ValueError):
        return None
    for line in reversed(lines):
        if saved := decoded(line, _SavedError):
            age = datetime.now(UTC) - saved.timestamp.astimezone(UTC)
            return saved.quota_limits.reset() if age.total_seconds() < 60 else None
    return None
