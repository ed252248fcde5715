import pytest

from pactive_core import Pactive
from support.agents import Recorder, lift_limits


class Able(Recorder):
    """Applies every setting. A binding with the option `model` conflicts with `--model`."""

    access_levels = ("read", "write")
    takes_model = True

    def conflict(self, binding, settings):
        return "its option sets the model" if settings.model and binding.options else None


@pytest.fixture
def agent():
    return Able()


@pytest.fixture
def p(root, clock, agent):
    """The library, with `default` enabled and bound to `agent`."""
    p = Pactive(root, clock=clock, adapters={"able": agent, "plain": Recorder()})
    p.assistants.bind("default", adapter="able", confirm=True)
    p.assistants.enable("default", confirm=True)
    lift_limits(p)
    return p
