"""An owner's message is a person speaking: which guards hold it, and how messages join."""

import pytest

from pactive_core import Ended, NotSent
from support.ledger import events


@pytest.fixture
def p(set_up, clock):
    p = set_up(clock)
    p.sources.edit("phone", owner_rooms=["me"], confirm=True)
    return p


@pytest.fixture
def say(p, clock):
    def say(text="hello", then="1s"):
        p.inbox.put("phone", text, room="me", mention=True)
        clock.advance(then)
        p.tick()

    return say


@pytest.mark.slow
def test_it_skips_the_gap_the_cooldown_quiet_hours_and_both_hourly_limits(p, say, agent):
    p.config.set("policy.quietHours", "23:00-07:00", confirm=True)
    agent.reply = lambda handover: [Ended("failed", "exit-1")]
    for _ in range(121):
        say()
    assert len(agent.received) == 120
    assert p.why("ops").reason == "owner-limit"
    assert "NO_REPLY" not in agent.received[0].prompt


def test_it_goes_first_and_uses_up_no_limit_of_a_task(p, say, agent, clock):
    for _ in range(30):
        say()
    p.tasks.schedule("report", "now", assistant="ops")
    say("first")
    assert agent.texts[-2:] == ["first", "report"]


def test_it_passes_tasks_that_the_global_limit_holds(p, say, agent, clock):
    p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    for number in range(3):
        p.tasks.schedule(f"task {number}", "now", assistant="ops")
    p.tick()
    say("one")
    say("two")
    assert agent.texts == ["task 0", "one", "two"]


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("globalGuard.hourlyLimit", "global-limit"),
        ("policy.hourlyLimit", "hourly-limit"),
        ("policy.hourlyOwnerLimit", "owner-limit"),
        ("policy.dailyTokenLimit", "token-limit"),
        ("policy.dailyCostLimit", "cost-limit"),
    ],
)
def test_a_limit_of_0_holds_it_and_the_room_is_told_once(p, say, agent, root, key, reason):
    p.config.set(key, 0, confirm=True)
    say("one")
    say("two")
    assert (agent.received, p.why("ops").reason) == ([], reason)
    [told] = events(root, "replyOwed")
    assert f"It is held: {key} is 0" in told["text"]
    p.config.unset(key, confirm=True)
    p.tick()
    assert agent.received[0].prompt.endswith("one\n\ntwo")


def test_a_prompt_that_was_not_sent_is_not_counted(p, say, agent, clock, root):
    p.config.set("policy.hourlyOwnerLimit", 1, confirm=True)
    answer, agent.reply = agent.reply, lambda handover: [NotSent("down")]
    say()
    agent.reply = answer
    clock.advance("2m")
    p.tick()
    assert [each["status"] for each in events(root, "outcome")] == ["ok"]


@pytest.mark.parametrize("policy", ["append", "queue"])
def test_messages_in_quick_succession_make_one_turn(p, say, agent, clock, policy):
    p.sources.edit("phone", policy=policy, confirm=True)
    say("one", then=0.6)
    say("two", then=0.6)
    assert (agent.received, p.why("ops").reason) == ([], "debounce")
    assert (p.next_wake() - clock.now).total_seconds() == pytest.approx(0.4)
    say("three")
    assert [each.prompt.endswith("one\n\ntwo\n\nthree") for each in agent.received] == [True]


def test_someone_who_never_stops_writing_still_gets_an_answer(say, agent):
    for _ in range(20):
        say(then=0.5)
    assert len(agent.received) == 1


def test_a_clock_that_is_set_back_does_not_hold_it(p, say, agent, clock):
    say(then=0)
    clock.set("2026-12-31T20:00:00Z")
    p.tick()
    clock.advance("1s")
    p.tick()
    assert len(agent.received) == 1
