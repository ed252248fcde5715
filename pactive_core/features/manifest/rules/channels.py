"""Brings sources and notify commands in line with a manifest, and says what goes with them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from pactive_core.features.inbox.events import Source, SourceSpec, sources_of
from pactive_core.features.inbox.rules import sources
from pactive_core.features.manifest.rules.export import command_table, source_table
from pactive_core.features.manifest.rules.pauses import warn_of_pause
from pactive_core.features.manifest.rules.schema import SourceEntry
from pactive_core.features.manifest.rules.steps import Steps
from pactive_core.features.manifest.rules.tables import at_key, key_path
from pactive_core.features.manifest.rules.tasks import unless_only_env_differs
from pactive_core.features.notices.events import notices_of
from pactive_core.features.notices.rules.commands import set_command
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted


def put_notify(
    change: Change, steps: Steps, assistant: Assistant | None, command: StoredCommand | None
) -> None:
    """Set an assistant's own notify command, or else the state root's. None removes it."""
    notices = notices_of(change.state)
    owner_id, owner = (assistant.id, assistant.name) if assistant else (None, "")
    old, waiting = notices.commands.get(owner_id or ""), [*notices.pending]
    if (new := unless_only_env_differs(command, old)) == old:
        return
    set_command(change, owner_id, new)
    before, after = (command_table(each) if each else None for each in (old, new))
    steps.add(("notify", owner, ""), before, after)
    label = f"the notify command of {owner}" if owner else "the notify command"
    steps.warn_of(label, new)
    if lost := [notice for notice in waiting if notice not in notices.pending]:
        steps.lose(lost, f"{label} goes, and with it {counted(len(lost), 'unsent notice')}")


def put_source(
    change: Change,
    steps: Steps,
    name: str,
    entry: SourceEntry,
    commands: Mapping[str, StoredCommand],
) -> None:
    """Add a source or redefine it, in one event. What the entry leaves out has its default."""
    state, label, path = change.state, f"the source {name}", key_path("sources", name)
    known = source_called(state, name)
    old, owed = (known.spec, [*known.replies]) if known else (SourceSpec(), [])
    with at_key(f"{path}.assistant"):
        owner_id = None if entry.assistant is None else assignee(change, entry.assistant).id
    given: dict[str, Any] = entry.settings | {"paused": entry.paused or old.paused}
    for key in sources.COMMANDS:
        given[key] = unless_only_env_differs(commands.get(key), getattr(old, key))
    with at_key(path):
        if known:
            source = sources.edit(change, known.id, asdict(SourceSpec(owner_id, **given)))
        else:
            source = sources.add(change, name, owner_id, given)
    if not known or source.spec != old:
        before = source_table(state, old) if known else None
        steps.add(("source", "", name), before, source_table(state, source.spec))
        steps.warn_of(label, *commands.values())
    if owed and not source.replies:
        answers = counted(len(owed), "unsent answer")
        steps.lose(owed, f"the reply command of {label} goes, and with it {answers}")
    if old.paused and not entry.paused:
        warn_of_pause(steps, label, "source", "resume", name, "--confirm")


def remove_source(change: Change, steps: Steps, name: str) -> None:
    if source := source_called(change.state, name):
        steps.add(("source", "", name), source_table(change.state, source.spec), None)
        removal = sources.removal_of(change.state, source)
        if removal.in_words:
            steps.lose(removal.plan_id, f"the source {name} goes, and with it {removal.in_words}")
        sources.remove(change, source)


def source_called(state: State, name: str) -> Source | None:
    """Return the source with exactly that name."""
    return next((each for each in sources_of(state).values() if each.name == name), None)
