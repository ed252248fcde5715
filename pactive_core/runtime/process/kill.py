"""Finds and stops all the processes that a command started, wherever they have gone."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress

import psutil

from pactive_core.ledger import posix
from pactive_core.ledger.liveness import Progress, identifying
from pactive_core.model.text.limits import is_run_id

_GRACE_SECONDS = 2.0
"""How long processes have to end after each signal."""
_KILL_ROUNDS = 3
"""A process may start another between being found and being killed."""


def stop(session: int | None, env: Mapping[str, str], *, interrupt: bool = False) -> None:
    """Ask a command's processes to end, and kill whatever is left a moment later.

    They are those of its `session`, those that have its run's variables from `env`, and all their
    descendants. Only an orphan that has done both `setsid` and `env -i` is not found. This process
    is spared. With `interrupt`, the command itself first gets SIGINT, and a moment to end.
    """
    env = identifying(env)
    found = _find(session, env, set()) if interrupt else set()
    if command := {process for process in found if process.pid == session}:
        _signal(command, signal.SIGINT, session)
    for number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
        found = _find(session, env, found)
        if not found:
            return
        _signal(found, number, session)


def stop_recorded(progress: Progress) -> None:
    """Stop the command that a liveness lock names. Its pid may have been reused since."""
    pid, env = progress.pid, progress.env
    is_ours = pid and (
        progress.is_running or any(_session_of(each) == pid and _has(each, env) for each in _all())
    )
    stop(pid if is_ours else None, env, interrupt=progress.interrupt)


def _signal(processes: set[psutil.Process], number: int, session: int | None) -> None:
    """Send the signal, and wait a moment for the processes to end."""
    # Parents first, or a script would go on to its next line as its child ends.
    for process in sorted(processes, key=lambda each: (each.pid != session, each.pid)):
        with suppress(psutil.Error):
            process.send_signal(number)
    posix.wait_until(lambda: not any(map(_is_alive, processes)), _GRACE_SECONDS)


def _find(
    session: int | None, env: Mapping[str, str], known: set[psutil.Process]
) -> set[psutil.Process]:
    is_of_a_run = is_run_id(env.get("PACTIVE_RUN_ID", ""))
    children: dict[int, list[psutil.Process]] = {}
    pending = []
    for process in _all():
        with suppress(psutil.Error):
            children.setdefault(process.ppid(), []).append(process)
        in_session = session is not None and _session_of(process) == session
        if in_session or process in known or (is_of_a_run and _has(process, env)):
            pending.append(process)
    found = set()
    while pending:
        found.add(process := pending.pop())
        pending += children.pop(process.pid, ())
    return set(filter(_is_alive, found))


def _all() -> list[psutil.Process]:
    """List the other processes. `process_iter` may cache an earlier one with the same pid."""
    processes = []
    for pid in set(psutil.pids()) - {0, os.getpid()}:
        with suppress(psutil.Error):
            processes.append(psutil.Process(pid))
    return processes


def _session_of(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def _has(process: psutil.Process, env: Mapping[str, str]) -> bool:
    try:
        return bool(env) and env.items() <= process.environ().items()
    except (psutil.Error, OSError):
        return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
