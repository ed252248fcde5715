"""Checks, done tests and notices as real programs, under real ticks that race or are killed."""

import signal
import sys
import threading

import pytest

from pactive_core.runtime.dispatch.command_job import CommandJob
from support.ledger import PATIENCE, events
from support.turns import RECORDS, alive, bind_shell, lines, started

pytestmark = pytest.mark.slow

HANGS_ONCE = "[ -e pids ] || { sleep 600 & echo $! >>pids; echo $$ >>pids; wait; }"
HANGING = {
    "check": {"check": HANGS_ONCE},
    "done": {"done": f"[ -e received ] || exit 1; {HANGS_ONCE}; exit 1"},
}


def schedule(live, folder, retries=0, **scripts):
    bind_shell(live, folder, RECORDS)
    tests = {name: ["sh", "-c", script] for name, script in scripts.items()}
    live.tasks.schedule("Mend", "now", cwd=folder, retries=retries, confirm=True, **tests)


def test_racing_ticks_run_each_test_once_and_send_one_notice(live, cli, root, tmp_path):
    done = "echo done >>ran; [ -e received ]"
    schedule(live, tmp_path, check="echo check >>ran", done=done)
    live.notify.set(["sh", "-c", "tail -n 1 >>told"], cwd=tmp_path, confirm=True)

    cli.race(6, "tick")

    assert lines(tmp_path / "ran") == ["done", "check", "done"]
    assert (lines(tmp_path / "received"), lines(tmp_path / "told")) == (["Mend"], ["finished"])
    assert [event["status"] for event in events(root, "outcome")] == ["ok"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import missing_module", "check-error"),
        ("if:", "check-error"),
        ("raise ImportError('it is broken.\\n\\nInstall it again.')", "check-error"),
        ("raise ValueError('long ' * 500)", "check-error"),
        ("raise ExceptionGroup('two', [OSError(), OSError()])", "check-error"),
        ("assert 0, 'all\\ngreen'", "nothing-to-do"),
        ("try: 1 / 0\nexcept Exception: assert 0", "nothing-to-do"),
        ("assert 0, 'all green'", "nothing-to-do"),
        ("raise SystemExit('all green')", "nothing-to-do"),
    ],
)
def test_a_check_that_crashes_has_not_found_that_all_is_well(live, code, reason):
    task = live.tasks.schedule("Mend", "every 1h", check=[sys.executable, "-c", code], confirm=True)
    live.assistants.bind("default", command="true", confirm=True)

    assert live.tasks.run(task).reason == reason
    assert bool(live.why(task.id).quiet_checks) == (reason == "nothing-to-do")


def test_a_notice_that_is_being_sent_is_left_alone_by_other_ticks(live, cli, root, tmp_path):
    bind_shell(live, tmp_path, RECORDS)
    live.tasks.schedule("Mend", "now")
    script = "echo $$ >>pids; until [ -e go ]; do sleep 0.01; done"
    live.notify.set(["sh", "-c", script], cwd=tmp_path, confirm=True)
    tick = cli.start("tick")
    started(tmp_path, 1)

    live.tick()
    (tmp_path / "go").touch()

    assert tick.wait(PATIENCE) == 0
    assert (len(lines(tmp_path / "pids")), len(events(root, "notified"))) == (1, 1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
@pytest.mark.parametrize(
    ("test", "ending"), [("check", ("ok", None)), ("done", ("failed", "not-done"))]
)
def test_a_test_whose_tick_is_killed_is_stopped_and_run_again(
    live, cli, root, tmp_path, test, ending, number
):
    schedule(live, tmp_path, **HANGING[test])
    tick = cli.start("tick")
    orphans = started(tmp_path)
    live.tick()
    assert (alive(orphans), live.runs.list()[0].reason) == (orphans, "checking")

    tick.send_signal(number)
    tick.wait(PATIENCE)
    assert alive(orphans) == (orphans if number == signal.SIGKILL else [])
    assert events(root, "outcome") == []
    live.tick()

    [run] = live.runs.list()
    assert (run.status, run.reason) == ending
    assert (alive(orphans), lines(tmp_path / "received")) == ([], ["Mend"])
    assert list((root / "carriers").iterdir()) == []


@pytest.mark.parametrize("test", HANGING)
def test_cancelling_a_run_stops_its_test_and_is_no_failure(live, cli, tmp_path, test):
    schedule(live, tmp_path, retries=1, **HANGING[test])
    tick = cli.start("tick")
    processes = started(tmp_path)

    live.runs.cancel(live.runs.list()[0].id)

    assert alive(processes) == []
    assert tick.wait(PATIENCE) == 0
    assert [run.status for run in live.runs.list()] == ["cancelled"]


def test_a_check_is_stopped_at_its_time_limit_and_not_retried(live, tmp_path):
    live.config.set("policy.checkTimeoutSeconds", 1, confirm=True)
    schedule(live, tmp_path, retries=1, check=HANGS_ONCE)

    live.tick()

    assert [(run.status, run.reason) for run in live.runs.list()] == [("failed", "check-timeout")]
    assert lines(tmp_path / "received") == []


def test_the_command_line_stores_a_check_only_when_confirmed(live, cli, tmp_path):
    bind_shell(live, tmp_path, RECORDS)
    words = "schedule", "Mend", "--when", "every 1h", "--name", "job"
    words += "--check", "sh -c 'echo all green >&2; exit 1'"

    assert "--confirm" in cli(*words, code=2).stderr
    cli(*words, "--confirm")

    assert live.tasks.run("job").reason == "nothing-to-do"
    shown = cli("why", "job").stdout
    assert "1 in a row found nothing to do" in shown
    assert "all green" in shown


def test_a_check_is_stopped_though_the_signal_comes_before_its_pid_is_known(
    live, tmp_path, monkeypatch
):
    orphans, judged, note = [], threading.Event(), CommandJob._started

    def note_late(self, pid):
        orphans.extend(started(tmp_path))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        judged.wait(0.7)  # A tick that does not wait for the pid is over by now.
        return note(self, pid)

    monkeypatch.setattr(CommandJob, "_started", note_late)
    schedule(live, tmp_path, **HANGING["check"])
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            live.tick()
        assert (len(orphans), alive(orphans)) == (2, [])
    finally:
        signal.signal(signal.SIGUSR1, before)
        judged.set()
