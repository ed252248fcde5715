"""Machines: which of them owns what, when several share a ledger.

What is set up or leased on a machine has its `machine_id`, and only that machine runs it. A file
is on one machine, which needs no id, so its lines have none.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from pactive_core.model.events.base import Event

if TYPE_CHECKING:
    from pactive_core.model.state import State


class Owned(Protocol):
    """A target, a command, a channel, a session, a lease or a worktree."""

    @property
    def machine_id(self) -> str | None: ...


class LiveWorkers:
    """The names of the outbox's live workers, which are looked up only once they are asked for."""

    def __init__(self, look_up: Callable[[], set[str]] = set) -> None:
        self._look_up = look_up
        self._names: set[str] | None = None

    def names(self) -> set[str]:
        if self._names is None:
            self._names = self._look_up()
        return self._names


class Machines(Struct, dict=True):
    """Tells which machine owns a thing. Machines have an id in each database, none in a file."""

    new_ids: dict[str, str] = {}
    """The ids from before a copy, with "" for none, and the id that each machine has now."""
    folder_id: str | None = None
    """In a folder that was copied from a database, the id that its machine keeps."""
    erasures: dict[int, tuple[str, datetime]] = {}
    """By `seq`: the machine and time of each step of an erasure, which the others follow."""
    reader_id: str | None = None
    """The id that the storage gives this machine. No event sets it, and no fold may read it."""

    @cached_property
    def workers(self) -> LiveWorkers:
        """Set by each read of the storage, and never stored. No fold may read it."""
        return LiveWorkers()

    @property
    def here(self) -> str | None:
        """This machine's id."""
        return self.reader_id or self.folder_id

    def owner(self, thing: Owned) -> str | None:
        """Return the present id of the thing's machine."""
        return self.new_ids.get(thing.machine_id or "", thing.machine_id)

    def is_ours(self, thing: Owned | None) -> bool:
        """Return whether this machine may run the thing. What needs nothing runs anywhere."""
        return thing is None or self.owner(thing) == self.here

    def other(self, thing: Owned | None) -> str | None:
        """Return the id of the thing's machine, unless that is this one."""
        return None if thing is None or self.is_ours(thing) else self.owner(thing)


class Copied(Event, frozen=True, kw_only=True):
    """The ledger was copied to here. The machine that did so keeps what was its own."""

    from_id: str | None = None
    to_id: str | None = None
    """That machine's id in the old storage, and in this one. A folder gives it none."""

    def apply(self, state: "State") -> None:
        machines = state.machines
        old = self.from_id or machines.folder_id
        machines.folder_id = None if self.to_id else old
        if new := self.to_id:
            new_ids = {key: new if each == old else each for key, each in machines.new_ids.items()}
            machines.new_ids = new_ids | {old or "": new, new: new}
