"""An owner's commands, which need no model turn."""

import shutil
import subprocess
import sys

import pytest

from pactive_core import Answer, Pactive
from support.jobs import Commands
from support.ledger import events, wait_for


@pytest.fixture
def command(p, service):
    def send(text, **where):
        room = where.get("room", "owner")
        before = len(service.texts(room))
        service.say(text, **where)
        return wait_for(lambda: service.texts(room)[before:])[0].removeprefix("[pactive] ")

    return send


def test_tasks_are_listed_paused_resumed_and_cancelled(p, command, agent):
    task = p.tasks.schedule("Water the plants", "daily at 09:00", name="plants", assistant="ops")
    p.tasks.schedule("Not this assistant's", "in 1h")
    assert command("/tasks").startswith(f'ops has 1 task.\n- "plants" ({task.id}): ')
    assert command("/Pause plants") == 'Paused "plants".'
    assert p.tasks.get(task).paused
    assert command("／resume water").startswith('Resumed "plants"')
    assert 'Next: "plants"' in command("/status")
    assert command("/cancel plants").startswith('Cancelled "plants".')
    assert "/pactive" not in command("/cancel 12")
    assert (p.tasks.list("ops"), agent.received) == ([], [])


@pytest.mark.parametrize("what", ["", " all"])
def test_a_pause_holds_messages_and_not_commands(p, service, command, agent, what):
    assert command(f"/pause{what}").startswith("Paused")
    assert command("hello").endswith(f"is paused. Next: `/resume{what}`")
    assert f"{'everything' if what else 'ops'} is paused" in command("/status")
    assert agent.received == []
    command(f"/resume{what}")
    service.heard("re: hello")


def test_cancel_drops_this_rooms_waiting_messages_and_no_others(p, service, command, agent):
    p.assistants.pause("ops")
    command("here")
    command("there", room="group")
    assert command("/cancel") == "Cancelled 1 turn of this room."
    assert command("/cancel").startswith("This room has no turn")
    p.assistants.resume("ops")
    service.heard("re: there", "group")
    assert agent.texts == ["there"]


def test_a_proposed_task_is_approved_or_denied_by_name(p, service, command, agent):
    def propose(handover):
        for name in "hourly", "daily":
            as_agent = p.as_agent(run_id=handover.id)
            as_agent.tasks.schedule("Look", "every 2h", name=name)
        return [Answer("proposed")]

    agent.reply = propose
    command("keep watch")
    assert command("/approve").startswith("Name the one that you mean:")
    assert command("/approve hourly").startswith("Approved")
    assert command("/deny daily").startswith("Cancelled")
    assert command("/deny hourly") == "Nothing waits for your approval."
    assert [(each.name, each.proposed) for each in p.tasks.list("ops")] == [("hourly", False)]


def test_no_stranger_bot_or_model_gives_a_command(p, service, agent, root):
    p.sources.edit("phone", owner_rooms=["group"], confirm=True)
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    p.config.set("globalGuard.hourlyLimit", None, confirm=True)
    p.config.set("policy.hourlyLimit", None, confirm=True)
    agent.reply = lambda handover: [Answer("/pause all")]
    service.say("/pause all", "visitor", "group")
    service.heard("/pause all", "group")
    service.say("/pause all", is_from_person=False)
    service.heard("/pause all")
    assert service.say("/pause all", room="group", mention=False) == "skipped"
    assert (events(root, "commandReceived", "paused"), len(agent.received)) == ([], 2)


def test_a_path_is_no_command(command):
    assert command("/var is full") == "re: /var is full"


def test_a_command_that_its_process_left_open_is_not_carried_out_again(set_up, root):
    p = set_up()
    p.sources.edit("phone", owner_rooms=["me"], confirm=True)
    p.inbox.put("phone", "/pause", room="me", mention=True)
    dying = "import os, sys, threading; from pactive_core import Pactive\n"
    dying += "threading.Thread.start = lambda self: os._exit(9); Pactive(sys.argv[1]).tick()"
    assert subprocess.run([sys.executable, "-c", dying, root], check=False).returncode == 9
    p.tick()
    assert (len(events(root, "commandBegun")), events(root, "paused")) == (1, [])
    assert "stopped during `/pause`" in events(root, "replyOwed")[-1]["text"]


def test_a_command_that_waited_in_a_backup_is_not_carried_out_again(set_up, root):
    p = set_up()
    p.sources.edit("phone", owner_rooms=["me"], confirm=True)
    task = p.tasks.schedule("x", "2h", assistant="ops")
    p.inbox.put("phone", f"/cancel {task.id}", room="me", mention=True)
    restored = Pactive(copy := shutil.copytree(root, root.with_name("copy")))
    p.tick()
    restored.resume()
    restored.tick()
    assert [len(events(each, "unscheduled")) for each in (root, copy)] == [1, 0]


def test_a_source_with_a_reply_command_has_them_too(set_up, clock, monkeypatch):
    monkeypatch.setattr("pactive_core.runtime.dispatch.command_job.run_stored", run := Commands())
    p = set_up(clock)
    p.sources.add("signal", assistant="ops", owner_rooms=["me"], reply="true post", confirm=True)
    p.inbox.put("signal", "/pause all", room="me")
    p.inbox.put("signal", "/tasks", room="me")
    p.tick()
    assert [text.split()[1] for text in run.taken["post"]] == ["Paused", "ops"]


@pytest.mark.parametrize(
    ("typed", "start"), [("/status.", "All is"), ("/stauts", "Write to"), ("/stop", "This room")]
)
def test_a_command_is_known_as_a_phone_types_it(command, agent, typed, start):
    assert command(typed).startswith(start)
    assert agent.received == []


def test_a_question_about_a_command_does_not_carry_it_out(p, command):
    assert command("/pause?").startswith("Write to")
    assert command("/status?").startswith("All is")


def test_stop_ends_no_task_whatever_follows_it(p, command):
    p.tasks.schedule("Check the deploy", "every day at 8:00", assistant="ops", confirm=True)
    assert command("/stop the deploy").startswith("This room")
    assert len(p.tasks.list()) == 1


def test_another_assistants_tasks_and_runs_are_out_of_reach(p, command):
    task = p.tasks.schedule("Pay everyone", "in 1h", name="payroll")
    run = p.send("default", "A question")
    for typed in "/cancel payroll", f"/cancel {task.id}", "/pause payroll", f"/cancel {run.id}":
        assert command(typed).startswith("ops has no ")
    assert (p.tasks.get(task).state, p.runs.get(run.id).state) == ("scheduled", "waiting")


def test_status_and_resume_say_what_still_holds_a_message(p, command):
    p.config.set("policy.hourlyOwnerLimit", 1, confirm=True)
    command("one")
    assert "policy.hourlyOwnerLimit is 1" in command("two")
    assert "by owner limit" in command("/status")
    p.assistants.disable("ops", confirm=True)
    assert command("/resume").startswith("Resumed ops, but it is disabled")
