"""`Pactive.notify`: the command that tells a person of answers and problems."""

import builtins

from pactive_core.errors import NotFound, NotifyError
from pactive_core.features.notices import events, jobs
from pactive_core.features.notices.events import given_up_by, notices_of, owner_of
from pactive_core.features.notices.rules.commands import set_command
from pactive_core.model.access import permissions
from pactive_core.model.assistants import assignee
from pactive_core.model.change import Change
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.lookup import assistant_filter
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.runtime.api.arguments import AssistantRef, Command, Path, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.process import stored_command


class NotifyView(View, frozen=True):
    """A notify command: one assistant's own, or with no `assistant` that of all the others."""

    assistant: str | None
    command: StoredCommand | None
    waiting: int
    """Notices that have not gone out."""
    warnings: tuple[str, ...] = ()


class Notify(Api):
    """Sets the notify command, for the state root or, in its place, for one assistant."""

    def set(
        self,
        command: Command,
        *,
        assistant: AssistantRef | None = None,
        cwd: Path | None = None,
        env_file: Path | None = None,
        confirm: bool = False,
    ) -> NotifyView:
        stored = stored_command.store(command, cwd, env_file, secrets=self._store.secrets)
        return self._change(stored, id_of(assistant), confirm, *stored_command.warnings(stored))

    def unset(self, *, assistant: AssistantRef | None = None, confirm: bool = False) -> NotifyView:
        return self._change(None, id_of(assistant), confirm)

    def list(self) -> builtins.list[NotifyView]:
        permissions.require_person(self._context.actor, "see stored commands")
        with self._store.read() as (state, _):
            return [_view(state, owner) for owner in notices_of(state).commands]

    def test(self, *, assistant: AssistantRef | None = None) -> None:
        """Send a notice now, and raise if the command fails.

        It is recorded only if it goes through after a notice was given up, which `status` then
        no longer reports.
        """
        permissions.require_person(self._context.actor, "send a notification")
        with self._store.read() as (state, _):
            owner = owner_of(state, assistant_filter(state, id_of(assistant)) or "")
            command = notices_of(state).commands.get(owner)
            was_failing = bool(given_up_by(state, owner))
        if command is None:
            raise NotFound("no notify command is set", "See: pactive notify set --help")
        if (fault := jobs.try_out(self._store, command)) is not None:
            raise NotifyError(f"the notify command failed: {fault}")

        def record(change: Change) -> None:
            if assistant_ids := given_up_by(change.state, owner):
                change.record(events.Notified, notice_id="test", assistant_id=assistant_ids[0])

        if was_failing:
            self._context.change(record)

    def _change(
        self, command: StoredCommand | None, ref: str | None, confirm: bool, *warnings: str
    ) -> NotifyView:
        def decide(change: Change) -> NotifyView:
            owner = None if ref is None else assignee(change, ref).id
            set_command(change, owner, command)
            return _view(change.state, owner or "", warnings)

        return self._context.confirmed(decide, confirm, "change the notify command")


def _view(state: State, owner: str, warnings: tuple[str, ...] = ()) -> NotifyView:
    notices = notices_of(state)
    waiting = sum(owner_of(state, n.raised.assistant_id) == owner for n in notices.pending.values())
    return NotifyView(state.name_of(owner) or None, notices.commands.get(owner), waiting, warnings)
