"""Alerts come when a person has something to learn from them, and not otherwise."""

from itertools import count, cycle

import pytest

from pactive_core import Answer, Ended, NotReady, NotSent
from support.jobs import TIMES_OUT
from support.notices import QUIET, kinds, reply, tick_after

BROKE = [Ended("failed", "exit-1", "it broke")]


def failing_with(agent, details):
    details = iter(details)
    agent.reply = lambda handover: [Ended("failed", "exit-1", next(details))]


def is_overdue(p):
    return "no-success" in p.status().reasons


@pytest.fixture
def daily(p, agent, clock, told):
    """A task with `--expect 26h`, an hour after its success at 9:00."""
    reply(agent, QUIET)
    p.tasks.schedule("Report", "every day at 9:00", name="job", expect="26h")
    tick_after(p, clock, "9h", "1h")


@pytest.mark.parametrize(
    "switch",
    [
        lambda p, verb: getattr(p, verb)(),
        lambda p, verb: getattr(p.assistants, verb)("default"),
        lambda p, verb: getattr(p.tasks, verb)("job"),
    ],
    ids=["all", "assistant", "task"],
)
def test_a_task_that_was_paused_for_a_week_gets_its_chance(p, clock, told, daily, switch):
    switch(p, "pause")
    tick_after(p, clock, "7d")
    switch(p, "resume")

    for _ in range(30):
        assert not is_overdue(p)
        tick_after(p, clock, "1h")

    assert (told, len(p.runs.list())) == ([], 2)


def test_a_resumed_task_that_cannot_run_gives_an_alert(p, clock, told, daily):
    p.pause()
    tick_after(p, clock, "7d")
    p.assistants.unbind("default", confirm=True)
    p.resume()

    tick_after(p, clock, "23h")
    assert (told, is_overdue(p)) == ([], False)
    tick_after(p, clock, "1h")

    assert is_overdue(p)
    assert sum("no success" in text for text in told) == 1


def test_a_resume_gives_no_all_clear_to_a_task_that_was_overdue_before(p, clock, told):
    p.tasks.schedule("Report", "every 7d", expect="1h")
    tick_after(p, clock, "1h")
    p.pause()
    tick_after(p, clock, "1h")
    p.resume()
    tick_after(p, clock, "1m")

    assert (kinds(told), is_overdue(p)) == (["alert"], True)


def test_resuming_what_was_not_paused_puts_off_no_alert(p, clock, told):
    p.tasks.schedule("Report", "every 7d", expect="1h")
    clock.advance("59m")
    p.resume()
    tick_after(p, clock, "1m")

    assert kinds(told) == ["alert"]


@pytest.mark.parametrize("notifies", [True, False])
def test_tasks_that_slept_past_their_time_each_get_their_chance(p, agent, clock, told, notifies):
    if not notifies:
        p.notify.unset(confirm=True)
    reply(agent, QUIET)
    p.config.set("policy.minIntervalSeconds", 60, confirm=True)
    for _ in range(3):
        p.tasks.schedule("Report", "every 1h", expect="2h")
    clock.advance("10h")

    for _ in range(3):
        assert not is_overdue(p)
        tick_after(p, clock, "1m")

    assert (told, [run.status for run in p.runs.list()]) == ([], ["noop"] * 3)


def test_a_run_that_waited_through_a_sleep_gets_its_chance(p, agent, clock, told):
    reply(agent, QUIET)
    p.config.set("policy.minIntervalSeconds", 60, confirm=True)
    for _ in range(3):
        p.tasks.schedule("Report", "every 1h", expect="2h")

    tick_after(p, clock, "1h", "10h", "1m", "1m")

    assert told == []


def test_a_task_that_fails_its_chance_is_overdue_at_once(p, agent, clock, told, daily):
    reply(agent, BROKE)

    tick_after(p, clock, "30h")

    assert is_overdue(p)
    assert ["no success" in text for text in told] == [False, True]


@pytest.mark.parametrize("how", ["passed by", "unreachable", "no budget"])
def test_a_task_that_cannot_run_after_a_sleep_is_overdue_within_an_hour(
    p, agent, clock, told, daily, how
):
    p.assistants.add("other", confirm=True)
    reply(agent, [NotSent("the door is shut")])
    if how == "no budget":
        p.config.set("policy.hourlyLimit", 0, confirm=True)

    for wait in "30h", "1h":
        clock.advance(wait)
        p.tick("other" if how == "passed by" else None)

    assert is_overdue(p)
    assert sum("no success" in text for text in told) == 1


@pytest.mark.parametrize(
    "options", [{"grace": "10m"}, {"expect": "2h"}, {"grace": "10m", "expect": "2h"}], ids=str
)
@pytest.mark.parametrize("step", ["30m", "4h"])
@pytest.mark.slow
def test_quiet_hours_give_no_alert(p, agent, clock, told, options, step):
    reply(agent, QUIET)
    clock.advance("30m")
    p.config.set("policy.quietHours", "22:00-08:00", confirm=True)
    p.tasks.schedule("Report", "30 * * * *", **options)

    tick_after(p, clock, *[step] * 60)

    assert told == []
    assert "noop" in [run.status for run in p.runs.list(limit=None)]


def test_a_run_that_goes_stale_after_quiet_hours_gives_an_alert(p, clock, told):
    p.assistants.unbind("default", confirm=True)
    p.config.set("policy.quietHours", "22:00-08:00", confirm=True)
    p.tasks.schedule("Report", "every day at 7:50", grace="30m")

    tick_after(p, clock, "470m", "20m", "20m")

    assert kinds(told) == ["alert"]


def test_a_task_that_quiet_hours_always_skip_is_overdue_in_the_end(p, clock, told):
    p.config.set("policy.quietHours", "22:00-08:00", confirm=True)
    p.tasks.schedule("Report", "every day at 3:00", grace="10m", expect="26h")

    tick_after(p, clock, *["2h"] * 30)

    assert (kinds(told), is_overdue(p)) == (["alert"], True)


@pytest.mark.parametrize("ticks_meanwhile", [True, False])
def test_a_run_that_waits_through_a_pause_gives_no_alert(p, clock, told, ticks_meanwhile):
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now", grace="3h")
    p.tick()
    p.pause()

    if ticks_meanwhile:
        tick_after(p, clock, "2h")
    clock.advance("4h")
    p.resume()
    p.tick()

    assert (told, p.runs.list()[0].status) == ([], "stale")


@pytest.mark.parametrize("successes_between", [1, 3, 14])
@pytest.mark.slow
def test_a_flapping_task_gives_four_notices_of_which_the_last_is_its_recovery(
    p, agent, clock, told, successes_between
):
    endings = cycle([BROKE, *[QUIET] * successes_between])
    agent.reply = lambda handover: next(endings)
    p.tasks.schedule("Report", "every 5m")

    tick_after(p, clock, *["5m"] * 72)
    assert kinds(told) == ["alert", "all-clear", "alert"]
    assert "comes and goes" in told[2]
    reply(agent, QUIET)
    tick_after(p, clock, *["5m"] * 37)

    assert kinds(told) == ["alert", "all-clear"] * 2


def test_a_delayed_all_clear_comes_on_time_with_no_further_run(p, agent, clock, told):
    p.tasks.schedule("Report", "every 7d", name="job")
    for ending in BROKE, QUIET, BROKE, QUIET:
        reply(agent, ending)
        p.tasks.run("job")

    tick_after(p, clock, "59m")
    assert len(told) == 3
    tick_after(p, clock, "1m")

    assert kinds(told) == ["alert", "all-clear"] * 2


def test_failures_that_are_days_apart_each_get_their_all_clear_at_once(p, agent, clock, told):
    p.tasks.schedule("Report", "every 1d")
    for ending in BROKE, QUIET, BROKE, QUIET:
        reply(agent, ending)
        tick_after(p, clock, "1d")

    assert kinds(told) == ["alert", "all-clear"] * 2


def test_a_budget_that_frees_and_is_spent_again_and_again_does_not_flap(p, agent, clock, told):
    reply(agent, [Answer("NO_REPLY", {"totalTokens": 1})])
    p.config.set("policy.dailyTokenLimit", 12, confirm=True)
    p.tasks.schedule("Report", "every 30m")

    tick_after(p, clock, *["30m"] * 62)

    assert kinds(told) == ["alert", "all-clear", "alert"]


def test_a_new_cause_is_told_once(p, agent, clock, told):
    failing_with(agent, ["overloaded", *["login expired", "login expired", "overloaded"] * 10])
    p.tasks.schedule("Report", "every 1d")

    tick_after(p, clock, *["1d"] * 30)
    reply(agent, QUIET)
    tick_after(p, clock, "1d")

    assert kinds(told) == ["alert", "alert", "all-clear"]
    assert "login expired" in told[1]


@pytest.mark.parametrize(
    ("first", "second", "alerts"),
    [
        ("529 overloaded (req_011CTa8x)", "503 overloaded (req_zzKpQwEr)", 1),
        ("lost 3fa85f64-5717-4562-b3fc-2c963f66afa6", "lost abcdefab-cafe-face-beef-fadedd0", 1),
        ("r-0123456789 has 1 failed test", "r-abcdefghjk has 12 failed tests", 1),
        ("Mon Jan 4 09:00:01: resets at 9am", "Tue Feb 2 21:10:44: resets at 11:30 PM", 1),
        ("try again in 40 seconds", "try again in 1 hour 2 minutes", 1),
        ("cannot read /tmp/tmp.XkQzrT", "cannot read /tmp/tmp.pLmnoW", 1),
        ('{"type":"overloaded_error"}', '{"type":"authentication_error"}', 2),
        ("cannot read /etc/hosts", "cannot read /etc/passwd", 2),
        ("curl: (22) returned error: 503", "curl: (22) returned error: 401", 2),
        ("HTTP/1.1 401", "HTTP/1.1 429", 2),
        ("API Error: 503", "API Error: 529", 1),
        ("401 tests failed", "402 tests failed", 1),
        ("错误529服务过载", "错误401登录已过期", 2),
    ],
)
def test_a_cause_is_not_new_for_its_ids_numbers_or_times(
    p, agent, clock, told, first, second, alerts
):
    failing_with(agent, [first, second])
    p.tasks.schedule("Report", "every 1h")

    tick_after(p, clock, "1h", "1h")

    assert kinds(told) == ["alert"] * alerts


def test_failures_that_never_read_alike_are_told_once_a_day_after_three(p, agent, clock, told):
    failing_with(agent, ("z" * length for length in count(1)))
    p.tasks.schedule("Report", "every 1h")

    tick_after(p, clock, *["1h"] * 26)
    assert len(told) == 3
    tick_after(p, clock, "1h")

    assert len(told) == 4


def test_another_exit_code_is_a_new_cause(p, agent, clock, told):
    p.tasks.schedule("Report", "every 1h")
    for reason in "exit-1", "exit-127", "exit-127":
        reply(agent, [Ended("failed", reason)])
        tick_after(p, clock, "1h")

    assert kinds(told) == ["alert"] * 2


@pytest.mark.parametrize("then", ["quiet hours", "pause"])
def test_a_stale_run_whose_grace_only_ended_on_purpose_gives_an_alert(p, clock, told, then):
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    p.tasks.schedule("Report", "every day at 18:00", grace="6h")
    tick_after(p, clock, "18h", "4h")
    if then == "pause":
        p.pause()
    else:
        p.config.set("policy.quietHours", "22:00-07:00", confirm=True)

    tick_after(p, clock, "3h")

    assert kinds(told) == ["alert"]
    assert "stale" in told[0]


def test_quiet_hours_and_then_a_pause_cover_a_grace_together(p, clock, told):
    p.config.set("policy.quietHours", "22:00-07:00", confirm=True)
    p.tasks.schedule("Report", "every day at 6:00", grace="3h")
    tick_after(p, clock, "6h", "30m")
    p.pause()

    tick_after(p, clock, "3h")

    assert (told, p.runs.list()[0].status) == ([], "stale")


@pytest.mark.parametrize(
    ("lack", "time", "alerts"),
    [("target", "21:30", 2), ("target", "23:00", 1), ("answer", "18:00", 2)],
)
def test_a_run_that_goes_stale_with_nowhere_to_go_gives_no_all_clear(
    p, agent, clock, told, lack, time, alerts
):
    if lack == "target":
        p.assistants.unbind("default", confirm=True)
    reply(agent, [NotSent("the door is shut")])
    p.config.set("policy.quietHours", "22:00-07:00", confirm=True)
    p.tasks.schedule("Report", f"every day at {time}", name="job", grace="3h")

    tick_after(p, clock, *["1h"] * 84)
    assert kinds(told) == ["alert"] * alerts
    p.assistants.bind("default", adapter="recorder", confirm=True)
    reply(agent, QUIET)
    p.tasks.run("job")
    tick_after(p, clock, "1m")

    assert kinds(told) == ["alert"] * alerts + ["all-clear"] * alerts


def test_nor_does_a_one_off(p, clock, told):
    p.assistants.unbind("default", confirm=True)
    p.tasks.schedule("Report", "now", grace="3h")

    tick_after(p, clock, "1s", "2h", "2h", "2h")

    assert kinds(told) == ["alert"] * 2


@pytest.mark.parametrize("fault", [TIMES_OUT, 1], ids=["may have arrived", "out of tries"])
def test_a_failure_after_a_lost_alert_gives_a_new_one(p, agent, clock, commands, told, fault):
    reply(agent, BROKE)
    commands.give("phone", fault)
    p.tasks.schedule("Report", "every 7d")
    tick_after(p, clock, "7d", *["6h"] * 26)
    commands.give("phone", 0)

    tick_after(p, clock, "12h")
    latest = p.runs.list()[0]
    tick_after(p, clock, "7d", "7d")

    assert kinds(told) == ["alert"]
    assert latest.id in told[0]


def test_lost_alerts_make_no_storm_while_the_command_is_down(p, agent, clock, commands, told):
    reply(agent, BROKE)
    commands.give("phone", TIMES_OUT)
    p.tasks.schedule("Report", "every 10m")

    tick_after(p, clock, *["10m"] * 72)
    assert len(commands.ran) == 4
    commands.give("phone", 0)
    p.notify.test()
    tick_after(p, clock, "10m", "10m")

    assert kinds(told[1:]) == ["alert"]


@pytest.mark.parametrize(("fault", "alerts"), [([TIMES_OUT], 0), ([1] * 20, 1)])
def test_a_lasting_trouble_is_told_again_only_if_its_alert_surely_did_not_arrive(
    p, clock, commands, told, fault, alerts
):
    commands.give("phone", *fault, 0)
    p.tasks.schedule("Report", "every 30d", expect="1h")

    tick_after(p, clock, *["6h"] * 30)

    assert kinds(told) == ["alert"] * alerts


@pytest.mark.parametrize("is_back", [True, False])
@pytest.mark.parametrize("how", ["refuses", "is not ready"])
def test_a_run_that_was_unreachable_before_a_sleep_gets_its_chance(
    p, agent, clock, told, how, is_back
):
    reply(agent, [NotSent("the door is shut")])
    agent.ready = lambda binding: NotReady("away") if how == "is not ready" else None
    p.config.set("policy.minIntervalSeconds", 60, confirm=True)
    for _ in range(2):
        p.tasks.schedule("Report", "every 1h", expect="2h")
    tick_after(p, clock, "1h")
    if is_back:
        reply(agent, QUIET)
        del agent.ready

    tick_after(p, clock, "10h", "1m")

    assert kinds(told) == ([] if is_back else ["alert"] * 2)
