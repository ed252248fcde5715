"""What a decision may ask about the events that the state no longer holds."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import RunEvent, Triggered

E = TypeVar("E", bound=Event)
PastRun = tuple[Triggered, list[RunEvent]]
"""A run's trigger, and all its steps in order."""


class Past(Protocol):
    """The part of the ledger's `History` that decisions use. That class describes each method."""

    def find(self, kind: type[E], *keys: str) -> Iterator[E]: ...

    def newest(self, keys: Iterable[str]) -> dict[str, Event]: ...

    def ended_runs(self, group: str) -> Iterator[PastRun]: ...

    def each_run(self, run_ids: Sequence[str]) -> Iterator[PastRun | None]: ...

    def runs(
        self, groups: Collection[str], statuses: Collection[str] | None = None
    ) -> Iterator[PastRun]: ...
