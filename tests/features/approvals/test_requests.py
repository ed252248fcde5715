"""A request for approval: who answers it, where it shows, and how it ends."""

import shutil
from datetime import timedelta
from functools import partial

import pytest

from pactive_core import NotAllowed, NotFound, Pactive, PersonRequired, WrongState
from pactive_core.errors import ConfirmationRequired
from support.ledger import events


def deny(p):
    return lambda request: p.approvals.deny(request.id)


def source(p, **options):
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", reply="true chat", confirm=True, **options)


def test_only_a_person_who_confirms_approves_and_only_once(p, ask):
    def answer(request):
        agent = p.as_agent(run_id=request.run_id).approvals
        for call in agent.list, lambda: agent.approve(request.id, confirm=True):
            with pytest.raises(PersonRequired):
                call()
        with pytest.raises(PersonRequired):
            agent.deny(request.id)
        with pytest.raises(ConfirmationRequired):
            p.approvals.approve(request.id)
        p.approvals.approve(request.id, confirm=True)

    ended = ask(answer)

    assert (ended.state, p.approvals.list()) == ("approved", [])
    with pytest.raises(WrongState, match="was approved"):
        p.approvals.deny(ended.id)
    assert ask(deny(p)).state == "denied"


def test_a_call_that_names_another_assistant_finds_no_request(p, ask):
    p.assistants.add("other", confirm=True)

    def answer(request):
        assert p.approvals.list(assistant="other") == []
        assert p.approvals.list(assistant="default") == [p.approvals.get(request.id)]
        for call in p.approvals.get, p.approvals.deny, partial(p.approvals.approve, confirm=True):
            with pytest.raises(NotFound):
                call(request.id, assistant="other")
        p.approvals.deny(request.id, assistant="default")

    assert ask(answer).state == "denied"


def test_why_status_and_the_board_show_that_it_waits(p, ask):
    def look(request):
        command, why = f"pactive approve {request.id}", p.why(request.run_id)
        assert (why.reason, why.retry_at, why.next_action) == ("approval", request.until, command)
        assert command in [each.next_action for each in p.status().findings]
        assert (p.board().needs[0].kind, p.board().needs[0].next_action) == ("request", command)
        p.approvals.deny(request.id)
        assert p.why(request.run_id).reason == "in-flight"

    ask(look)


def test_an_answer_that_comes_after_a_sleep_is_too_late_and_the_room_hears(p, ask, clock, commands):
    source(p, owner_rooms=["me"])

    def oversleep(request):
        assert request.until - request.at == timedelta(minutes=10)
        clock.advance("10m")
        with pytest.raises(WrongState, match="no answer in time"):
            p.approvals.approve(request.id, confirm=True)
        p.tick()

    ended = ask(oversleep)

    assert ended.state == "lapsed"
    asked, lapsed = commands.taken["chat"]
    assert f"/approve {ended.id}" in asked
    assert f"Request {ended.id} had no answer in time" in lapsed


def test_a_clock_that_is_set_back_gives_no_more_time(p, ask, clock):
    def set_back(request):
        clock.set(request.at - timedelta(hours=1))
        p.tick()
        clock.advance("10m")
        p.tick()

    assert ask(set_back).state == "lapsed"


def test_it_lapses_in_time_for_its_turn_to_answer(p, ask):
    ended = ask(deny(p), timeout="100s")
    assert ended.until - ended.at == timedelta(seconds=90)


def test_it_is_withdrawn_when_its_call_is(p, in_turn):
    ended = in_turn(lambda own: own.approvals.ask("Bash", {}, is_wanted=lambda: False))
    assert p.approvals.get(ended.id).state == "withdrawn"


def test_a_copy_of_the_state_root_approves_nothing(p, ask, root, clock, tmp_path):
    def copy(request):
        copied = Pactive(shutil.copytree(root, tmp_path / "copy"), clock=clock)
        with pytest.raises(WrongState, match="no longer waits"):
            copied.approvals.approve(request.id, confirm=True)
        copied.tick()
        assert [each["verdict"] for each in events(tmp_path / "copy", "approvalEnded")] == [
            "withdrawn"
        ]
        p.approvals.deny(request.id)

    assert ask(copy).state == "denied"


def test_only_a_running_turn_with_that_access_can_ask(p, in_turn):
    with pytest.raises(NotAllowed):
        p.approvals.ask("Bash", {})
    with pytest.raises(WrongState, match="does not have --access ask"):
        in_turn(lambda own: own.approvals.ask("Bash", {}), access="read")
    with pytest.raises(WrongState, match="only a turn"):
        p.as_agent(run_id=p.runs.list()[0].id).approvals.ask("Bash", {})


@pytest.mark.parametrize(("room", "posted_in"), [("second", "second"), ("public", "first")])
def test_it_is_posted_in_the_owners_own_room_and_never_a_strangers(p, ask, root, room, posted_in):
    source(p, owner_rooms=["first", "second"], allow=["tools"])
    p.config.set("policy.debounceSeconds", 0, confirm=True)

    ended = ask(deny(p), start=lambda: p.inbox.put("chat", "Do it", room=room))

    [post] = (each for each in events(root, "replyOwed") if each.get("kind") == "status")
    assert (ended.room.name, post["room"]) == (posted_in, posted_in)
    assert ("A stranger's message" in post["text"]) == (room == "public")


def test_with_no_room_it_is_an_alert(p, ask, told):
    ended = ask(deny(p))
    assert f"pactive approve {ended.id} --confirm" in told[0]


@pytest.mark.parametrize(("bound", "inherited"), [("write", "ask"), ("read", "read")])
def test_what_the_turn_schedules_may_do_no_more_than_it_or_its_binding(
    p, in_turn, bound, inherited
):
    def start():
        p.assistants.bind("default", adapter="recorder", access=bound, confirm=True)
        p.tasks.schedule("Work", "now", access="ask", confirm=True)

    assert in_turn(lambda own: own.tasks.schedule("More", "1h"), start).access == inherited
