"""A machine that sleeps in the middle of a turn."""

import os
from datetime import timedelta

import psutil
import pytest

from pactive_core import Pactive
from pactive_core.ledger import posix
from pactive_core.testing import ManualClock
from support.ledger import PATIENCE, events, wait_for
from support.turns import RECORDS, bind_shell, lines

WAITS = f"trap 'echo half; exit 0' TERM; {RECORDS}; until [ -e go ]; do sleep 0.02; done"


def test_a_turn_goes_on_through_a_jump_of_the_clock_and_is_sent_once(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, WAITS)
    p.tasks.schedule("work", "now", retries=2, confirm=True)
    tick = cli.start("tick")
    wait_for(lambda: lines(tmp_path / "received"))

    woken = Pactive(root, clock=lambda: p.now() + timedelta(hours=8))
    woken.tick()
    (tmp_path / "go").touch()

    assert tick.wait(PATIENCE) == 0
    woken.tick()
    assert [(run.status, run.answer) for run in p.runs.list()] == [("ok", "finished")]
    assert lines(tmp_path / "received") == ["work"]


def test_a_check_goes_on_through_a_jump_of_the_clock(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, RECORDS)
    check = ["sh", "-c", "echo once >>checks; until [ -e go ]; do sleep 0.02; done"]
    p.tasks.schedule("work", "now", check=check, cwd=tmp_path, confirm=True)
    tick = cli.start("tick")
    wait_for(lambda: lines(tmp_path / "checks"))

    Pactive(root, clock=lambda: p.now() + timedelta(hours=8)).tick()
    (tmp_path / "go").touch()

    assert tick.wait(PATIENCE) == 0
    assert (lines(tmp_path / "checks"), lines(tmp_path / "received")) == (["once"], ["work"])


@pytest.fixture
def laptop():
    return ManualClock()


def test_a_live_turn_has_the_rest_of_its_time_after_a_sleep(root, laptop, tmp_path):
    p = Pactive(root, clock=laptop)
    with p.sessions.open(cwd=tmp_path) as session:
        p.tasks.schedule("work", "now", timeout="10m")
        session.arrived(run_id := session.take().id)
        laptop.advance("4m")
        laptop.sleep("8h")
        p.tick()

        laptop.advance("5m59s")
        assert session.run_to_stop() is None
        laptop.advance("1s")
        assert session.run_to_stop() == run_id
    assert p.runs.get(run_id).reason == "timeout"


def test_a_run_from_the_outbox_can_be_answered_after_a_sleep(root, laptop):
    p = Pactive(root, clock=laptop)
    p.tasks.schedule("work", "now")
    delivery = p.outbox.take()
    laptop.sleep("8h")
    p.tick()

    assert p.outbox.answer(delivery.id, "done").status == "ok"


def test_the_real_clock_tells_a_sleep_by_the_machines_uptime(p, root, monkeypatch):
    p.tasks.schedule("work", "now")
    delivery, woken_at = p.outbox.take(), p.now() + timedelta(hours=8)

    class Woken:
        now = staticmethod(lambda zone: woken_at)

    with monkeypatch.context() as patch:
        patch.setattr("pactive_core.ledger.files.file_storage.datetime", Woken)
        assert p.outbox.answer(delivery.id, "done").status == "ok"
    assert len(events(root, "deadlineMoved")) == 1


def test_a_sessions_process_is_still_known_on_macos_after_the_clock_is_set(monkeypatch):
    """There, psutil 7.1 adds each change of the boot time to `create_time`."""

    monkeypatch.setattr("sys.platform", "darwin")
    before = posix.started_at(os.getpid())
    create_time = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: create_time(self) + 3600)

    assert posix.started_at(os.getpid()) == before != posix.started_at(os.getppid())
