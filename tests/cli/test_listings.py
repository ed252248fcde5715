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
