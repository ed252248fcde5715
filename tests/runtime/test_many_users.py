"""One assistant for each of a service's users, whose tasks stay apart."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core import DuplicateName, InvalidValue, NotAllowed, NotFound, Pactive

USER = {"timezone": "Asia/Tokyo", "policy.hourlyLimit": 5, "policy.reach": "own"}
CALLS = {
    "get": {},
    "report": {},
    "edit": {"prompt": "mine"},
    "cancel": {},
    "approve": {"confirm": True},
    "pause": {},
    "resume": {},
    "snooze": {},
    "run": {},
}


@pytest.fixture
def tasks(p):
    for name in "ann", "bob":
        p.assistants.add(name, config=USER, confirm=True)
    return [p.tasks.schedule("x", "every 2h", name="walk", assistant=a) for a in ("ann", "bob")]


def test_one_call_adds_a_user_with_a_zone_and_limits(p):
    assert p.assistants.add("ann", config=USER, enabled=True, confirm=True).enabled
    assert {key: p.config.get(key, assistant="ann").value for key in USER} == USER


def test_a_bad_key_or_value_adds_nobody(p):
    for bad in {"timezone": "Mars/Base"}, {"globalGuard.hourlyLimit": 1}, {"nope": 1}:
        with pytest.raises(InvalidValue):
            p.assistants.add("ann", config=bad, confirm=True)
    assert p.assistants.list() == []


def test_replicas_that_race_add_one_assistant(root, clock):
    def add(_):
        return Pactive(root, clock=clock).assistants.add("ann", exist_ok=True, confirm=True).id

    with ThreadPoolExecutor(4) as pool:
        assert len({*pool.map(add, range(4))}) == 1
    with pytest.raises(DuplicateName):
        Pactive(root, clock=clock).assistants.add("ann", confirm=True)


def test_one_that_exists_keeps_what_it_has_and_gets_the_keys_that_it_lacks(p):
    p.assistants.add("ann", title="Ann", config={"timezone": "Europe/Oslo"}, confirm=True)

    again = p.assistants.add("ann", config=USER, enabled=True, exist_ok=True, confirm=True)

    assert (again.title, again.enabled) == ("Ann", False)
    values = {key: p.config.get(key, assistant="ann").value for key in USER}
    assert values == USER | {"timezone": "Europe/Oslo"}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_finds_only_the_named_assistants_task(p, tasks, call):
    anns, bobs = tasks
    method = getattr(p.tasks, call)
    for ref in bobs, bobs.id[:8], "bob/walk":
        with pytest.raises(NotFound, match="there has never been a task"):
            method(ref, assistant="ann", **CALLS[call])

    found = method("walk", assistant="ann", **CALLS[call])

    assert (found.task_id if call == "run" else found.id) == anns.id
    assert p.tasks.get("last", assistant="bob").prompt == "x"


def test_an_ended_task_and_its_run_stay_their_assistants(p, tasks):
    p.tasks.schedule("x", "now", name="once", assistant="bob")
    run = p.outbox.answer(p.outbox.take(), "done")

    for ref in "once", run.task_id, run.id:
        with pytest.raises(NotFound):
            p.tasks.snooze(ref, assistant="ann")
    assert p.tasks.report("once", assistant="bob").last_status == "ok"
    assert p.tasks.get("last", assistant="ann").id == tasks[0].id


def test_the_runs_of_users_ended_tasks_of_one_name_stay_apart(p, tasks):
    for name in "ann", "bob":
        p.tasks.schedule("x", "now", name="once", assistant=name)
        p.outbox.answer(p.outbox.take(), name)

    assert [run.answer for run in p.runs.list(task="once", assistant="ann")] == ["ann"]


def test_naming_an_assistant_widens_no_agents_reach(p):
    p.assistants.add("bob", confirm=True)
    p.tasks.schedule("x", "1h", name="walk", assistant="bob")
    with pytest.raises(NotAllowed):
        p.as_agent(assistant="default").tasks.get("walk", assistant="bob")


def test_a_when_that_a_user_typed_cannot_follow_another_users_task(p, tasks):
    bobs = p.tasks.schedule("x", "every 2h", name="payslip", assistant="bob")
    for ref in "payslip", bobs.id, "bob/payslip":
        with pytest.raises(NotFound):
            p.tasks.schedule("y", f"after {ref}", assistant="ann")
        with pytest.raises(NotFound):
            p.tasks.edit("walk", when=f"after {ref}", assistant="ann")

    assert p.tasks.schedule("y", "after walk", assistant="ann").when == "after walk"
    assert p.tasks.schedule("y", "after 20 minutes", assistant="ann").kind == "once"
