"""The plugin's files. They are made for each install, since they name this pactive's Python."""

import shlex
import sys

from pactive_adapters import extras
from pactive_adapters.hooks.flavours import TOOL_PREFIX, Flavour
from pactive_adapters.plugin_files import as_json
from pactive_core.version import __version__

_MATCHERS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": f"{TOOL_PREFIX}.*",
    "PermissionRequest": "Read",
    "Stop": None,
    "StopFailure": None,
    "SessionEnd": None,
}
_HOOK_TIMEOUT_SECONDS = 5

_SCRIPT = """\
#!/bin/sh
# Runs pactive for {name}: pactive.sh hook|monitor|mcp HOST_PID
python={python}
pid=${{{prefix}_PID:-${{CLAUDE_PID:-$2}}}}
case $1 in
hook)
    # A hook that fails would show an error at each prompt, or block it.
    "$python" -P -m pactive_adapters.hooks.hook {name} "$pid" 2>/dev/null
    exit 0
    ;;
monitor)
    # The end of a monitor costs a turn, so this lasts as long as its host, whatever happens.
    while kill -0 "$pid" 2>/dev/null; do
        "$python" -P -m pactive_adapters.hooks.monitor {name} "$pid" 2>/dev/null && exit
        waited=0
        while [ $((waited += 1)) -le 30 ] && kill -0 "$pid" 2>/dev/null; do sleep 1; done
    done
    ;;
mcp) exec "$python" -P -m pactive_cli mcp ;;
esac
"""
_STATUS_COMMAND = """\
---
description: Say whether pactive is working, and whether this session is idle
---
Call the pactive_status tool, and show its reply unchanged.
"""


def files(flavour: Flavour) -> dict[str, bytes]:
    script = f"${{{flavour.prefix}_PLUGIN_ROOT}}/pactive.sh"
    hook = {
        "type": "command",
        "command": f'sh "{script}" hook $PPID',
        "timeout": _HOOK_TIMEOUT_SECONDS,
    }
    hooks = {
        event: [{"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}]
        for event, matcher in _MATCHERS.items()
    }
    monitor = {
        "name": "pactive",
        "command": f'sh "{script}" monitor $PPID',
        "description": "pactive",
    }
    manifest: dict[str, object] = {
        "name": "pactive",
        "version": __version__,
        "description": "Reminders, recurring tasks and idle check-ins.",
        "author": {"name": "pactive"},
    }
    if not extras.lack_of("mcp"):
        manifest["mcpServers"] = {"pactive": {"command": "sh", "args": [script, "mcp"]}}
    python = shlex.quote(sys.executable)
    return {
        flavour.manifest: as_json(manifest),
        "hooks/hooks.json": as_json({"hooks": hooks}),
        "monitors/monitors.json": as_json([monitor]),
        "commands/status.md": _STATUS_COMMAND.encode(),
        "pactive.sh": _SCRIPT.format(
            name=flavour.name, prefix=flavour.prefix, python=python
        ).encode(),
    }
