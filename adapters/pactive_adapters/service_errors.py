"""Reads limits of a model's service from its errors and headers, for hosts that pass those on."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from pactive_core import Limited, WindowUsed

Reason = Literal["usage-limit", "overloaded", "offline", "login"]

_MOST_ATTEMPTS = 6
LONGEST_WAIT = timedelta(seconds=10)
"""The bounds within which a host may retry. Pi's defaults and DSH's take about 15 s in all."""

_BY_STATUS: dict[int, Reason] = {401: "login", 402: "usage-limit", 429: "usage-limit"}
_BY_CODE: dict[str, Reason] = {
    "RATE_LIMIT": "usage-limit",
    "QUOTA": "usage-limit",
    "ACCOUNT_QUOTA": "usage-limit",
    "SERVER": "overloaded",
    "TIMEOUT": "overloaded",
    "TRANSPORT": "offline",
    "AUTH": "login",
    "MISSING_CREDENTIAL": "login",
    "INVALID_CREDENTIAL": "login",
    "ACCOUNT_SIGN_IN_REQUIRED": "login",
    "ACCOUNT_TOKEN_INVALID": "login",
}
_BY_WORDS: dict[str, Reason] = {
    r"rate.?limit|usage.?limit|too many requests|insufficient_quota|^throttling": "usage-limit",
    r"overloaded|service.?unavailable": "overloaded",
    r"^(connection error|fetch failed|request timed out)|\b(ECONN[A-Z]+|ENOTFOUND|EAI_AGAIN)\b": (
        "offline"
    ),
    r"^no api key|authentication_error": "login",
}
_STATUS_IN_MESSAGE = r"(?:[\w ]+ \()?([45]\d\d)\b"
_WINDOWS = (
    # A window's name, its headers for how full it is and for its reset, and the value when full.
    ("five_hour", "anthropic-ratelimit-unified-5h-", "utilization", "reset", 1),
    ("seven_day", "anthropic-ratelimit-unified-7d-", "utilization", "reset", 1),
    ("codex-primary", "x-codex-primary-", "used-percent", "reset-at", 100),
    ("codex-secondary", "x-codex-secondary-", "used-percent", "reset-at", 100),
)
_LAST_SECOND = 2**33
_BAD_NUMBER = (LookupError, ValueError, OverflowError, OSError)


class ServiceError(Struct, frozen=True, rename="camel"):
    """A failed request to the model, as the host tells it. It never holds the agent's words."""

    message: str = ""
    status: int | None = None
    code: str | None = None
    """DSH's name for the kind of error."""
    headers: dict[str, str] = {}
    provider_retry_after_ms: float | None = None

    def limit(self, *, has_worked: bool) -> Limited | None:
        """Return the receipt for a turn that ended with this error, if waiting can mend it."""
        if not (reason := self._reason()):
            return None
        resets_at = None if reason == "login" else self._reset(datetime.now(UTC))
        return Limited(reason, has_worked, resets_at, self.message or None)

    def outlasts_retries(self, attempts: int) -> bool:
        """Whether the host should stop retrying, after so many failed requests in a row."""
        if not (limit := self.limit(has_worked=True)):
            return False
        is_far = limit.resets_at and limit.resets_at - datetime.now(UTC) > LONGEST_WAIT
        return bool(is_far) or attempts >= _MOST_ATTEMPTS

    def _reason(self) -> Reason | None:
        if re.search(r"(?i)\brequest too large\b", self.message):
            return None  # OpenAI's 429 for a request that no wait will make fit.
        found = re.match(_STATUS_IN_MESSAGE, self.message)
        status = self.status or (int(found[1]) if found else 0)
        if status >= 400 and self.code != "QUOTA":
            return reason_of_status(status)
        if self.code:
            return _BY_CODE.get(self.code)
        matches = (why for words, why in _BY_WORDS.items() if re.search(words, self.message, re.I))
        return next(matches, None)

    def _reset(self, now: datetime) -> datetime | None:
        if self.provider_retry_after_ms:
            return _time_after(now, str(self.provider_retry_after_ms / 1000))
        if told := _time_after(now, self.headers.get("retry-after", "")):
            return told
        if self.headers.get("anthropic-ratelimit-unified-status") == "rejected":
            with suppress(*_BAD_NUMBER):
                return instant(float(self.headers["anthropic-ratelimit-unified-reset"]))
        if full := [each.resets_at for each in windows_in(self.headers) if each.percent >= 100]:
            return max(full)
        # Pi's words for a limit of ChatGPT, which it rounds to the minute.
        minutes = re.search(r"Try again in ~(\d{1,6}) min", self.message)
        return now + timedelta(minutes=int(minutes[1]) + 0.5) if minutes else None


def reason_of_status(status: int) -> Reason | None:
    """Return the limit that an HTTP status shows. A 403 is none: it may be of one model only."""
    return "overloaded" if status >= 500 else _BY_STATUS.get(status)


def windows_in(headers: Mapping[str, str]) -> Iterator[WindowUsed]:
    """Yield the windows of a subscription that a response's headers tell of."""
    for name, prefix, used, reset, when_full in _WINDOWS:
        with suppress(*_BAD_NUMBER):
            percent = round(float(headers[prefix + used]) / when_full * 100, 2)
            resets_at = instant(float(headers[prefix + reset]))
            if percent >= 0 and resets_at:
                yield WindowUsed(name, min(percent, 100), resets_at)


def instant(seconds: float | None) -> datetime | None:
    """Return a time that a service gave in seconds since 1970, unless it makes no sense."""
    return datetime.fromtimestamp(seconds, UTC) if seconds and 0 < seconds < _LAST_SECOND else None


def _time_after(now: datetime, retry_after: str) -> datetime | None:
    """Read a `Retry-After`, which is a number of seconds or an HTTP date."""
    with suppress(*_BAD_NUMBER):
        return now + timedelta(seconds=float(retry_after))
    with suppress(ValueError):
        return datetime.strptime(retry_after, "%a, %d %b %Y %H:%M:%S GMT").replace(tzinfo=UTC)
    return None
