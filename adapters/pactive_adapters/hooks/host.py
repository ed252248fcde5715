"""Launches a hooks host with the plugin, or installs it where the host finds it by itself."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

from pactive_adapters.hooks.variants import (
    BACKGROUND_ID_KEYS,
    BACKGROUND_TOOLS,
    CLAUDE,
    OPCTEAM,
    TOOL_PREFIX,
    Variant,
)
from pactive_adapters.plugin_files import FolderHost, as_json, differing, packaged
from pactive_core import HostMissing, Plan, __version__
from pactive_core.adapter import SLASH_COMMANDS, child_environment

# With any of these, Claude Code before 2.1.310 starts no monitor.
_WITHOUT_MONITORS = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
)
_VERSION_SECONDS = 5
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
# Runs pactive for {name}: pactive.sh hook|after-tool|monitor|mcp HOST_PID, or mod REQUEST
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
mod)
    # The host starts this with no shell between, and without its pid in the environment.
    exec "$python" -P -m pactive_adapters.hooks.mod {name} "$PPID" "$2" 2>/dev/null
    ;;
mcp) exec "$python" -P -m pactive_cli mcp ;;
esac
"""
# These need no mod. The model gets the text only if the hook that answers them could not run.
_COMMANDS = {"status": "Say whether pactive is working", "list": "List your scheduled tasks"}
_COMMAND = """\
---
description: {description}
disable-model-invocation: true
---
Call the pactive_{name} tool, and show its reply unchanged. If you cannot, say so.
"""


class HooksHost(FolderHost):
    """Claude Code or a variant of it, as a host."""

    variant: Variant
    injection = "a plugin, by a monitor and hooks"
    shipped = ()

    def lacks(self) -> str | None:
        cause = next(filter(os.environ.get, _WITHOUT_MONITORS), None)
        version = self._version() if cause and self.variant.monitors_since else None
        if version is None or version >= self.variant.monitors_since:
            return None
        return (
            f"nothing can wake an idle session, since with {cause} this version starts no monitor."
            f" {self.variant.update_hint}"
        )

    def plan(self, args: Sequence[str]) -> Plan:
        """Plan a start with `--plugin-dir`, which overrides an installed plugin."""
        folder = self._launch_folder()
        files = {os.path.join(folder, name): content for name, content in self.manifests().items()}
        argv = [self.program(), "--plugin-dir", folder, *args]
        return Plan(argv, {}, differing(files))

    def folder(self) -> str:
        """The folder from which the host loads a plugin with no marketplace and no setting."""
        return os.path.join(self.variant.home(), "skills", "pactive")

    def manifests(self) -> dict[str, bytes]:
        """Generate the plugin's files for each install, since they name this pactive's Python."""
        script = f"${{{self.variant.prefix}_PLUGIN_ROOT}}/pactive.sh"
        hooks = {event: [_hook(script, event)] for event in _MATCHERS}
        monitor = {
            "name": "pactive",
            "command": f'sh "{script}" monitor $PPID',
            "description": "pactive",
        }
        manifest = {
            "name": "pactive",
            "version": __version__,
            "description": "Reminders, recurring tasks and idle check-ins.",
            "author": {"name": "pactive"},
            "mcpServers": {"pactive": {"command": "sh", "args": [script, "mcp"]}},
        }
        python = shlex.quote(sys.executable)
        return {
            f".{self.name}-plugin/plugin.json": as_json(manifest),
            "hooks/hooks.json": as_json({"hooks": hooks, "modules": ["./mod.mjs"]}),
            "hooks/mod.mjs": _packaged("mod.mjs"),
            "hooks/commands.mjs": b"export const COMMANDS = " + as_json(SLASH_COMMANDS),
            "skills/scheduling/SKILL.md": _packaged("SKILL.md"),
            "monitors/monitors.json": as_json([monitor]),
            **{
                f"commands/{name}.md": _COMMAND.format(name=name, description=description).encode()
                for name, description in _COMMANDS.items()
            },
            "pactive.sh": _SCRIPT.format(
                name=self.name,
                prefix=self.variant.prefix,
                python=python,
                background_keys="|".join(f"*'\"{key}\"'*" for key in BACKGROUND_ID_KEYS),
            ).encode(),
        }

    def uninstall(self) -> list[str]:
        from shutil import rmtree

        if os.path.isfile(os.path.join(self._launch_folder(), "pactive.sh")):
            rmtree(self._launch_folder())
        return super().uninstall()

    def _version(self) -> tuple[int, ...] | None:
        import subprocess

        try:
            printed = subprocess.check_output(
                [self.binary(), "--version"],
                env=child_environment(),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_VERSION_SECONDS,
            )
        except (HostMissing, OSError, subprocess.SubprocessError):
            return None
        found = re.search(rb"(\d+)\.(\d+)\.(\d+)", printed)
        return tuple(map(int, found.groups())) if found else None

    def _launch_folder(self) -> str:
        if home := os.environ.get("PACTIVE_HOME"):
            return os.path.abspath(os.path.join(os.path.expanduser(home), self.name))
        return os.path.join(self.variant.home(), "pactive-plugin")


class Claude(HooksHost):
    variant = CLAUDE
    name = start = variant.name


class Opcteam(HooksHost):
    variant = OPCTEAM
    name = start = variant.name


def _packaged(name: str) -> bytes:
    with open(packaged(f"hooks/{name}"), "rb") as file:
        return file.read()


def _hook(script: str, event: str) -> dict[str, object]:
    mode = "after-tool" if event == "PostToolUse" else "hook"
    command = f'sh "{script}" {mode} $PPID'
    hooks = [{"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_SECONDS}]
    return {"matcher": _MATCHERS[event], "hooks": hooks} if _MATCHERS[event] else {"hooks": hooks}
