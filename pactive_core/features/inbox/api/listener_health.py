"""The listeners' health, kept beside the ledger so that restarts do not grow that."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec

from pactive_core.features.inbox.events import Source, sources_of
from pactive_core.ledger import cache
from pactive_core.ledger.root import Root
from pactive_core.ledger.store import Store
from pactive_core.model.explain.views import Finding
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, counted
from pactive_core.runtime.machines import has_daemon


class ListenerHealth(View, frozen=True):
    """How a source's listener, or its channel's connection, is doing."""

    state: Literal["starting", "running", "held", "restarting", "stopped", "no-daemon", "elsewhere"]
    """It is `held` while its source is full, and `stopped` while that is paused or unbound."""
    since: datetime | None = None
    pid: int | None = None
    restarts: int = 0
    bad_lines: int = 0
    """These two count from when the daemon started it."""
    detail: str | None = None
    """How it last ended, or its last bad line."""
    unheard_sender: str | None = None
    unheard_room: str | None = None
    """Who last wrote to a channel that does not hear them, and where."""
    other_machine: str | None = None
    """The machine that runs it, unless that is this one. Only that one knows more."""


CACHE_PREFIX = "listener-"
_LAYOUT = str(ListenerHealth.__struct_fields__)


def health_of(store: Store, state: State, source: Source) -> ListenerHealth | None:
    if not (setting := source.spec.connection):
        return None
    other = state.machines.other(setting)
    if not source.spec.should_listen:
        return ListenerHealth("stopped", other_machine=other)
    if not has_daemon(store, state, setting):
        return ListenerHealth("no-daemon", other_machine=other)
    if other:
        return ListenerHealth("elsewhere", other_machine=other)
    content = cache.load(store.root, _name(source.id), _LAYOUT)
    noted = msgspec.json.decode(content, type=ListenerHealth) if content else None
    return noted if noted and noted.state != "stopped" else ListenerHealth("starting")


def listener_findings(store: Store, state: State, for_a_person: bool) -> Iterator[Finding]:
    """Yield what is wrong with listeners. Only a person sees output, which may quote a command."""
    for source in sources_of(state).values():
        health = health_of(store, state, source)
        whose = f"the {source.spec.connection_kind} of {source.name}"
        if health and health.state == "no-daemon" and health.other_machine:
            detail = f"{whose} runs only under the daemon of {health.other_machine}, which has none"
            yield Finding("warn", "no-daemon", detail)
        elif health and health.state == "no-daemon":
            detail = f"{whose} runs only under the daemon, and there is none"
            yield Finding("fail", "no-daemon", detail, command_line("daemon"))
        elif health and health.state == "restarting":
            fault = "is not connected" if source.spec.channel else "has ended"
            detail = f"{whose} {fault}" + (f": {health.detail}" if for_a_person else "")
            yield Finding("fail", "listener-down", detail, command_line("source", "ls"))
        elif health and health.bad_lines:
            detail = f"{whose} has printed {counted(health.bad_lines, 'line')} with no event"
            yield Finding("note", "bad-lines", detail, command_line("source", "ls"))


def is_noted(root: Root, source_id: str) -> bool:
    return cache.load(root, _name(source_id), _LAYOUT) is not None


def note(root: Root, source_id: str, health: ListenerHealth) -> None:
    cache.save(root, _name(source_id), msgspec.json.encode(health), _LAYOUT)


def _name(source_id: str) -> str:
    return CACHE_PREFIX + os.path.basename(source_id.rpartition("#")[2])
