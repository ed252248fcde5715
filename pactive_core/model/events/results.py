"""How runs end, and what the state keeps of that."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from pactive_core.model.records import Record

Status = Literal["ok", "noop", "failed", "interrupted", "ended", "unknown", "cancelled", "stale"]


class Result(Record, frozen=True, array_like=True):
    """How a task's run closed."""

    status: Status
    reason: str | None
    at: datetime


class FailedTask(Struct):
    """A task that ended with a run that failed, or whose end is not known."""

    assistant_id: str
    name: str | None
    run_id: str
    at: datetime
