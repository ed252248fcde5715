"""Maps `--access` to Codex's sandbox. The client loads this, so it imports little."""

import os
import re
import subprocess
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

_READ_PROFILE = "pactive-read"
# These act outside the sandbox.
_UNCONFINED_FEATURES = ("apps", "plugins", "browser_use", "computer_use", "image_generation")


def apply(access: str | None, settings: Json, ask: Callable[..., Json], home: str) -> str | None:
    """Add the access to a thread's settings. Returns what the run must say of it, if anything."""
    if access is None:
        return None
    fault = _sandbox_fault(ask)
    if access == "write":
        settings["sandbox"] = "danger-full-access" if fault else "workspace-write"
        return fault and f"it ran without a sandbox, since Codex's does not work here ({fault})"
    # A command that one of the user's rules allows leaves the sandbox, unless a path is denied.
    denied = {os.path.join(home, "auth.json"): "deny"}
    servers = ask("config/read", cwd=os.getcwd())["config"].get("mcp_servers") or {}
    config = settings["config"]
    config[f"permissions.{_READ_PROFILE}"] = {"extends": ":read-only", "filesystem": denied}
    others = (name for name in servers if f"mcp_servers.{name}" not in config)
    config |= {f"mcp_servers.{name}.enabled": False for name in others}
    config |= {f"features.{name}": False for name in _UNCONFINED_FEATURES}
    settings["permissions"] = _READ_PROFILE
    return fault and f"it could run no command, since Codex's sandbox does not work here ({fault})"


def for_turn(access: str | None, sandbox: Json) -> Json:
    """Return the turn's settings. Under `write` it may commit, which Codex's sandbox forbids."""
    if access != "write" or sandbox["type"] != "workspaceWrite":
        return {}
    roots = [*sandbox["writableRoots"], *_git_folders()]
    return {"sandboxPolicy": sandbox | {"writableRoots": roots}}


def _sandbox_fault(ask: Callable[..., Json]) -> str | None:
    """Try the sandbox, and return its own complaint. Any other failure is no reason to drop it."""
    tried = ask("command/exec", command=["true"], sandboxPolicy={"type": "readOnly"})
    found = re.search(r"(?im)^.*(bwrap|bubblewrap|sandbox).*", tried["stderr"])
    return found[0] if found and tried["exitCode"] else None


def _git_folders() -> list[str]:
    """The folders that a commit writes. From a worktree, these leave out the hooks and settings."""
    command = ["git", "rev-parse", "--git-dir", "--git-common-dir"]
    try:
        printed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
        own, common = map(os.path.realpath, os.fsdecode(printed).splitlines())
    except (OSError, ValueError, subprocess.CalledProcessError):
        return []
    shared = (os.path.join(common, name) for name in ("objects", "refs", "logs", "reftable", "lfs"))
    return [own] if own == common else [own, *filter(os.path.isdir, shared)]
