"""An answer wakes the session that asked, and a session is named by a prefix or its folder."""

import pytest

from pactive_core import AmbiguousName, UnknownAssistant
from support.outbox import agent_in_turn, turn
from support.sessions import ask_for, begin_turn


def send(session, to="ops"):
    reply = session.tools.call("pactive_send", {"to": to, "text": "Is it done?"})
    assert not reply.is_error, reply.text
    return reply.text


def ask(session):
    """A person's turn that sends a message."""
    session.prompted()
    said = send(session)
    session.settled()
    return said


def test_an_answer_wakes_the_session_once_though_its_assistant_is_disabled(p, session):
    assert "in a turn of its own" in ask(session)
    turn(p, answer="Since noon.")
    wake = session.take()
    assert "| Since noon." in wake.prompt
    assert (wake.summary.endswith(": Since noon."), wake.may_be_silent) == (True, False)
    session.answer(wake.id, "It is done.")

    assert (session.take(), turn(p), p.runs.get(wake.id).source) == (None, None, "answer")
    p.tasks.schedule("Stretch", "now")
    assert "Since noon" not in session.take().prompt


def test_the_answer_does_not_turn_up_in_a_reminder_that_goes_first(p, clock, session):
    ask(session)
    p.tasks.schedule("Stretch", "now")
    p.tick()
    clock.advance("1m")
    turn(p, answer="Since noon.")
    session.answer((reminder := session.take()).id, "Stretch!")
    assert ("Since noon" in reminder.prompt, "Since noon" in session.take().prompt) == (False, True)


def test_two_answers_that_wait_come_in_one_turn(p, session):
    ask(session)
    ask(session)
    turn(p, answer="One.")
    turn(p, answer="Two.")
    session.answer((wake := session.take()).id, "Both.")
    assert ("One." in wake.prompt, "Two." in wake.prompt, session.take()) == (True, True, None)


def test_the_guards_hold_the_wake(p, clock, session):
    ask(session)
    turn(p)
    p.config.set("policy.quietHours", "00:00-07:00", confirm=True)
    assert (session.take(), p.runs.list()[0].reason) == (None, "quiet-hours")
    assert p.slash_commands.overview(session.id).footer == "pactive: 1 answer waiting"
    clock.advance("7h")
    assert "| done" in session.take().prompt


def test_with_no_person_asking_a_disabled_assistant_gets_the_answer_as_a_note(p, session):
    p.tasks.schedule("Look around", "now")
    begin_turn(session)
    assert "as a note" in send(session)
    session.settled()
    turn(p, answer="Since noon.")
    assert (session.take(), p.runs.list()[0].reason) == (None, "assistant-disabled")

    p.tasks.schedule("Go on", "now")
    session.answer((delivery := session.take()).id, "done")
    assert ("Since noon." in delivery.prompt, session.take()) == (True, None)
    assert p.runs.list(status="waiting") == []


@pytest.mark.parametrize("ending", ["NO_REPLY", "failed", "closed"])
def test_only_an_ok_answer_to_an_open_session_wakes(p, session, open_session, ending):
    ask(session)
    run = p.outbox.take("ops")
    if ending == "closed":
        session.close()
    (p.outbox.fail if ending == "failed" else p.outbox.answer)(run.id, ending)
    assert [each.source for each in p.runs.list()] == ["message"]


def test_an_answer_outlasts_a_session_that_closes_before_its_wake(p, session, open_session):
    ask(session)
    turn(p, answer="Since noon.")
    session.close()
    later = open_session()
    assert (later.take(), p.runs.list()[0].reason) == (None, "session-closed")
    ask_for(elsewhere := open_session(folder="other"), when="now")
    assert "Since noon." not in elsewhere.take().prompt
    ask_for(later, when="now")
    assert "Since noon." in later.take().prompt


def test_a_retried_wake_has_the_answer_and_no_other_prompt_does(p, session):
    ask(session)
    turn(p, answer="Since noon.")
    session.fail((wake := session.take()).id, "it broke")
    p.tasks.schedule("Stretch", "now")
    p.tick()
    p.runs.retry(wake.id)
    session.answer((reminder := session.take()).id, "Stretch!")
    again = session.take()
    assert "Since noon" not in reminder.prompt
    assert (again.summary, again.may_be_silent) == (wake.summary, False)


def test_wakes_count_in_the_chain_so_that_asking_again_and_again_ends(p, session):
    p.assistants.enable("default", confirm=True)
    ask(session)
    while turn(p) and (wake := session.take()):
        session.arrived(wake.id)
        session.tools.call("pactive_send", {"to": "ops", "text": "And now?"})
        session.settled()
    assert [run.source for run in p.runs.list()] == ["answer", "message"] * 5


def test_a_chain_that_the_receiver_has_used_up_has_no_wake(p, session):
    p.config.set("policy.maxChainRuns", 2, confirm=True)
    ask(session)
    agent, message = agent_in_turn(p)
    agent.send("lead", "Do you know?")
    p.outbox.answer(message.id, "I have asked.")
    assert (session.take(), len(p.runs.list())) == (None, 2)


@pytest.mark.parametrize("name", ["0f3a", "api", "work/api", "../work/api", "FOLDER", "FOLDER/"])
def test_a_session_is_named_by_a_prefix_or_its_folder(p, tmp_path, session, open_session, name):
    open_session("older", folder="work/api")
    open_session("other", folder="work/rapi")
    wanted = open_session("0f3a9c", folder="work/api")
    session.prompted()
    send(session, name.replace("FOLDER", str(tmp_path / "work/api")))
    assert wanted.take().summary == "Message from default in project: Is it done?"


def test_a_name_that_fits_several_sessions_or_too_little_is_refused(p, open_session):
    open_session("0f3a9c", folder="one/api")
    open_session("0f3a11", folder="two/api")
    for name in ("0f3a", "api"):
        with pytest.raises(AmbiguousName, match="0f3a9c, 0f3a11"):
            p.send(name, "Hello")
    with pytest.raises(UnknownAssistant):
        p.send("0", "Hello")
