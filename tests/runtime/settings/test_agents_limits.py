"""An agent neither gains by a task's settings, nor escapes those of its turn."""

import pytest

from pactive_core import Answer, InvalidValue, PersonRequired, RunSettings

LIMITS = RunSettings("read", max_tokens=500)


@pytest.fixture
def in_a_turn(p, agent, monkeypatch):
    """Call a function as the agent of a turn with `LIMITS` and a model, and return its result."""

    def call(act):
        results = []

        def reply(handover):
            agent.reply = lambda handover: [Answer("done")]
            with monkeypatch.context() as patch:
                patch.setenv("PACTIVE_RUN_ID", handover.id)
                try:
                    results.append(act(handover))
                except InvalidValue as error:
                    results.append(error)
            return [Answer("done")]

        agent.reply = reply
        given = {"access": "read", "max_tokens": 500, "model": "m"}
        assert p.tasks.run(p.tasks.schedule("x", "now", confirm=True, **given)).status == "ok"
        return results[0]

    return call


@pytest.mark.parametrize("given", [{"model": "m"}, {"max_cost": 9}, {"access": "read"}], ids=min)
def test_an_agent_sets_nothing(p, monkeypatch, given):
    monkeypatch.setenv("PACTIVE_SESSION_ID", "s")
    with pytest.raises(PersonRequired):
        p.tasks.schedule("x", "1h", confirm=True, **given)


@pytest.mark.parametrize(
    "given", [{"access": "write"}, {"max_cost": 9}, {"in_place": True}], ids=min
)
def test_an_agent_cannot_take_over_a_task_that_may_do_more(p, monkeypatch, given):
    p.assistants.bind("default", adapter="able", max_cost=1, confirm=True)
    task = p.tasks.schedule("x", "1h", name="fix", confirm=True, **given)
    monkeypatch.setenv("PACTIVE_SESSION_ID", "s")
    with pytest.raises(PersonRequired, match="change a task that has --"):
        p.tasks.edit(task, prompt="something else")
    with pytest.raises(PersonRequired, match="change a task that has --"):
        p.tasks.schedule("x", "every 1h", name="fix")
    assert p.tasks.cancel(task).prompt == "x"


def test_an_agent_that_changes_a_limited_task_leaves_it_limited(p, monkeypatch):
    task = p.tasks.schedule("x", "1h", name="fix", access="read", max_cost=1, confirm=True)
    monkeypatch.setenv("PACTIVE_SESSION_ID", "s")
    again = p.tasks.schedule("x", "2h", name="fix")
    assert (again.id, again.access, again.max_cost) == (task.id, "read", 1)
    with pytest.raises(PersonRequired):
        p.tasks.edit(task, max_cost=None)


def test_a_follow_up_has_its_turns_limits_though_the_binding_allows_more(p, agent, in_a_turn):
    p.assistants.bind("default", adapter="able", access="write", confirm=True)
    in_a_turn(lambda handover: p.tasks.schedule("more", "now"))
    p.tick()
    assert agent.received[-1].settings == LIMITS


def test_the_limits_hold_for_what_a_turn_left_running(p, monkeypatch, in_a_turn):
    monkeypatch.setenv("PACTIVE_RUN_ID", in_a_turn(lambda handover: handover.id))
    assert p.tasks.schedule("later", "1h").access == "read"


def test_a_message_has_the_lower_of_its_turns_and_its_receivers_limits(p, agent, in_a_turn):
    p.assistants.add("ops", confirm=True)
    p.assistants.enable("ops", confirm=True)
    p.assistants.bind("ops", adapter="able", access="write", max_tokens=100, confirm=True)
    sent = in_a_turn(lambda handover: p.send("ops", "edit it for me", check_every="1h"))
    reminder = p.tasks.get(sent.follow_up_id)
    assert (reminder.access, reminder.max_tokens) == ("read", 500)
    p.tick()
    p.runs.retry(sent.id)
    p.tick()
    assert [each.settings for each in agent.received[1:]] == [RunSettings("read", None, 100)] * 2


def test_a_message_is_refused_if_its_receiver_cannot_keep_to_the_limits(p, in_a_turn):
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="plain", confirm=True)
    refusal = in_a_turn(lambda handover: p.send("ops", "edit it for me"))
    assert "cannot keep to this turn's limits" in str(refusal)
    assert p.runs.list(assistant="ops") == []
