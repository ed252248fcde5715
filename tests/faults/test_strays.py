"""A command that belongs to no run does not outlive the next round once its process is killed."""

import pytest

from pactive_core import Pactive
from support.turns import RECORDS, alive, bind_shell, end_agents, started

# It has its stdin only once its pid is noted.
HANGS_ONCE = [
    "sh",
    "-c",
    "cat >/dev/null; [ -e pids ] || { sleep 600 & echo $! >>pids; echo $$ >>pids; wait; }",
]


def notify(p, folder):
    p.notify.set(HANGS_ONCE, cwd=folder, confirm=True)
    p.tasks.schedule("Mend", "now")


def reply(p, folder):
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", reply=HANGS_ONCE, cwd=folder, confirm=True)
    p.inbox.put("chat", "Mend")


def decider(p, folder):
    p.assistants.enable("default", confirm=True)
    decided = {"route": "decision", "decider": HANGS_ONCE, "cwd": folder}
    p.sources.add("chat", assistant="default", confirm=True, **decided)
    p.inbox.put("chat", "Mend")


@pytest.mark.parametrize("arrange", [notify, reply, decider])
def test_the_next_round_stops_what_a_killed_tick_left_running(
    cli, root, tmp_path, request, arrange
):
    request.addfinalizer(lambda: end_agents(tmp_path))
    bind_shell(p := Pactive(root), tmp_path, RECORDS)
    arrange(p, tmp_path)
    tick = cli.start("tick")
    strays = started(tmp_path)
    p.tick()
    assert alive(strays) == strays

    tick.kill()
    tick.wait()
    p.tick()

    assert alive(strays) == []
