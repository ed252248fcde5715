"""The groups of waiting runs that a worker's rounds need not look at for now."""

from collections.abc import Hashable
from datetime import datetime
from heapq import heappop, heappush
from typing import Generic, TypeVar

from pactive_core.model.events.base import Event
from pactive_core.model.indexes.base import FREQUENT_EVENTS

Group = TypeVar("Group", bound=Hashable)

OWN_REASONS = {"busy", "paused", "assistant-disabled", "quiet-hours", "cooldown", "min-interval"}
OWN_REASONS |= {"hourly-limit", "owner-limit", "token-limit", "cost-limit"}
"""The reasons to wait that no run or task of another assistant can lift."""


class HeldGroups(Generic[Group]):
    """Groups that rounds skip until their assistant's next event, or a time that frees one."""

    def __init__(self) -> None:
        self._groups: set[Group] = set()
        self._by_assistant: dict[str, list[Group]] = {}
        self._ends: list[tuple[datetime, str]] = []
        self._in_ends: set[tuple[datetime, str]] = set()

    def __bool__(self) -> bool:
        return bool(self._groups)

    def __contains__(self, group: Group) -> bool:
        return group in self._groups

    def add(self, group: Group, assistant_id: str, until: datetime | None) -> None:
        self._groups.add(group)
        self._by_assistant.setdefault(assistant_id, []).append(group)
        if until and (until, assistant_id) not in self._in_ends:
            self._in_ends.add((until, assistant_id))
            heappush(self._ends, (until, assistant_id))

    def first_end(self) -> datetime | None:
        """Return a time before which no group is freed by time alone."""
        return self._ends[0][0] if self._ends else None

    def freed_by(self, event: Event) -> list[Group]:
        """Take out and return the groups that the event may have to do with."""
        own = getattr(event, "assistant_id", None) if isinstance(event, FREQUENT_EVENTS) else None
        return self._free([own] if own else [*self._by_assistant])

    def freed_at(self, now: datetime) -> list[Group]:
        """Take out and return the groups whose time has come."""
        assistant_ids = []
        while self._ends and self._ends[0][0] <= now:
            self._in_ends.remove(end := heappop(self._ends))
            assistant_ids.append(end[1])
        return self._free(assistant_ids)

    def _free(self, assistant_ids: list[str]) -> list[Group]:
        groups = [group for key in assistant_ids for group in self._by_assistant.pop(key, ())]
        self._groups.difference_update(groups)
        return groups
