"""Trims the lists of times that the limits count, so that the state does not grow."""

from bisect import bisect_right
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

T = TypeVar("T")

_AT_A_TIME = 16
"""Entries are dropped this many at a time, which keeps replay cheap."""


def trim(entries: list[T], window: timedelta, time_of: Callable[[T], datetime]) -> None:
    """Drop the oldest entries once they have left the window twice over.

    A clock that jumps ahead makes one window seem to pass, and after its correction the entries
    must count again. It takes real time for a second to pass.
    """
    if len(entries) > 2 * _AT_A_TIME:
        newest, left_at = time_of(entries[-1]), time_of(entries[_AT_A_TIME]) + window
        if newest - left_at > window:
            first_after = entries[bisect_right(entries, left_at, key=time_of)]
            if newest - time_of(first_after) > window:
                del entries[:_AT_A_TIME]


def itself(at: datetime) -> datetime:
    return at
