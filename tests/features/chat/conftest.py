from threading import Event

import pytest

from pactive_core import Answer, Pactive
from pactive_core.ledger import posix
from support.agents import Recorder
from support.channels.in_memory import Service
from support.daemons import start_daemon_fixture  # noqa: F401
from support.secrets import TOKEN


class Agent(Recorder):
    withholds = True

    def can_withhold_tools(self, binding):
        return self.withholds


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(posix, "sync", lambda fd: None)
    monkeypatch.setattr("pactive_core.features.inbox.jobs.connection.FIRST_WAIT_SECONDS", 0.02)


@pytest.fixture
def service(tmp_path, monkeypatch):
    info = tmp_path / "site" / "in_memory-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: in-memory\nVersion: 1.0\n")
    entry = "memory = support.channels.in_memory:InMemory"
    (info / "entry_points.txt").write_text(f"[pactive.channels]\n{entry}\n")
    monkeypatch.syspath_prepend(info.parent)
    return Service(f"memory:{id(monkeypatch)}")


@pytest.fixture
def env_file(tmp_path):
    (path := tmp_path / "bot.env").write_text(f"BOT_TOKEN={TOKEN}\n")
    return path


@pytest.fixture
def agent():
    return Agent(lambda handover: [Answer(f"re: {handover.prompt.splitlines()[-1]}")])


@pytest.fixture
def set_up(root, agent, service, env_file):
    """Makes a library with default limits, and the chat source `phone` of the assistant `ops`."""

    def make(clock=None):
        p = Pactive(root, clock=clock, adapters={"recorder": agent})
        p.assistants.add("ops", confirm=True)
        p.assistants.enable("ops", confirm=True)
        p.assistants.bind("ops", adapter="recorder", confirm=True)
        channel = {"channel": "memory", "env_file": env_file, "options": {"url": service.url}}
        p.sources.add("phone", assistant="ops", confirm=True, **channel)
        return p

    return make


@pytest.fixture
def unpaired(set_up, start_daemon):
    """With a daemon, and no wait for more of a message. Its ledger must be sound at the end."""
    p = set_up()
    p.config.set("policy.debounceSeconds", 0, confirm=True)
    daemon = start_daemon(p)
    p.running = daemon
    yield p
    p.running.stop()
    assert p.ledger.verify().findings == ()


@pytest.fixture
def p(unpaired, service):
    """As `unpaired`, once `owner` has paired in their direct chat."""
    service.say(f"/pair {unpaired.sources.pair('phone', confirm=True).code}")
    service.heard("You are now an owner")
    service.posts.clear()
    return unpaired


@pytest.fixture
def stalled(agent):
    """Holds each turn until the event is set."""
    go_on, answer = Event(), agent.reply
    agent.reply = lambda handover: go_on.wait(120) and answer(handover)
    yield go_on
    go_on.set()
