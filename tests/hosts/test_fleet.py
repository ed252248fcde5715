"""Real programs in the fleet's panes."""

import psutil
import pytest

from pactive_core import Usage
from support.drivers.model import say
from support.drivers.pi import closed, open_pi, steps
from support.drivers.terminal import wait_until_ended
from support.herdr.server import REAL, Fake, Real
from support.ledger import wait_for
from support.stand_ins import stand_in

NAME = "小助手"


@pytest.fixture
def herdr(cli, p, pi_env):
    """Panes have the server's environment, so only the server is given the key."""
    p.assistants.add(NAME, confirm=True)
    env = {name: value for name, value in cli.env.items() if name != "PACTIVE_STATE_DIR"} | pi_env
    with Real(env) if REAL else Fake(env, terminals=True) as server:
        cli.env.update(server.variables)
        yield server


def pane_session(p):
    [session] = wait_for(lambda: [each for each in p.sessions.list(NAME) if each.pane])
    return session


def in_front(herdr, member):
    info = herdr("pane", "process-info", "--pane", member["binding"]["paneId"])["process_info"]
    return psutil.Process(info["foreground_process_group_id"])


def test_pis_session_carries_the_runs_and_a_persons_other_one_does_not(
    herdr, cli, p, model, terminal, pi_env
):
    model.on("Check the deploy", say("The deploy is fine"))
    cli("fleet", "up")
    session = pane_session(p)
    theirs = open_pi(p, terminal, pi_env | {"PACTIVE_ASSISTANT": NAME})
    theirs.submit("my own talk")
    wait_for(lambda: p.sessions.list(NAME)[0].epoch == 1)

    task = p.tasks.schedule("Check the deploy", "now", assistant=NAME)
    cli("tick")
    run = closed(p, task)

    assert (run.status, run.answer) == ("ok", "The deploy is fine")
    assert run.usage == Usage(100, 10, 110, 0.00012)
    assert steps(run)[-4:] == ["claimed", "delivered", "answered", "outcome"]
    assert run.steps[-4].session_id == session.id
    [turn] = model.turns("Check the deploy")
    assert turn.texts == [turn.prompt]
    assert cli.json("fleet", "up")[0]["status"] == "adopted"
    assert herdr.changes() == ["workspace create", "agent start"]

    cli("fleet", "down")
    wait_for(lambda: [each.pane for each in p.sessions.list(NAME)] == [None])


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_pi_that_exited_is_brought_back_and_gets_the_run_that_waited(
    herdr, cli, p, model, terminal, pi_env, ending
):
    model.on("Check the deploy", say("Back again"))
    [member] = cli.json("fleet", "up")
    first = pane_session(p)
    open_pi(p, terminal, pi_env | {"PACTIVE_ASSISTANT": NAME})
    pi = in_front(herdr, member)
    family = [pi, *pi.children(recursive=True)]
    getattr(pi, ending)()
    wait_until_ended(family)
    task = p.tasks.schedule("Check the deploy", "now", assistant=NAME)
    wait_for(lambda: cli.json("fleet", "ls")[0]["status"] == "exited")

    assert f"{NAME}: started pi" in cli("tick", "--ensure-fleet").stderr

    run = closed(p, task)
    assert run.answer == "Back again"
    assert run.steps[-4].session_id == pane_session(p).id != first.id
    assert herdr.changes() == ["workspace create", "agent start", "agent start"]


def test_a_host_that_herdr_does_not_know_is_started_once_and_leaves_no_shell(herdr, cli, p):
    heard = cli.folder / "heard"
    stand_in(cli, "opcteam", f'echo "$PACTIVE_PANE $1" >>"{heard}"\ncat >>"{heard}"')
    [member] = cli.json("fleet", "up", "--host", "opcteam")
    p.tasks.schedule("Check the deploy", "now", assistant=NAME)

    cli("tick", "--ensure-fleet")

    assert cli.json("fleet", "up")[0]["status"] == "adopted"
    assert herdr.changes() == ["workspace create", "pane run"]
    assert (
        wait_for(lambda: heard.exists() and heard.read_text())
        == f"{member['binding']['agentName']} --plugin-dir\n"
    )
    in_front(herdr, member).kill()
    wait_for(lambda: member["binding"]["paneId"] not in herdr.panes())


def test_a_host_that_is_not_installed_is_not_reported_as_started(herdr, cli):
    missing = {"PACTIVE_OPCTEAM_BIN": "no-such-opcteam"}

    done = cli("fleet", "up", "--host", "opcteam", env=missing, code=1)

    assert "opcteam exited at once" in done.stderr
