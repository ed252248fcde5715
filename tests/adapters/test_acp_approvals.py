"""`--access ask` and `pactive approve`, against a stand-in ACP agent."""

import subprocess
import sys

import pytest

from pactive_core import Pactive
from support import acp_agent
from support.ledger import PATIENCE, events, wait_for
from support.turns import end_agents, started


@pytest.fixture
def p(root, tmp_path):
    pactive, agent = Pactive(root), [sys.executable, "-S", acp_agent.__file__]
    pactive.assistants.bind("default", acp=agent, cwd=tmp_path, access="ask", confirm=True)
    yield pactive
    end_agents(tmp_path)


def running(p, cli, prompt="ask allow_always allow_once reject_once"):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return cli.start("run", p.tasks.schedule(prompt, "now").id, **pipes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "chosen"),
    [("--confirm", "allow_once"), pytest.param("--deny", "reject_once", marks=pytest.mark.slow)],
)
def test_run_shows_the_request_and_approve_answers_it_for_one_call(p, cli, flag, chosen):
    run = running(p, cli)
    number = run.stderr.readline().split()[1].rstrip(":")
    assert "| rm build" in cli("approve").stdout
    assert "| rm build" in cli("approve", number).stdout
    assert f"pactive approve {number}" in cli("board").stdout

    cli("approve", number, flag)

    assert (run.communicate(timeout=PATIENCE)[0].strip(), run.returncode) == (chosen, 0)
    p.as_agent().tasks.schedule("Always", "every 2h", name=number)
    assert f"request {number} was" in cli("approve", number, "--confirm", code=1).stderr


@pytest.mark.slow
def test_nobody_is_asked_if_the_agent_would_only_allow_always(p, cli, root):
    said = running(p, cli, "ask allow_always reject_once").communicate(timeout=PATIENCE)[1]
    assert "no way to allow it just once" in said
    assert events(root, "approvalAsked") == []


@pytest.mark.slow
def test_a_request_ends_when_its_agent_is_killed(p, cli, tmp_path):
    run = running(p, cli)
    [request] = wait_for(p.approvals.list)

    started(tmp_path, 1)[0].kill()

    assert run.wait(PATIENCE) == 1
    assert p.approvals.get(request.id).state == "withdrawn"
