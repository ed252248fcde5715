"""`tick`, its dry run, and `run TASK`."""

from datetime import datetime
from functools import partial

from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import PROTOCOL
from pactive_core.model.hooks import Hooks
from pactive_core.model.lookup import assistant_filter, task_named
from pactive_core.model.next_wake import next_wake
from pactive_core.model.records import View
from pactive_core.model.round import TURNS_AT_ONCE, DispatchScope, run_round, settle
from pactive_core.model.runs.trigger import fire_by_hand
from pactive_core.model.state import State
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.dispatcher import Dispatcher


class Tick(View, frozen=True):
    protocol: str
    events: tuple[Event, ...]
    """What it appended, or in a dry run would append first."""


def tick(context: Context, assistant: str | None) -> Tick:
    store = context.store
    if assistant is None and store.skip_tick():
        return Tick(PROTOCOL, ())
    carrier, seen = _carrier(context, assistant), orphans.observe(store)

    carrying = Dispatcher(context, seen, carrier)
    with carrying.until_interrupted():
        carrying.poll()
        carrying.round(seen)
        carrying.finish()
    store.leave_hint(partial(_quiet_until, context.store.hooks))
    return _told(context, sorted(carrying.events, key=lambda event: event.seq))


def rehearse(context: Context, assistant: str | None) -> Tick:
    """The round that a tick would run now. It writes nothing, and starts and stops nothing."""
    store, carrier = context.store, _carrier(context, assistant)
    seen = orphans.observations(store, orphans.find_abandoned(store))
    first = store.dry_run(lambda change: run_round(change, seen, carrier))
    seen.readiness = {key: targets.ask(context, target) for key, target in first.to_ask.items()}

    def decide(change: Change) -> list[Event]:
        run_round(change, seen, carrier)
        return change.news

    return _told(context, store.dry_run(decide))


def run_by_hand(context: Context, ref: str) -> str:
    """Returns the run's id, once it is done or held."""
    actor = context.actor
    permissions.require_person(actor, "run a task by hand")
    carrier = DispatchScope(destination="target", room=1, by_hand=True)
    seen = orphans.observe(context.store)

    def opening(change: Change) -> None:
        settle(change, seen)
        change.actor = actor
        run = fire_by_hand(change, task_named(change.state, ref))
        carrier.run_id, carrier.assistant_id = run.id, run.assistant_id

    carrying = Dispatcher(context, seen, carrier)
    with carrying.until_interrupted():
        carrying.begin(opening)
        carrying.finish()
    assert carrier.run_id
    return carrier.run_id


def _told(context: Context, events: list[Event]) -> Tick:
    """Events may quote stored commands, which models never see."""
    return Tick(PROTOCOL, tuple(events) if context.actor.kind == "person" else ())


def _carrier(context: Context, assistant: str | None) -> DispatchScope:
    with context.store.read() as (state, _):
        assistant_id = assistant_filter(state, assistant, context.reach(state))
    return DispatchScope(destination="target", room=TURNS_AT_ONCE, assistant_id=assistant_id)


def _quiet_until(hooks: Hooks, state: State, now: datetime) -> float:
    wake = next_wake(state, now, hooks)
    if wake.watching:
        return now.timestamp()
    return wake.at.timestamp() if wake.at else float("inf")
