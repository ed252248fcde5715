"""What the parts of one `Pactive` share: the store, the adapters, and who is calling."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from pactive_core.ledger.store import Store
from pactive_core.model import rights
from pactive_core.model.change import Change
from pactive_core.model.lookup import DEFAULT_ASSISTANT
from pactive_core.model.slices.event import PERSON, UNKNOWN_RUN, Actor
from pactive_core.model.slices.runs import Triggered
from pactive_core.model.state import State

if TYPE_CHECKING:
    from pactive_core.runtime.target import Target

T = TypeVar("T")


class Context:
    def __init__(
        self, store: Store, adapters: "Mapping[str, Target]", agent: Actor | None = None
    ) -> None:
        self.store = store
        self.adapters = dict(adapters)
        self._agent = agent

    @property
    def actor(self) -> Actor:
        return self._agent or actor_of_process()

    def acting_as(self, agent: Actor) -> "Context":
        return Context(self.store, self.adapters, agent)

    def change(self, decide: Callable[[Change], T]) -> T:
        """A change that the caller asks for."""

        def as_the_caller(change: Change) -> T:
            change.actor = self.actor_in(change.state)
            return decide(change)

        return self.store.change(as_the_caller)

    def confirmed(self, decide: Callable[[Change], T], confirm: bool, to: str) -> T:
        """A change that needs a person's word. A mistake in it is named before that is asked."""
        rights.require_person(self.actor, to, needs_confirm=True)
        if confirm is not True:
            self.store.rehearse(decide)
            rights.require_confirmation(self.actor, confirm, to)
        return self.change(decide)

    def actor_in(self, state: State) -> Actor:
        """An agent's assistant is its session's or its run's, whatever its environment says."""
        actor = self.actor
        if actor.session_id and not actor.run_id:
            return rights.in_session(state, actor, in_pane=bool(os.environ.get("PACTIVE_PANE")))
        trigger = self.trigger_of(state, actor.run_id) if actor.run_id else None
        return replace(actor, assistant=trigger.assistant_id) if trigger else actor

    def trigger_of(self, state: State, run_id: str) -> Triggered | None:
        if run := state.runs.get(run_id):
            return run.trigger
        if run_id == UNKNOWN_RUN:
            return None
        return self.store.history.last(Triggered, run_id, run_id=run_id)


def actor_of_process() -> Actor:
    """A person, unless our runner, a launcher or a plugin has marked this process."""
    run_id, session_id = os.environ.get("PACTIVE_RUN_ID"), os.environ.get("PACTIVE_SESSION_ID")
    if session_id and session_id.startswith("$"):
        # A host with many sessions in one process names the variable that it sets for each.
        session_id = os.environ.get(session_id[1:]) or session_id
    if run_id or session_id:
        return Actor("agent", usual_assistant(), run_id or None, session_id or None)
    return PERSON


def usual_assistant() -> str:
    return os.environ.get("PACTIVE_ASSISTANT") or DEFAULT_ASSISTANT
