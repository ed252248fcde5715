"""What each manifest file declared when it was last applied."""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal

from pactive_core.model.events.base import Event
from pactive_core.model.state import State

Kind = Literal["config", "assistant", "target", "task", "notify", "source", "source-id"]
Item = tuple[Kind, str, str]
"""One declared thing: its kind, its assistant's name, and its own name or key.

A `source-id` has a source's id in place of an assistant, by which it is found once renamed.
"""

manifests_of: Callable[[State], dict[str, tuple[Item, ...]]] = attrgetter("manifests")
"""Return the feature's part of the state: the declared items, by file."""


class Declared(Event, frozen=True, kw_only=True):
    """A file was applied, and now manages exactly these items."""

    file: str
    items: tuple[Item, ...]

    def apply(self, state: State) -> None:
        manifests_of(state)[self.file] = self.items
        tasks = {(assistant, name) for kind, assistant, name in self.items if kind == "task"}
        for assistant in state.assistants.values():
            for name, declarer in list(assistant.declared.items()):
                if declarer.file == self.file and (assistant.name, name) not in tasks:
                    del assistant.declared[name]
