"""Two assistants, and a source that feeds one of them."""

import pytest

from support.agents import lift_limits
from support.jobs import Commands
from support.sessions import open_session_fixture, session_fixture  # noqa: F401


@pytest.fixture
def p(p):
    """With no limits, and the enabled assistants `ops` and `lead`, whose runs go to the outbox."""
    lift_limits(p)
    for name in "ops", "lead":
        p.assistants.add(name, confirm=True)
        p.assistants.enable(name, confirm=True)
    return p


@pytest.fixture
def chat(p):
    """Changes the source `chat`, which feeds `ops`."""
    p.sources.add("chat", assistant="ops", confirm=True)
    return lambda **options: p.sources.edit("chat", confirm=True, **options)


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_ins := Commands()
    )
    return stand_ins
