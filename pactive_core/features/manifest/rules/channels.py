"""Brings sources and notify commands in line with a manifest, and says what goes with them."""

from collections.abc import Iterable, Mapping

from msgspec.structs import asdict, replace

from pactive_core.features.inbox.events import ChannelSpec, SourceSpec, sources_of
from pactive_core.features.inbox.rules import sources
from pactive_core.features.inbox.rules.sources import source_called
from pactive_core.features.manifest.rules.export import notify_table, source_table
from pactive_core.features.manifest.rules.pauses import warn_of_pause
from pactive_core.features.manifest.rules.rooms import to_for_now
from pactive_core.features.manifest.rules.schema import SourceEntry
from pactive_core.features.manifest.rules.steps import Steps
from pactive_core.features.manifest.rules.tables import at_key, key_path
from pactive_core.features.manifest.rules.tasks import unless_only_env_differs
from pactive_core.features.notices.rules.closed_rooms import without_source
from pactive_core.features.notices.rules.commands import set_notify, setting_of
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import parse_room, why_closed
from pactive_core.model.text.limits import counted


def put_notify(
    change: Change,
    steps: Steps,
    assistant: Assistant | None,
    command: StoredCommand | None = None,
    to: str | None = None,
) -> None:
    """Set an assistant's own notify command and room, or else the state root's. None removes."""
    state = change.state
    owner_id, owner = (assistant.id, assistant.name) if assistant else (None, "")
    of_whom = f" of {owner}" * bool(owner)
    old = old_command, old_room = setting_of(state, owner_id or "")
    to = to_for_now(state, to, old_room, f"the notify table{of_whom}", steps.warnings)
    with at_key(key_path("assistants", owner, "notify", "to") if owner else "notify.to"):
        room = None if to is None else parse_room(change, to)
    if (new := (unless_only_env_differs(command, old_command), room)) == old:
        return
    lost = set_notify(change, owner_id, *new)
    steps.add(("notify", owner, ""), *(notify_table(state, *each) or None for each in (old, new)))
    steps.warn_of(f"the notify command{of_whom}", command)
    if lost:
        label = f"the notify {'command' if old_command else 'room'}{of_whom}"
        steps.lose(lost, f"{label} goes, and with it {counted(len(lost), 'unsent notice')}")


def put_source(
    change: Change,
    steps: Steps,
    name: str,
    entry: SourceEntry,
    commands: Mapping[str, StoredCommand],
    channel: ChannelSpec | None,
) -> None:
    """Add a source or redefine it, in one event. What the entry leaves out has its default.

    Its owners stay paired, unless it moves to another service.
    """
    state, label, path = change.state, f"the source {name}", key_path("sources", name)
    known = source_called(state, name)
    old, lost = known.spec if known else SourceSpec(), sources.watch_losses(state)
    with at_key(f"{path}.assistant"):
        owner_id = None if entry.assistant is None else assignee(change, entry.assistant).id
    given = entry.settings | {"paused": entry.paused or old.paused, "channel": channel}
    for key in sources.COMMANDS:
        given[key] = unless_only_env_differs(commands.get(key), getattr(old, key))
    with at_key(path):
        if known:
            spec = replace(sources.new_spec(owner_id, given), paired=old.paired, name=old.name)
            source = sources.edit(change, known.id, asdict(spec))
        else:
            source = sources.add(change, name, owner_id, given)
    if not known or source.spec != old:
        before = source_table(state, old) if known else None
        steps.add(("source", "", name), before, source_table(state, source.spec))
        steps.warn_of(label, *commands.values())
    for loss in lost():
        steps.lose(*loss)
    if old.paused and not entry.paused:
        warn_of_pause(steps, label, "source", "resume", name, "--confirm")


def undo_renames(change: Change, steps: Steps, declared_ids: Mapping[str, str]) -> None:
    """Give each renamed source its declared name back. A new one would lack its pairing."""
    for name, source_id in declared_ids.items():
        source = sources_of(change.state).get(source_id)
        if source and source.name not in declared_ids and not source_called(change.state, name):
            steps.add(("source", "", name), {"name": source.name}, {"name": name})
            sources.rename(change, source.id, name)


def remove_source(change: Change, steps: Steps, name: str) -> None:
    if source := source_called(change.state, name):
        steps.add(("source", "", name), source_table(change.state, source.spec), None)
        removal = sources.removal_of(change.state, source)
        if removal.in_words:
            steps.lose(removal.plan_id, f"the source {name} goes, and with it {removal.in_words}")
        if paired := source.spec.paired:
            keep = "To keep that under a new name, run `pactive source rename` first"
            steps.lose(paired, f"the source {name} goes, and with it its pairing. {keep}")
        sources.remove(change, source)


def open_sources(state: State) -> list[str]:
    """Return the ids of the sources that post what they are given."""
    return [key for key in sources_of(state) if not why_closed(state, Room(key, ""))]


def warn_of_closed_rooms(state: State, steps: Steps, were_open: Iterable[str]) -> None:
    """Warn of the tasks and notify settings whose source has stopped posting with this apply."""
    steps.warnings += (
        each
        for source_id in were_open
        for each in without_source(state, source_id, only_closed=True)
    )
