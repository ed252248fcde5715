"""What all events share."""

from typing import TYPE_CHECKING, Literal

from pactive_core.model.record import Instant, Record

if TYPE_CHECKING:
    from pactive_core.model.state import State


class Actor(Record, frozen=True):
    """Who gave a command. An agent with a `run_id` is in a turn that pactive started."""

    kind: Literal["person", "agent"]
    assistant: str | None = None
    run_id: str | None = None
    session_id: str | None = None


PERSON = Actor("person")
UNKNOWN_RUN = "unknown"
"""The `run_id` of an agent when nothing says who started its turn, which may have been pactive."""


def _type_name(class_name: str) -> str:
    return class_name[0].lower() + class_name[1:]


class Event(Record, frozen=True, tag_field="type", tag=_type_name):
    """One line of the ledger. `seq` is its number. What pactive does by itself has no actor."""

    seq: int
    at: Instant
    actor: Actor | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    def apply(self, state: "State") -> None:
        """Fold this event into the state. Some events are kept only to be shown."""
