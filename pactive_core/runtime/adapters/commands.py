"""Stores and runs the commands that an adapter needs outside a turn."""

from collections.abc import Iterable, Sequence

from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.runs.finished import Finished
from pactive_core.runtime.process import runner, stored_command


def store_command(
    argv: Sequence[str], cwd: str | None, variables: Iterable[str] = ()
) -> StoredCommand:
    """Make a command fit for a `Binding`, or raise `InvalidValue` if it holds a secret.

    Of this process's environment, the command keeps the usual settings and `variables`.
    """
    return stored_command.store(argv, cwd, None, variables)


def run_command(command: StoredCommand, timeout: float) -> Finished:
    """Run a command that is no turn, with no input. For a turn, use `Handover.run_command`."""
    return runner.run(command, "", {}, timeout, lambda pid: True)
