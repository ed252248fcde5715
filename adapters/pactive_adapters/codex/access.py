"""Maps `--access` to Codex's sandbox. The client loads this, so it imports little."""

import os
import re
from collections.abc import Callable
from typing import Any

from pactive_adapters.git_folders import git_folders

Json = dict[str, Any]

_READ_PROFILE = "pactive-read"
# These act outside the sandbox.
_UNCONFINED = ("hooks", "apps", "plugins", "browser_use", "computer_use", "image_generation")
_TOOL_FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "multi_agent", "multi_agent_v2", "memories"),
    *("standalone_web_search", "tool_suggest", "request_permissions_tool", "sleep_tool"),
)
_TOOL_SWITCHES = (
    *("agents.enabled", "cloud.skills.enabled", "skills.include_instructions"),
    *("tools.experimental_request_user_input.enabled", "tools.update_plan.enabled"),
)
_PLAIN_BASE = {"baseInstructions": "You are a helpful assistant."}
"""Codex cannot be told to go back to its own."""
_INSTRUCTIONS = {
    "developer_instructions": {"developerInstructions": ""},
    "instructions": _PLAIN_BASE,
    "model_instructions_file": _PLAIN_BASE,
}


def apply(access: str | None, settings: Json, ask: Callable[..., Json], home: str) -> str | None:
    """Add the access to a thread's settings. Returns what the run must say of it, if anything."""
    if access is None:
        return None
    fault = _sandbox_fault(ask)
    if access == "write":
        settings["sandbox"] = "danger-full-access" if fault else "workspace-write"
        return fault and f"it ran without a sandbox, since Codex's does not work here ({fault})"
    _only_read(settings, ask, home)
    return fault and f"it could run no command, since Codex's sandbox does not work here ({fault})"


def withhold_tools(settings: Json, ask: Callable[..., Json], home: str) -> None:
    """Switch off the tools that need no machine, and what reaches the model with no tool.

    The shell and the file tools go with the turn's `environments`, which the caller leaves empty.
    """
    _only_read(settings, ask, home)
    listed = ask("skills/list", cwds=[os.getcwd()])["data"]
    # `$name` in a prompt would bring in that skill's file.
    skills = [{"path": each["path"], "enabled": False} for of in listed for each in of["skills"]]
    config = settings["config"]
    config |= {f"features.{name}": False for name in _TOOL_FEATURES}
    config |= dict.fromkeys(_TOOL_SWITCHES, False)
    config |= {"web_search": "disabled", "project_doc_max_bytes": 0, "skills.config": skills}
    # Those that the binding gives are meant for its runs. Those of a config.toml may be private.
    origins = ask("config/read", cwd=os.getcwd())["origins"]
    for key, replacement in _INSTRUCTIONS.items():
        if key in origins and origins[key]["name"]["type"] != "sessionFlags":
            settings |= replacement


def _only_read(settings: Json, ask: Callable[..., Json], home: str) -> None:
    # A command that one of the user's rules allows leaves the sandbox, unless a path is denied.
    denied = {os.path.join(home, "auth.json"): "deny"}
    servers = ask("config/read", cwd=os.getcwd())["config"].get("mcp_servers") or {}
    config = settings["config"]
    config[f"permissions.{_READ_PROFILE}"] = {"extends": ":read-only", "filesystem": denied}
    # One table, since a dotted key cannot name a server that has a dot in its name.
    config["mcp_servers"] = {name: _switched_off(server) for name, server in servers.items()}
    if ours := config.pop("mcp_servers.pactive", None):
        config["mcp_servers"]["pactive"] = ours
    config["notify"] = []
    config |= {f"features.{name}": False for name in _UNCONFINED}
    settings["permissions"] = _READ_PROFILE


def for_turn(access: str | None, sandbox: Json) -> Json:
    """Return the turn's settings. Under `write` it may commit, which Codex's sandbox forbids."""
    if access != "write" or sandbox["type"] != "workspaceWrite":
        return {}
    roots = [*sandbox["writableRoots"], *git_folders(os.getcwd())[1]]
    return {"sandboxPolicy": sandbox | {"writableRoots": roots}}


def _switched_off(server: Json) -> Json:
    """Keep the way to reach it, since the table replaces what `-c` has said of the server."""
    return {key: server[key] for key in ("command", "url") if server.get(key)} | {"enabled": False}


def _sandbox_fault(ask: Callable[..., Json]) -> str | None:
    """Try the sandbox, and return its own complaint. Any other failure is no reason to drop it."""
    tried = ask("command/exec", command=["true"], sandboxPolicy={"type": "readOnly"})
    found = re.search(r"(?im)^.*(bwrap|bubblewrap|sandbox).*", tried["stderr"])
    return found[0] if found and tried["exitCode"] else None
