"""`Pactive.notify`: the command that tells a person of answers and troubles."""

import builtins
import os
from collections.abc import Sequence

from pactive_core.errors import NotFound, NotifyError
from pactive_core.model import rights
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.record import View
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.slices.notices import NotifySet
from pactive_core.model.state import State
from pactive_core.runtime import notifying, stored_commands
from pactive_core.runtime.arguments import AssistantRef, checks_arguments, id_of
from pactive_core.runtime.context import Context


class NotifyView(View, frozen=True):
    assistant: str | None
    command: StoredCommand | None
    waiting: int
    """Notices that have not gone out."""
    warnings: tuple[str, ...] = ()


@checks_arguments
class Notify:
    """An assistant's own command takes the place of the state root's."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def set(
        self,
        command: str | Sequence[str],
        *,
        assistant: AssistantRef | None = None,
        cwd: str | os.PathLike[str] | None = None,
        env_file: str | os.PathLike[str] | None = None,
        confirm: bool = False,
    ) -> NotifyView:
        stored = stored_commands.store(command, cwd, env_file, secrets=self._context.store.secrets)
        warnings = [*stored_commands.cautions(stored), stored_commands.obstacle(stored)]
        return self._change(stored, id_of(assistant), confirm, tuple(filter(None, warnings)))

    def unset(self, *, assistant: AssistantRef | None = None, confirm: bool = False) -> NotifyView:
        return self._change(None, id_of(assistant), confirm, ())

    def list(self) -> builtins.list[NotifyView]:
        rights.require_person(self._context.actor, "see stored commands")
        with self._context.store.read() as (state, _):
            return [_view(state, owner) for owner in state.notify]

    def test(self, *, assistant: AssistantRef | None = None) -> None:
        """Send a notice now, and raise if the command fails. Nothing is recorded."""
        rights.require_person(self._context.actor, "send a notification")
        with self._context.store.read() as (state, _):
            command = state.notify_command(assistant_filter(state, id_of(assistant)) or "")
        if command is None:
            raise NotFound("no notify command is set", "See: pactive notify set --help")
        if fault := notifying.try_out(self._context.store, command):
            raise NotifyError(f"the notify command failed: {fault}")

    def _change(
        self,
        command: StoredCommand | None,
        ref: str | None,
        confirm: bool,
        warnings: tuple[str, ...],
    ) -> NotifyView:
        def decide(change: Change) -> NotifyView:
            owner = None if ref is None else assignee(change, ref).id
            if change.state.notify.get(owner or "") != command:
                change.record(NotifySet, command=command, assistant_id=owner)
            return _view(change.state, owner or "", warnings)

        return self._context.confirmed(decide, confirm, "change the notify command")


def _view(state: State, owner: str, warnings: tuple[str, ...] = ()) -> NotifyView:
    owners = (notice.raised.assistant_id for notice in state.notices.values())
    waiting = sum(owner == (each if each in state.notify else "") for each in owners)
    return NotifyView(state.name_of(owner) or None, state.notify.get(owner), waiting, warnings)
