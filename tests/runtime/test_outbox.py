from datetime import timedelta

import pytest

from pactive_core import InvalidValue, NotFound, Pactive, Usage, WrongState
from support.agents import with_recorder
from support.ledger import events
from support.turns import steps


@pytest.fixture
def taken(p):
    p.tasks.schedule("go", "now")
    return p.outbox.take()


def test_take_fires_what_is_due_and_the_answer_is_the_receipt(p, root, clock):
    task = p.tasks.schedule("Check the build", "every 1h")
    assert p.outbox.take() is None
    clock.advance("1h")

    delivery = p.outbox.take()
    assert (delivery.task_id, delivery.assistant_id) == (task.id, task.assistant_id)
    assert delivery.prompt.endswith("\n\nCheck the build")
    assert delivery.deadline == clock() + timedelta(minutes=30)
    assert steps(root, delivery.id) == ["triggered", "claimed"]

    run = Pactive(root, clock=clock).outbox.answer(delivery.id, "green")
    assert (run.status, run.answer, run.usage) == ("ok", "green", None)
    assert steps(root, run.id)[2:] == ["delivered", "answered", "outcome"]


def test_take_gives_one_run_at_a_time_and_obeys_the_guards(p, clock, taken):
    p.tasks.schedule("next", "now")
    p.outbox.answer(taken.id, "done")
    assert p.outbox.take() is None
    assert [run.reason for run in p.outbox.list()] == ["min-interval"]

    clock.advance("30s")
    second = p.outbox.take()
    p.tasks.schedule("last", "now")
    clock.advance("5m")

    assert second.prompt.endswith("next")
    assert p.outbox.take() is None
    assert [run.state for run in p.outbox.list()] == ["in-flight", "waiting"]


def test_take_leaves_alone_what_has_a_target_or_belongs_to_another_assistant(root, clock):
    p, agent = with_recorder(root, clock, "bound")
    p.assistants.add("ops", confirm=True)
    for name in ("bound", "default", "ops"):
        p.tasks.schedule(f"for {name}", "now", assistant=name)

    assert p.outbox.take("ops").prompt.endswith("for ops")
    assert p.outbox.take().prompt.endswith("for default")
    assert p.outbox.take() is None
    assert agent.received == []


def test_take_on_a_state_root_that_does_not_exist_creates_nothing(p, root):
    assert p.outbox.take() is None
    assert not root.exists()


def test_a_failed_run_was_never_delivered_and_starts_the_cooldown(p, root, clock, taken):
    run = p.outbox.fail(taken.id, "model is down", usage={"totalTokens": 9})
    p.tasks.schedule("next", "now")
    clock.advance("45s")

    assert (run.status, run.detail, run.usage.total_tokens) == ("failed", "model is down", 9)
    assert "delivered" not in steps(root, run.id)
    assert p.outbox.take() is None
    assert [run.reason for run in p.outbox.list()] == ["cooldown"]


def test_an_unanswered_run_is_unknown_at_its_deadline_and_its_answer_late(p, root, clock, taken):
    clock.set(taken.deadline)
    assert p.outbox.take() is None

    run = p.outbox.answer(taken.id, "sorry")

    assert (run.status, run.reason, run.answer) == ("unknown", "deadline", None)
    assert run.steps[-1].text == "sorry"
    assert steps(root, run.id) == ["triggered", "claimed", "outcome", "late"]


def test_a_second_answer_changes_nothing(p, root, taken):
    p.outbox.answer(taken.id, "first")

    assert p.outbox.answer(taken.id, "second").answer == "first"
    assert p.outbox.fail(taken.id, "third").status == "ok"
    assert [late["text"] for late in events(root, "late")] == ["second", "third"]


def test_reported_usage_stops_the_next_run_for_a_day(p, clock, taken):
    p.config.set("policy.dailyTokenLimit", 100, confirm=True)
    p.outbox.answer(taken.id, "done", usage=Usage(input_tokens=70, output_tokens=30))
    p.tasks.schedule("next", "now")

    clock.advance("23h59m")
    assert p.outbox.take() is None
    clock.advance("1m")
    assert p.outbox.take().prompt.endswith("next")


@pytest.mark.parametrize(
    "usage",
    [{"prompt_tokens": 5}, {"inputTokens": -1}, {"cost": float("nan")}, {"totalTokens": "x"}, 12],
    ids=repr,
)
def test_usage_that_cannot_be_counted_is_refused_and_the_run_stays_open(p, taken, usage):
    with pytest.raises(InvalidValue, match="usage"):
        p.outbox.answer(taken.id, "done", usage=usage)

    assert p.runs.get(taken.id).state == "in-flight"


def test_an_answer_or_a_failure_that_is_not_text_is_refused(p, taken):
    with pytest.raises(InvalidValue, match="text"):
        p.outbox.answer(taken.id, None)
    with pytest.raises(InvalidValue, match="text"):
        p.outbox.fail(taken.id, OSError("boom"))


def test_only_a_taken_run_can_be_answered(p):
    p.tasks.schedule("go", "now")
    p.tick()
    [run] = p.outbox.list()

    assert run.reason == "no-target"
    with pytest.raises(WrongState):
        p.outbox.answer(run.id, "done")
    with pytest.raises(NotFound):
        p.outbox.answer("r-nosuch", "done")


@pytest.mark.parametrize(("size", "in_a_file"), [(64 * 1024, False), (64 * 1024 + 1, True)])
def test_an_answer_over_64_kib_is_kept_whole_in_a_file(p, taken, size, in_a_file):
    run = p.outbox.answer(taken.id, "a" * size)

    assert (len(run.answer), run.answer_file is not None) == (size, in_a_file)


@pytest.fixture
def overdue(p, clock, taken):
    clock.advance("31m")
    p.tick()
    assert p.runs.get(taken.id).status == "unknown"
    clock.advance("5m")
    return taken


@pytest.mark.parametrize(("limit", "is_held"), [(600, True), (601, False)])
def test_late_usage_counts_once_toward_the_token_limit(p, overdue, limit, is_held):
    p.config.set("policy.dailyTokenLimit", limit, confirm=True)
    for _ in range(2):
        p.outbox.answer(overdue.id, "late", usage={"totalTokens": 600})

    task = p.tasks.schedule("next", "now")

    assert (p.outbox.take() is None, p.why(task.id).reason == "token-limit") == (is_held, is_held)


def test_why_offers_no_retry_once_the_answer_has_come_late(p, overdue):
    assert p.why(overdue.id).next_action == f"pactive retry {overdue.id}"

    p.outbox.answer(overdue.id, "late")

    assert p.why(overdue.id).next_action is None
    assert "came late" in p.why(overdue.id).detail
