"""What a machine has set up or begun, only that machine runs, closes or stops."""

import os
from datetime import timedelta

import pytest

from pactive_core import Arrived, WrongState
from pactive_core.model.clock import follow_clock
from pactive_core.model.round import Observations, close_finished
from pactive_core.runtime.dispatch import orphans
from support.ledger import wait_for
from support.machines import meanwhile, types_of
from support.repositories import make_repository
from support.turns import HANGS, RECORDS, alive, bind_shell, end_agents, lines, started

pytestmark = pytest.mark.slow

WHERE = ["sh", "-c", 'echo "$PACTIVE_STATE_DIR" >>ran']
"""Leaves the local folder of the machine that ran it."""


def test_a_laptop_schedules_work_that_only_the_server_sends(server, laptop):
    server.bind()
    laptop.p.tasks.schedule("Work", "now")
    laptop.p.tick()
    assert (laptop.agent.texts, laptop.p.outbox.take(), laptop.p.next_wake()) == ([], None, None)
    server.p.tick()
    assert (server.agent.texts, laptop.p.runs.get("last").answer) == (["Work"], "done")


def test_binding_again_on_another_machine_moves_the_target(server, laptop):
    server.bind()
    laptop.bind()
    server.p.tasks.schedule("Work", "now")
    for machine in (server, laptop):
        machine.p.tick()
    assert (server.agent.texts, laptop.agent.texts) == ([], ["Work"])
    assert server.p.assistants.get("default").other_machine == laptop.id


def test_a_live_turn_is_no_orphan_to_another_machine(server, laptop):
    bind_shell(server.p, server.home, f"{RECORDS}; until [ -e go ]; do sleep 0.02; done")
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick):
        wait_for(lambda: lines(server.home / "received"))
        assert laptop.p.tick().events == ()
        assert laptop.p.why("last").reason == "in-flight"
        assert "carrier-died" not in laptop.p.status().reasons
        (server.home / "go").touch()
    assert laptop.p.runs.get("last").status == "ok"


def test_past_its_deadline_a_run_is_left_to_its_own_machine(server, laptop):
    server.agent.custody, server.agent.reply = "deadline", lambda handover: [Arrived()]
    server.bind()
    server.p.tasks.schedule("Work", "now", timeout="1s")
    server.p.tick()
    wait_for(lambda: laptop.p.now() > laptop.p.runs.get("last").steps[1].deadline)
    laptop.p.tick()
    assert laptop.p.runs.get("last").state == "in-flight"
    assert laptop.p.next_wake() > laptop.p.now()
    server.p.tick()
    assert laptop.p.runs.get("last").reason == "deadline"


def test_only_the_machine_that_slept_moves_its_deadline(server, laptop):
    server.agent.custody, server.agent.reply = "deadline", lambda handover: [Arrived()]
    server.bind()
    server.p.tasks.schedule("Work", "now")
    server.p.tick()

    def after_a_night(change):
        change.now += timedelta(hours=8)
        follow_clock(change)
        close_finished(change, Observations())
        return [event.type for event in change.events]

    assert laptop.p._context.store.dry_run(after_a_night) == []
    assert server.p._context.store.dry_run(after_a_night) == ["deadlineMoved"]


def test_a_session_lives_on_and_takes_work_whatever_other_machines_do(server, laptop):
    with laptop.p.sessions.open("s-1") as session:
        server.p.tasks.schedule("Work", "now")
        server.p.tick()
        assert ([each.id for each in server.p.sessions.list()], server.p.outbox.take()) == (
            ["s-1"],
            None,
        )
        delivery = session.take()
        server.p.tick()
        session.answer(delivery, "done")
    assert server.p.runs.get(delivery).status == "ok"


def test_the_same_pid_on_another_machine_is_another_host(server, laptop):
    laptop.p.sessions.open_for_process(os.getpid(), "s-1", host="claude", cwd="/")
    assert server.p.sessions.of_process(os.getpid()) is None
    server.p.sessions.open_for_process(os.getpid(), "s-2", host="claude", cwd="/")
    assert {each.id for each in server.p.sessions.list()} == {"s-1", "s-2"}


def test_a_tasks_commands_run_in_the_folder_and_with_the_variables_of_its_target(
    server, laptop, monkeypatch
):
    monkeypatch.setenv("HOME", str(server.home))
    bind_shell(server.p, server.home, RECORDS)
    monkeypatch.setenv("HOME", str(laptop.home))
    note = ["sh", "-c", 'echo "$HOME $PACTIVE_STATE_DIR" >>ran; test -e received']
    task = laptop.p.tasks.schedule("Work", "now", done=note, confirm=True)
    assert f"it runs on the machine {server.id}" in task.warnings[-1]
    laptop.p.tick()
    server.p.tick()
    assert lines(server.home / "ran") == [f"{server.home} {server.p.state_dir}"] * 2
    assert laptop.p.runs.get("last").status == "ok"


def test_paths_for_another_machine_need_not_exist_here(server, laptop, monkeypatch):
    monkeypatch.setenv("HOME", "/home/far")
    bind_shell(server.p, server.home, RECORDS)
    monkeypatch.setenv("HOME", str(laptop.home))
    task = laptop.p.tasks.schedule(None, "1h", prompt_file="~/p.md", workdir="app", confirm=True)
    assert (task.prompt_file, task.workdir) == ("/home/far/p.md", f"{server.home}/app")
    assert laptop.p.tasks.edit(task, workdir="/srv/other").workdir == "/srv/other"


@pytest.mark.parametrize("option", ["script", "check"])
def test_a_command_follows_its_target_and_leaves_its_variables_behind(
    server, laptop, tmp_path, monkeypatch, option
):
    monkeypatch.setenv("HOME", str(laptop.home))
    command = {option: ["sh", "-c", 'echo "$HOME" >>ran'], "cwd": tmp_path}
    laptop.p.tasks.schedule(None if option == "script" else "Work", "now", confirm=True, **command)
    monkeypatch.setenv("HOME", str(server.home))
    bind_shell(server.p, server.home, RECORDS)
    monkeypatch.setenv("HOME", "/")
    laptop.p.tick()
    assert lines(tmp_path / "ran") == []
    server.p.tick()
    assert lines(tmp_path / "ran") == [str(server.home)]


def test_with_no_target_a_script_runs_where_it_was_scheduled(server, laptop, tmp_path):
    task = laptop.p.tasks.schedule(None, "now", script=WHERE, cwd=tmp_path, confirm=True)
    server.p.tasks.edit(task, name="renamed")
    for machine in (server, laptop):
        machine.p.tick()
    assert lines(tmp_path / "ran") == [laptop.p.state_dir]


def test_a_check_for_the_outbox_runs_again_once_its_machine_has_let_it_time_out(
    server, laptop, tmp_path, monkeypatch
):
    waits = ["sh", "-c", "[ -e first ] || { touch first; until [ -e go ]; do sleep 0.02; done; }"]
    server.p.tasks.schedule("Work", "now", check=waits, cwd=tmp_path, confirm=True)
    with meanwhile(laptop.p.outbox.take):
        wait_for((tmp_path / "first").exists)
        assert server.p.outbox.take() is None
        with monkeypatch.context() as later:
            later.setattr(orphans, "_TIMEOUT_GRACE", timedelta(days=-1))
            assert server.p.outbox.take().text == "Work"
        (tmp_path / "go").touch()
    assert types_of(server.p, "last").count("claimed") == 1


def test_a_notify_command_runs_only_on_its_machine(server, laptop, tmp_path):
    server.bind()
    warnings = laptop.p.notify.set(WHERE, cwd=tmp_path, confirm=True).warnings
    assert "only this machine runs the command" in warnings[-1]
    server.p.tasks.schedule("Work", "now")
    server.p.tick()
    assert (lines(tmp_path / "ran"), server.p.next_wake()) == ([], None)
    with pytest.raises(WrongState, match=laptop.id):
        server.p.notify.test()
    laptop.p.tick()
    assert lines(tmp_path / "ran") == [laptop.p.state_dir]


def test_a_sources_commands_run_only_on_their_machine(server, laptop, tmp_path, start_daemon):
    laptop.bind()
    laptop.p.assistants.enable("default", confirm=True)
    commands = {
        "listen": ["sh", "-c", f"""{WHERE[-1]}; echo '{{"id":"1","text":"Hi"}}'; sleep 600"""],
        "decider": ["sh", "-c", f"{WHERE[-1]}; echo wake 1"],
        "reply": WHERE,
    }
    options = {"route": "decision", "allow": ["tools"], "cwd": tmp_path, "confirm": True}
    server.p.sources.add("feed", assistant="default", **commands, **options)
    laptop.p.sources.pause("feed", confirm=True)
    laptop.p.sources.resume("feed", confirm=True)
    start_daemon(laptop.p)
    assert laptop.p.sources.get("feed").listener.state == "no-daemon"
    start_daemon(server.p)
    wait_for(lambda: laptop.p.sources.get("feed").counts.get("reply-sent"))
    assert lines(tmp_path / "ran") == [server.p.state_dir] * 3
    listener = laptop.p.sources.get("feed").listener
    assert (listener.state, listener.other_machine) == ("elsewhere", server.id)
    assert len(laptop.agent.received) == 1


def test_a_worktree_is_made_and_closed_on_the_targets_machine(server, laptop):
    repository = make_repository(server.home / "app")
    bind_shell(server.p, repository, "echo new >file; echo done", worktree=True)
    laptop.p.tasks.schedule("Work", "now")

    def look_from_the_laptop(event):
        if event.type == "outcome":  # Its worktree is still to be closed.
            seen.extend(laptop.p.tick().events)

    seen, server.p._context.store._listener = [], look_from_the_laptop
    server.p.tick()
    assert (seen, laptop.p.runs.get("last").workspace.commits) == ([], 1)


def test_cancel_has_the_runs_own_machine_stop_it_though_that_has_no_daemon(server, laptop):
    bind_shell(server.p, server.home, HANGS)
    server.p.tasks.schedule("Work", "now")
    try:
        with meanwhile(server.p.tick):
            processes = started(server.home)
            assert laptop.p.runs.cancel("last").status == "cancelled"
        assert alive(processes) == []
    finally:
        end_agents(server.home)


def test_a_run_by_hand_waits_for_the_daemon_of_the_targets_machine(
    server, laptop, start_daemon, monkeypatch
):
    monkeypatch.setattr("pactive_core.runtime.api.runs.BY_HAND_TIMEOUT", timedelta(minutes=2))
    bind_shell(server.p, server.home, "sleep 0.3; echo done")
    start_daemon(server.p)
    wait_for(lambda: any(each.last_round_at for each in laptop.p.status().machines))
    assert laptop.p.tasks.run(laptop.p.tasks.schedule("Work", "manual")).answer == "done"


def test_apply_on_another_machine_says_what_it_moves(server, laptop, tmp_path):
    file = tmp_path / "pactive.toml"
    file.write_text('[notify]\ncommand = "cat"\n[assistants.ops.target]\ncommand = "cat"\n')
    server.p.apply(file, confirm=True)
    assert not any("moves" in each for each in server.p.plan(file).warnings)
    moves = {each for each in laptop.p.apply(file, confirm=True).warnings if "moves" in each}
    whose = f"moves from the machine {server.id} to this one"
    assert moves == {f"the target of ops {whose}", f"the notify command {whose}"}
    assert server.p.assistants.get("ops").other_machine == laptop.id


def test_a_forecast_counts_the_work_of_every_machine(server, laptop):
    server.bind()
    server.p.tasks.schedule("Work", "every 6h")
    here, there = (each.p.forecast(for_="2d").runs for each in (server, laptop))
    assert here == there > 0
