from contextlib import contextmanager

import pytest

from model.scenes import add, at, configure, drain, drain_at, hold, last_run, send
from pactive_core import ConfirmationRequired, LimitExceeded, Pactive, PersonRequired, WrongState
from support.ledger import events

CONFIRMED = {
    "add": lambda p, **o: p.assistants.add("new", **o),
    "enable": lambda p, **o: p.assistants.enable("ops", **o),
    "disable": lambda p, **o: p.assistants.disable("ops", **o),
    "rename": lambda p, **o: p.assistants.rename("ops", "sre", **o),
    "remove": lambda p, **o: p.assistants.remove("ops", **o),
    "bind": lambda p, **o: p.assistants.bind("ops", command="cat", **o),
    "unbind": lambda p, **o: p.assistants.unbind("ops", **o),
    "set": lambda p, **o: p.config.set("policy.hourlyLimit", 99, **o),
    "unset": lambda p, **o: p.config.unset("policy.hourlyLimit", **o),
    "approve": lambda p, **o: p.tasks.approve("persons", **o),
}


@pytest.fixture
def turn(p, clock):
    """A run of `ops` in flight, beside a person's task for `ops` and another for `docs`."""
    add(p, "ops", "docs")
    p.assistants.enable("ops", confirm=True)
    p.tasks.schedule("x", "every 1w", name="persons", assistant="ops")
    p.tasks.schedule("x", "every 1w", name="others", assistant="docs")
    p.tasks.schedule("start", "now", assistant="ops")
    return p.outbox.take("ops")


@pytest.fixture(params=["environment", "as_agent"])
def agent_in(request, p, root, clock):
    """`with agent_in(run_id=...)` or `(session_id=...)` gives the library as an agent has it."""

    @contextmanager
    def enter(**marks):
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "as_agent":
                yield p.as_agent(assistant="ops", **marks)
            else:
                for name, value in {"assistant": "ops", **marks}.items():
                    patch.setenv(f"PACTIVE_{name.upper()}", value)
                yield Pactive(root, clock=clock)

    return enter


@pytest.fixture(params=["run_id", "session_id"])
def agent(request, agent_in, turn):
    with agent_in(**{request.param: turn.id if request.param == "run_id" else "s-1"}) as library:
        yield library


@contextmanager
def refused(root, error=PersonRequired):
    before = events(root)
    with pytest.raises(error) as refusal:
        yield
    assert (refusal.value.code, refusal.value.exit_code) == ("need_human_confirmation", 2)
    assert events(root) == before


@pytest.mark.parametrize("change", CONFIRMED)
def test_without_a_confirmation_nothing_is_written(p, root, turn, change):
    with refused(root, ConfirmationRequired):
        CONFIRMED[change](p)


def test_an_agent_cannot_confirm(agent, root):
    for change in [*CONFIRMED.values(), lambda p, **o: p.ledger.repair(**o)]:
        with refused(root):
            change(agent, confirm=True)


def test_an_agent_cannot_run_retry_resume_or_jump_the_queue(agent, root, turn):
    own = agent.tasks.schedule("x", "1h")
    for attempt in [
        lambda: agent.tasks.run(own.id),
        lambda: agent.runs.retry(turn.id),
        lambda: agent.tasks.resume(own.id),
        lambda: agent.assistants.resume("ops"),
        agent.resume,
        lambda: agent.tasks.schedule("x", "1h", priority=1),
        lambda: agent.tasks.schedule("x", "1h", urgent=True),
        lambda: agent.tasks.edit(own.id, priority=1),
        lambda: agent.tasks.edit(own.id, urgent=True),
    ]:
        with refused(root):
            attempt()


def test_an_agent_acts_only_for_its_own_assistant(agent, root):
    assert agent.tasks.schedule("x", "1h").assistant == "ops"
    for attempt in [
        lambda: agent.tasks.schedule("x", "1h", assistant="docs"),
        lambda: agent.tasks.schedule("x", "1h", assistant="default"),
        lambda: agent.tasks.edit("others", prompt="y"),
        lambda: agent.tasks.cancel("others"),
        lambda: agent.tasks.pause("others"),
        lambda: agent.assistants.pause("docs"),
        lambda: agent.outbox.take("docs"),
        agent.pause,
    ]:
        with refused(root):
            attempt()


def test_an_agent_in_a_run_belongs_to_that_runs_assistant_whatever_it_says(p, root, turn):
    with refused(root):
        p.as_agent(run_id=turn.id, assistant="docs").tasks.cancel("others")


def test_events_record_who_asked(agent, root):
    agent.tasks.schedule("x", "1h")
    assert [event["actor"]["kind"] for event in events(root, "scheduled")[-2:]] == [
        "person",
        "agent",
    ]


def test_in_a_persons_turn_an_agent_schedules_edits_and_cancels_for_them(p, clock, agent_in, turn):
    p.assistants.disable("ops", confirm=True)
    p.outbox.answer(turn.id, "done")
    with agent_in(session_id="s-1") as agent:
        assert agent.tasks.edit("persons", prompt="y").prompt == "y"
        agent.tasks.cancel("persons")
        task = agent.tasks.schedule("hourly", "every 1h")
    assert (task.proposed, task.until) == (False, None)
    assert drain_at(p, clock, "01:00") == ["hourly"]


@pytest.mark.parametrize("when", ["every 59m", "*/5 * * * *"])
def test_a_poller_that_an_agent_makes_ends_after_a_day_and_the_reply_says_so(agent_in, turn, when):
    with agent_in(session_id="s-1") as agent:
        made = agent.tasks.schedule("x", when)
        for task in (
            made,
            agent.tasks.edit(made.id, until=None),
            agent.tasks.edit("persons", when=when),
        ):
            assert task.until == at("01-02T00:00")
            assert any("ends in 1 d" in warning for warning in task.warnings)
        assert agent.tasks.schedule("x", when, until="3d").until == at("01-04T00:00")
        assert agent.tasks.schedule("x", when, times=500).until is None


def test_in_its_own_turn_an_agent_changes_only_what_agents_made(root, agent_in, turn):
    with agent_in(session_id="s-1") as agent:
        earlier = agent.tasks.schedule("x", "1h")
    with agent_in(run_id=turn.id) as agent:
        assert agent.tasks.edit(earlier.id, prompt="y").prompt == "y"
        agent.tasks.cancel(earlier.id)
        for attempt in [
            lambda: agent.tasks.edit("persons", prompt="y"),
            lambda: agent.tasks.schedule("y", "1h", name="persons"),
            lambda: agent.tasks.cancel("persons"),
            lambda: agent.tasks.pause("persons"),
            lambda: agent.assistants.pause("ops"),
            lambda: agent.runs.cancel(turn.id),
        ]:
            with refused(root):
                attempt()


def test_a_recurring_task_from_its_own_turn_waits_for_approval(p, clock, agent_in, turn):
    with agent_in(run_id=turn.id) as agent:
        task = agent.tasks.schedule("x", "every 1h")
    assert f"pactive approve {task.id} --confirm" in task.warnings[0]
    p.outbox.answer(turn.id, "done")
    assert (drain_at(p, clock, "02:30"), hold(p, task)) == ([], ("proposed", None))
    with pytest.raises(WrongState, match="only proposed"):
        p.tasks.run(task.id)
    p.tasks.approve(task.id, confirm=True)
    assert (drain(p), drain_at(p, clock, "03:00")) == ([], ["x"])
    assert last_run(p).missed == 0


def test_an_edit_is_no_way_round_approval(p, turn):
    agent = p.as_agent(run_id=turn.id)
    task = agent.tasks.schedule("x", "1h")
    assert agent.tasks.edit(task.id, when="every 1d", times=3).proposed
    for change in {"when": "every 1m"}, {"times": None}:
        assert not p.tasks.approve(task.id, confirm=True).proposed
        assert agent.tasks.edit(task.id, **change).proposed


def test_a_follow_up_waits_until_its_assistant_is_enabled(p, clock, turn):
    p.assistants.disable("ops", confirm=True)
    task = p.as_agent(run_id=turn.id).tasks.schedule("x", "1m")
    assert "assistant-disabled" in task.warnings[0]
    p.outbox.answer(turn.id, "done")
    assert drain_at(p, clock, "00:01") == []
    p.assistants.enable("ops", confirm=True)
    assert drain(p) == ["x"]


@pytest.mark.parametrize("way", ["anew", "by name", "by edit", "after its run closed"])
def test_a_chain_is_capped_however_the_agent_goes_on(p, clock, agent_in, turn, way):
    configure(p, "ops", maxChainRuns=3)

    def go_on(delivery):
        if way == "after its run closed":
            p.outbox.answer(delivery.id, "done")
        with agent_in(run_id=delivery.id) as agent:
            if way == "by edit" and delivery != turn:
                agent.tasks.edit(delivery.task_id, when="1m")
            else:
                agent.tasks.schedule("x", "1m", name="loop" if way == "by name" else None)
        p.outbox.answer(delivery.id, "done")
        clock.advance("1m")
        return p.outbox.take("ops")

    third = go_on(go_on(turn))
    with pytest.raises(LimitExceeded, match=r"maxChainRuns \(3"):
        go_on(third)


def test_each_run_of_a_persons_task_starts_a_chain_of_its_own(p, clock):
    p.assistants.enable("default", confirm=True)
    configure(p, maxChainRuns=2)
    p.tasks.schedule("x", "every 1h")
    for hour in "01", "02", "03":
        clock.set(at(f"{hour}:00"))
        delivery = p.outbox.take()
        p.as_agent(run_id=delivery.id).tasks.schedule("follow-up", "1m")
        p.outbox.answer(delivery.id, "done")
        assert drain_at(p, clock, f"{hour}:01") == ["follow-up"]


def test_a_follow_up_that_a_person_makes_recur_leaves_its_chain(p, clock, turn):
    task = p.as_agent(run_id=turn.id).tasks.schedule("x", "1m")
    p.outbox.answer(turn.id, "done")
    p.assistants.disable("ops", confirm=True)
    p.tasks.edit(task.id, when="every 1h")
    assert drain_at(p, clock, "01:00") == ["x"]


@pytest.mark.slow
def test_agents_may_keep_a_thousand_live_tasks_for_each_assistant(p):
    add(p, "ops")
    agent = p.as_agent(session_id="s-1")
    for number in range(1000):
        agent.tasks.schedule("x", "1h", name=f"n{number}")
    with pytest.raises(LimitExceeded, match="1000 live tasks"):
        agent.tasks.schedule("x", "1h")
    assert agent.tasks.schedule("x", "2h", name="n0").when == "2h"
    p.as_agent(session_id="s-2", assistant="ops").tasks.schedule("x", "1h")
    send(p)
    agent.tasks.cancel("n0")
    agent.tasks.schedule("x", "1h")
    assert len(p.tasks.list("default")) == 1000
