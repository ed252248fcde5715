"""The daemon when the ledger fails it, and when it is told to stop."""

import errno
import os
import threading

import pytest

from pactive_core import Answer
from pactive_core.ledger import store
from pactive_core.ledger.files import file_storage
from support.agents import lift_limits, with_recorder
from support.daemons import (  # noqa: F401
    falls_asleep,
    rounds_fixture,
    start_daemon_fixture,
    statuses,
)
from support.ledger import PATIENCE, events, wait_for
from support.turns import HANGS, alive, bind_shell, end_agents, started


@pytest.fixture
def bound(root, tmp_path):
    p, agent = with_recorder(root, None)
    lift_limits(p)
    yield p, agent
    end_agents(tmp_path)


class Disk:
    """Full for the ledger, until it is told otherwise."""

    def __init__(self, monkeypatch):
        self.full, self.refusals, self._write = True, 0, file_storage.write_all
        monkeypatch.setattr(file_storage, "write_all", self.write)

    def write(self, file, data):
        if self.full:
            self._write(file, data[:5])
            self.refusals += 1
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._write(file, data)


def damage(root):
    with open(root / "ledger.jsonl", "ab") as ledger:
        ledger.write(b"not an event\n")


def test_it_says_once_that_the_ledger_is_damaged_and_goes_on_after_repair(
    bound, root, start_daemon, rounds
):
    p, agent = bound
    running = start_daemon(p, looks_every=0.05)
    wait_for(lambda: rounds)
    damage(root)
    wait_for(lambda: running.faults)
    rounds.clear()
    wait_for(lambda: len(rounds) > 3)
    assert [fault.code for fault in running.faults] == ["ledger_damaged"]

    p.ledger.repair(confirm=True)
    p.resume()
    p.tasks.schedule("after", "now")

    assert (statuses(root, 1), agent.texts) == (["ok"], ["after"])


def test_on_a_full_disk_it_says_so_once_and_sends_nothing_until_there_is_room(
    bound, root, start_daemon, monkeypatch
):
    p, agent = bound
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    p.tasks.schedule("x", "now")
    p.tick()
    lift_limits(p)
    disk = Disk(monkeypatch)
    running = start_daemon(p, looks_every=0.05)
    wait_for(lambda: disk.refusals > 4)
    assert ["No space left" in fault.cause for fault in running.faults] == [True]
    assert agent.texts == []

    disk.full = False

    assert (statuses(root, 1), agent.texts) == (["ok"], ["x"])


def test_its_own_failed_writes_do_not_wake_it(bound, start_daemon, rounds, monkeypatch):
    bound[0].tasks.schedule("x", "now")
    disk = Disk(monkeypatch)
    start_daemon(bound[0])
    wait_for(lambda: disk.refusals)
    falls_asleep(rounds)
    assert disk.refusals < 4


def test_many_turns_that_could_not_be_recorded_do_not_hold_up_the_next(
    root, start_daemon, rounds, monkeypatch
):
    names, ends = [f"a{number}" for number in range(12)], threading.Event()
    p, agent = with_recorder(root, None, *names, reply=lambda it: ends.wait(PATIENCE) and [])
    lift_limits(p)
    for name in names:
        p.tasks.schedule("x", "now", assistant=name)
    running = start_daemon(p)
    wait_for(lambda: len(agent.received) == len(names))
    disk = Disk(monkeypatch)
    ends.set()
    wait_for(lambda: disk.refusals >= len(names) and not any((root / "carriers").iterdir()))
    falls_asleep(rounds)

    disk.full = False
    p.tasks.schedule("wakes it", "1h", assistant="a0")

    assert statuses(root, len(names)) == ["unknown"] * len(names)
    assert (len(agent.received), len(running.faults)) == (len(names), 1)


def test_a_stop_that_comes_while_it_waits_for_the_lock_hands_nothing_over(
    bound, root, start_daemon, monkeypatch
):
    p, agent = bound
    asked, running, lock = [], [], store.Store.lock

    def stop_then_lock(self):
        if asked:
            wait_for(lambda: running)[0].daemon.stop()
        return lock(self)

    agent.ready = asked.append
    p.tasks.schedule("x", "now")
    monkeypatch.setattr(store.Store, "lock", stop_then_lock)
    running.append(start_daemon(p))

    wait_for(lambda: not running[0].thread.is_alive())
    assert (agent.texts, events(root, "claimed")) == ([], [])


def test_a_stop_ends_a_long_turns_command_even_if_that_cannot_be_recorded(
    bound, root, tmp_path, start_daemon, monkeypatch
):
    p, _ = bound
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0.05)
    bind_shell(p, tmp_path, HANGS)
    p.tasks.schedule("x", "now")
    running = start_daemon(p)
    agents = started(tmp_path)
    wait_for(lambda: all(file.stat().st_size for file in (root / "carriers").iterdir()))
    damage(root)

    running.stop()

    assert alive(agents) == []
    assert [fault.code for fault in running.faults] == ["ledger_damaged"]


def test_an_answer_that_meets_a_full_disk_waits_for_room(bound, root, start_daemon, monkeypatch):
    p, agent = bound
    disks = []
    agent.reply = lambda _: (disks.append(Disk(monkeypatch)), [Answer("paid for")])[1]
    p.tasks.schedule("x", "now")
    start_daemon(p)
    wait_for(lambda: disks and disks[0].refusals)

    disks[0].full = False

    assert (statuses(root, 1), p.runs.list()[0].answer) == (["ok"], "paid for")
