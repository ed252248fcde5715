"""The plugin's monitor. Each line that it prints, and its end, costs the person a turn."""

import select
import sys

import psutil
import pytest

from pactive_adapters.hooks import wake_up
from pactive_core import Pactive
from support.agents import lift_limits
from support.drivers.claude import StandIn, closed_run, run_of
from support.drivers.terminal import children_with, family_of, wait_until_ended
from support.ledger import PATIENCE, events, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def p(root):
    lift_limits(pactive := Pactive(root))
    return pactive


@pytest.fixture
def host(p, cli):
    with StandIn(cli) as stand_in:
        stand_in.hook("SessionStart")
        yield stand_in


def next_line(monitor):
    assert select.select([monitor.stdout], [], [], 30)[0]
    return monitor.stdout.readline().decode().removesuffix("\n")


def line_of(p, reminder):
    return wake_up.line_for(run_of(p, reminder).id, may_be_silent=False)


def test_it_prints_one_line_for_a_run_and_ends_with_its_host(p, root, host):
    first, second = (p.tasks.schedule(prompt, "now") for prompt in ("first text", "second text"))
    monitor = host.start("monitor")

    line = next_line(monitor)
    assert line == line_of(p, first)
    assert len(events(root, "claimed")) == 1
    host.notify(line)
    host.hook("Stop", last_assistant_message="done")
    assert next_line(monitor) == line_of(p, second)
    host.kill()

    assert monitor.communicate(timeout=PATIENCE) == (b"", b"")
    assert [event["status"] for event in events(root, "outcome")] == ["ok", "unknown"]
    assert list((root / "prompts").iterdir()) == []


@pytest.mark.parametrize(("status", "reason"), [("busy", "busy"), ("waiting", "input-pending")])
def test_it_waits_while_the_host_shows_that_it_is_not_free(p, root, host, status, reason):
    host.show(status)
    task = p.tasks.schedule("text", "now")
    monitor = host.start("monitor")

    [event] = wait_for(lambda: events(root, "queued", "claimed"))
    assert event.get("reason") == reason
    host.show("idle")

    assert next_line(monitor) == line_of(p, task)


def test_it_waits_while_the_host_is_suspended(p, root, host):
    host.show("idle")
    (process := psutil.Process(host.process.pid)).suspend()
    task = p.tasks.schedule("text", "now")
    monitor = host.start("monitor")

    [event] = wait_for(lambda: events(root, "queued", "claimed"))
    assert event.get("reason") == "busy"
    process.resume()

    assert next_line(monitor) == line_of(p, task)


def test_a_run_that_passes_its_timeout_is_unknown_and_its_late_wake_up_is_blocked(p, host):
    task = p.tasks.schedule("text", "now", timeout="1s")
    monitor = host.start("monitor")
    line = next_line(monitor)

    run = closed_run(p, task)

    assert (run.status, run.reason) == ("unknown", "deadline")
    assert host.notify(line)["decision"] == "block"


def test_it_outlives_a_fault_in_silence_and_then_delivers(p, root, host):
    (root / "prompts").write_text("in the way")
    task = p.tasks.schedule("text", "now")
    monitor = host.start("monitor")
    wait_for(lambda: events(root, "released"))
    family = family_of(psutil.Process(monitor.pid))

    p.tasks.cancel(task.id)
    (root / "prompts").unlink()
    later = p.tasks.schedule("text", "now")

    assert next_line(monitor) == line_of(p, later)
    assert family_of(psutil.Process(monitor.pid)) == family


def test_one_that_starts_during_a_stop_hooks_hand_over_does_not_lose_its_answer(p, root, host):
    task = p.tasks.schedule("first text", "now")
    host.hook("UserPromptSubmit", prompt="hello")
    assert host.hook("Stop")["reason"].endswith("first text")
    later = p.tasks.schedule("second text", "now")
    monitor = host.start("monitor")
    wait_for(lambda: run_of(p, later))

    host.hook("Stop", stop_hook_active=True, last_assistant_message="the answer")

    assert run_of(p, task).answer == "the answer"
    assert next_line(monitor) == line_of(p, later)


def test_with_python_gone_it_stays_silent_and_still_ends_with_its_host(host):
    host.script.write_text(host.script.read_text().replace(sys.executable, "/no/such/python"))
    monitor = host.start("monitor")
    shell = psutil.Process(monitor.pid)
    wait_for(lambda: children_with(shell.pid, "sleep"))
    family = family_of(shell)

    host.kill()

    wait_until_ended(family)
    assert monitor.communicate() == (b"", b"")


def leave_work_running(host):
    host.show("busy")
    host.hook("PostToolUse", tool_name="Bash", tool_response={"backgroundTaskId": "b1"})
    host.hook("Stop", last_assistant_message="Started", background_tasks=[{"id": "b1"}])
    host.show("shell")


def test_a_run_whose_background_work_outlasts_its_timeout_keeps_what_it_said(p, root, host):
    monitor = host.start("monitor")
    task = p.tasks.schedule("text", "now", timeout="8s")
    host.notify(next_line(monitor))
    leave_work_running(host)

    run = closed_run(p, task)

    assert (run.status, run.reason, run.answer) == ("unknown", "deadline", None)
    assert "it had said: Started" in run.detail
    wait_for(lambda: not list((root / "prompts").iterdir()))
