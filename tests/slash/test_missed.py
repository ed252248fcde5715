"""What a session is told of the runs that ended while none was open."""

import pytest

from support.sessions import ask_for, carry, talk


@pytest.fixture
def reopened(p, open_session):
    """Opens a session, closes it again, and returns the lines of its notice."""

    def reopened(folder="project"):
        with open_session(folder=folder) as session:
            return (p.slash_commands.overview(session.id).notice or "").splitlines()

    return reopened


@pytest.fixture
def answers(p, tmp_path):
    """Binds a target in the project's folder, and has a tick end with its answer."""
    (folder := tmp_path / "project").mkdir()
    (script := folder / "answer").touch()
    p.assistants.bind("default", command=["cat", str(script)], cwd=folder, confirm=True)

    def answers(text):
        script.write_text(text)
        p.tick()
        return p.runs.list()[0]

    return answers


def test_a_reminder_that_went_to_the_target_is_shown_once(clock, answers, session, typed, reopened):
    typed("remind 1h call the bank")
    session.close()
    assert reopened() == []
    clock.advance("1h")
    run = answers("Time to\ncall \x1b[2J")
    assert reopened("other") == []
    assert reopened() == [
        "[pactive] While you were away:",
        f"  call the bank: ok at 01:00: Time to call \\x1b[2J (pactive runs show {run.id})",
    ]
    assert reopened() == []


def test_a_watch_shows_the_last_thing_that_it_said(p, clock, answers, session, reopened):
    ask_for(session, "Watch CI", "every 1h", name="ci")
    session.close()
    for text in ("It is red", "It is green", "NO_REPLY"):
        clock.advance("1h")
        answers(text)
    assert "ci: ok at 02:00: It is green" in reopened()[1]
    assert reopened() == []
    clock.advance("1h")
    answers("Red again")
    p.tasks.cancel("ci")
    assert "ci: ok at 04:00: Red again" in reopened()[1]


def test_a_reminder_that_went_stale_is_shown_until_the_first_prompt(
    p, clock, session, open_session
):
    ask_for(session, "Join the call", "1h", grace="5m")
    session.close()
    clock.advance("2h")
    p.tick()
    later = open_session()
    assert "Join the call: stale at 02:00" in p.slash_commands.run("status", later.id).text
    talk(later)
    assert p.slash_commands.overview(later.id).notice is None


def test_what_came_in_another_session_is_not_shown(clock, session, open_session, reopened):
    ask_for(session, "Stretch", "1h")
    other = open_session()
    session.close()
    clock.advance("1h")
    assert carry(other) == "Stretch"
    assert reopened() == []
