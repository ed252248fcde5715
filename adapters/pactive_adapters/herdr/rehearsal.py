"""A herdr for `--dry-run`: it is asked what there is, and changes are only written down."""

import shlex

from pactive_adapters.herdr.client import Herdr, HerdrError, Pane, Result

_NEW = "NEW_PANE"


class Rehearsal(Herdr):
    def __init__(self, herdr: Herdr, commands: list[str], reachable: bool) -> None:
        super().__init__(herdr.command, herdr.timeout_ms)
        self._commands = commands
        self._reachable = reachable
        self._typed_in: set[str] = set()

    def call(self, *args: str) -> Result:
        if not self._reachable or self._typed_in.intersection(args):
            if args[:2] == ("agent", "get"):
                raise HerdrError("agent_not_found", "there is no agent yet")
            return Result()
        return super().call(*args)

    def change(self, *args: str) -> Result:
        self._commands.append(shlex.join(["herdr", *args]))
        if args[:2] == ("pane", "run"):
            self._typed_in.add(args[2])
        pane = Pane(_NEW, _NEW, "NEW_WORKSPACE", "NEW_TAB")
        return Result(pane=pane) if args[1] == "split" else Result(root_pane=pane)
