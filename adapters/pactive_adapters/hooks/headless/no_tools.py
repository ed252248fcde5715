"""Starts Claude Code with none of its own tools, and with none of the person's files in view."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pactive_adapters.hooks.headless.access import Grant
from pactive_adapters.hooks.variants import Variant

KEPT_OPTIONS = (
    *("--model", "--fallback-model", "--effort", "--betas", "--autocompact", "--bare"),
    *("--max-turns", "--max-budget-usd", "--no-session-persistence", "--allow-account-switch"),
    *("--system-prompt", "--system-prompt-file", "--setting-sources", "--restricted"),
    *("--append-system-prompt", "--append-system-prompt-file"),
)
"""Those of a binding's arguments that give no tool. Any other may, now or in a later version."""

_ARGS = ("--tools=", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode=default")
# Each of these reads files with no tool: @path in a prompt, CLAUDE.md, memory, and `git status`.
_SWITCHED_OFF = ("ATTACHMENTS", "FILE_MENTIONS", "CLAUDE_MDS", "AUTO_MEMORY", "GIT_INSTRUCTIONS")
# The host's safe mode would do all this, but it also drops pactive's MCP server.
_SETTINGS = {"disableAllHooks": True, "outputStyle": "default", "agent": "", "advisorModel": ""}


def grant(variant: Variant, own: dict[str, Any]) -> Grant:
    """Return the grant that gives nothing. `own` are the binding's settings, such as its login."""
    env = {name: "1" for each in _SWITCHED_OFF for name in variant.names_of(f"CODE_DISABLE_{each}")}
    # The variables in a person's settings would win over those that the host is started with.
    settings = own | _SETTINGS | {"env": own.get("env", {}) | env}
    return Grant((*_ARGS, f"--settings={json.dumps(settings)}"), env)


def own_settings(words: Iterable[str], folder: str) -> dict[str, Any] | None:
    """Return what a binding's last `--settings` holds, or None if that cannot be read."""
    *_, given = "{}", *(word.removeprefix("--settings=") for word in words)
    try:
        text = given if given.lstrip().startswith("{") else Path(folder, given).read_text()
        settings = json.loads(text)
    except (OSError, ValueError):
        return None
    is_valid = isinstance(settings, dict) and isinstance(settings.get("env", {}), dict)
    return settings if is_valid else None
