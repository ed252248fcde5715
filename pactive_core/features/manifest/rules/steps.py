"""The steps and the warnings of a plan, as they are collected."""

from collections.abc import Callable, Container, Mapping
from itertools import chain
from typing import Any, Literal, NamedTuple

from pactive_core.features.inbox.events import ChannelSpec
from pactive_core.features.manifest.events import Item, Kind
from pactive_core.features.manifest.rules.export import Table
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.records import View, with_strings
from pactive_core.model.text.mask import Mask

Action = Literal["create", "change", "remove"]
StepKind = Kind | Literal["pause"]


class Step(View, frozen=True):
    """One thing that a plan creates, changes or removes."""

    action: Action
    kind: StepKind
    assistant: str | None
    name: str | None
    before: dict[str, Any]
    after: dict[str, Any]
    """For a change, `before` and `after` have only the keys that differ."""


class Commands(NamedTuple):
    """The manifest's stored commands, and lookups for what only the disk can tell."""

    targets: Mapping[str, Binding]
    stored: Mapping[Item, Mapping[str, StoredCommand]]
    """Those of each task, source and notify table, by key."""
    channels: Mapping[str, ChannelSpec]
    """By the name of the source."""
    hosts: Container[str]
    file_exists: Callable[[str], bool]
    warnings: Callable[[StoredCommand | Binding], list[str]]


class Steps:
    """Collects what one apply does, and what a person should know of it."""

    def __init__(self, commands: Commands, mask: Mask) -> None:
        self.taken: list[Step] = []
        self.warnings: list[str] = []
        self.losses: list[object] = []
        """What goes with the things that change. The plan's id depends on it."""
        self._commands, self._mask = commands, mask

    def add(
        self, item: tuple[StepKind, str, str], before: Table | None, after: Table | None
    ) -> None:
        """Add a step, unless nothing differs. None stands for a thing that does not exist."""
        kind, assistant, name = item
        if before is None or after is None:
            action: Action = "create" if before is None else "remove"
        else:
            action, keys = "change", [k for k in before | after if before.get(k) != after.get(k)]
            before, after = ({key: side.get(key) for key in keys} for side in (before, after))
        if before != after:
            shown = with_strings(before or {}, self._mask)  # It may hold a secret known since.
            self.taken.append(
                Step(action, kind, assistant or None, name or None, shown, after or {})
            )

    def warn_of(self, label: str, *given: StoredCommand | Binding | None) -> None:
        """Warn of whatever will keep these commands from working as they do in a shell."""
        found = chain.from_iterable(map(self._commands.warnings, filter(None, given)))
        self.warnings += (f"{label}: {each}" for each in dict.fromkeys(found))

    def lose(self, lost: object, warning: str) -> None:
        """Warn that a step deletes something that the file did not make."""
        self.losses.append(lost)
        self.warnings.append(warning)
