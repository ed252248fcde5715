"""The steps by which `ledger copy` moves a ledger. At most one of the two ledgers takes changes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pactive_core.errors import LedgerGone
from pactive_core.model.events.base import Event

if TYPE_CHECKING:
    from pactive_core.model.state import State

_HARMLESS = frozenset({"blocked", "queued", "clockStepped", "clockRestored", "setAside"})
"""The events that a round may record while everything is paused."""
_CHANGES_ALLOWED = frozenset({"moved", "erasing", "erased"})


class Arriving(Event, frozen=True, kw_only=True):
    """This ledger is a full copy of another, which has yet to record that it has moved."""

    move_id: str
    moved_from: str

    @property
    def in_words(self) -> str:
        return f"this ledger is an unfinished copy of {self.moved_from}"

    @property
    def next_step(self) -> str:
        return "Copy that ledger to here again, which finishes the move."

    def apply(self, state: "State") -> None:
        state.move = self


class Moved(Event, frozen=True, kw_only=True):
    """The ledger goes on elsewhere. This one is paused for good."""

    move_id: str
    moved_to: str

    @property
    def watermark_id(self) -> str:
        return self.move_id

    @property
    def in_words(self) -> str:
        return f"this ledger was moved to {self.moved_to}, and stays paused here"

    @property
    def next_step(self) -> str:
        if "://" in self.moved_to:
            return "Use that one, by setting PACTIVE_DATABASE_URL."
        return "Use that one, by setting PACTIVE_STATE_DIR, and no PACTIVE_DATABASE_URL."

    def apply(self, state: "State") -> None:
        state.move, state.paused = self, True
        state.pause_ends.pop("", None)


class Arrived(Event, frozen=True, kw_only=True):
    """The old ledger has recorded `moved`, so this one goes on in its place."""

    move_id: str

    @property
    def watermark_id(self) -> str:
        return self.move_id

    def apply(self, state: "State") -> None:
        state.move, state.machines.erasures = None, {}  # Each local folder is new.


def require_in_use(move: Arriving | Moved, events: Sequence[Event]) -> None:
    """Refuse a change that the ledger in use would never see, or would make a second time."""
    types = {event.type for event in events}
    if not (types <= _HARMLESS or types & _CHANGES_ALLOWED):
        raise LedgerGone(move.in_words, move.next_step)


def require_not_moved(state: "State") -> None:
    """Refuse a round of a ledger that has moved. Its caller would look healthy, and get nothing."""
    if isinstance(state.move, Moved):
        raise LedgerGone(state.move.in_words, state.move.next_step)


EVENTS = Arriving | Moved | Arrived
