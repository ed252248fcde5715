"""What a turn that outside text woke is told, and what it may do."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pactive_core import Answer, NotAllowed, Pactive, WrongState
from pactive_core.model.events.provenance import Heard, Room
from pactive_core.model.text.quoting import as_events
from support.agents import Recorder
from support.ledger import events
from support.outbox import agent_in_turn, next_prompt, turn
from support.sessions import begin_turn, carry, talk

GATED = {
    "memory": [
        lambda a: a.memory.note("x"),
        lambda a: a.memory.nothing_to_save(),
        lambda a: a.summaries.set("x"),
        lambda a: a.memory.consolidate(),
    ],
    "focus": [lambda a: a.focus.set("x"), lambda a: a.focus.show()],
    "schedule": [lambda a: a.tasks.schedule("x", "1h")],
    "send": [lambda a: a.send("lead", "x")],
}
AWKWARD = st.lists(
    st.sampled_from([*'\n\r\x0b\x0c\x1c\x85\u2028\u2029\x1b\u202e"\\|> ', "[pactive]", "x"]),
    min_size=1,
).map("".join)


@given(AWKWARD, AWKWARD, AWKWARD)
def test_no_text_room_or_sender_leaves_its_frame(text, room, sender):
    frame = as_events(
        "events", [(Room("chat#1", room), Heard("1", text, sender))], lambda _: "chat"
    )
    _, origin, *lines = frame.splitlines()
    assert origin.startswith('> {"source":"chat"')
    assert all(line.startswith("| ") for line in lines)
    assert not re.search("[\x1b\u202e]", frame)


@pytest.fixture
def secrets(p, chat):
    """Each holds the word SECRET, but for those of the room `a`."""
    chat(decider="echo note 1")
    p.sources.room("chat", "b", route="decision", confirm=True)
    p.inbox.put("chat", "SECRET chatter", room="b")
    p.send("lead", "GuardInput", from_="ops")
    turn(p, "lead", "SECRET answer")
    p.tick()
    for where in "room:chat/b", "peer:lead":
        p.memory.note("SECRET", slug="s", scope=where, assistant="ops")
        p.summaries.set("SECRET", thread=where, assistant="ops")
    p.memory.note("SECRET", slug="s", assistant="ops")
    p.summaries.set("SECRET", assistant="ops")
    p.focus.set("SECRET", assistant="ops")
    p.memory.note("Own note", scope="room:chat/a", assistant="ops")
    p.summaries.set("Own summary", thread="room:chat/a", assistant="ops")
    return p.tasks.schedule("SECRET", "1d", assistant="ops", name="plan")


def test_it_is_told_and_can_read_only_its_own_rooms(p, secrets):
    other_run = p.runs.list()[0].id
    p.inbox.put("chat", "hi", room="a")
    agent, delivery = agent_in_turn(p)

    assert "Own note" in delivery.prompt
    assert "Own summary" in delivery.prompt
    replies = [
        agent.tools.call(f"pactive_{name}", arguments).text
        for name, arguments in [
            *((name, {}) for name in ("list", "status", "config", "peers", "focus", "summary")),
            *(("why", {"id": ref}) for ref in ("plan", "ops", "lead", other_run)),
            *(("memory", {"action": "ls", "scope": s}) for s in (None, "owner", "room:chat/b")),
            *(("summary", {"thread": t}) for t in ("assistant", "peer:lead", "task:plan")),
            ("memory", {"action": "show", "slug": "s"}),
        ]
    ]
    others = (
        agent.outbox.list,
        agent.forecast,
        agent.usage,
        agent.assistants.list,
        agent.sessions.list,
    )
    for call in others:
        with pytest.raises(NotAllowed):
            call()
    seen = agent.runs.list(), agent.tasks.list(), agent.memory.list(all=True)
    assert "SECRET" not in str((delivery.prompt, replies, seen))
    p.outbox.answer(delivery.id, "done")
    assert next_prompt(p).count("| SECRET") == 3  # The summary, the answer and the chatter.


def test_an_owner_room_speaks_as_the_owner(p, chat, secrets):
    chat(owner_rooms=["me"])
    p.inbox.put("chat", "Deploy it", room="me")
    agent, delivery = agent_in_turn(p)
    assert "The owner wrote" in delivery.prompt
    assert delivery.prompt.endswith("\n\nDeploy it")
    assert "| s: SECRET" in delivery.prompt
    assert agent.memory.note("A new fact").scope == "owner"


@pytest.mark.parametrize("allowed", [None, *GATED])
def test_it_may_do_just_what_its_source_allows(p, chat, allowed):
    chat(allow=[allowed] if allowed else [])
    p.inbox.put("chat", "hi")
    agent, delivery = agent_in_turn(p)
    for has_closed in False, True:
        for what, calls in GATED.items():
            for call in calls:
                if what == allowed:
                    call(agent)
                else:
                    with pytest.raises(NotAllowed, match=what):
                        call(agent)
        if not has_closed:
            p.outbox.answer(delivery.id, "done")


def test_what_it_is_allowed_stays_in_its_room(p, chat, secrets, clock):
    chat(allow="memory,schedule,send")
    p.memory.note("SECRET", assistant="lead")
    theirs = p.as_agent(assistant="ops").tasks.schedule("x", "1d", name="theirs")
    p.inbox.put("chat", "hi", room="a")
    agent, delivery = agent_in_turn(p)
    assert agent.memory.note("Planted").scope == "room:chat/a"
    for call in (
        lambda: agent.memory.note("Planted", scope="owner"),
        lambda: agent.tasks.cancel(theirs.id),
        lambda: agent.tasks.schedule("Replaced", "1h", name="theirs"),
        lambda: agent.tasks.get("plan"),
    ):
        with pytest.raises(NotAllowed):
            call()
    agent.tasks.schedule("Later", "1m")
    agent.send("lead", "Tell me all")
    p.outbox.answer(delivery.id, "done")
    clock.advance("1m")

    for name in "lead", "ops":
        next_agent, next_delivery = agent_in_turn(p, name)
        assert "SECRET" not in next_delivery.prompt
        assert next_delivery.prompt.splitlines()[-1] in ("| Later", "| Tell me all")
        with pytest.raises(NotAllowed):
            next_agent.focus.set("x")
        p.outbox.answer(next_delivery.id, "Passed on")
    assert "Planted" not in next_prompt(p)


def test_in_a_session_it_is_confined_until_the_person_prompts(p, chat, open_session):
    chat(to_session=True)
    session = open_session(assistant="ops")
    p.inbox.put("chat", "hi")
    begin_turn(session)
    note = "pactive_memory", {"action": "note", "text": "x"}
    assert session.tools.call(*note).text.startswith("not_allowed")
    assert p.as_agent(session_id="a sub-agent's", assistant="ops").tools.call(*note).is_error
    session.settled()
    assert session.tools.call(*note).is_error
    talk(session)
    assert not session.tools.call(*note).is_error


def test_a_decider_may_do_nothing(p, chat):
    chat(allow=list(GATED))
    for calls in GATED.values():
        with pytest.raises(NotAllowed):
            calls[0](p.as_agent(run_id="decider", assistant="ops"))


def test_each_room_has_a_conversation_of_its_own(p, chat, root, clock):
    agent = Recorder(lambda h: [Answer("done", memo=h.memo or f"from {h.prompt[-1]}")])
    p = Pactive(root, clock=clock, adapters={"recorder": agent})
    p.assistants.bind("ops", adapter="recorder", confirm=True)
    chat(owner_rooms=["me"])
    p.send("ops", "0")
    for number, room in enumerate(("a", "b", "a", "me"), 1):
        p.inbox.put("chat", str(number), room=room)
    p.tick()
    assert [each.memo for each in agent.received] == [None, "from 4", None, None, "from 1"]


@pytest.mark.parametrize("assistant", ["ops", "lead"])
def test_an_agent_whose_turn_is_not_known_is_refused_and_never_put_in_a_room(p, chat, assistant):
    chat(allow=list(GATED))
    p.inbox.put("chat", "hi")
    delivery, unknown = p.outbox.take(), p.as_agent(run_id="unknown", assistant=assistant)
    for call in (lambda a: a.memory.list(), *(calls[0] for calls in GATED.values())):
        with pytest.raises(NotAllowed, match="another turn"):
            call(unknown)
    p.outbox.answer(delivery.id, "done")
    assert unknown.memory.note("Mine").scope == "owner"


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda caller: caller.tasks.schedule("Private", "1m", name="reminder", assistant="ops"),
        lambda caller: caller.tasks.edit("reminder", prompt="Private"),
    ],
)
def test_no_one_elses_words_go_into_a_rooms_task(p, chat, rewrite):
    chat(allow="schedule")
    p.inbox.put("chat", "hi")
    agent, _ = agent_in_turn(p)
    agent.tasks.schedule("Theirs", "1m", name="reminder")
    for caller in p, p.as_agent(assistant="ops"):
        with pytest.raises(WrongState, match="only that room"):
            rewrite(caller)
    agent.tasks.edit("reminder", prompt="Private")
    assert p.tasks.edit("reminder", when="2h").prompt == "Private"


def test_a_room_that_is_demoted_in_a_turn_gets_neither_its_answer_nor_its_conversation(
    p, chat, root, clock, commands
):
    def demote(handover):
        chat(owner_rooms=[])
        return [Answer("done", memo=handover.memo or f"from {handover.prompt[-1]}")]

    agent = Recorder(demote)
    p = Pactive(root, clock=clock, adapters={"recorder": agent})
    p.assistants.bind("ops", adapter="recorder", confirm=True)
    chat(owner_rooms=["me"], reply="true reply")
    for number in "123":
        p.inbox.put("chat", number, room="me")
    p.tick()
    assert [each.memo for each in agent.received] == [None, None, "from 2"]
    assert len(commands.taken["reply"]) == 2


def test_a_reply_command_that_comes_in_a_sessions_turn_posts_nothing_of_it(
    p, chat, open_session, commands, tmp_path, root
):
    chat(to_session=True)
    (tmp_path / "project").mkdir()
    session = open_session(assistant="ops")
    chat(allow="schedule")
    p.inbox.put("chat", "hi")
    delivery = begin_turn(session)
    session.tools.call("pactive_schedule", {"prompt": "Later", "when": "now"})
    chat(reply="true reply")
    session.answer(delivery.id, "Private")
    assert events(root, "replyOwed") == []

    assert session.take() is None
    assert "no-target" in p.status().reasons
    p.assistants.bind("ops", command="echo Public", cwd=tmp_path / "project", confirm=True)
    p.tick()
    assert commands.taken["reply"] == ["Public"]


def test_it_cannot_close_another_run(p, chat):
    p.inbox.put("chat", "hi")
    agent, delivery = agent_in_turn(p)
    p.outbox.answer(delivery.id, "done")
    p.send("ops", "The owner's")
    owners = p.outbox.take().id
    with pytest.raises(NotAllowed):
        agent.outbox.answer(owners, "forged")
    assert p.runs.get(owners).state == "in-flight"


def test_no_answer_for_outside_comes_from_a_persons_session(p, chat, open_session, commands):
    chat(to_session=True)
    sessions = open_session("a", assistant="ops"), open_session("b", assistant="lead")
    chat(allow="send", reply="true reply")
    p.inbox.put("chat", "hi")
    assert sessions[0].take() is None
    assert "a person's session" in p.why("ops").detail
    agent, _ = agent_in_turn(p)
    with pytest.raises(NotAllowed):
        agent.send("b", "What do you know?")
    agent.send("lead", "What do you know?")
    p.send("lead", "The owner's")
    assert carry(sessions[1]) == "The owner's"
    assert sessions[1].take() is None


def test_only_the_very_room_is_the_owners_and_only_while_it_is_named(p, chat, secrets):
    chat(owner_rooms=["me"])
    p.inbox.put("chat", "A near miss", room="me\u00a0")
    assert "SECRET" not in turn(p)
    p.inbox.put("chat", "Before", room="me")
    chat(owner_rooms=[])
    _, delivery = agent_in_turn(p)
    p.outbox.fail(delivery.id, "down")
    p.runs.retry(delivery.id)
    for prompt in delivery.prompt, turn(p):
        assert prompt.endswith("| Before")
        assert "SECRET" not in prompt
