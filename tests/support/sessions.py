"""Short words for what happens in a live session."""

import re
from contextlib import ExitStack

import pytest


def talk(session):
    """A person's whole turn."""
    session.prompted()
    session.settled()


def ask_for(session, prompt="Check the deploy", when="10m", **arguments):
    """A person's turn in which the model schedules a task. Returns the task's id."""
    session.prompted()
    reply = session.tools.call("pactive_schedule", {"prompt": prompt, "when": when, **arguments})
    session.settled()
    assert not reply.is_error, reply.text
    return task_in(reply.text)


def task_in(text):
    return re.search(r"\bt-\w{10}", text)[0]


def begin_turn(session):
    """The next run, which has arrived and has no answer yet."""
    delivery = session.take()
    session.sent(delivery.id)
    session.arrived(delivery.id)
    return delivery


def carry(session):
    """Answer the next run, and return its own text; None if there is none."""
    if delivery := session.take():
        session.answer(delivery.id, "done")
        return delivery.prompt.splitlines()[-1]
    return None


def switch_idle_on(p, assistant="default"):
    p.config.set("idle.enabled", True, confirm=True)
    p.assistants.enable(assistant, confirm=True)


def outcome(p, run_id):
    run = p.runs.get(run_id)
    return run.status, run.reason


@pytest.fixture(name="open_session")
def open_session_fixture(p, tmp_path):
    """Opens a session in a folder of that name. All are closed when the test ends."""
    with ExitStack() as opened:

        def open_session(id=None, folder="project", **options):
            return opened.enter_context(p.sessions.open(id, cwd=tmp_path / folder, **options))

        yield open_session


@pytest.fixture(name="session")
def session_fixture(open_session):
    return open_session("chat")
