"""What the notify command is told, and when."""

from datetime import timedelta

import pytest

from pactive_core import Answer, ConfirmationRequired, Ended, NotifyError, NotSent, PersonRequired
from support.daemons import falls_asleep
from support.jobs import Result
from support.ledger import events, wait_for
from support.notices import QUIET, kinds, reply, tick_after
from support.sessions import carry

FAILS = [Ended("failed", "exit-1", "it broke")]


def test_an_answer_that_no_one_saw_is_sent_whole_and_once(p, agent, clock, told):
    reply(agent, [Answer("é" * 70_000)])
    task = p.tasks.schedule("Report", "now", name="job")

    tick_after(p, clock, "1m", "1h")

    assert told == [f'[pactive] default, task "job" ({task.id}):\n\n{"é" * 70_000}\n']


def test_what_a_person_saw_or_says_nothing_is_not_sent(p, agent, root, told, open_session):
    p.tasks.schedule("Report", "1h", name="job")
    assert p.tasks.run("job").status == "ok"
    reply(agent, QUIET)
    p.tasks.schedule("Report", "now")
    p.tick()
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now")
    assert carry(open_session()) == "Report"

    assert events(root, "noticed") == []


@pytest.mark.parametrize("ending", [Ended("failed", "exit-1"), Ended("unknown", "lost")], ids=repr)
def test_a_failing_task_gives_one_alert_and_one_all_clear(p, agent, clock, told, ending):
    p.tasks.schedule("Report", "every 1h", name="job")
    for receipts in [ending], QUIET, [ending]:
        reply(agent, receipts)
        tick_after(p, clock, "1h", "1h")

    assert kinds(told) == ["alert", "all-clear", "alert"]
    assert all('"job"' in text for text in told)
    assert f"{ending.status} ({ending.reason})" in told[0]


def test_a_stale_run_gives_an_alert(p, agent, clock, told):
    reply(agent, QUIET)
    p.tasks.schedule("Report", "every 1h", name="job", grace="5m")

    tick_after(p, clock, "90m", "1h", "30m")

    assert kinds(told) == ["alert", "all-clear"]
    assert "stale (grace)" in told[0]


def test_a_quiet_check_clears_a_broken_check_but_not_a_broken_agent(
    p, agent, clock, commands, told
):
    reply(agent, FAILS)
    commands.give("check", 2, 1, 0, 1)
    p.tasks.schedule("Mend", "every 1h", check="true check", confirm=True)

    tick_after(p, clock, *["1h"] * 4)

    assert kinds(told) == ["alert", "all-clear", "alert"]


@pytest.mark.parametrize(("key", "reason"), [("Token", "token-limit"), ("Cost", "cost-limit")])
def test_a_spent_budget_gives_one_alert_and_one_all_clear(p, agent, clock, told, key, reason):
    reply(agent, [Answer("NO_REPLY", {"totalTokens": 5, "cost": 5})])
    p.config.set(f"policy.daily{key}Limit", 5, confirm=True)
    p.tasks.schedule("Report", "now")
    p.tasks.schedule("Report", "every 7d", name="weekly")

    tick_after(p, clock, "1s", "23h")
    assert kinds(told) == ["alert"]
    tick_after(p, clock, "1h")

    assert kinds(told) == ["alert", "all-clear"]
    assert f"weekly ({reason})" in told[0]


def test_a_run_with_nowhere_to_go_gives_an_alert_after_an_hour(p, agent, clock, told):
    reply(agent, QUIET)
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now", name="job")

    tick_after(p, clock, "1s", "59m")
    assert told == []
    tick_after(p, clock, "1m", "5h")
    clock.now -= timedelta(days=2)
    tick_after(p, clock, "1s")
    assert kinds(told) == ["alert"]
    p.assistants.bind("default", adapter="recorder", confirm=True)
    p.tick()

    assert kinds(told) == ["alert", "all-clear"]
    assert '"job"' in told[0]
    assert "(no-target)" in told[0]


def test_trying_an_unreachable_target_again_is_no_all_clear(p, agent, clock, told):
    def refuse_as_another_tick_runs(handover):
        p.tick()
        return [NotSent("the door is shut")]

    agent.reply = refuse_as_another_tick_runs
    p.tasks.schedule("Report", "now")

    tick_after(p, clock, "1s", "1h", "1h", "1h")
    assert kinds(told) == ["alert"]
    reply(agent, QUIET)
    tick_after(p, clock, "1h")

    assert kinds(told) == ["alert", "all-clear"]


@pytest.mark.parametrize("when", ["every 3h", "3h"])
def test_a_task_with_no_success_in_the_time_expected_gives_an_alert(p, agent, clock, told, when):
    reply(agent, QUIET)
    p.tasks.schedule("Report", when, name="job", expect="2h")

    tick_after(p, clock, "119m")
    assert told == []
    tick_after(p, clock, "1m", "1m")
    assert "no-success" in p.status().reasons
    tick_after(p, clock, "1h")

    assert kinds(told) == ["alert", "all-clear"]
    assert "no success for 2" in told[0]
    assert "has had a success" in told[1]


def test_lifting_an_expectation_claims_no_success(p, clock, told):
    p.tasks.schedule("Report", "3h", name="job", expect="1h")
    tick_after(p, clock, "1h")

    p.tasks.edit("job", expect=None)
    p.tick()

    assert kinds(told) == ["alert", "all-clear"]
    assert "success" not in told[1]


def test_a_failed_notice_is_recorded_and_tried_again(p, root, clock, commands, told):
    commands.give("phone", Result(3, "", "no line"), 3, 0)
    p.tasks.schedule("Report", "now")

    tick_after(p, clock, "1s", "29s")
    [run] = p.runs.list()
    assert [event["detail"] for event in events(root, "notifyFailed")] == ["it exits 3: no line"]
    assert (run.status, "notify-failing" in p.status().reasons) == ("ok", True)
    tick_after(p, clock, "1s", "59s")
    assert (len(commands.ran), told) == (2, [])
    tick_after(p, clock, "1s", "1d")

    assert (kinds(told), p.runs.list()) == (["answer"], [run])
    assert "notify-failing" not in p.status().reasons


def test_a_notice_is_given_up_after_twenty_tries(p, root, clock, commands, told):
    commands.give("phone", 1)
    p.tasks.schedule("Report", "now")

    tick_after(p, clock, *["6h"] * 22)

    given_up = [event.get("givenUp") for event in events(root, "notifyFailed")]
    assert (given_up, p.next_wake()) == ([None] * 19 + [True], None)


def test_an_all_clear_never_overtakes_its_alert(p, agent, clock, commands, told):
    commands.give("phone", 1, 0)
    p.tasks.schedule("Report", "every 10s")
    reply(agent, FAILS)
    tick_after(p, clock, "10s")
    reply(agent, QUIET)

    tick_after(p, clock, "10s")
    assert p.next_wake() > clock.now
    tick_after(p, clock, "20s")

    assert kinds(told) == ["alert", "all-clear"]


def test_the_daemon_sleeps_while_a_notice_and_an_alert_wait(
    p, agent, root, commands, told, start_daemon, rounds
):
    commands.give("phone", 1)
    reply(agent, FAILS)
    p.tasks.schedule("Report", "now")
    p.tasks.schedule("Report", "3h", expect="1h")
    start_daemon(p)

    wait_for(lambda: events(root, "notifyFailed"))
    falls_asleep(rounds)

    assert commands.ran == ["phone"]


def test_an_assistants_own_command_takes_the_place_of_the_roots(p, commands, told):
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="recorder", confirm=True)
    p.notify.set("true pager", assistant="ops", confirm=True)
    for name in "default", "ops":
        p.tasks.schedule("Report", "now", assistant=name)

    p.tick()

    assert [text.split()[1] for text in told] == ["default,"]
    assert [text.split()[1] for text in commands.taken["pager"]] == ["ops,"]


def test_a_removed_assistants_notices_do_not_stay_stuck(p, commands):
    commands.give("pager", 1)
    p.notify.set("true pager", assistant="default", confirm=True)
    p.tasks.schedule("Report", "now")
    p.tick()

    p.assistants.remove("default", confirm=True)

    assert "notify-failing" not in p.status().reasons


def test_an_alert_from_before_notify_was_unset_hides_no_new_failure(p, agent, clock, told):
    p.tasks.schedule("Report", "every 1h")
    reply(agent, FAILS)
    tick_after(p, clock, "1h")
    p.notify.unset(confirm=True)
    reply(agent, QUIET)
    tick_after(p, clock, "1h")

    p.notify.set("true phone", confirm=True)
    reply(agent, FAILS)
    tick_after(p, clock, "1h")

    assert kinds(told) == ["alert", "alert"]


def test_unset_says_how_many_unsent_notices_go_with_it(p, agent, clock):
    p.notify.set("false", confirm=True)
    p.tasks.schedule("Report", "now")
    tick_after(p, clock, "1m")

    assert p.notify.unset(confirm=True).warnings == ("this drops 1 unsent notice",)


def test_only_a_person_who_confirms_sets_the_command(p):
    with pytest.raises(ConfirmationRequired):
        p.notify.set("true")
    with pytest.raises(PersonRequired):
        p.as_agent().notify.set("true", confirm=True)

    assert p.notify.list() == []


def test_a_test_notice_tells_how_the_command_went_and_records_nothing(p, root, commands, told):
    commands.give("phone", 0, Result(1, "", "no line"))
    before = events(root)

    p.notify.test()
    with pytest.raises(NotifyError, match="no line"):
        p.notify.test()

    assert (told, events(root)) == (["[pactive] This is a test.\n"], before)
