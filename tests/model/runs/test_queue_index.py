from collections import Counter

import pytest

from pactive_core.model.runs import queue
from support.agents import lift_limits

MANY = 300


@pytest.fixture
def asked(monkeypatch):
    """The assistants about whose runs the guards were asked, once for each time."""
    names, first_wait_reason = [], queue.first_wait_reason

    def counting(given):
        names.append(given.assistant.name)
        return first_wait_reason(given)

    monkeypatch.setattr(queue, "first_wait_reason", counting)
    return names


def flood(p, name, events=MANY, **options):
    p.assistants.add(name, confirm=True)
    p.assistants.enable(name, confirm=True)
    p.sources.add(name, assistant=name, confirm=True, **options)
    p.inbox.put_many(name, ({"text": f"{name} {number}"} for number in range(events)))


def reasons(p):
    return Counter(getattr(event, "reason", None) for event in p.ledger.events())


def test_runs_that_wait_alike_each_record_their_reason_and_are_then_asked_as_one(p, asked):
    flood(p, "ops")
    p.tick()
    assert reasons(p)["no-target"] == MANY
    asked.clear()
    p.outbox.answer(p.outbox.take().id, "Done.")
    assert len(asked) == 1
    assert p.outbox.take() is None
    assert reasons(p)["min-interval"] == MANY - 1
    assert len(asked) == 2
    asked.clear()
    assert p.outbox.take() is None
    assert p.next_wake() > p.now()
    assert len(asked) == 2


def test_behind_the_global_limit_one_assistant_is_asked_for_all(p, asked):
    p.config.set("globalGuard.hourlyLimit", 0, confirm=True)
    for number in range(5):
        flood(p, f"a{number}", events=3)
    p.tick()
    asked.clear()
    assert p.outbox.take() is None
    assert asked == ["a0"]


@pytest.mark.parametrize(
    ("switch", "reason"),
    [
        (lambda p: p.assistants.pause("second"), "paused"),
        (lambda p: p.sources.pause("second", confirm=True), "paused"),
        (lambda p: p.assistants.disable("second", confirm=True), "assistant-disabled"),
    ],
)
def test_a_run_behind_the_global_limit_still_records_that_it_was_switched_off(p, switch, reason):
    p.config.set("globalGuard.hourlyLimit", 0, confirm=True)
    flood(p, "first", events=2)
    flood(p, "second", events=2)
    p.tick()
    switch(p)
    p.tick()
    assert reasons(p)[reason] == 2


def test_an_edit_moves_a_waiting_run_out_of_its_group(p):
    lift_limits(p)
    p.config.set("policy.quietHours", "23:00-07:00", confirm=True)
    tasks = [p.tasks.schedule(f"task {number}", "now") for number in range(4)]
    assert p.outbox.take() is None
    p.tasks.edit(tasks[2].id, urgent=True)
    assert p.outbox.take().task_id == tasks[2].id


def test_a_paused_source_holds_its_own_runs_and_no_others_of_that_assistant(p):
    flood(p, "ops", events=2)
    p.sources.add("chat", assistant="ops", confirm=True)
    p.inbox.put("chat", "from the chat")
    p.sources.pause("ops", confirm=True)
    p.tick()
    assert "from the chat" in p.outbox.take().prompt


def test_the_alert_on_nowhere_to_go_is_timed_by_the_oldest_event(p, clock):
    p.notify.set(command="true", confirm=True)
    flood(p, "ops", events=1)
    clock.advance("50m")
    p.inbox.put("ops", "a later one")
    p.tick()
    clock.advance("11m")
    assert [event.kind for event in p.tick().events if event.type == "noticed"] == ["alert"]
