"""A real DSH as the target of a tick under cron's bare environment."""

import shutil
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from support import hosts
from support.cli import PACTIVE
from support.drivers.dsh import steps
from support.drivers.model import call, error, say
from support.ledger import events, wait_for


@pytest.fixture
def bind(p, cli, dsh_env):
    def to_dsh(*options):
        file = hosts.env_file(cli.folder, dsh_env)
        p.assistants.add("ops", confirm=True)
        cli("assistant", "bind", "ops", "--host", "dsh", "--env-file", file, *options, "--confirm")

    return to_dsh


@pytest.fixture
def cron(p, root, cli):
    """Schedules a prompt, ticks as cron does, and returns the run."""

    def tick(prompt, **options):
        task = p.tasks.schedule(prompt, when="now", assistant="ops", **options)
        env = {"PATH": "/usr/bin:/bin", "HOME": cli.env["HOME"], "PACTIVE_STATE_DIR": str(root)}
        done = subprocess.run(
            [PACTIVE, "tick"], env=env, cwd="/", capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        [run] = p.runs.list(task=task.id)
        return run

    return tick


def test_a_run_has_the_tools_and_each_starts_a_fresh_conversation(p, root, model, bind, cron):
    later = call("pactive_schedule", prompt="Look again", when="1h")
    forever = call("pactive_schedule", prompt="Look always", when="every 2h")
    model.on("Check the deploy", later, forever, say(answer := "很好 " * 4000 + "end"))
    model.on("Second", say("NO_REPLY"))
    bind()

    run = cron("Check the deploy")

    assert (run.status, run.answer) == ("ok", answer)
    assert (run.usage.input_tokens, run.usage.output_tokens) == (300, 30)
    assert steps(root, run) == ["triggered", "claimed", "delivered", "answered", "outcome"]
    assert [text.split()[0] for text in model.results("Check the deploy")] == [
        "Scheduled",
        "Proposed",
    ]
    assert {task.prompt for task in p.tasks.list("ops")} == {"Look again", "Look always"}
    assert cron("Second").status == "noop"
    assert "Check the deploy" not in str(model.turns("Second")[0].texts)
    assert events(root, "sessionOpened") == []


def test_continue_keeps_a_conversation_until_it_no_longer_exists(model, dsh_env, bind, cron):
    for prompt in ("First job", "Second job", "Third job", "Fourth job"):
        model.on(prompt, say("Done"))
    bind("--continue")
    assert [cron("First job").status, cron("Second job").status] == ["ok", "ok"]
    assert "First job" in model.turns("Second job")[0].texts[0]

    shutil.rmtree(Path(dsh_env["DSH_HOME"], "sessions"))
    refused, fresh = cron("Third job"), cron("Fourth job")

    assert (refused.status, model.turns("Third job")) == ("failed", [])
    assert "session" in refused.detail
    assert fresh.status == "ok"
    assert "Fourth job" in model.turns("Fourth job")[0].texts[0]


@pytest.mark.parametrize(
    ("step", "reason", "detail"),
    [
        (error(400, f"no such key as {hosts.KEY}"), "model-error", "no such key as"),
        (say("Half an ans", cut_off=True), "cut-off", "Half an ans"),
    ],
    ids=["model error", "token limit"],
)
def test_a_turn_that_does_not_complete_fails(model, bind, cron, step, reason, detail):
    model.on("Check the deploy", step)
    bind()

    run = cron("Check the deploy")

    assert (run.status, run.reason, run.answer) == ("failed", reason, None)
    assert detail in run.detail
    assert len(model.turns("Check the deploy")) == 1


def test_a_timeout_fails_although_dsh_exits_0_and_leaves_no_process(root, model, bind, cron):
    hanging = say("Never", gate=threading.Event())
    model.on("Check the deploy", call("pactive_list"), hanging)
    bind()

    def attempt(timeout):
        model.requests.clear()
        run = cron("Check the deploy", timeout=timeout)
        return model.results("Check the deploy") and run

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason, run.usage.total_tokens) == ("failed", "timeout", 110)
    assert steps(root, run) == ["triggered", "claimed", "delivered", "stopping", "outcome"]
    assert len(model.turns("Check the deploy")) == 1
    wait_for(lambda: not processes_of(run))


def processes_of(run):
    found = psutil.process_iter(["environ"])
    return [each for each in found if (each.info["environ"] or {}).get("PACTIVE_RUN_ID") == run.id]
