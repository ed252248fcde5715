"""Tells a limit of the model's service from other errors, and when it ends."""

import re
from datetime import datetime

from pactive_adapters.codex.events import Error, RateLimits
from pactive_adapters.service_errors import Reason, instant, reason_of_status
from pactive_core import WindowUsed

_BY_KIND: dict[str, Reason] = {
    "usageLimitExceeded": "usage-limit",
    "rateLimitExceeded": "usage-limit",
    "apiKeySpendLimitExceeded": "usage-limit",
    "projectSpendLimitExceeded": "usage-limit",
    "organizationSpendLimitExceeded": "usage-limit",
    "serverOverloaded": "overloaded",
    "internalServerError": "overloaded",
    "flexUnavailable": "overloaded",
    "unauthorized": "login",
}
# Codex gives these no status. The words are its own, and start the text.
_BY_WORDS: dict[str, Reason] = {
    r"Connection failed": "offline",
    r"We.re currently experiencing high demand": "overloaded",
    r"Missing environment variable": "login",
}
# Streams often break once, and Codex mends that itself. So these count only when it has given up.
_BROKEN = "stream disconnected before completion: "
_BY_LAST_WORDS: dict[str, Reason] = {
    _BROKEN + "(stream closed|error sending|idle timeout|Transport error|websocket)": "offline",
    _BROKEN + "An error occurred while processing": "overloaded",
}


def reason_of(error: Error) -> Reason | None:
    info = error.codex_error_info
    kind, more = next(iter(info.items()), ("", None)) if isinstance(info, dict) else (info, None)
    if isinstance(more, dict) and isinstance(status := more.get("httpStatusCode"), int):
        return reason_of_status(status)
    text = error.additional_details or error.message
    table = _BY_WORDS if error.additional_details else _BY_WORDS | _BY_LAST_WORDS
    by_words = (reason for words, reason in table.items() if re.match(words, text))
    return _BY_KIND.get(kind or "") or next(by_words, None)


def windows_of(limits: RateLimits) -> list[WindowUsed]:
    return [
        WindowUsed(f"{limits.limit_id or 'codex'}-{name}", window.used_percent, resets_at)
        for name, window in (("primary", limits.primary), ("secondary", limits.secondary))
        if window and (resets_at := instant(window.resets_at))
    ]


def reset_of(windows: list[WindowUsed], minute: float | None) -> datetime | None:
    """Return when a limit ends. Its message names the minute, and its window the second.

    Percentages are rounded, so a window that seems full may not be the one that was hit.
    """
    if minute is None:
        return max((each.resets_at for each in windows if each.percent >= 100), default=None)
    named = (each.resets_at for each in windows if 0 <= each.resets_at.timestamp() - minute < 60)
    return max(named, default=instant(minute + 60))
