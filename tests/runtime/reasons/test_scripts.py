"""`--script`: a task with no model and no target."""

import threading

import pytest

from pactive_core import Answer, InvalidValue, Limited
from pactive_core.ledger.posix import wait_until
from support.repositories import sh


def script(p, text, when="now", **options):
    return p.tasks.schedule(when=when, script=sh(text), confirm=True, **options)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("echo 12 GB free", ("ok", None, "12 GB free")),
        ("true", ("noop", "empty", "")),
        ("echo half; exit 3", ("failed", "exit-3", None)),
    ],
)
def test_its_output_is_its_answer_with_no_target(p, text, ending):
    p.assistants.unbind("default", confirm=True)
    task = script(p, text)
    assert p.outbox.take() is None
    p.tick()
    [run] = p.runs.list()
    assert (run.status, run.reason, run.answer) == ending
    assert not any("nowhere" in warning for warning in task.warnings)


def test_no_limit_holds_it_and_it_counts_toward_none(p, agent):
    limits = {"hourlyLimit": 1, "minIntervalSeconds": 600, "cooldownSeconds": 600}
    for key, value in limits.items():
        p.config.set(f"policy.{key}", value, confirm=True)
    script(p, "exit 1")
    script(p, "echo one")
    p.tick()
    p.tasks.schedule("The agent's one run", "now")
    p.tick()
    p.config.set("policy.quietHours", f"{p.now():%H:%M}-{p.now().hour + 1}:00", confirm=True)
    script(p, "echo two")
    p.tick()
    assert [run.status for run in p.runs.list()] == ["ok", "ok", "ok", "failed"]
    assert (len(agent.received), p.usage().unreported_runs) == (1, 1)


def test_it_neither_waits_for_a_usage_limit_nor_ends_one(p, agent):
    agent.reply = lambda handover: [Limited("usage-limit", has_worked=False)]
    waiting = p.tasks.run(p.tasks.schedule("x", "manual"))
    assert p.tasks.run(script(p, "echo hi", "manual")).status == "ok"
    p.tick()
    assert (p.runs.get(waiting).reason, len(agent.received)) == ("usage-limit", 1)


def test_it_runs_beside_its_assistants_turn(p, agent, tmp_path):
    agent.reply = lambda handover: [Answer(str(wait_until((tmp_path / "ran").exists, 20)))]
    task = p.tasks.schedule("x", "now", priority=1)
    script(p, f"touch {tmp_path}/ran")
    p.tick()
    assert p.runs.list(task=task)[0].answer == "True"


def test_a_pause_holds_it(p):
    task = script(p, "echo hi")
    p.assistants.pause("default")
    p.tick()
    assert p.runs.list() == []
    p.assistants.resume("default")
    p.tick()
    assert p.runs.list(task=task)[0].status == "ok"


@pytest.mark.slow
def test_its_timeout_and_cancel_stop_it(p, tmp_path):
    assert p.tasks.run(script(p, "sleep 60", "manual", timeout="1s")).reason == "timeout"
    script(p, f"touch {tmp_path}/began; sleep 60")
    (ticking := threading.Thread(target=p.tick)).start()
    assert wait_until((tmp_path / "began").exists, 20)
    assert p.runs.cancel(p.runs.list()[0]).status == "cancelled"
    ticking.join()


def test_a_retry_backs_off_and_one_of_an_ended_task_is_still_a_script(p, agent, clock):
    p.config.set("policy.cooldownSeconds", 60, confirm=True)
    script(p, "exit 1", retries=1)
    p.tick()
    p.tick()
    assert [run.reason for run in p.runs.list()] == ["cooldown", "exit-1"]
    clock.advance("1m")
    p.tick()
    again = p.runs.retry(p.runs.list()[0])
    p.tick()
    assert (p.runs.get(again).reason, agent.received) == ("exit-1", [])


def test_it_reads_the_whole_answer_that_it_follows_and_takes_no_notes(p, agent, ticks):
    agent.reply = lambda handover: [Answer("x" * 100_000)]
    p.tasks.schedule("Write", "now", name="a")
    task = script(p, "wc -c", "after a")
    ticks(2)
    assert int(p.runs.list(task=task)[0].answer) == 100_000


def test_the_bindings_settings_are_not_its_own_and_a_model_is_refused(p, repo):
    p.assistants.bind("default", command="true", cwd=repo, access="write", confirm=True)
    assert p.tasks.run(script(p, "echo hi", "manual", cwd=repo)).workspace is None
    with pytest.raises(InvalidValue, match="--model"):
        script(p, "true", model="big")


def test_a_failure_does_not_delay_its_next_occurrence(p, clock):
    p.config.set("policy.cooldownSeconds", 3600, confirm=True)
    script(p, "exit 1", "every 10m")
    for _ in range(2):
        clock.advance("10m")
        p.tick()
    assert [run.reason for run in p.runs.list()] == ["exit-1", "exit-1"]


def test_its_own_pause_holds_a_run_that_waits(p, clock):
    p.config.set("policy.cooldownSeconds", 60, confirm=True)
    task = script(p, "exit 1", retries=1)
    p.tick()
    p.tick()
    p.tasks.pause(task)
    clock.advance("1m")
    p.tick()
    assert [run.reason for run in p.runs.list()] == ["paused", "exit-1"]


def test_no_limit_holds_the_retry_of_one_that_has_ended(p):
    failed = p.tasks.run(script(p, "exit 1", "now"))
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    again = p.runs.retry(failed)
    p.tick()
    assert p.runs.get(again).reason == "exit-1"
