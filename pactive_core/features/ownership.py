"""Lists all that belongs to a machine. It sees every feature."""

from collections.abc import Iterator, Mapping

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.notices.events import notices_of
from pactive_core.model.events.machines import Owned
from pactive_core.model.machines import place_of
from pactive_core.model.state import State


def set_up(state: State) -> Iterator[tuple[str, Owned]]:
    """Yield what was set up on a machine, and needs its tick or its daemon, each with its name."""
    for assistant in state.assistants.values():
        if assistant.target:
            yield f"the target of {assistant.name}", assistant.target
    for task in state.tasks.values():
        if task.spec.script and place_of(state, task) is task.spec.script:
            yield f"the script of {task.spec.name or task.id}", task.spec.script
    for source in sources_of(state).values():
        spec = source.spec
        parts = spec.listen, spec.channel, spec.decider, spec.reply
        kinds = "listener", "channel", "decider", "reply command"
        named = zip(kinds, parts, strict=True)
        yield from ((f"the {kind} of {source.name}", part) for kind, part in named if part)
    for key, command in notices_of(state).commands.items():
        if not key:
            yield "the notify command", command
        elif key in state.assistants:
            yield f"the notify command of {state.name_of(key)}", command


def elsewhere(state: State) -> dict[str, str]:
    """Return the machine of each thing that was set up on another, by the thing's name."""
    things = set_up(state) if state.machines.here else ()
    return {name: other for name, thing in things if (other := state.machines.other(thing))}


def moves(were_elsewhere: Mapping[str, str], state: State) -> list[str]:
    """Return a warning for each of those things that has since been set up here."""
    return [
        f"{name} moves from the machine {were_elsewhere[name]} to this one"
        for name, thing in (set_up(state) if were_elsewhere else ())
        if name in were_elsewhere and state.machines.is_ours(thing)
    ]


def under_way(state: State) -> Iterator[tuple[str, Owned]]:
    """Yield the sessions, and the runs that only their own machine can close."""
    for session in state.sessions.values():
        yield f"a session of {state.name_of(session.assistant_id)}", session
    for run in state.runs_in_flight():
        if place := place_of(state, run):
            yield f"the run {run.id}", place
