"""Each `policy.*` guard that is set on one assistant holds that one, and no other."""

import pytest

from model.scenes import add, at, configure, drain, hold, send
from support.agents import lift_limits
from support.jobs import TIMES_OUT
from support.sessions import carry, switch_idle_on, talk


@pytest.fixture(autouse=True)
def _two_free_assistants(p):
    lift_limits(p)
    add(p, "ops", "dev")


@pytest.mark.parametrize(
    ("policy", "reason", "until"),
    [
        ({"quietHours": "00:01-07:00"}, "quiet-hours", "07:00"),
        ({"minIntervalSeconds": 600}, "min-interval", "00:10"),
        ({"hourlyLimit": 1}, "hourly-limit", "01:00"),
        ({"dailyTokenLimit": 50}, "token-limit", "01-02T00:00"),
        ({"dailyCostLimit": 2}, "cost-limit", "01-02T00:00"),
    ],
)
def test_a_guard_holds_only_the_assistant_that_has_it(p, clock, policy, reason, until):
    configure(p, "ops", **policy)
    for name in ("ops", "dev"):
        send(p, name, usage={"totalTokens": 50, "cost": 2})
    clock.advance("1m")
    held, _ = (p.tasks.schedule(name, "now", assistant=name) for name in ("ops", "dev"))

    assert drain(p) == ["dev"]
    assert hold(p, held) == (reason, at(until))
    clock.set(at(until))
    assert drain(p) == ["ops"]


def test_so_does_a_cooldown(p):
    configure(p, "ops", cooldownSeconds=600)
    for name in ("ops", "dev"):
        p.tasks.schedule("fails", "now", assistant=name)
        p.outbox.fail(p.outbox.take(name).id, "it broke")
    held, _ = (p.tasks.schedule(name, "now", assistant=name) for name in ("ops", "dev"))

    assert drain(p) == ["dev"]
    assert hold(p, held) == ("cooldown", at("00:10"))


def test_a_delivery_names_its_task_and_has_its_own_assistants_deadline(p):
    configure(p, "ops", timeoutSeconds=120)
    for name, deadline in ("ops", "00:02"), ("dev", "00:30"):
        task = p.tasks.schedule("go", "now", assistant=name)
        delivery = p.outbox.take(name)

        assert (delivery.task_id, delivery.assistant_id) == (task.id, task.assistant_id)
        assert delivery.deadline == at(deadline)
        assert hold(p, task) == ("in-flight", at(deadline))


def test_a_poller_gets_exactly_four_fifths_of_its_assistants_limit(p, clock):
    configure(p, "ops", hourlyLimit=10)
    p.tasks.schedule("poll", "every 1m", assistant="ops")
    sent = []
    for _ in range(60):
        clock.advance("1m")
        sent += drain(p)

    assert len(sent) == 8


def test_a_session_is_idle_as_soon_and_as_often_as_its_own_assistant_says(p, clock, open_session):
    switch_idle_on(p, "ops")
    configure(p, "ops", idleSeconds=30, maxPerEpoch=2, idlePrompt="Well?")
    talk(session := open_session(assistant="ops"))
    sent = []
    for _ in range(3):
        clock.advance("30s")
        sent.append(carry(session))

    assert sent == ["Well?", "Well?", None]


def test_a_check_has_its_own_assistants_time_limit(p, monkeypatch):
    limits = []

    def run_stored(store, command, stdin, env, timeout, on_start=None):
        limits.append(timeout)
        return TIMES_OUT

    monkeypatch.setattr("pactive_core.runtime.dispatch.command_job.run_stored", run_stored)
    configure(p, "ops", checkTimeoutSeconds=7)
    for name in ("ops", "dev"):
        p.tasks.schedule("go", "now", assistant=name, check="true", confirm=True)
        drain(p, name)

    assert limits == [7, 60]
