"""Real hosts pass on text as JSON, which spells a secret otherwise."""

import pytest

from support import secrets
from support.drivers.model import call, error, say
from support.drivers.pi import open_pi
from support.ledger import wait_for
from support.secrets import GITHUB_KEY, PASSWORD, TOKEN, leaks

LINES = f"first line of {TOKEN[:9]}\nsecond line of {TOKEN[9:]}"
VARIABLES = {"DB_PASS": PASSWORD, "SIGNING_KEY": LINES}
TEXT = f"{PASSWORD} {LINES} {GITHUB_KEY}"
MASKED = "[DB_PASS] [SIGNING_KEY] [key]"


@pytest.fixture(autouse=True)
def _nothing_is_stored(root):
    yield
    assert leaks(root, PASSWORD, TOKEN, GITHUB_KEY) == {}


@pytest.mark.parametrize("host", ["pi", "dsh", "claude"])
def test_a_headless_hosts_answer_and_error_are_masked(p, cli, model, request, host):
    file = secrets.env_file(cli.folder, **request.getfixturevalue(f"{host}_env"), **VARIABLES)
    cli("assistant", "bind", "default", "--host", host, "--env-file", file, "--confirm")
    model.on("first-job", say(TEXT))
    model.on("second-job", error(400, TEXT))

    for prompt in "first-job", "second-job":
        cli("run", p.tasks.schedule(prompt, "now").id, code=None)

    failed, answered = p.runs.list()
    assert answered.answer == MASKED
    assert MASKED in failed.detail


def test_a_live_hosts_variables_are_masked_in_its_answers_and_tool_calls(
    p, model, terminal, pi_env
):
    model.on("first-job", call("pactive_schedule", prompt=TEXT, when="1h"), say(TEXT))
    open_pi(p, terminal, pi_env | VARIABLES)

    task = p.tasks.schedule("first-job", "now")

    assert wait_for(lambda: [run.answer for run in p.runs.list(task=task.id) if run.answer]) == [
        MASKED
    ]
    assert [each.prompt for each in p.tasks.list()] == [MASKED]
