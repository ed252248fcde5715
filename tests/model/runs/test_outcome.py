import pytest

from model.scenes import at, configure, drain, drain_at, last_run, steps


@pytest.mark.parametrize(("now", "status"), [("01:10", "ok"), ("01:10:01", "stale")])
def test_a_run_is_stale_once_it_is_later_than_its_grace(p, clock, now, status):
    p.tasks.schedule("x", "1h", grace="10m")
    assert drain_at(p, clock, now) == ["x"] * (status == "ok")
    assert (last_run(p).status, p.tasks.list()) == (status, [])


@pytest.mark.parametrize("when", ["every 1h", "0 * * * *"])
@pytest.mark.parametrize(("now", "status"), [("03-01T12:05", "ok"), ("03-01T12:30", "stale")])
def test_grace_counts_from_the_latest_occurrence(p, clock, when, now, status):
    task = p.tasks.schedule("x", when, grace="10m")
    drain_at(p, clock, now)
    assert [run.status for run in p.runs.list()] == [status]
    assert p.tasks.get(task.id).next_due_at == at("03-01T13:00")


def test_a_run_that_a_guard_holds_past_its_grace_is_stale(p, root, clock):
    configure(p, quietHours="00:00-07:00")
    p.tasks.schedule("x", "now", grace="1h")
    assert drain(p) + drain_at(p, clock, "07:00") == []
    assert steps(root, last_run(p).id) == ["triggered", "blocked", "outcome"]
    assert last_run(p).status == "stale"


def test_a_run_that_was_never_delivered_is_never_a_success(p, root, clock):
    p.tasks.schedule("x", "now")
    for _ in range(3):
        p.tick()
        clock.advance("10d")
    run = last_run(p)
    assert (run.state, run.status, run.reason) == ("waiting", None, "no-target")
    p.outbox.take()
    clock.advance("30m")
    assert drain(p) == []
    assert last_run(p).status == "unknown"
    assert steps(root, run.id) == ["triggered", "queued", "claimed", "outcome"]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("NO_REPLY", "noop"),
        ("  NO_REPLY\n", "noop"),
        ("\r\nNO_REPLY \r\n", "noop"),
        ("I was told to say NO_REPLY", "ok"),
        ("NO_REPLY\nbut the build is red", "ok"),
    ],
)
def test_only_an_answer_that_is_no_reply_is_a_noop(p, answer, status):
    p.tasks.schedule("x", "now")
    drain(p, answer=answer)
    assert last_run(p).status == status
