"""Decides which settings a run must wait for, and which an agent's work inherits."""

from typing import get_args

from msgspec.structs import replace

from pactive_core.model.access import permissions
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.base import Actor
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.settings import NO_SETTINGS, Access, RunSettings
from pactive_core.model.runs.destination import Destination, WaitReason
from pactive_core.model.state import State


def needing_a_target(own: RunSettings, destination: Destination) -> WaitReason | None:
    """Return a reason to wait if the destination cannot apply the work's own settings.

    A binding's settings are its target's alone, so they keep nothing from a session.
    """
    if isinstance(destination, Binding) or not (flags := flags_in(own)):
        return None
    where = "a live session" if isinstance(destination, SessionState) else "the outbox"
    return WaitReason("settings", None, f"{where} cannot apply {', '.join(flags)}")


def withholds_tools(state: State, room: Room | None) -> bool:
    """Return whether a turn for the room is to have none of its host's tools."""
    source = state.source_of(room)
    return bool(outside(room)) and not (source and "tools" in source.allow)


def tools_wait(state: State, run: Run) -> WaitReason | None:
    """Return why a run waits if its destination cannot run a turn without tools.

    Anyone in a chat can write, so those runs wait. The person chose what feeds any other source.
    """
    source = state.source_of(run.trigger.room)
    if source and source.is_chat and withholds_tools(state, run.trigger.room):
        return WaitReason("tools", source=source.name)
    return None


def flags_in(settings: RunSettings) -> list[str]:
    """Return the flags of the settings that ask for anything. `--in-place` does not."""
    names = (name for name in settings.__struct_fields__ if getattr(settings, name))
    return [f"--{name.replace('_', '-')}" for name in names]


def unused(own: RunSettings, destination: Destination) -> str | None:
    """Return a warning if a task has settings for a worktree, and its runs will get none."""
    settings = own.over(destination.settings) if isinstance(destination, Binding) else own
    flags = flags_in(RunSettings(base=own.base, setup=own.setup))
    if settings.asks_for_worktree or not flags:
        return None
    remedy = "" if settings.worktree is False else ". Add --worktree"
    return f"its runs get no worktree, so {' and '.join(flags)} will do nothing{remedy}"


def only_restricts(own: RunSettings, target: Binding | None) -> bool:
    """Return whether work with these settings may do no more than it could without them."""
    return own == own.limits == _within(own, target)


def inheriting(own: RunSettings, turn: RunSettings, target: Binding | None) -> RunSettings:
    """Return the limits of an agent's work: its own, and those of the turn that made it."""
    if turn == NO_SETTINGS:
        return own
    caps = {name: _lowest(getattr(own, name), getattr(turn, name)) for name in _CAPS}
    return _within(replace(own, access=_least(turn.access, own.access), **caps), target)


_CAPS = ("max_tokens", "max_cost")


def _within(own: RunSettings, target: Binding | None) -> RunSettings:
    """Lower the access and each cap to the binding's, over which they would win."""
    theirs = target.settings if target else NO_SETTINGS
    names = (name for name in _CAPS if getattr(own, name))
    caps = {name: _lowest(getattr(own, name), getattr(theirs, name)) for name in names}
    return replace(own, access=own.access and _least(own.access, theirs.access), **caps)


def _least(*levels: Access | None) -> Access | None:
    return min(filter(None, levels), key=get_args(Access).index, default=None)


def _lowest(*caps: float | None) -> float | None:
    return min(filter(None, caps), default=None)


def require_may_edit(actor: Actor | None, own: RunSettings, target: Binding | None) -> None:
    """Refuse an agent's edit of a task whose settings do more than restrict it."""
    if own != NO_SETTINGS and not only_restricts(own, target):
        flags = ", ".join(flags_in(own) or ["--in-place"])
        permissions.require_person(actor, f"change a task that has {flags}")
