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

    def variable(self, name: str) -> str | None:
        """A host that was made from Claude Code may not have renamed them all."""
        return os.environ.get(f"{self.prefix}_{name}") or os.environ.get(f"CLAUDE_{name}")


CLAUDE = Flavour("claude", "CLAUDE", ("--no-session-persistence",))
OPCTEAM = Flavour("opcteam", "OPCTEAM", ())
FLAVOURS = {flavour.name: flavour for flavour in (CLAUDE, OPCTEAM)}
