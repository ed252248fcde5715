"""One round from start to end: `pactive tick`, its dry run, and `pactive run TASK`."""

from collections.abc import Callable
from datetime import datetime

from pactive_core.ledger import cache
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.root import PROTOCOL
from pactive_core.model.events.runs import Run
from pactive_core.model.events.settings import RunSettings
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.next_wake import next_wake
from pactive_core.model.records import View
from pactive_core.model.round import Round, close_finished, run_round
from pactive_core.model.scopes import TargetScope
from pactive_core.model.state import State
from pactive_core.runtime.adapters import targets
from pactive_core.runtime.adapters.abilities import waiting_settings
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.dispatcher import Dispatcher
from pactive_core.runtime.waiting import is_cancelled


class Tick(View, frozen=True):
    """The result of a tick."""

    protocol: str
    events: tuple[Event, ...]
    """What it appended, or in a dry run would append first."""
    warnings: tuple[str, ...] = ()


def tick(context: Context, assistant: str | None) -> Tick:
    """Run a round, for one assistant or all, and wait for the jobs that it leads to."""
    store = context.store

    def quiet_until(state: State, now: datetime) -> float:
        wake = next_wake(state, now, store.hooks)
        return at.timestamp() if (at := now if wake.watching else wake.at) else float("inf")

    if assistant is None and cache.skip_tick(store.root, store.now().timestamp()):
        return Tick(PROTOCOL, ())
    dispatcher = Dispatcher(context, _scope(context, assistant), is_paused=is_cancelled)
    dispatcher.events += store.close_if_restored()  # Or it would poll the original's turns.
    seen = orphans.observe(store)
    with dispatcher.guarded():
        dispatcher.poll()
        dispatcher.round(seen)
        dispatcher.drain()
    store.leave_hint(quiet_until)
    return _result(context, sorted(dispatcher.events, key=lambda event: event.seq))


def dry_run(context: Context, assistant: str | None) -> Tick:
    """Return what a tick would record now, and write, start and stop nothing."""
    store, scope = context.store, _scope(context, assistant)
    seen = orphans.observations(store, orphans.find_abandoned(store))

    def find_probes(change: Change) -> tuple[Round, dict[str, list[RunSettings]]]:
        first = run_round(change, scope, seen)
        return first, {key: waiting_settings(change.state, key) for key in first.probes}

    first, about = store.dry_run(find_probes)
    readiness = {key: targets.ask(context, to, about[key]) for key, to in first.probes.items()}

    def decide(change: Change) -> list[Event]:
        run_round(change, TargetScope(assistant_id=scope.assistant_id, readiness=readiness), seen)
        return change.to_append

    return _result(context, store.dry_run(decide))


def run_by_hand(context: Context, open_run: Callable[[Change], Run]) -> str:
    """Open a run for a person, and deliver it. Return its id, once it is done or must wait."""
    actor, seen = context.actor, orphans.observe(context.store)

    def trigger(change: Change) -> Run:
        close_finished(change, seen)
        change.actor = actor
        return open_run(change)

    dispatcher = Dispatcher(context, TargetScope())
    with dispatcher.guarded():
        run_id = dispatcher.dispatch_by_hand(trigger)
        dispatcher.drain()
    return run_id


def _result(context: Context, events: list[Event]) -> Tick:
    """Return the events only to a person, since they may quote stored commands."""
    return Tick(PROTOCOL, tuple(events) if context.actor.kind == "person" else ())


def _scope(context: Context, assistant: str | None) -> TargetScope:
    with context.store.read() as (state, _):
        return TargetScope(assistant_id=assistant_filter(state, assistant, context.reach(state)))
