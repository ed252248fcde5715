"""What the author of an adapter needs besides the names in `pactive_core`.

A launcher and a hook import this, so each name loads only the module that defines it.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pactive_core import _load

_EXPORTS = {
    "pactive_core.ledger.posix": "started_at",
    "pactive_core.ledger.storage": "Watch",
    "pactive_core.model.events.base": "UNKNOWN_RUN",
    "pactive_core.model.events.runs": "Refusal",
    "pactive_core.model.idle": "Presence",
    "pactive_core.model.runs.finished": "Finished",
    "pactive_core.model.runs.turn": "Stop Turn",
    "pactive_core.model.text.answers": "without_reasoning",
    "pactive_core.model.text.limits": (
        "checked_label checked_number checked_text did_you_mean shell_word"
    ),
    "pactive_core.model.text.surrogates": "mended_json",
    "pactive_core.runtime.adapters.install": "write_files",
    "pactive_core.runtime.adapters.metering": "Meter",
    "pactive_core.runtime.adapters.monitor": "SessionMonitor",
    "pactive_core.runtime.hook_session": "HookSession",
    "pactive_core.runtime.process.runner": "OUTPUT_BYTES",
    "pactive_core.runtime.process.stored_command": "obstacle",
}

if TYPE_CHECKING:
    from pactive_core.ledger.posix import started_at as started_at
    from pactive_core.ledger.storage import Watch as Watch
    from pactive_core.model.events.assistants import StoredCommand
    from pactive_core.model.events.base import UNKNOWN_RUN as UNKNOWN_RUN
    from pactive_core.model.events.runs import Refusal as Refusal
    from pactive_core.model.idle import Presence as Presence
    from pactive_core.model.runs.finished import Finished as Finished
    from pactive_core.model.runs.turn import Stop as Stop
    from pactive_core.model.runs.turn import Turn as Turn
    from pactive_core.model.text.answers import without_reasoning as without_reasoning
    from pactive_core.model.text.limits import checked_label as checked_label
    from pactive_core.model.text.limits import checked_number as checked_number
    from pactive_core.model.text.limits import checked_text as checked_text
    from pactive_core.model.text.limits import did_you_mean as did_you_mean
    from pactive_core.model.text.limits import shell_word as shell_word
    from pactive_core.model.text.surrogates import mended_json as mended_json
    from pactive_core.runtime.adapters.host import Host
    from pactive_core.runtime.adapters.install import write_files as write_files
    from pactive_core.runtime.adapters.metering import Meter as Meter
    from pactive_core.runtime.adapters.monitor import SessionMonitor as SessionMonitor
    from pactive_core.runtime.hook_session import HookSession as HookSession
    from pactive_core.runtime.process.runner import OUTPUT_BYTES as OUTPUT_BYTES
    from pactive_core.runtime.process.stored_command import obstacle as obstacle
else:

    def __getattr__(name: str) -> object:
        return _load(_EXPORTS, name)


def host_names() -> list[str]:
    """Return the names of the hosts that have an adapter installed."""
    from pactive_core.runtime.adapters import install

    return install.names()


def find_host(name: str) -> "Host | None":
    """Return the adapter of the host with that name, if one is installed."""
    from pactive_core.runtime.adapters import install

    return install.find(name)


def store_command(
    argv: Sequence[str], cwd: str | None, variables: Iterable[str] = ()
) -> "StoredCommand":
    """Make a command fit for a `Binding`, or raise `InvalidValue` if it holds a secret.

    Of this process's environment, the command keeps the usual settings and `variables`.
    """
    from pactive_core.runtime.process import stored_command

    return stored_command.store(argv, cwd, None, variables)


def run_command(command: "StoredCommand", timeout: float) -> "Finished":
    """Run a command that is no turn, with no input. For a turn, use `Handover.run_command`."""
    from pactive_core.runtime.process import runner

    return runner.run(command, "", {}, timeout, lambda pid: True)
