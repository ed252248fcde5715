"""What a person is shown of the machines, and how they go on without one."""

import pytest

from pactive_core import Answer, Arrived, Pactive, WrongState
from support.ledger import wait_for
from support.machines import meanwhile, types_of
from support.turns import HANGS, alive, bind_shell, end_agents, started

pytestmark = pytest.mark.slow


def test_a_laptop_that_only_schedules_is_healthy_without_a_tick(server, laptop):
    server.bind()
    server.p.tick()
    assert laptop.p.tasks.schedule("Work", "1h").warnings == ()
    health = laptop.p.doctor()
    assert (health.infrastructure_healthy, health.reasons) == (True, ())
    assert [(each.id, each.current, each.away, each.owns) for each in health.machines] == [
        (laptop.id, True, False, ()),
        (server.id, False, False, ("the target of default",)),
    ]


def test_a_machine_with_a_command_of_its_own_needs_a_tick(server, laptop):
    server.bind()
    server.p.tasks.schedule("Work", "1h")
    server.p.tick()
    laptop.p.notify.set("cat", confirm=True)
    assert laptop.p.status().reasons == ("never-ticked",)
    assert server.p.status().reasons == ("machine-away",)


def test_a_machine_that_has_gone_and_owns_nothing_is_not_listed(server, machines):
    container = machines("container")
    container.p.tick()
    assert len(server.p.status().machines) == 2
    container.go_away()
    assert [each.id for each in server.p.status().machines] == [server.id]


def test_everything_names_the_machine_that_is_away(server, laptop):
    server.bind()
    server.p.tick()
    server.go_away()
    away = f"the machine {server.id}, which has been away for 2 h"
    task = laptop.p.tasks.schedule("Work", "now")
    assert task.warnings == (f"it will be held (machine-away): it runs on {away}",)
    laptop.p.tick()
    why = laptop.p.why(task)
    assert (why.reason, away in why.detail) == ("machine-away", True)
    assert laptop.p.tasks.get(task).reason == "machine-away"
    assert [each.detail for each in laptop.p.status().findings] == [
        f"{away}, has the target of default."
        f" If that is this machine, set PACTIVE_STATE_DIR={server.p.state_dir}"
    ]
    assert away in str(laptop.p.board())
    assert away in laptop.p.tasks.run(task).detail


def test_taking_from_the_outbox_does_not_hide_that_a_machine_never_ticks(server, laptop):
    server.bind()
    server.p.assistants.add("other", confirm=True)
    server.p.outbox.take("other")
    assert "machine-away" in laptop.p.tasks.schedule("Work", "now").warnings[0]


def test_runs_name_the_machine_that_is_away(server, laptop):
    server.bind()
    server.p.tick()
    server.go_away()
    laptop.p.tasks.schedule("Work", "now")
    laptop.p.tick()
    [run] = laptop.p.runs.list()
    assert (run.reason, laptop.p.runs.get(run).reason) == ("machine-away", "machine-away")


def test_why_does_not_ask_another_machines_target(server, laptop):
    server.bind()
    server.p.tick()
    laptop.agent.ready = lambda binding: pytest.fail("it was asked")
    why = laptop.p.why(laptop.p.tasks.schedule("Work", "now"))
    assert (why.reason, why.next_action, server.id in why.detail) == ("awaiting-tick", None, True)


def test_a_second_cancel_gives_up_the_run_of_a_machine_that_is_away(server, laptop):
    laptop.agent.custody, laptop.agent.reply = "deadline", lambda handover: [Arrived()]
    laptop.bind()
    first, second = (server.p.tasks.schedule(text, "now") for text in ("First", "Second"))
    laptop.p.tick()
    laptop.go_away()
    server.bind()
    run, why = server.p.runs.get(first.id), server.p.why(second)
    assert (why.reason, why.next_action) == ("machine-away", f"pactive cancel {run.id}")
    told = server.p.runs.cancel(run)
    assert (told.state, "Cancel it again" in told.detail) == ("in-flight", True)
    given_up = server.p.runs.cancel(run)
    assert (given_up.status, given_up.reason) == ("unknown", "machine-away")
    server.p.tick()
    assert server.agent.texts == ["Second"]


def test_a_cancel_says_when_a_silent_machine_can_be_given_up(server, laptop, monkeypatch):
    monkeypatch.setattr("pactive_core.runtime.machines._STOP_SECONDS", 0)
    laptop.agent.custody, laptop.agent.reply = "deadline", lambda handover: [Arrived()]
    laptop.bind()
    server.p.tasks.schedule("Work", "now")
    laptop.p.tick()
    for _ in range(2):
        assert f"{laptop.id}, which counts as away in " in server.p.runs.cancel("last").detail


def test_a_machine_that_comes_back_stops_the_turn_that_was_given_up(server, laptop):
    bind_shell(laptop.p, laptop.home, HANGS)
    server.p.tasks.schedule("Work", "now")
    try:
        with meanwhile(laptop.p.tick):
            processes = started(laptop.home)
            with laptop.line.down():
                laptop.go_away()
                server.p.runs.cancel("last")
                assert server.p.runs.cancel("last").status == "unknown"
                assert alive(processes) == processes
            wait_for(lambda: not alive(processes))
    finally:
        end_agents(laptop.home)
    assert types_of(server.p, "last").count("outcome") == 1


def test_resume_frees_work_from_a_session_only_once_its_machine_is_away(server, laptop):
    with laptop.p.sessions.open("s-1") as session:
        session.take()
        task = server.p.tasks.schedule("Work", "now")
        [warning] = server.p.assistants.resume("default").warnings
        assert f"stays open on the machine {laptop.id}, which counts as away in " in warning
        assert server.p.outbox.take() is None
        laptop.go_away()
        why = server.p.why(task)
        assert (why.reason, why.next_action) == (
            "machine-away",
            "pactive resume --assistant default",
        )
        server.p.assistants.resume("default")
        assert server.p.outbox.take().text == "Work"
        session.take()  # It was alive after all.
        assert [each.id for each in server.p.sessions.list()] == ["s-1"]


def test_a_conversation_stays_on_its_machine(server, laptop):
    for machine in (server, laptop):
        machine.agent.resumes = True
    server.agent.reply = lambda handover: [Arrived(conversation="c-1"), Answer("done")]
    server.bind()
    run = server.p.tasks.run(server.p.tasks.schedule("Work", "manual"))
    with pytest.raises(WrongState, match=server.id):
        laptop.p.runs.open(run)
    laptop.p.runs.reply(run, "More", wait=False)
    server.p.tick()
    assert server.agent.received[-1].conversation == "c-1"
    laptop.bind()
    with pytest.raises(WrongState, match="has moved"):
        laptop.p.runs.reply(run, "More")


def test_status_without_the_database_is_a_finding(laptop, cli):
    with laptop.line.down():
        printed = cli("status", env={"PACTIVE_STATE_DIR": laptop.p.state_dir}, code=1).stdout
    assert "FAIL  ledger-unreachable" in printed


def test_status_fails_while_this_machines_daemon_is_cut_off(server, database, start_daemon):
    server.bind()
    server.p.tasks.schedule("Later", "1h")
    start_daemon(server.p)
    with Pactive(server.p.state_dir, database=database) as direct:
        wait_for(lambda: direct.status().user_ready)
        with server.line.down():
            wait_for(lambda: "ledger-unreachable" in direct.status().reasons)
            assert direct.status().daemon_running
        wait_for(lambda: direct.status().user_ready)


def test_status_prints_the_machines(server, laptop, cli):
    server.bind()
    server.p.tick()
    server.go_away()
    printed = cli("status", env={"PACTIVE_STATE_DIR": laptop.p.state_dir}).stdout
    assert f"{laptop.id}: this one, no round yet" in printed
    assert f"{server.id}: away, last round" in printed
