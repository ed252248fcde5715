import pytest

from model.scenes import at
from support.outbox import turn
from support.sessions import ask_for, begin_turn


def header_of(p):
    return p.outbox.take().prompt.splitlines()[0]


def test_the_header_says_who_speaks_for_which_task_and_how_to_stay_silent(p, clock):
    task = p.tasks.schedule("x", "every 1h", name="build")
    clock.advance("1h")
    header = header_of(p)
    assert header.startswith("[pactive] ")
    assert all(word in header for word in (task.id, "build", "NO_REPLY", "a person scheduled"))
    assert len(header) < 250


def test_the_header_has_the_weekday_date_and_time_in_the_tasks_zone(p, clock):
    clock.set("2027-03-03T08:10:59Z")
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    p.tasks.schedule("x", "now")
    p.tasks.schedule("x", "now", tz="America/Los_Angeles")
    assert "It is Wed 2027-03-03 08:10 UTC. " in turn(p, "default")
    assert "It is Wed 2027-03-03 00:10 PST. " in turn(p, "default")


def test_a_one_off_that_a_person_asked_for_offers_no_silence(p, clock, session):
    ask_for(session, "Tell me to stretch", "1m")
    clock.advance("1m")
    reminder = begin_turn(session)
    assert ("NO_REPLY" in reminder.prompt, reminder.may_be_silent) == (False, False)
    assert reminder.summary == "Tell me to stretch"

    session.tools.call("pactive_schedule", {"prompt": "Look again", "when": "5m"})
    session.settled()
    clock.advance("5m")
    follow_up = session.take()
    assert ("NO_REPLY" in follow_up.prompt, follow_up.may_be_silent) == (True, True)


def test_a_summary_is_short_and_cannot_act_on_a_terminal(p):
    p.tasks.schedule("\x1b[2J" + "x" * 1000, "now")
    summary = p.outbox.take().summary
    assert (summary[:8], summary[-1], len(summary) < 510) == ("\\x1b[2Jx", "…", True)


@pytest.mark.parametrize("end", [{"times": 3}, {"until": "3h30m"}])
def test_the_last_run_says_that_it_is_the_last(p, clock, end):
    p.tasks.schedule("x", "every 1h", **end)
    said = []
    for _ in range(3):
        clock.advance("1h")
        said.append("This is its last run." in turn(p, "default"))
    assert (said, p.tasks.list()) == ([False, False, True], [])


def test_a_task_says_when_it_has_moved_to_another_conversation(clock, session, open_session):
    ask_for(session, when="every 2h")
    clock.advance("2h")
    at_home = session.take()
    session.answer(at_home.id, "done")
    session.close()
    clock.advance("2h")
    moved = open_session().take()
    assert ["another conversation" in each.prompt for each in (at_home, moved)] == [False, True]


def test_the_header_says_when_an_agent_made_the_task(p):
    p.as_agent(session_id="s").tasks.schedule("x", "now")
    assert "an agent scheduled" in header_of(p)


def test_a_run_within_crons_minute_is_not_called_late(p, clock):
    p.tasks.schedule("x", "now")
    clock.advance("61s")
    header = header_of(p)
    assert ("late" in header, "missed" in header) == (False, False)


def test_a_late_run_says_how_late_it_is_and_what_it_missed(p, clock):
    p.tasks.schedule("x", "every 1h")
    clock.set(at("03:20"))
    header = header_of(p)
    assert "2 h 20 min late" in header
    assert "2 missed occurrences" in header


@pytest.mark.parametrize(
    "text", ["/clear", "-p", "!ls", "@file $(date)", "\x1b[2J", " a\r\n\u2028\x00 [bold] 你好 \n"]
)
def test_the_role_and_then_the_untouched_text_follow_the_header(p, text):
    p.assistants.add("ops", role="You watch the build.", confirm=True)
    p.tasks.schedule(text, "now", assistant="ops")
    assert p.outbox.take().prompt.split("\n\n", 2)[1:] == ["You watch the build.", text]
