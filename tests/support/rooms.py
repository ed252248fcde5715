"""A source whose reply command stands in for a chat, and what it has posted."""

from collections import defaultdict

import pytest

from pactive_core import Ended

FAILS = [Ended("failed", "exit-1", "it broke")]


@pytest.fixture(name="posted")
def posted_fixture(p, commands, monkeypatch):
    """By room: what the source `chat` has posted. Its command is `post`, and `me` the owner's."""
    p.sources.add("chat", assistant="default", reply="true post", owner_rooms=["me"], confirm=True)
    p.assistants.enable("default", confirm=True)
    by_room = defaultdict(list)

    def run_stored(store, command, stdin, env, *rest, **more):
        result = commands(store, command, stdin, env, *rest, **more)
        if "PACTIVE_ROOM" in env and result.exit_code == 0:
            by_room[env["PACTIVE_ROOM"]].append(stdin)
        return result

    monkeypatch.setattr("pactive_core.runtime.dispatch.command_job.run_stored", run_stored)
    return by_room


def tick_until_quiet(p, clock):
    """Tick at each time that pactive asks for, and fail if that has no end."""
    for _ in range(40):
        if (wake := p.next_wake()) is None:
            return
        clock.set(wake)
        p.tick()
    raise AssertionError("it never rests")
