import pytest

from support.repositories import home_fixture, repo_fixture, sh  # noqa: F401
from support.setups.jobs import *  # noqa: F403


@pytest.fixture
def phone(p, tmp_path):
    """Return what a real notify command has been told so far."""
    (file := tmp_path / "told").touch()
    p.notify.set(sh(f"cat >> {file}"), confirm=True)
    file.write_text("")
    return file.read_text


@pytest.fixture
def ticks(p, clock):
    """Tick so many times, a minute apart."""

    def ticks(number=1):
        for _ in range(number):
            p.tick()
            clock.advance("1m")

    return ticks
