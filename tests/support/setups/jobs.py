"""An assistant with a target, and stand-ins for its checks and its notify command."""

import pytest

from pactive_core import Pactive
from pactive_core.ledger import posix
from support.agents import Recorder, lift_limits
from support.daemons import rounds_fixture, start_daemon_fixture  # noqa: F401
from support.jobs import Commands
from support.sessions import open_session_fixture, session_fixture  # noqa: F401
from support.turns import end_agents


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr(posix, "sync", lambda fd: None)


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


@pytest.fixture
def agent():
    return Recorder()


@pytest.fixture
def p(root, clock, agent):
    """With no guard, and `default` bound to `agent`. Its ledger must be sound at the end."""
    pactive = Pactive(root, clock=clock, adapters={"recorder": agent})
    lift_limits(pactive)
    pactive.assistants.bind("default", adapter="recorder", confirm=True)
    yield pactive
    assert pactive.ledger.verify().findings == ()


@pytest.fixture
def told(p, commands):
    """The notices that the notify command, `phone`, has taken."""
    p.notify.set("true phone", confirm=True)
    return commands.taken["phone"]


@pytest.fixture
def live(root, tmp_path):
    """The library on the real clock, which the `pactive` processes share, with no guard."""
    pactive = Pactive(root)
    lift_limits(pactive)
    yield pactive
    end_agents(tmp_path)
