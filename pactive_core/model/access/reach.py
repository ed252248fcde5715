"""Decides which assistants a caller may know of and read, as `policy.reach` sets it."""

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import NotAllowed
from pactive_core.model import config
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Triggered
from pactive_core.model.state import State
from pactive_core.model.text.limits import name_key


class Reach(Struct, frozen=True):
    """One caller's view of the assistants. Each method takes an assistant's id."""

    level: str
    own: str | None = None
    hidden: frozenset[str] = frozenset()
    """The assistants whose own reach is `own`."""

    def knows(self, assistant_id: str | None) -> bool:
        """Return whether the caller may see the assistant's name, and write to it."""
        return assistant_id == self.own or not (self.level == "own" or assistant_id in self.hidden)

    def reads(self, assistant_id: str | None) -> bool:
        """Return whether the caller may see the assistant's work, settings and costs."""
        return assistant_id == self.own or (self.level == "all" and assistant_id not in self.hidden)

    def reads_run(self, trigger: Triggered) -> bool:
        """Return whether the caller may see the run, which may be that of its own message."""
        has_sent_it = bool(trigger.sender and trigger.sender.assistant_id == self.own)
        return self.knows(trigger.assistant_id) if has_sent_it else self.reads(trigger.assistant_id)

    def to_refuse(self) -> "Reach":
        """Return the reach in which to look for a task to change.

        Another assistant's task is found, so that the refusal can send the agent to a person.
        """
        return replace(self, level="all") if self.level == "send" else self

    def require_reads(self, assistant_id: str | None) -> None:
        """Refuse an assistant that the caller may not read. None, for no assistant, passes."""
        if assistant_id is not None and not self.reads(assistant_id):
            raise self.refusal()

    def refusal(self) -> NotAllowed:
        return NotAllowed(
            f"that is another assistant's, and your {config.REACH.name} is {self.level}",
            "Ask that assistant in a message. Only the owner can widen your reach.",
        )

    def readable_part(self, state: State) -> State:
        """Return a read-only state that lacks what the caller may not read."""
        return state if self is EVERYTHING else state.restricted_to(self.reads)


EVERYTHING = Reach("all")
"""A person's reach."""


def reach_of(state: State, actor: Actor | None) -> Reach:
    if actor is None:
        return EVERYTHING
    if actor.kind == "person":
        # Whoever types in the session of an assistant that is kept apart may be a service's user.
        user = state.assistants.get(actor.assistant or "") if actor.session_id else None
        is_apart = user and config.REACH.of(state, user) == "own"
        return Reach("own", actor.assistant) if is_apart else EVERYTHING
    ref = name_key(actor.assistant or "")
    own = state.assistant_ids.get(ref, ref)
    levels = {key: config.REACH.of(state, each) for key, each in state.assistants.items()}
    hidden = frozenset(key for key, level in levels.items() if level == "own")
    return Reach(levels.get(own) or config.REACH.of(state), own, hidden)
