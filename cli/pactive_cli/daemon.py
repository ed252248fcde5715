"""Runs the daemon, and restarts it after an upgrade. It needs no click, which saves memory."""

import os
import sys
import threading
from typing import NoReturn

from pactive_cli import interpreter, output
from pactive_cli.library import library
from pactive_cli.sending import on_stop_signal, reporting_library
from pactive_core.errors import Upgraded
from pactive_core.features.service.api.launchd import rotate_stderr
from pactive_core.features.service.api.marker import lost_root
from pactive_core.runtime import allocator


def run_daemon(ensure_fleet: bool = False) -> None:
    allocator.use_one_heap()
    pactive = library(output.answer_json) if output.wants_json() else reporting_library()
    pactive.require_person("run the daemon")
    if gone := lost_root(pactive.state_dir):
        output.tell(f"error: {gone}", colour="red")
        return  # After any exit code but 0, the service manager would start it again.
    rotate_stderr(pactive.state_dir)
    loop = pactive.daemon(lambda fault: output.tell(f"error: {fault}", colour="red"))
    signals: list[int] = []

    def stop(number: int) -> None:
        signals.append(number)
        loop.stop()

    on_stop_signal(stop)
    if ensure_fleet:
        from pactive_adapters.herdr.fleet import Fleet

        threading.Thread(target=Fleet(pactive).keep_up, args=(output.warn,), daemon=True).start()
    if output.terminal_width():
        output.tell(f"The daemon is running for {pactive.state_dir}. Ctrl-C stops it.")
    command = [sys.executable, *sys.orig_argv[1:]]
    interpreter.keep_small()
    try:
        loop.run(on_upgrade=output.tell, restart_check=[*command, "--help"])
    except Upgraded:
        on_stop_signal(lambda number: sys.exit(0))
        if not signals:
            _restart(command)


def _restart(command: list[str]) -> NoReturn:
    """Replace this process, so that it keeps its pid and needs no service manager."""
    output.tell("The daemon restarts on the new code.")
    os.execv(command[0], command)
