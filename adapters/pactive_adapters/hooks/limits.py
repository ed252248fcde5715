"""Tells a limit of the model's service from Claude Code's other errors, and when it ends."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from pactive_core import WindowUsed

Reason = Literal["usage-limit", "overloaded", "offline", "login"]

_BY_KIND: dict[str | None, Reason] = {
    "rate_limit": "usage-limit",
    "billing_error": "usage-limit",
    "overloaded": "overloaded",
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "cloud_credential_error": "login",
}
_OVERLOADED = (502, 503, 504, 529)
_LAST_SECOND = 2**33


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
        named = {self.rate_limit_type: self, **self.unified_windows}
        return [
            WindowUsed(name, round(min(max(window.utilization, 0), 1) * 100, 6), resets_at)
            for name, window in named.items()
            if name and window and window.utilization is not None
            if (resets_at := _instant(window.resets_at))
        ]

    def reset(self) -> datetime | None:
        """When requests are taken again, if they are refused now."""
        return _instant(self.resets_at) if self.status == "rejected" else None


def reason_of(kind: str | None, status: int | None) -> Reason | None:
    """Return the limit that an error shows, by the host's name for it and its HTTP status."""
    if status in _OVERLOADED:
        return "overloaded"
    if kind == "server_error" and status is None:
        return "offline"
    return _BY_KIND.get(kind)


def _instant(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds and 0 < seconds < _LAST_SECOND else None
