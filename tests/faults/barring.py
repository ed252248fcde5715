"""Runs commands on a state root that cannot be written, and checks what each says and leaves.

Arguments: a folder to work in, and `read-only` or `frozen-holder`.
"""

import os
import shlex
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from faults.forking import fork, fork_command, load_pactive
from faults.hazards import obey_file_modes, set_writable
from pactive_core import Pactive
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger import store
from pactive_core.ledger.files import file_storage
from pactive_core.ledger.root import Root
from support.agents import lift_limits
from support.histories import files_in
from support.turns import RECORDS, bind_shell, lines

READING = ["tasks", "runs", "why due", "log", "ledger verify", "tick --dry-run", "export"]
WRITING = [
    "tick",
    "run due",
    "outbox take",
    "schedule refused --when now",
    "cancel due",
    "pause --all",
    "config set policy.hourlyLimit 0 --confirm",
]


@contextmanager
def read_only(p):
    set_writable(Path(p.state_dir), False)
    try:
        yield "cannot write to"
    finally:
        set_writable(Path(p.state_dir), True)


@contextmanager
def frozen_holder(p):
    def freeze_under_the_lock():
        with store.Store(file_storage.FileStorage(Root(p.state_dir)), SCHEMA, None, None).lock():
            os.kill(os.getpid(), signal.SIGSTOP)

    os.waitpid(pid := fork(freeze_under_the_lock), os.WUNTRACED)
    try:
        with patch.object(file_storage, "LOCK_WAIT_SECONDS", 0.05):
            yield "It may be frozen"
    finally:
        os.kill(pid, signal.SIGCONT)
        os.waitpid(pid, 0)


def pactive(folder, command):
    """Its exit code, and all that it printed."""
    with (folder / "output").open("wb") as output:
        pid = fork_command(shlex.split(command), 0, output.fileno(), output.fileno())
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return code, (folder / "output").read_text()


def main(folder, bar):
    load_pactive()
    obey_file_modes()
    folder, root = Path(folder), Path(folder, "state")
    os.environ["PACTIVE_STATE_DIR"] = str(root)
    lift_limits(p := Pactive())
    bind_shell(p, folder, RECORDS)
    p.tasks.schedule("for the target", "now", name="due")
    before = files_in(root)

    with {"read-only": read_only, "frozen-holder": frozen_holder}[bar](p) as cause:
        for command in READING:
            code, said = pactive(folder, command)
            assert code == 0, (command, code, said)
        for command in WRITING:
            code, said = pactive(folder, command)
            assert (code, cause in said, str(root) in said) == (1, True, True), (command, said)
        assert (files_in(root), lines(folder / "received")) == (before, [])

    assert pactive(folder, "tick")[0] == 0
    assert lines(folder / "received") == ["for the target"]


if __name__ == "__main__":
    main(*sys.argv[1:])
