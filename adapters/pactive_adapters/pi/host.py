"""Launches Pi with the extension, or installs it where Pi finds it without any setting."""

import os
from collections.abc import Mapping, Sequence

from pactive_adapters.plugin_files import (
    FolderHost,
    as_json,
    bridge_variable,
    pactive_command,
    source,
)
from pactive_core import Plan

EXTENSION = "pi/extension.mjs"
HOME_VARIABLE = "PI_CODING_AGENT_DIR"

# Pi knows these only as its first argument. After an option it would send them to the model.
_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


def agent_folder(env: Mapping[str, str]) -> str:
    home = env.get("HOME") or os.path.expanduser("~")
    folder = env.get(HOME_VARIABLE) or "~/.pi/agent"
    return os.path.abspath(home + folder[1:] if folder.startswith("~/") else folder)


class Pi(FolderHost):
    name = "pi"
    injection = "an extension, by sendMessage"
    start = "pi"
    shipped = (
        *("client.mjs", EXTENSION, "pi/session.mjs", "pi/tools.mjs", "pi/display.mjs"),
        "pi/skills/pactive/SKILL.md",
    )

    def plan(self, args: Sequence[str]) -> Plan:
        extension = [] if args and args[0] in _SUBCOMMANDS else ["-e", source(EXTENSION)]
        return Plan([self.program(), *extension, *args], bridge_variable(), {})

    def folder(self) -> str:
        return os.path.join(agent_folder(os.environ), "extensions", "pactive")

    def manifests(self) -> dict[str, bytes]:
        package = {"name": "pactive", "type": "module", "pi": {"extensions": [f"./{EXTENSION}"]}}
        return {"package.json": as_json(package), "bridge.json": as_json(pactive_command("bridge"))}
