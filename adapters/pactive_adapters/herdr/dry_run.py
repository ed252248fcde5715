"""A herdr for `--dry-run`: it is asked what there is, and changes are only written down."""

import shlex

from msgspec.structs import replace

from pactive_adapters.herdr.client import Herdr, Pane, Result
from pactive_adapters.herdr.pane_binding import Member

_NEW = Pane("NEW_PANE", "NEW_TERMINAL", "NEW_WORKSPACE", "NEW_TAB")


class DryRun(Herdr):
    def __init__(self, herdr: Herdr, unreachable: str | None) -> None:
        """If it is `unreachable`, for that cause, it is taken to have no panes."""
        super().__init__(herdr.command, herdr.timeout_ms)
        self._commands: list[str] = []
        self._unreachable = unreachable

    def ask(self, *args: str) -> Result:
        return Result() if self._unreachable or _NEW.pane_id in args else super().ask(*args)

    def change(self, *args: str) -> Result:
        self._commands.append(shlex.join(["herdr", *args]))
        return Result(pane=_NEW)

    def shown(self, member: Member) -> Member:
        detail = member.detail or self._unreachable
        return replace(member, commands=tuple(self._commands), detail=detail)
