"""What becomes of answers and alerts when their room's source does not post them."""

import shutil

import pytest

from pactive_core import Answer, ConfirmationRequired, Pactive
from support.jobs import TIMES_OUT
from support.ledger import events
from support.notices import kinds, reply, tick_after
from support.rooms import FAILS, posted_fixture, tick_until_quiet  # noqa: F401


def remove(p):
    p.sources.remove("chat", plan_id=p.sources.removal("chat").plan_id, confirm=True)


CLOSINGS = {
    "was removed": remove,
    "is unbound": lambda p: p.sources.unbind("chat", confirm=True),
    "is paused": lambda p: p.sources.pause("chat", confirm=True),
    "can no longer post": lambda p: p.sources.edit("chat", reply=None, confirm=True),
}


@pytest.fixture
def job(p, posted):
    return p.tasks.schedule("Report", "manual", name="job", to="chat/team", confirm=True)


def detail_of(p, reason):
    return "".join(each.detail for each in p.status().findings if each.reason == reason)


@pytest.mark.parametrize("why", CLOSINGS)
def test_the_notify_command_stands_in_and_says_why(p, job, posted, told, why):
    CLOSINGS[why](p)
    p.tasks.run(job)
    [notice] = told
    assert notice.endswith(f"done\n\nThis was for chat/team, but its source {why}.\n")
    assert posted == {}
    assert f"{why}, so the answers and alerts of the task job go to the notify" in detail_of(
        p, "room-closed"
    )


@pytest.mark.parametrize("why", CLOSINGS)
def test_a_notice_that_its_source_had_already_comes_back(p, job, posted, told, commands, why):
    commands.give("post", 1, 0)
    p.tasks.run(job)
    assert told == []
    CLOSINGS[why](p)
    p.tick()
    assert (kinds(told), posted, p.next_wake()) == (["answer"], {}, None)


@pytest.mark.parametrize("why", CLOSINGS)
def test_with_no_command_notices_wait_in_order_for_a_new_room(p, agent, job, posted, why):
    CLOSINGS[why](p)
    for receipts in FAILS, [Answer("NO_REPLY")]:
        reply(agent, receipts)
        p.tasks.run(job)
    assert p.next_wake() is None
    assert detail_of(p, "notices-waiting").startswith("2 notices did not go to chat/team")
    p.sources.add("new", assistant="default", reply="true new", confirm=True)
    p.tasks.edit(job, to="new/fresh", confirm=True)
    p.tick()
    assert kinds(posted["fresh"]) == ["alert", "all-clear"]
    assert {"notices-waiting", "room-closed"}.isdisjoint(p.status().reasons)


@pytest.mark.parametrize("why", CLOSINGS)
def test_one_that_its_source_had_already_waits_for_a_new_room_too(p, job, posted, commands, why):
    commands.give("post", 1, 0)
    p.tasks.run(job)
    CLOSINGS[why](p)
    p.tick()
    p.sources.add("new", assistant="default", reply="true new", confirm=True)
    p.tasks.edit(job, to="new/fresh", confirm=True)
    p.tick()
    # An unbound source's reply command still posts what it has been given.
    room = "team" if why == "is unbound" else "fresh"
    assert {name: kinds(texts) for name, texts in posted.items() if texts} == {room: ["answer"]}


def test_one_that_is_not_yet_posted_leaves_a_room_that_is_no_longer_chosen(
    p, job, posted, commands
):
    commands.give("post", 1, 0)
    p.tasks.run(job)
    p.tasks.edit(job, to="chat/private", confirm=True)
    p.tick()
    assert kinds(posted["private"]) == ["answer"]


def test_closing_or_removing_a_source_says_where_its_notices_go(p, job):
    waits = "with nothing posted in chat/team, the answers and alerts of the task job wait"
    assert waits in p.sources.pause("chat", confirm=True).warnings[-1]
    assert p.sources.resume("chat", confirm=True).warnings == ()
    with pytest.raises(ConfirmationRequired, match=waits):
        p.sources.remove("chat")
    p.notify.set("true", confirm=True)
    assert p.sources.remove("chat", confirm=True).warnings[0].endswith("go to the notify command")


def test_a_restored_root_posts_nothing_again_and_tells_the_command(
    p, root, clock, job, posted, told, commands, tmp_path
):
    commands.give("post", 1, 0)
    p.tasks.run(job)
    p.notify.set("true phone", to="chat", confirm=True)
    copy = Pactive(shutil.copytree(root, tmp_path / "copy"), clock=clock)
    copy.tick()
    copy.resume()
    tick_until_quiet(copy, clock)
    [alert] = told
    assert ("restored or copied" in alert, posted) == (True, {})


def test_the_notify_room_comes_before_the_command(p, job, posted, commands):
    p.sources.add("new", assistant="default", reply="true new", confirm=True)
    p.notify.set("true phone", to="new/all", confirm=True)
    p.sources.pause("chat", confirm=True)
    p.tasks.run(job)
    assert ([*posted], commands.taken["phone"]) == (["all"], [])


def test_only_so_many_wait_and_the_loss_is_reported(p, job, posted, monkeypatch):
    monkeypatch.setattr("pactive_core.features.notices.rules.posts.MOST_WAITING", 2)
    p.sources.pause("chat", confirm=True)
    runs = [p.tasks.run(job).id for _ in range(3)]
    assert "was given up" in detail_of(p, "notify-failing")
    p.sources.resume("chat", confirm=True)
    p.tick()
    assert [text.split()[4] for text in posted["team"]] == runs[1:]


def test_an_alert_that_a_broken_source_holds_goes_to_the_command_in_ten_minutes(
    p, agent, clock, job, told, commands
):
    commands.give("post", 1)
    reply(agent, FAILS)
    failed = p.tasks.run(job)
    reply(agent, [Answer("NO_REPLY")])
    p.tasks.run(job)
    while not told:
        clock.set(p.next_wake())
        p.tick()
    assert (clock() - failed.closed_at).total_seconds() == 600
    tick_until_quiet(p, clock)
    assert kinds(told) == ["alert", "all-clear"]


def test_an_alert_that_was_posted_nowhere_does_not_count_as_told(
    p, agent, clock, job, posted, commands
):
    commands.give("post", 1)
    reply(agent, FAILS)
    p.tasks.run(job)
    tick_until_quiet(p, clock)
    assert "was given up" in detail_of(p, "notify-failing")
    commands.give("post", 0)
    p.tasks.run(job)
    p.tasks.run(job)
    assert kinds(posted["team"]) == ["alert"]
    assert "notify-failing" not in p.status().reasons


def test_what_may_have_been_posted_is_sent_nowhere_else(p, clock, job, told, commands):
    commands.give("post", TIMES_OUT, 0)
    p.tasks.run(job)
    tick_until_quiet(p, clock)
    assert commands.ran == ["post"]
    assert "may not have arrived" in detail_of(p, "notify-failing")


def test_a_post_cut_off_by_a_crash_is_not_repeated_when_its_source_goes(p, job, told, commands):
    def dies():
        raise KeyboardInterrupt

    commands.give("post", dies)
    with pytest.raises(KeyboardInterrupt):
        p.tasks.run(job)
    remove(p)
    p.tick()
    assert commands.ran == ["post"]


@pytest.mark.parametrize("has_command", [True, False])
def test_a_pause_of_everything_loses_no_alert(p, agent, clock, job, posted, commands, has_command):
    if has_command:
        p.notify.set("true phone", confirm=True)
    agent.reply = lambda handover: (p.pause(), FAILS)[1]
    p.tasks.run(job)
    assert posted == {}
    assert ("everything is paused" in detail_of(p, "notices-waiting")) is not has_command
    p.resume()
    tick_after(p, clock, "1m")
    assert (len(commands.taken["phone"]), len(posted["team"])) == (has_command, not has_command)


def test_an_erased_answer_is_not_sent_by_the_command_instead(p, agent, root, job, told, commands):
    commands.give("post", 1, 0)
    reply(agent, [Answer("a private word")])
    p.tasks.run(job)
    p.ledger.erase(text="private word", confirm=True)
    p.tick()
    assert (commands.ran, len(events(root, "notifyFailed"))) == (["post"], 1)
