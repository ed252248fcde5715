"""`--notify`, `--must-answer` and `pause --until`."""

import shutil
from datetime import timedelta

import pytest

from pactive_core import Answer, Ended, InvalidValue, Limited
from support.repositories import sh


@pytest.mark.parametrize(
    ("notify", "told"),
    [(None, (True, True)), ("Trouble", (False, True)), ("never", (False, False))],
)
def test_notify_chooses_what_is_told(p, agent, phone, notify, told):
    for receipt in (Answer("All is well"), Ended("failed", "model-error")):
        agent.reply = lambda handover, receipt=receipt: [receipt]
        p.tasks.schedule("x", "now", notify=notify)
        p.tick()
    assert ("All is well" in phone(), "ALERT" in phone()) == told


@pytest.mark.parametrize(
    ("turn", "is_told"), [("touch new", False), ("git checkout -qb other", True)]
)
def test_with_trouble_only_a_worktree_that_stays_is_told_of(p, repo, phone, turn, is_told):
    options = {"worktree": True, "notify": "trouble", "cwd": repo}
    p.tasks.schedule(when="now", script=sh(turn), confirm=True, **options)
    p.tick()
    assert bool(phone()) == is_told


def test_a_notify_that_is_unknown_or_forbids_an_expected_alert_is_refused(p):
    with pytest.raises(InvalidValue, match="always, trouble or never"):
        p.tasks.schedule("x", "1h", notify="sometimes")
    with pytest.raises(InvalidValue, match="--expect"):
        p.tasks.schedule("x", "every 1h", notify="never", expect="1d")


@pytest.mark.parametrize(
    ("answer", "status"), [("NO_REPLY", "failed"), ("", "failed"), ("Hi", "ok")]
)
def test_a_task_that_must_answer_is_offered_no_silence_and_fails_on_it(p, agent, answer, status):
    agent.reply = lambda handover: [Answer(answer)]
    run = p.tasks.run(p.tasks.schedule("Report", "now", must_answer=True))
    assert (run.status, run.reason) == (status, "no-answer" if status == "failed" else None)
    assert "NO_REPLY" not in agent.received[0].prompt


@pytest.fixture(params=["task", "assistant", "all"])
def pause(p, request):
    calls = {
        "task": lambda **until: p.tasks.pause("t", **until),
        "assistant": lambda **until: p.assistants.pause("default", **until),
        "all": p.pause,
    }
    return calls[request.param]


def test_a_pause_ends_by_itself_and_skips_only_what_fell_in_it(p, clock, agent, pause):
    start = p.tasks.schedule("x", "every 1h", name="t").next_due_at
    pause(until="3h")
    end = start + (start - p.now()) * 2
    assert (p.tasks.get("t").next_due_at, p.why("t").retry_at, p.next_wake()) == (end, end, end)
    assert p.forecast(for_="270m").runs == 2
    clock.advance("179m")
    p.tick()
    assert agent.received == []
    clock.advance("20m")
    p.tick()
    [run] = p.runs.list()
    assert (run.due_at, run.missed, p.tasks.get("t").state) == (end, 0, "scheduled")


def test_a_pause_that_a_wrong_clock_lifted_holds_again(p, clock, agent, pause):
    p.tasks.schedule("x", "every 1h", name="t")
    pause(until="3d")
    now, end = clock(), p.why("t").retry_at
    clock.advance("365d")
    p.tick()
    clock.set(now)
    p.tick()
    clock.advance("2d")
    p.tick()
    assert (len(agent.received), p.why("t").reason, p.why("t").retry_at) == (1, "paused", end)


def test_a_corrected_clock_gives_no_end_to_the_pause_of_an_erasure(p, clock, agent):
    p.tasks.pause(p.tasks.schedule("Use zebra crossing", "every 1d", until="9d"), until="3d")
    now = clock()
    clock.advance("365d")
    p.tick()
    p.ledger.erase(text="zebra crossing", confirm=True)
    for at in (now, now + timedelta(days=5)):
        clock.set(at)
        p.tick()
    assert [task.state for task in p.tasks.list()] == ["paused"]
    assert not any("[erased]" in each.prompt for each in agent.received)


def test_a_waiting_run_shows_the_end_of_its_pause(p, pause):
    run = p.runs.retry(p.tasks.run(p.tasks.schedule("x", "every 1h", name="t")))
    pause(until="3h")
    assert (p.why(run.id).retry_at - p.now()).total_seconds() == 3 * 3600


def test_a_later_pause_with_no_end_holds(p, clock, agent, pause):
    p.tasks.schedule("x", "every 1h", name="t")
    pause(until="2h")
    pause()
    clock.advance("5h")
    p.tick()
    assert agent.received == []


def test_the_end_of_a_pause_does_not_end_a_usage_limit(p, clock, agent, pause):
    reset = p.tasks.schedule("x", "every 9h", name="t").next_due_at
    agent.reply = lambda handover: [Limited("usage-limit", has_worked=False, resets_at=reset)]
    p.tasks.run("t")
    pause(until="1h")
    clock.advance("2h")
    p.tick()
    assert len(agent.received) == 1


def test_the_pause_of_a_copied_root_has_no_end(p, root, clock, tmp_path):
    p.pause(until="1h")
    copy = type(p)(shutil.copytree(root, tmp_path / "copy"), clock=clock)
    copy.tick()
    clock.advance("2h")
    copy.tick()
    assert "restored" in copy.status().reasons


def test_an_end_that_is_past_or_recurs_is_refused(p):
    for until in ("2001-01-01 9:00", "every 1h"):
        with pytest.raises(InvalidValue):
            p.pause(until=until)
    assert "paused" not in p.status().reasons
