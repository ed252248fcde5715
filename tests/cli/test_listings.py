"""A listing says that a task is paused, or waits and for what, and promises no time then."""

import pytest


@pytest.mark.parametrize("what", [["--all"], ["--assistant", "ops"]])
def test_every_listing_shows_a_wider_pause(cli, ops, what):
    ops.tasks.schedule("Report", "every 1d", assistant="ops")
    cli("pause", *what)

    for command in ["tasks"], ["assistant", "ls"], ["assistant", "show", "ops"]:
        assert "paused" in cli(*command).stdout
    assert [task["state"] for task in cli.json("tasks")] == ["paused"]
    assert "every 1d, paused" in ops.as_agent(assistant="ops").tools.call("pactive_list").text


@pytest.mark.parametrize("when", ["now", "every 1h"])
def test_a_run_that_is_held_is_listed_with_its_reason(cli, ops, when):
    ops.config.set("policy.hourlyLimit", 0, confirm=True)
    ops.tasks.run(ops.tasks.schedule("Report", when, assistant="ops").id)

    for command in ["tasks"], ["assistant", "ls"]:
        assert "waiting (hourly-limit)" in cli(*command).stdout
    [task] = cli.json("tasks")
    assert (task["state"], task["reason"]) == ("waiting", "hourly-limit")


def test_in_a_session_a_reminder_waits_until_it_is_in_flight(p, clock):
    with p.sessions.open() as session:
        session.prompted()
        session.tools.call("pactive_schedule", {"prompt": "Tea", "when": "1m"})
        clock.advance("2m")
        assert session.take() is None
        assert "waiting (busy)" in session.tools.call("pactive_list").text

        session.settled()
        session.show(input_pending=True)
        assert "waiting (input-pending)" in session.tools.call("pactive_list").text

        session.show()
        assert session.take()
        assert "in flight" in session.tools.call("pactive_list").text


def test_a_task_is_named_wherever_it_appears_also_after_it_has_ended(cli, ops):
    ops.tasks.schedule("Report", "now", assistant="ops", name="早报")
    assert "ops/早报 r-" in cli("tick").stderr
    for command in "runs", "runs show last", "why last", "usage", "board", "tasks show last":
        assert "早报" in cli(*command.split()).stdout
    assert all("早报" in line for line in cli("log").stdout.splitlines() if " t-" in line)


def test_tasks_has_the_last_result_and_show_has_all_of_one(cli, ops):
    task = ops.tasks.schedule("One\nTwo", "every 1h", assistant="ops", name="n", grace="90m")
    run = ops.tasks.run(task)
    assert "  ok  " in cli("tasks").stdout
    assert cli.json("tasks")[0]["lastStatus"] == "ok"
    shown = " ".join(cli("tasks", "show", "ops/n").stdout.split())
    assert all(part in shown for part in ("--grace", run.id, "One Two"))


def test_runs_says_when_there_are_more(cli, ops):
    task = ops.tasks.schedule("Report", "every 1h", assistant="ops")
    for _ in range(2):
        ops.tasks.run(task)
    some = cli("runs", "--limit", "1", "--status", "failed", "--status", "ok,noop")
    assert (len(some.stdout.splitlines()), "more" in some.stderr) == (1, True)
    assert cli("runs", "--limit", "2").stderr == ""


def test_a_run_shows_its_answer_once_and_its_cost_in_dollars(cli, live):
    live.tasks.schedule("Report", "now")
    live.outbox.answer(live.outbox.take(), "ALL WELL", usage={"cost": 9e-05})
    shown = cli("runs", "show", "last").stdout
    assert (shown.count("ALL WELL"), "$0.0001" in shown, "=" in shown) == (1, True, False)


def test_cancel_takes_the_start_of_a_runs_id(cli, live):
    run = live.tasks.run(live.tasks.schedule("Report", "every 1h"))
    assert cli.json("cancel", run.id[:6])["status"] == "cancelled"
    assert len(live.tasks.list()) == 1


def test_an_assistant_that_runs_its_tasks_is_not_listed_as_disabled(cli, ops):
    assert "tasks only" in cli("assistant", "ls").stdout


def test_tasks_without_a_time_or_a_prompt_say_what_they_wait_for(cli, ops):
    ops.tasks.schedule(when="manual", name="first", script="echo 1", confirm=True)
    ops.tasks.schedule("Go", "after first", assistant="ops", on_change="echo 1", confirm=True)
    ops.tasks.pause(ops.tasks.schedule("Go", "every 1h"), until="2d")
    for command in "tasks", "board":
        shown = cli(command).stdout
        assert all(words in shown for words in ("by hand", "after first", "paused until"))
        assert "ended" not in shown
    run = ops.tasks.run("first")
    ops.tick()
    assert "The script finished" in cli("runs", "show", "first").stdout
    shown = cli("runs", "show", "last").stdout
    assert f"Started after {run.id}" in shown
    assert "The watched output had changed" in shown


def test_the_list_of_assistants_shows_their_ids(cli):
    added = cli.json("assistant", "add", "ops", "--confirm")
    assert cli("assistant", "ls").stdout.split()[:2] == ["ops", added["id"]]
