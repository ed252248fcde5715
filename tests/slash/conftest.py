import pytest

from support.agents import lift_limits
from support.sessions import open_session_fixture, session_fixture  # noqa: F401


@pytest.fixture
def p(p):
    lift_limits(p)
    return p


@pytest.fixture
def typed(p, session):
    """Runs `/pactive TEXT` as a person types it, and returns what they see."""

    def typed(text, error=False, into=session):
        reply = p.slash_commands.run(text, into.id)
        assert reply.is_error == error, reply.text
        assert reply.text.startswith("[pactive] ")
        return reply.text.removeprefix("[pactive] ")

    return typed
