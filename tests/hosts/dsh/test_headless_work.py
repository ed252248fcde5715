"""Headless DSH at real work: sub-agents, compaction, retries, refusals and background jobs."""

import threading
import time

import pytest

from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import wait_for


@pytest.fixture
def host(p, cli, dsh_env):
    return Headless(p, cli, "dsh", dsh_env)


def test_a_sub_agent_is_counted_and_its_parents_last_turn_is_the_answer(model, host):
    gate = threading.Event()
    model.on("Hand it off", call("subagent", description="Dig", prompt="Dig deep"), say("Started"))
    model.on("Dig deep", call("pactive_list"), say("Struck gold", gate=gate))
    model.on("Struck gold", say("It found gold"))

    def outlast_the_wait_for_an_exit(task):
        wait_for(lambda: model.results("Hand it off") and model.results("Dig deep"))
        time.sleep(3.5)
        gate.set()

    run = host.bind().run("Hand it off", outlast_the_wait_for_an_exit)

    assert (run.status, run.answer) == ("ok", "It found gold")
    assert run.usage.total_tokens == sum(model.billed) == 550


def test_compaction_is_counted(model, host):
    too_long = error(400, "This model's maximum context length is 128000 tokens")
    looking = call("pactive_list")
    looking.text = "Looking. " * 2000
    model.on("Check it", looking, looking, too_long)
    model.on("compaction engine", say("Looked twice"))
    model.on("Looked twice", *[say("Fine")] * 2)

    run = host.bind().run("Check it")

    assert len(model.turns("compaction engine")) == 1
    assert (run.answer, run.usage.total_tokens) == ("Fine", sum(model.billed))


def test_a_step_that_was_retried_is_counted(model, host):
    replies = iter([error(429), say("Second time lucky")])
    model.on("Check it", lambda request: next(replies))

    run = host.bind().run("Check it")

    assert (run.answer, run.usage.total_tokens) == ("Second time lucky", sum(model.billed))


def test_a_refused_tool_fails_the_run_until_the_advice_is_followed(cli, model, host):
    file = cli.folder / "made"
    more = {"sandbox_permissions": "danger-full-access", "justification": "It is outside."}
    model.on("Make it", call("bash", command=f"touch {file}", description="Make", **more))

    refused = host.bind().run("Make it")

    assert (refused.reason, refused.answer, file.exists()) == ("tools-denied", "done", False)
    assert "refused to run bash" in refused.detail
    assert "DSH_PERMISSION_MODE=danger-full-access" in refused.detail
    allowed = host.bind(DSH_PERMISSION_MODE="danger-full-access").run("Make it")
    assert (allowed.status, file.exists()) == ("ok", True)


def test_a_write_that_the_sandbox_refuses_fails_the_run(model, host):
    model.on("Make it", call("write", file_path="made", content="x"))

    run = host.bind(DSH_PERMISSION_MODE="read-only").run("Make it")

    assert run.reason == "tools-denied"
    assert "refused to run write" in run.detail


def test_a_background_job_that_dies_with_dsh_is_named_and_no_timer_is_offered(model, host):
    serve = call("bash", command="sleep 600", description="Serve", run_in_background=True)
    model.on("Check it", serve, say("Fine"))

    run = host.bind(DSH_PERMISSION_MODE="danger-full-access").run("Check it")

    assert (run.status, run.answer) == ("ok", "Fine")
    assert "unfinished: sleep 600" in run.detail
    assert not [tool for tool in model.requests[0].tools if tool.startswith("schedule")]
