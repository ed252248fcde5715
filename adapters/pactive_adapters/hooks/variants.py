"""The differences between the hosts that call hooks."""

import os
from typing import NamedTuple

TOOL_PREFIX = "mcp__plugin_pactive_pactive__"
BACKGROUND_TOOLS = ("Bash", "Agent", "Task", "Monitor", "Workflow")
BACKGROUND_ID_KEYS = ("backgroundTaskId", "taskId", "agentId")
"""The keys under which those tools' results name the work that they left running."""


def command_in(prompt: str) -> str | None:
    """Return `list all` for the prompt `/pactive list all` or `/pactive:list all`, else None."""
    first, *rest = prompt.split(maxsplit=1) or [""]
    plugin, _, name = first.partition(":")
    return " ".join([name, *rest]).strip() if plugin == "/pactive" else None


class Variant(NamedTuple):
    """Claude Code, or a host that is made from it."""

    name: str
    prefix: str
    """The prefix of its environment variables."""
    monitors_since: tuple[int, ...] = ()
    """The version from which it starts a plugin's monitor for every user, if that is known."""

    @property
    def home_variable(self) -> str:
        return f"{self.prefix}_CONFIG_DIR"

    @property
    def update_hint(self) -> str:
        version = ".".join(map(str, self.monitors_since))
        return f"Update {self.name}" + (f" to {version} or later." if version else ".")

    @property
    def lack_of_monitor(self) -> str:
        return (
            "No monitor runs, so there is no idle wake-up: prompts follow your turns."
            f" {self.update_hint}"
        )

    @property
    def is_attended(self) -> bool:
        """Whether the host that started this process has a person at it."""
        return self.variable("CODE_ENTRYPOINT") == "cli" and not os.environ.get("PACTIVE_RUN_ID")

    def home(self) -> str:
        folder = os.environ.get(self.home_variable) or f"~/.{self.name}"
        return os.path.abspath(os.path.expanduser(folder))

    def names_of(self, variable: str) -> tuple[str, str]:
        """The variable's full names. A host made from Claude Code may not have renamed them all."""
        return f"{self.prefix}_{variable}", f"CLAUDE_{variable}"

    def variable(self, name: str) -> str | None:
        return next(filter(None, map(os.environ.get, self.names_of(name))), None)


CLAUDE = Variant("claude", "CLAUDE", (2, 1, 310))
OPCTEAM = Variant("opcteam", "OPCTEAM")
VARIANTS = {variant.name: variant for variant in (CLAUDE, OPCTEAM)}
