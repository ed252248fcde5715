"""Maps `--access` to Claude Code's permissions and its sandbox."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from pactive_adapters.git_folders import other_checkouts
from pactive_adapters.mcp import permission
from pactive_adapters.plugin_files import content_of, differing
from pactive_core.adapter import write_files

MODES = {"read": "default", "ask": "default", "write": "acceptEdits"}
WRITING_TOOLS = ("Bash", "Edit", "Write", "NotebookEdit")

_EITHER = (
    "--permission-mode",
    "--dangerously-skip-permissions",
    "--allow-dangerously-skip-permissions",
    "--permission-prompt-tool",
    "--settings",
    "--managed-settings",
    "--worktree",
    "-w",
)
CONFLICTS = {
    "write": (*_EITHER, "--restricted"),
    "ask": (*_EITHER, "--permission-prompts"),
    "read": (
        *_EITHER,
        *("--allowedTools", "--allowed-tools", "--tools", "--mcp-config", "--chrome"),
        *("--agent", "--agents", "--plugin-dir", "--plugin-url"),
    ),
}

# Allow rules add up across all settings files, so only a tool that is absent is sure not to run.
_READ = (
    "--tools=Read,Grep,Glob,WebFetch,WebSearch,ToolSearch",
    "--strict-mcp-config",
    "--disable-slash-commands",
    '--settings={"disableAllHooks":true}',
)
# With someone to ask, the host offers tools that need more of them than a yes or a no.
_ASK = (
    f"--permission-prompt-tool=mcp__pactive__{permission.NAME}",
    "--disallowedTools=AskUserQuestion,EnterPlanMode,ExitPlanMode",
)
_LONGEST_CALL_MS = 8 * 86_400_000
"""No request waits as long, so the person's own limit on MCP calls does not cut one short."""
# The host would make its worktrees inside the person's checkout.
_WRITE = ("--allowedTools=Bash", "--disallowedTools=EnterWorktree,Agent(isolation:worktree)")
_SANDBOX = {"sandbox": {"enabled": True, "allowUnsandboxedCommands": False}}
_TRIAL = "--ro-bind / / --dev /dev --unshare-user --unshare-net --unshare-pid --proc /proc"
_TRIAL_SECONDS = 10
# On Linux the sandbox mounts /dev/null on these names, which makes `git add -A` fail.
_MOUNT_POINTS = (
    ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc"
    " .vscode .zprofile .zshrc"
)


class Grant(NamedTuple):
    """What gives a headless turn its access."""

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    sandbox_fault: str | None = None
    """Why the host's sandbox cannot work here."""
    server: Mapping[str, object] = {}
    """More settings of pactive's MCP server."""


def grant(access: str | None, env: Mapping[str, str], folder: str, home: str) -> Grant:
    """Return the grant for a host that starts in `folder` with `env`, and has that home."""
    if access is None:
        return Grant()
    mode = f"--permission-mode={MODES[access]}"
    if access == "read":
        return Grant((mode, *_READ))
    if access == "ask":
        server = {"env": {permission.VARIABLE: "1"}, "timeout": _LONGEST_CALL_MS}
        return Grant((mode, *_ASK), server=server)
    fault = _sandbox_fault(env) if sys.platform == "linux" else None
    # The editing tools run outside the sandbox, and a person's allow rule opens all files to them.
    # An ask rule outranks that. A deny rule would also close the repository to a commit.
    settings = {"permissions": {"ask": [rule("Edit", each) for each in other_checkouts(folder)]}}
    args = (mode, *_WRITE, f"--settings={json.dumps(settings if fault else settings | _SANDBOX)}")
    if fault or sys.platform != "linux":
        return Grant(args, sandbox_fault=fault)
    return Grant(args, _hide_mount_points(env, folder, home))


def sandbox_note(is_on: bool | None, fault: str | None) -> str | None:
    """Say what a person should know of a `write` turn's sandbox. `is_on` is the host's word."""
    if is_on:
        return fault and f"the host's own settings switch its sandbox on, but {fault}"
    if is_on is None and not fault:
        return "the host did not say whether its sandbox was on"
    return f"it ran without a sandbox, since {fault or 'the host did not switch it on'}"


def mount_points_in(folder: str) -> set[Path]:
    """Return the empty, read-only files that the sandbox makes to mount on while a command runs."""
    found = set()
    for pattern in (*_MOUNT_POINTS.split(), ".claude/*", ".git/config.lock"):
        with suppress(OSError):
            for path in Path(folder).glob(pattern):
                info = path.lstat()
                if stat.S_ISREG(info.st_mode) and not (info.st_size or info.st_mode & 0o222):
                    found.add(path)
    return found


def rule(tool: str, folder: str) -> str:
    """Return the rule for all files in a folder. Signs that a pattern would read match any one."""
    pattern = re.sub(r"[][()*\\]", "?", folder)
    return f"{tool}(/{pattern}/**)"


def _sandbox_fault(env: Mapping[str, str]) -> str | None:
    """Try bubblewrap. With one that is installed and fails, the host would run no command."""
    found = {name: shutil.which(name, path=env.get("PATH")) for name in ("bwrap", "socat")}
    if missing := [name for name, path in found.items() if path is None]:
        return f"there is no {' or '.join(missing)} on its PATH"
    trial = _run([str(found["bwrap"]), *_TRIAL.split(), "/bin/sh", "-c", ":"], env, "/")
    # A trial that is only slow is no reason to drop the sandbox.
    if trial is None or trial.returncode == 0:
        return None
    return f"bubblewrap does not work here ({trial.stderr.decode(errors='replace').strip():.200})"


def _hide_mount_points(env: Mapping[str, str], folder: str, home: str) -> dict[str, str]:
    """Return variables with which git ignores the mount points, besides what the person does."""
    config = env.get("XDG_CONFIG_HOME") or os.path.join(env.get("HOME", ""), ".config")
    default = f"--default={os.path.join(config, 'git', 'ignore')}"
    asked = _run(["git", "config", "--type=path", default, "core.excludesFile"], env, folder)
    if asked is None:
        return {}
    own = content_of(os.path.join(folder, os.fsdecode(asked.stdout.rstrip(b"\n")))) or b""
    rules = b"\n".join([own, *_MOUNT_POINTS.encode().split(), b""])
    path = os.path.join(home, "cache", f"pactive-git-ignore-{crc32(rules):08x}")
    write_files(differing({path: rules}))
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{count}": path,
    }


def _run(
    argv: list[str], env: Mapping[str, str], folder: str
) -> subprocess.CompletedProcess[bytes] | None:
    try:
        return subprocess.run(
            argv, input=b"", capture_output=True, env=env, cwd=folder, timeout=_TRIAL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
