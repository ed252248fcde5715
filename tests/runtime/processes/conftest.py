import pytest

from pactive_core import Pactive
from support.agents import lift_limits
from support.turns import end_agents


@pytest.fixture
def p(root, tmp_path):
    """The library on the real clock, which the `pactive` processes share, with no guard."""
    pactive = Pactive(root)
    lift_limits(pactive)
    yield pactive
    end_agents(tmp_path)
