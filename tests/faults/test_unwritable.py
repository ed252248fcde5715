"""A state root that can be read and not written."""

import errno
import os

import pytest

from faults.extent import run_module
from pactive_core import Answer
from pactive_core.ledger import local_locks, posix
from support.agents import with_recorder
from support.turns import RECORDS, bind_shell, lines


@pytest.mark.slow
@pytest.mark.parametrize("bar", ["read-only", "frozen-holder"])
def test_commands_that_read_work_and_those_that_write_name_the_cause(tmp_path, bar):
    run_module("barring", tmp_path.resolve(), bar)


def test_a_disk_with_no_block_for_the_commands_pid_costs_no_prompt(p, tmp_path, monkeypatch):
    def write(self, text):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(local_locks.LockFile, "write", write)
    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("Mend", "now", check="true", cwd=tmp_path, confirm=True)

    p.tick()

    assert (lines(tmp_path / "received"), p.runs.list()[0].status) == (["Mend"], "ok")


def test_a_long_answer_that_meets_a_full_disk_waits_for_room(root, clock, monkeypatch):
    def full_once(file, data):
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    p, _ = with_recorder(root, clock, reply=lambda _: [Answer("paid for " * 10_000)])
    p.tasks.schedule("Write at length", "now")
    monkeypatch.setattr(posix, "write_all", full_once)

    p.tick()

    assert p.runs.get(p.runs.list()[0].id).answer == "paid for " * 10_000
