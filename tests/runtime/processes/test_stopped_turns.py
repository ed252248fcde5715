"""A turn that pactive stops: nothing of it goes on, and it is neither a success nor sent again."""

import shutil
import signal

import psutil
import pytest

from pactive_core import Answer, Arrived, Pactive, Target
from pactive_core.runtime.adapters.metering import Meter
from support.ledger import PATIENCE, events, wait_for
from support.turns import RECORDS, alive, bind_shell, lines, started, steps

pytestmark = pytest.mark.slow

AGENT = "sh -c 'echo $$ >>pids; exec sleep 600'"
ESCAPES = {
    "timeout": f"timeout 600 {AGENT}",
    "setsid": f"setsid {AGENT} & wait",
    "setsid-and-orphaned": f"(setsid {AGENT} >/dev/null 2>&1 &); sleep 600",
    "setsid-without-its-environment": f"env -i setsid {AGENT} & wait",
    "deaf": "setsid sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' & wait",
}


def still_running(folder):
    [pid] = map(int, lines(folder / "pids"))
    try:
        return alive([psutil.Process(pid)])
    except psutil.NoSuchProcess:
        return []


@pytest.mark.parametrize("script", ESCAPES.values(), ids=ESCAPES)
def test_cancel_stops_all_that_the_turn_started(p, cli, tmp_path, script):
    bind_shell(p, tmp_path, script)
    p.tasks.schedule("work", "now")
    cli.start("tick")
    agents = started(tmp_path, 1)

    assert p.runs.cancel(p.runs.list()[0].id).status == "cancelled"
    assert alive(agents) == []


@pytest.mark.parametrize("how", ["timeout", "setsid-and-orphaned"])
def test_a_timeout_stops_all_that_the_turn_started(p, tmp_path, how):
    bind_shell(p, tmp_path, ESCAPES[how])
    p.tasks.schedule("work", "now", timeout="2s")

    p.tick()

    assert (p.runs.list()[0].reason, still_running(tmp_path)) == ("timeout", [])


def test_the_next_tick_stops_all_that_a_killed_ticks_turn_started(p, cli, tmp_path):
    bind_shell(
        p, tmp_path, f"setsid {AGENT} >/dev/null 2>&1 & cat >/dev/null; echo $$ >>pids; wait"
    )
    p.tasks.schedule("work", "now")
    tick = cli.start("tick")
    agents = started(tmp_path)
    tick.kill()
    tick.wait()
    assert p.why("default").reason == p.status().reasons[0] == "carrier-died"

    p.tick()

    assert alive(agents) == []


@pytest.mark.parametrize("end", ["exit 1", "kill -9 $$"])
def test_a_wrapper_that_fails_leaves_no_agent_at_work(p, tmp_path, end):
    waits = "until [ -s pids ]; do sleep 0.01; done"
    bind_shell(p, tmp_path, f"{AGENT} >/dev/null 2>&1 & {waits}; {end}")
    p.tasks.schedule("work", "now")

    p.tick()

    assert (p.runs.list()[0].status, still_running(tmp_path)) == ("failed", [])


def test_a_turn_of_another_run_is_left_alone(p, cli, tmp_path):
    for name in "first", "second":
        (tmp_path / name).mkdir()
        bind_shell(p, tmp_path / name, ESCAPES["setsid"], assistant=name)
        p.tasks.schedule("work", "now", assistant=name)
    cli.start("tick")
    first, second = (started(tmp_path / name, 1) for name in ("first", "second"))

    p.runs.cancel(p.runs.list(assistant="first")[0].id)

    assert (alive(first), alive(second)) == ([], second)
    p.runs.cancel(p.runs.list(assistant="second")[0].id)


@pytest.mark.parametrize(
    ("script", "timeout", "reason"),
    [
        ("trap 'echo half an answer; exit 0' TERM; sleep 600 & wait", "2s", "timeout"),
        ("trap 'exit 0' TERM; yes & wait", "10m", "output-limit"),
    ],
)
def test_why_is_recorded_first_and_the_turn_is_not_retried(
    p, root, tmp_path, script, timeout, reason
):
    bind_shell(p, tmp_path, f"{RECORDS}; {script}")
    p.tasks.schedule("work", "now", timeout=timeout, retries=3, confirm=True)

    p.tick()
    p.tick()

    [run] = p.runs.list()
    assert (run.status, run.reason, lines(tmp_path / "received")) == ("failed", reason, ["work"])
    assert steps(root, run.id)[-2:] == ["stopping", "outcome"]


def test_usage_that_comes_after_the_outcome_is_counted_once(root):
    class Slow(Target):
        def deliver(self, handover):
            handover.note_usage(Meter(input_tokens=100))
            Pactive(root).runs.cancel(handover.id)
            return [Answer("late", usage={"inputTokens": 130})]

    p = Pactive(root, adapters={"slow": Slow()})
    p.assistants.bind("default", adapter="slow", confirm=True)
    p.tasks.schedule("work", "now")

    p.tick()

    assert events(root, "outcome")[0]["usage"]["totalTokens"] == 100
    assert p.runs.list()[0].usage.total_tokens == p.usage().total_tokens == 130


def test_an_adapter_that_raises_loses_neither_the_arrival_nor_the_usage(root):
    class Breaks(Target):
        def deliver(self, handover):
            handover.report(Arrived())
            handover.note_usage(Meter(input_tokens=100))
            raise OSError("it broke")

    p = Pactive(root, adapters={"breaks": Breaks()})
    p.assistants.bind("default", adapter="breaks", confirm=True)
    p.tasks.schedule("work", "now")

    p.tick()

    [run] = p.runs.list()
    assert (run.reason, run.usage.total_tokens) == ("adapter-error", 100)
    assert "delivered" in steps(root, run.id)


def test_a_daemon_that_was_killed_leaves_no_second_listener(p, cli, root, tmp_path):
    p.sources.add("chat", assistant="default", listen=AGENT, cwd=tmp_path, confirm=True)
    daemon = cli.start("daemon")
    first = started(tmp_path, 1)
    wait_for(lambda: p.sources.get("chat").listener.state == "running")
    daemon.kill()
    daemon.wait()
    shutil.rmtree(root / "cache")

    daemon = cli.start("daemon")
    wait_for(lambda: len(lines(tmp_path / "pids")) == 2)

    assert alive(first) == []
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0


def test_a_reply_that_was_stopped_after_it_posted_is_not_posted_again(root, clock, tmp_path):
    p = Pactive(root, clock=clock)
    bind_shell(p, tmp_path, RECORDS)
    p.assistants.enable("default", confirm=True)
    reply = ["sh", "-c", "cat >>room; echo >>room; yes"]
    p.sources.add("chat", assistant="default", reply=reply, cwd=tmp_path, confirm=True)
    p.inbox.put("chat", "hello")

    for _ in range(3):
        p.tick()
        clock.advance("1h")

    assert lines(tmp_path / "room") == ["finished"]
    assert [event["status"] for event in events(root, "replied")] == ["unknown"]
