"""Few tools go with each request of a real Pi or DSH, and the others still answer."""

import subprocess

import pytest

from support.drivers.dsh import converse
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.drivers.pi import HIDDEN_TOOLS, TOOLS, Rpc, drain
from support.drivers.requests import MOST_ADDED, characters
from support.ledger import PATIENCE, wait_for

BARE = {"pi": ["pi", "--mode", "json"], "dsh": ["dsh", "--profile", "headless", "--json", "-"]}
AS_MODELS_CALL = (
    call("pactive_schedule", prompt="Poll", when="every 2h", times=3.0, name="poll", grace=600),
    call("pactive_edit", id="poll", timezone="Asia/Tokyo", until=None),
    call("pactive_memory", action="note", text="The port is 8443", tags=["ports", "deploy"]),
    call("pactive_call", tool="memory", arguments='{"action": "ls"}'),
    call("pactive_cancel", task="poll", colour="red"),
    say("All tried"),
)


def run_bare(cli, host, env, prompt):
    (project := cli.folder / "project").mkdir(exist_ok=True)
    options = {"env": cli.env | env, "cwd": project, "timeout": PATIENCE, "text": True}
    subprocess.run(BARE[host], input=prompt, capture_output=True, check=True, **options)


def assert_calls_were_answered(p, model):
    [task] = p.tasks.list()
    assert (task.times, task.timezone) == (3, "Asia/Tokyo")
    *_, notes, refusal = model.results("use them all")
    assert "8443" in notes
    assert "pactive_cancel has no argument 'colour'" in refusal


def assert_small_and_stable(bare, requests):
    first = requests[0]
    assert set(first.tools) - set(bare.tools) == TOOLS
    assert 0 < characters(first) - characters(bare) <= MOST_ADDED
    for later in requests[1:]:
        assert later.body["tools"] == first.body["tools"]
        assert later.body.get("system") == first.body.get("system")
        assert later.body["messages"][0]["role"] == "user" or (
            later.body["messages"][0] == first.body["messages"][0]
        )


def test_a_pi_session_sends_few_tools_and_answers_all(p, cli, model, pi_env):
    model.on("use them all", say("Not without pactive"))
    options = {"env": cli.env | pi_env, "cwd": cli.folder, "timeout": PATIENCE}
    subprocess.run(BARE["pi"], input=b"use them all", capture_output=True, check=True, **options)
    model.on("use them all", *AS_MODELS_CALL)

    with Rpc(cli, pi_env) as pi:
        pi.prompt("use them all")
        drain(p, model)

    assert_calls_were_answered(p, model)
    assert_small_and_stable(model.requests[0], model.requests[1:])


def test_a_dsh_session_sends_few_tools_and_answers_all(p, root, model, dsh):
    bare = dsh("dsh", "--profile", "web")
    bare.prompt(bare.open(), "use them all")
    wait_for(lambda: model.requests)
    bare.close()
    model.on("use them all", *AS_MODELS_CALL)
    web = dsh()

    converse(web, root, web.open(), "use them all")
    drain(p, model)

    assert_calls_were_answered(p, model)
    assert_small_and_stable(model.requests[0], model.requests[1:])
    assert "prefer pactive_schedule to schedule_create" in str(model.requests[1].body["system"])


@pytest.mark.parametrize("name", BARE)
def test_a_headless_run_sends_few_tools(request, p, cli, model, name):
    env = request.getfixturevalue(f"{name}_env")
    model.on("Look around", call("pactive_status"), say("Looked"))
    assert Headless(p, cli, name, env).bind().run("Look around").answer == "Looked"
    ours = list(model.requests)
    model.on("Look around", say("Looked"))

    run_bare(cli, name, env, ours[0].prompt)

    assert_small_and_stable(model.requests[-1], ours)
    assert "schedule_create" not in str(ours[0].body)


@pytest.mark.parametrize("name", BARE)
def test_hidden_tools_answer_in_a_run_that_may_only_read(request, p, cli, model, name):
    host = Headless(p, cli, name, request.getfixturevalue(f"{name}_env")).bind()
    (host.project / "report.txt").write_text("All green")
    model.on(
        "Look around",
        call("pactive_memory", action="note", text="The port is 8443"),
        call("register_artifact", path="report.txt"),
        call("pactive_call", tool="memory", arguments={"action": "ls"}),
        say("Looked"),
    )

    run = host.run("Look around", access="read", confirm=True)

    assert (run.status, run.answer, len(run.artifacts)) == ("ok", "Looked", 1)
    assert "8443" in model.results("Look around")[2]
    assert not HIDDEN_TOOLS & set(model.requests[0].tools)
