"""Generates the plugin's files for each install, since they name this pactive's Python."""

import shlex
import sys

from pactive_adapters import extras
from pactive_adapters.hooks.variants import (
    BACKGROUND_ID_KEYS,
    BACKGROUND_TOOLS,
    TOOL_PREFIX,
    Variant,
)
from pactive_adapters.plugin_files import as_json
from pactive_core import __version__

_MATCHERS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": f"{TOOL_PREFIX}.*",
    "PostToolUse": f"^({'|'.join(BACKGROUND_TOOLS)})$",
    "PermissionRequest": "Read",
    "Stop": None,
    "StopFailure": None,
    "SessionEnd": None,
}
_HOOK_TIMEOUT_SECONDS = 5

_SCRIPT = """\
#!/bin/sh
# Runs pactive for {name}: pactive.sh hook|after-tool|monitor|mcp HOST_PID
python={python}
pid=${{{prefix}_PID:-${{CLAUDE_PID:-$2}}}}
case $1 in
hook)
    # A hook that fails would show an error at each prompt, or block it.
    "$python" -P -m pactive_adapters.hooks.hook {name} "$pid" 2>/dev/null
    exit 0
    ;;
after-tool)
    # Few tool calls leave work in the background, and the others must not wait for Python.
    event=$(cat)
    case $event in {background_keys}) printf %s "$event" | sh "$0" hook "$pid" ;; esac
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


def files(variant: Variant) -> dict[str, bytes]:
    script = f"${{{variant.prefix}_PLUGIN_ROOT}}/pactive.sh"
    hooks = {event: [_hook(script, event)] for event in _MATCHERS}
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
        variant.manifest: as_json(manifest),
        "hooks/hooks.json": as_json({"hooks": hooks}),
        "monitors/monitors.json": as_json([monitor]),
        "commands/status.md": _STATUS_COMMAND.encode(),
        "pactive.sh": _SCRIPT.format(
            name=variant.name,
            prefix=variant.prefix,
            python=python,
            background_keys="|".join(f"*'\"{key}\"'*" for key in BACKGROUND_ID_KEYS),
        ).encode(),
    }


def _hook(script: str, event: str) -> dict[str, object]:
    mode = "after-tool" if event == "PostToolUse" else "hook"
    command = f'sh "{script}" {mode} $PPID'
    hooks = [{"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_SECONDS}]
    return {"matcher": _MATCHERS[event], "hooks": hooks} if _MATCHERS[event] else {"hooks": hooks}
