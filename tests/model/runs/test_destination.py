"""Whose a session is, where a run goes, and who carries it there."""

import pytest

from support.agents import lift_limits
from support.ledger import events
from support.sessions import ask_for, carry, talk
from support.turns import bind_shell


@pytest.fixture(autouse=True)
def _no_limits(p, tmp_path):
    lift_limits(p)
    for folder in ("project", "elsewhere"):
        (tmp_path / folder).mkdir()


def destinations(root):
    return [claim.get("sessionId", claim["destination"]) for claim in events(root, "claimed")]


@pytest.mark.parametrize(
    ("folder", "owner"),
    [
        ("work/site", "work"),
        ("work/api", "api"),
        ("work/api/src/deep", "api"),
        ("work/api-two", "work"),
        ("workshop", "default"),
    ],
)
def test_a_session_belongs_to_the_scope_that_matches_best(p, tmp_path, open_session, folder, owner):
    p.assistants.add("api", scope=f"{tmp_path}/work/api", confirm=True)
    p.assistants.add("work", scope=f"{tmp_path}/work/*", confirm=True)
    task = ask_for(open_session(folder=folder))
    assert p.sessions.list()[0].assistant == owner
    assert p.tasks.get(task).assistant_id == p.assistants.get(owner).id


@pytest.mark.parametrize("name", ["ops", "default"])
def test_the_variable_wins_over_a_scope(p, tmp_path, open_session, monkeypatch, name):
    p.assistants.add("ops", confirm=True)
    p.assistants.add("here", scope=str(tmp_path), confirm=True)
    monkeypatch.setenv("PACTIVE_ASSISTANT", name)
    open_session()
    assert p.sessions.list()[0].assistant == name


def test_each_reminder_returns_to_its_own_session(p, clock, tmp_path, open_session):
    bind_shell(p, tmp_path / "project", "cat")
    sessions = [open_session("a"), open_session("b"), open_session("c", folder="elsewhere")]
    for session in sessions:
        ask_for(session, f"for {session.id}")
    clock.advance("10m")
    p.tick()
    assert p.outbox.take() is None
    taken = [session.take() for session in reversed(sessions)]
    assert [each.prompt.splitlines()[-1] for each in taken] == ["for c", "for b", "for a"]


def test_a_task_waits_for_its_busy_session_though_another_is_free(p, clock, open_session):
    own, other = open_session(), open_session()
    task = ask_for(own)
    own.prompted()
    clock.advance("10m")
    assert (other.take(), own.take(), p.why(task).reason) == (None, None, "busy")
    own.settled()
    assert carry(own) == "Check the deploy"


def test_a_resumed_conversation_gets_its_task_back(clock, open_session):
    with open_session("chat") as session:
        ask_for(session)
    resumed, newer = open_session("chat"), open_session()
    clock.advance("10m")
    assert (carry(newer), carry(resumed)) == (None, "Check the deploy")


def test_the_task_of_a_closed_session_goes_to_its_assistant_in_the_same_folder(
    p, clock, open_session
):
    p.assistants.add("ops", confirm=True)
    with open_session() as session:
        task = ask_for(session)
    clock.advance("10m")
    assert carry(open_session(folder="elsewhere")) is None
    assert carry(open_session(folder="project/below")) is None
    assert carry(open_session(assistant="ops")) is None
    assert p.why(task).reason == "no-session"
    assert carry(open_session()) == "Check the deploy"


@pytest.mark.parametrize(("folder", "went"), [("project", ["target"]), ("elsewhere", [])])
def test_the_task_of_a_closed_session_goes_to_a_target_only_in_its_folder(
    p, root, clock, tmp_path, open_session, folder, went
):
    bind_shell(p, tmp_path / folder, "cat")
    with open_session() as session:
        ask_for(session)
    clock.advance("10m")
    p.tick()
    assert destinations(root) == went


def test_a_link_to_a_folder_is_that_folder(clock, tmp_path, open_session):
    (tmp_path / "link").symlink_to(tmp_path / "project")
    with open_session(folder="link") as session:
        ask_for(session)
    clock.advance("10m")
    assert carry(open_session()) == "Check the deploy"


def test_with_nowhere_to_go_it_waits_in_the_outbox_and_status_says_so(p, clock, session):
    task = ask_for(session)
    session.close()
    clock.advance("10m")
    assert p.status().reasons == ("no-session",)
    assert p.outbox.take().task_id == task


def test_a_retry_goes_to_the_session_of_its_ended_task(p, clock, session, open_session):
    ask_for(session)
    clock.advance("10m")
    run = session.take().id
    session.fail(run, "it broke")
    p.runs.retry(run)
    assert (carry(open_session()), carry(session)) == (None, "Check the deploy")


def test_any_other_run_goes_to_the_target_and_only_a_tick_carries_it(p, root, tmp_path, session):
    bind_shell(p, tmp_path, "cat")
    talk(session)
    p.tasks.schedule("Check", "now")
    assert (session.take(), p.outbox.take()) == (None, None)
    assert len(events(root, "triggered")) == 1
    p.tick()
    assert destinations(root) == ["target"]


def test_without_a_target_it_goes_to_the_session_that_a_person_used_last(p, root, open_session):
    first, second = open_session("first"), open_session("second", folder="elsewhere")
    for used, other in (first, second), (second, first):
        talk(used)
        p.tasks.schedule("Check", "now")
        p.tick()
        assert (p.outbox.take(), carry(other), carry(used)) == (None, None, "Check")
    assert destinations(root) == ["first", "second"]


def test_a_session_has_one_run_in_flight(p, session):
    p.tasks.schedule("one", "now")
    second = p.tasks.schedule("two", "now")
    delivery = session.take()
    assert (session.take(), p.why(second.id).reason) == (None, "busy")
    session.answer(delivery.id, "done")
    assert carry(session) == "two"


def test_the_guards_are_asked_before_the_session_and_count_over_all_sessions(
    p, clock, open_session
):
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    first, second = open_session(), open_session()
    ask_for(first)
    task = ask_for(second)
    clock.advance("10m")
    assert carry(first)
    second.show(busy=True)
    assert (second.take(), p.why(task).reason) == (None, "hourly-limit")


def test_an_open_session_needs_no_cron(p, session):
    assert p.tasks.schedule("Check", "10m").warnings == ()
    status = p.status()
    assert (status.infrastructure_healthy, status.user_ready, status.reasons) == (True, True, ())


def test_a_target_still_needs_cron_beside_an_open_session(p, tmp_path, session):
    bind_shell(p, tmp_path, "cat")
    [warning] = p.tasks.schedule("Check", "10m").warnings
    assert "nothing has ticked" in warning
    assert p.status().reasons == ("never-ticked",)


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        ({}, "awaiting-session"),
        ({"busy": True}, "busy"),
        ({"input_pending": True}, "input-pending"),
    ],
)
def test_why_says_what_the_host_shows_now(p, session, shown, reason):
    task = p.tasks.schedule("Check", "now")
    session.show(**shown)
    assert p.why(task.id).reason == reason
    p.tick()
    assert p.why(task.id).reason == p.why("default").reason == reason


def test_why_names_the_folder_in_which_to_start_the_host_again(p, clock, tmp_path, open_session):
    with open_session(host="pi") as session:
        task = ask_for(session)
    clock.advance("10m")
    assert p.why(task).next_action == f"cd {tmp_path}/project && pactive --assistant default pi"
