"""All that differs between the hosts that speak hooks."""

import os
from typing import NamedTuple

TOOL_PREFIX = "mcp__plugin_pactive_pactive__"


class Flavour(NamedTuple):
    name: str
    prefix: str
    """Of its environment variables."""
    unsaved: tuple[str, ...]
    """The arguments with which a headless run leaves no conversation behind."""

    @property
    def manifest(self) -> str:
        return f".{self.name}-plugin/plugin.json"

    @property
    def home_variable(self) -> str:
        return f"{self.prefix}_CONFIG_DIR"

    def home(self) -> str:
        folder = os.environ.get(self.home_variable) or f"~/.{self.name}"
        return os.path.abspath(os.path.expanduser(folder))

    def names_of(self, variable: str) -> tuple[str, str]:
        """The variable's full names. A host made from Claude Code may not have renamed them all."""
        return f"{self.prefix}_{variable}", f"CLAUDE_{variable}"

    def variable(self, name: str) -> str | None:
        return next(filter(None, map(os.environ.get, self.names_of(name))), None)


CLAUDE = Flavour("claude", "CLAUDE", ("--no-session-persistence",))
OPCTEAM = Flavour("opcteam", "OPCTEAM", ())
FLAVOURS = {flavour.name: flavour for flavour in (CLAUDE, OPCTEAM)}
