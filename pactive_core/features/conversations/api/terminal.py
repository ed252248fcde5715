"""Runs a host in the caller's terminal, in a run's conversation and on its branch."""

import os
import re
import subprocess
from collections.abc import Callable

from pactive_core.errors import HostError, WrongState
from pactive_core.features.conversations.rules import Continuation
from pactive_core.ledger.store import Store
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.worktrees.folders import in_folder
from pactive_core.runtime.adapters.target import Target
from pactive_core.runtime.process import stored_command
from pactive_core.runtime.worktrees import by_hand

# The rest is the binding's, since the person's own keys or home could hide the conversation.
_OF_THE_TERMINAL = (
    r"TERM\w*|COLORTERM|COLORFGBG|NO_COLOR|TMUX\w*|STY|ZELLIJ\w*|KITTY_\w+|WEZTERM_\w+|VTE_VERSION"
    r"|LANG|LC_\w+|DISPLAY|WAYLAND_DISPLAY|SSH_(TTY|CONNECTION)|EDITOR|VISUAL|PAGER"
)
_STOP_SECONDS = 5


def run_host(store: Store, adapter: Target, earlier: Continuation, timeout: float) -> int:
    """Return the host's exit code, once what the person has left is on the run's branch."""
    run_id, worktree = earlier.trigger.run_id, earlier.worktree
    settings = earlier.settings.with_setup_of(earlier.target.settings)
    target = in_folder(earlier.target, worktree.workdir if worktree else settings.workdir)
    command = adapter.terminal_command(target, earlier.conversation.id, settings)
    if command is None:
        raise WrongState(
            f"{target.adapter} has no terminal in which a conversation can be opened",
            f"pactive reply {run_id} TEXT",
        )
    if worktree is None:
        return _run(store, command, lambda pid: None)
    with by_hand.opened(store, earlier.trigger, worktree, settings, timeout) as opened:
        return _run(store, command, opened.note_process)


def _run(store: Store, command: StoredCommand, on_start: Callable[[int], None]) -> int:
    if obstacle := stored_command.obstacle(command):
        raise HostError(f"the host cannot be started: {obstacle}")
    own = {name: text for name, text in os.environ.items() if re.fullmatch(_OF_THE_TERMINAL, name)}
    env = stored_command.environment(command) | own | {"PACTIVE_STATE_DIR": store.root.path}
    store.secrets.learn(env)
    try:
        host = subprocess.Popen(command.argv, cwd=command.cwd, env=env)
    except OSError as error:
        raise HostError(f"the host cannot be started: {error}") from None
    try:
        on_start(host.pid)
        code = host.wait()
    finally:
        _end(host)  # It must not go on working in a worktree that is being closed.
    return code if code >= 0 else 128 - code


def _end(host: "subprocess.Popen[bytes]") -> None:
    host.terminate()
    try:
        host.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        host.kill()
        host.wait()
