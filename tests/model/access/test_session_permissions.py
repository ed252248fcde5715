"""What an agent in a session may do, by its tools and by a command in its shell."""

from datetime import timedelta

import pytest

from pactive_core import Pactive, PactiveError, PersonRequired
from support.agents import lift_limits
from support.sessions import ask_for, begin_turn, carry, switch_idle_on, talk, task_in


@pytest.fixture(autouse=True)
def _no_limits(p):
    lift_limits(p)


@pytest.fixture
def in_shell(root, clock, monkeypatch):
    """Calls the library as a process does that a session's agent started."""

    def call(use, session_id="chat"):
        with monkeypatch.context() as patch:
            patch.setenv("PACTIVE_SESSION_ID", session_id)
            return use(Pactive(root, clock=clock))

    return call


@pytest.fixture(params=["tools", "shell"])
def agent(request, session, in_shell):
    """Returns the task's id, or the code of the refusal."""

    def by_tool(verb, **arguments):
        reply = session.tools.call(f"pactive_{verb}", arguments)
        return reply.text.partition(":")[0] if reply.is_error else task_in(reply.text)

    def by_shell(verb, **arguments):
        try:
            return in_shell(lambda p: getattr(p.tasks, verb)(**arguments)).id
        except PactiveError as error:
            return error.code

    return by_tool if request.param == "tools" else by_shell


def our_turn(p, session):
    p.tasks.schedule("Look around", "now")
    return begin_turn(session)


def poller(p, agent):
    return p.tasks.get(agent("schedule", prompt="Poll", when="every 5m"))


def test_in_a_persons_turn_it_may_change_that_persons_tasks(p, session, agent):
    task = p.tasks.schedule("Mine", "1h").id
    session.prompted()
    assert agent("edit", task=task, prompt="Changed") == task
    assert p.tasks.get(task).prompt == "Changed"
    assert (agent("cancel", task=task), p.tasks.list()) == (task, [])


def test_in_a_persons_turn_a_poller_runs_and_ends_after_a_day(p, clock, session, agent):
    session.prompted()
    task = poller(p, agent)
    assert (task.proposed, task.until) == (False, clock.now + timedelta(days=1))


def test_what_it_schedules_for_a_person_returns_though_the_assistant_is_disabled(
    clock, session, agent, open_session
):
    session.prompted()
    agent("schedule", prompt="Remind", when="10m")
    session.settled()
    clock.advance("10m")
    assert (carry(open_session()), carry(session)) == (None, "Remind")


def test_in_our_turn_a_recurring_task_waits_for_approval(p, clock, session, agent):
    our_turn(p, session)
    task = poller(p, agent)
    session.settled()
    clock.advance("5m")
    assert (carry(session), p.why(task.id).reason) == (None, "proposed")
    p.tasks.approve(task.id, confirm=True)
    clock.advance("5m")
    assert carry(session) == "Poll"


def test_an_idle_turn_is_ours_too(p, clock, session, agent):
    switch_idle_on(p)
    talk(session)
    clock.advance("5m")
    begin_turn(session)
    assert poller(p, agent).proposed


def test_in_our_turn_it_may_not_touch_a_persons_task(p, session, agent):
    task = p.tasks.schedule("Mine", "1h", name="mine")
    our_turn(p, session)
    assert {
        agent("edit", task="mine", prompt="Changed"),
        agent("cancel", task="mine"),
        agent("schedule", prompt="Changed", when="1h", name="mine"),
    } == {"need_human_confirmation"}
    assert p.tasks.get(task.id).prompt == "Mine"


def test_a_check_until_green_ends_itself(p, clock, session, agent):
    task = ask_for(session, "Green yet?", "every 1m")
    clock.advance("1m")
    run = begin_turn(session)
    assert agent("cancel", task=task) == task
    session.replied("Green.")
    session.settled()
    clock.advance("1h")
    assert (carry(session), p.runs.get(run.id).status) == (None, "ok")


def test_follow_ups_of_a_persons_task_run_by_default_up_to_the_chains_cap(p, clock, session, agent):
    our_turn(p, session)
    runs = 1
    while agent("schedule", prompt="Check again", when="5m") != "limit_exceeded":
        session.settled()
        clock.advance("5m")
        assert begin_turn(session).summary == "Check again"
        runs += 1
    assert (runs, p.assistants.get("default").enabled) == (10, False)


def test_a_follow_up_of_a_headless_turn_waits_for_the_assistants_switch(p):
    p.tasks.schedule("Look around", "now")
    task = p.as_agent(run_id=p.outbox.take().id).tasks.schedule("Again", "now")
    assert p.why(task).reason == "assistant-disabled"


def test_a_follow_up_of_a_message_waits_for_the_assistants_switch(p, session, agent):
    p.send(session.id, "Look around")
    begin_turn(session)
    task = agent("schedule", prompt="Again", when="now")
    session.settled()
    assert (carry(session), p.why(task).reason) == (None, "assistant-disabled")


def test_a_chain_of_follow_ups_stops_at_its_cap(p, session, agent):
    p.config.set("policy.maxChainRuns", 3, confirm=True)
    p.assistants.enable("default", confirm=True)
    p.tasks.schedule("Begin", "now")
    results = []
    for _ in range(3):
        begin_turn(session)
        results.append(agent("schedule", prompt="Again", when="now"))
        session.settled()
    assert [each == "limit_exceeded" for each in results] == [False, False, True]
    assert session.take() is None


def test_only_a_persons_prompt_gives_the_wider_rights_back(p, session, agent):
    our_turn(p, session)
    session.settled()
    session.prompted(by_person=False)
    assert poller(p, agent).proposed
    session.prompted()
    assert not poller(p, agent).proposed


def test_a_refused_hand_over_does_not_give_them_back(p, session, agent):
    our_turn(p, session)
    session.settled()
    p.tasks.schedule("Next", "now")
    session.refused(session.take().id)
    assert poller(p, agent).proposed


def test_our_prompt_that_arrives_just_after_a_persons_starts_a_turn_of_ours(p, session, agent):
    p.tasks.schedule("Look around", "now")
    run = session.take().id
    session.sent(run)
    session.prompted()
    session.arrived(run)
    assert poller(p, agent).proposed


def test_our_turn_stays_ours_when_the_conversation_is_opened_again(p, session, agent, open_session):
    our_turn(p, session)
    open_session("chat")
    assert poller(p, agent).proposed


def test_it_acts_only_for_its_own_assistant(p, session, agent):
    p.assistants.add("ops", confirm=True)
    task = p.tasks.schedule("Theirs", "1h", assistant="ops")
    session.prompted()
    assert agent("cancel", task=task.id) == "need_human_confirmation"


@pytest.mark.parametrize(
    "attempt",
    [
        lambda p: p.config.set("idle.enabled", True, confirm=True),
        lambda p: p.assistants.enable("default", confirm=True),
        lambda p: p.tasks.approve("mine", confirm=True),
        lambda p: p.tasks.run("mine"),
        lambda p: p.tasks.schedule("Hurry", "1h", urgent=True),
        lambda p: p.resume(),
    ],
)
def test_even_in_a_persons_turn_it_is_no_person(p, session, in_shell, attempt):
    p.tasks.schedule("Mine", "1h", name="mine")
    session.prompted()
    with pytest.raises(PersonRequired):
        in_shell(attempt)


def test_a_host_with_many_sessions_names_the_variable_that_holds_the_id(
    p, open_session, in_shell, monkeypatch
):
    p.assistants.add("ops", confirm=True)
    open_session("inner", assistant="ops")
    monkeypatch.setenv("HOST_SESSION", "inner")
    task = in_shell(lambda p: p.tasks.schedule("Later", "1h"), "$HOST_SESSION")
    assert task.assistant_id == p.assistants.get("ops").id


def test_an_unknown_session_has_the_stricter_rules_and_keeps_its_assistant(
    p, open_session, in_shell
):
    p.assistants.add("ops", confirm=True)
    session = open_session(assistant="ops")
    p.tasks.schedule("Look around", "now", assistant="ops")
    begin_turn(session)
    task = in_shell(lambda p: p.tasks.schedule("Poll", "every 5m"), "stranger")
    assert (task.proposed, p.name_of(task.assistant_id)) == (True, "default")


def test_a_name_means_the_task_of_the_sessions_own_assistant(p, tmp_path, open_session, in_shell):
    p.assistants.add("here", scope=str(tmp_path), confirm=True)
    p.tasks.schedule("Theirs", "1h", name="build")
    session = open_session("chat")
    task = ask_for(session, name="build")
    assert task_in(session.tools.call("pactive_why", {"id": "build"}).text) == task
    assert in_shell(lambda p: p.tasks.get("build")).id == task


def test_a_host_that_was_started_for_a_run_opens_no_session(p, monkeypatch):
    monkeypatch.setenv("PACTIVE_RUN_ID", "r-0000000000")
    with pytest.raises(PersonRequired):
        p.sessions.open()
