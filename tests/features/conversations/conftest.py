from pathlib import Path

import pytest
from msgspec.structs import replace

from pactive_core import Answer, Arrived, Pactive, Target
from support.agents import lift_limits
from support.repositories import home_fixture, repo_fixture, sh  # noqa: F401
from support.setups.jobs import live, no_syncing  # noqa: F401


class Host(Target):
    """Saves its conversations. Each turn calls `turn`, and its terminal is `script`."""

    access_levels = ("read", "write")
    takes_model = resumes = reports_usage = True

    def __init__(self):
        self.got, self.turn, self.script = [], lambda handover: None, "true"

    def deliver(self, handover):
        self.got.append(handover)
        yield Arrived(conversation=handover.conversation or f"talk-{len(self.got)}")
        yield self.turn(handover) or Answer("Done")

    def terminal_command(self, binding, conversation, settings):
        argv = (*sh(self.script or ""), conversation, settings.model or "")
        return self.script and replace(binding.command, argv=argv)

    def writes(self, name):
        self.turn = lambda handover: Path(handover.binding.command.cwd, name).touch()

    def tells(self, *entries):
        self.turn = lambda handover: [*map(handover.transcribe, entries)].clear()


@pytest.fixture
def host():
    return Host()


@pytest.fixture
def p(root, clock, host, tmp_path):
    p = Pactive(root, clock=clock, adapters={"host": host, "other": Host()})
    lift_limits(p)
    p.assistants.bind("default", adapter="host", command="true", cwd=tmp_path, confirm=True)
    yield p
    assert p.ledger.verify().findings == ()


@pytest.fixture
def work(p):
    """Schedule a prompt, and run it now."""

    def work(prompt="Fix it", **options):
        return p.tasks.run(p.tasks.schedule(prompt, "every 1d", confirm=True, **options))

    return work
