"""How a turn ends when a person stops it, or its sender dies or freezes."""

import os
import signal
import time
from contextlib import closing

import pytest

from pactive_core import Pactive, Receipt
from pactive_core.ledger import posix
from pactive_core.runtime.dispatch.delivery import DeliveryJob
from support.daemons import start_daemon_fixture  # noqa: F401
from support.ledger import PATIENCE, events, wait_for
from support.turns import HANGS, RECORDS, alive, bind_shell, lines, started

EXITS_0_WHEN_STOPPED = f"trap 'echo half an answer; exit 0' TERM; {HANGS}"


def begin_turn(p, cli, folder, script=HANGS, command=("tick",)):
    """The sender, the run's id, and the agent's processes."""
    bind_shell(p, folder, script)
    p.tasks.schedule("first", "now", name="first")
    sender = cli.start(*command)
    agents = started(folder)
    [run] = p.runs.list()
    return sender, run.id, agents


def freeze(sender, root):
    """At a moment when it does not hold the ledger's lock."""
    with closing(posix.Lock(str(root))) as lock:
        assert posix.wait_until(lock.try_acquire, PATIENCE)
        sender.send_signal(signal.SIGSTOP)
        os.waitpid(sender.pid, os.WUNTRACED)


def test_cancelling_a_run_stops_its_command_and_the_children_of_that(p, cli, root, tmp_path):
    tick, run_id, agents = begin_turn(p, cli, tmp_path)

    cli("cancel", run_id)

    assert alive(agents) == []
    assert p.runs.get(run_id).status == "cancelled"
    assert tick.wait(PATIENCE) == 0
    assert len(events(root, "outcome")) == 1


def test_a_command_that_ignores_the_request_to_stop_is_killed(p, cli, tmp_path):
    _, run_id, agents = begin_turn(p, cli, tmp_path, f"trap '' TERM; {HANGS}")

    assert p.runs.cancel(run_id).status == "cancelled"
    assert alive(agents) == []


def test_a_cancelled_command_that_exits_0_is_not_shown_as_a_success(p, cli, root, tmp_path):
    # The child outlasts the request to stop, so the sender reports before `cancel` closes the run.
    script = EXITS_0_WHEN_STOPPED.replace("sleep 600 &", "(trap '' TERM; exec sleep 600) &")
    tick, run_id, _ = begin_turn(p, cli, tmp_path, script)

    assert p.runs.cancel(run_id).status == "cancelled"

    tick.wait(PATIENCE)
    assert [event["text"] for event in events(root, "late")] == ["half an answer"]


@pytest.mark.parametrize("command", [("tick",), ("run", "first")], ids=" ".join)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_signal_to_the_sender_stops_the_command_and_is_recorded(
    p, cli, tmp_path, command, number
):
    # A shell starts its background jobs with SIGINT ignored, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        sender, run_id, agents = begin_turn(p, cli, tmp_path, EXITS_0_WHEN_STOPPED, command)
    finally:
        signal.signal(signal.SIGINT, before)

    sender.send_signal(number)

    assert sender.wait(PATIENCE) == 128 + number
    assert alive(agents) == []
    assert p.runs.get(run_id).status == "interrupted"


def test_no_second_turn_starts_beside_the_orphan_of_a_killed_tick(p, cli, root, tmp_path):
    tick, run_id, orphans = begin_turn(p, cli, tmp_path)
    tick.kill()
    tick.wait()
    assert alive(orphans) == orphans
    beside = []

    def look_at_the_claim(event):
        if type(event).__name__ == "Claimed":
            beside.append(alive(orphans))

    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("second", "now")
    Pactive(root, on_event=look_at_the_claim).tick()

    assert beside == [[]]
    assert lines(tmp_path / "received") == ["first", "second"]
    second, first = p.runs.list()
    assert (first.id, first.status, first.reason) == (run_id, "unknown", "carrier-died")
    assert second.status == "ok"
    assert list((root / "carriers").iterdir()) == []


def test_a_frozen_sender_keeps_its_run_until_the_deadline_and_no_longer(
    p, cli, root, tmp_path, monkeypatch
):
    tick, run_id, agents = begin_turn(p, cli, tmp_path)
    freeze(tick, root)

    p.tick()
    assert p.runs.get(run_id).state == "in-flight"
    assert alive(agents) == agents

    monkeypatch.setattr(posix, "awake_seconds", lambda: time.monotonic() + 35 * 60)
    p.tick()
    assert alive(agents) == []

    tick.send_signal(signal.SIGCONT)
    assert tick.wait(PATIENCE) == 0
    [outcome] = events(root, "outcome")
    assert (outcome["status"], outcome["reason"]) == ("unknown", "deadline")
    assert lines(tmp_path / "received") == ["first"]


@pytest.mark.slow
def test_cancelling_a_run_does_not_need_its_frozen_sender(p, cli, root, tmp_path):
    tick, run_id, agents = begin_turn(p, cli, tmp_path)
    freeze(tick, root)

    assert p.runs.cancel(run_id).status == "cancelled"
    wait_for(lambda: not alive(agents))


@pytest.mark.slow
def test_a_daemon_ends_a_command_whose_turn_was_first_to_record_the_stop(
    p, root, tmp_path, start_daemon, monkeypatch
):
    stop = DeliveryJob.stop

    def stop_as_a_receipt_comes(job):
        stop(job)
        job._report([Receipt(memo="a conversation")])

    monkeypatch.setattr(DeliveryJob, "stop", stop_as_a_receipt_comes)
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0)
    bind_shell(p, tmp_path, HANGS)
    p.tasks.schedule("first", "now")
    daemon, agents = start_daemon(p), started(tmp_path)
    try:
        daemon.stop()
        assert (alive(agents), p.runs.get("last").status) == ([], "interrupted")
    finally:
        p.tick()
