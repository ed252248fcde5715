import pytest

from pactive_adapters.herdr.fleet import Fleet
from support.agents import lift_limits
from support.herdr.server import REAL, Fake, Real


@pytest.fixture
def herdr(cli, monkeypatch):
    """The server that both the command and the library reach."""
    with (Real if REAL else Fake)(cli.env) as server:
        cli.env.update(server.variables)
        for name, value in cli.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(cli.folder)
        yield server


@pytest.fixture
def fake(request):
    if REAL:
        pytest.skip("needs the stand-in for herdr, to bend it or to look inside it")
    return request.getfixturevalue("herdr")


@pytest.fixture
def fleet(p):
    """Of one assistant, `ops`, which has no pane yet."""
    p.assistants.add("ops", confirm=True)
    lift_limits(p)
    return Fleet(p)
