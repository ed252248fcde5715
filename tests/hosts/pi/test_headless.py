"""With no session open, cron's tick starts Pi for each run."""

import subprocess
import threading

import psutil
import pytest

from pactive_core import Usage
from support import hosts
from support.cli import PACTIVE
from support.drivers.model import call, error, say
from support.drivers.pi import TOOLS, agent_folder, change_settings, run_of, steps, store_key
from support.drivers.terminal import family_of, has_ended, wait_until_ended
from support.ledger import PATIENCE, events, wait_for


@pytest.fixture
def bind(cli, pi_env):
    def to_pi(*args, env=pi_env):
        (cli.folder / "project").mkdir(exist_ok=True)
        cli("assistant", "add", "ops", "--confirm")
        where = ("--cwd", "project", "--env-file", hosts.env_file(cli.folder, env))
        cli("assistant", "bind", "ops", "--host", "pi", *where, "--confirm", *args)

    return to_pi


@pytest.fixture
def cron(p, cli, root):
    """Schedules a prompt, ticks in cron's bare environment, and returns the closed run."""
    env = {"PATH": "/usr/bin:/bin", "HOME": cli.env["HOME"], "PACTIVE_STATE_DIR": str(root)}

    def tick(prompt, meanwhile=lambda ticking: None, **options):
        task = p.tasks.schedule(prompt, "now", assistant="ops", **options)
        with subprocess.Popen([PACTIVE, "tick"], env=env, cwd="/", stdin=subprocess.DEVNULL) as t:
            try:
                meanwhile(psutil.Process(t.pid))
                assert t.wait(PATIENCE) == 0
            finally:
                t.kill()
        return run_of(p, task)

    return tick


def test_a_run_has_the_tools_of_an_agent_and_its_usage_is_recorded(p, cli, root, model, bind, cron):
    model.on(
        "nightly check",
        call("pactive_schedule", prompt="once more", when="1h"),
        call("pactive_schedule", prompt="for ever", when="every 2h"),
        call("bash", command="pwd; pactive config set idle.enabled true --confirm"),
        say("All is\u2028well"),
    )
    bind()

    run = cron("nightly check")

    assert (run.status, run.answer) == ("ok", "All is\u2028well")
    assert run.usage == Usage(400, 40, 440, 0.00048)
    assert steps(run)[-4:] == ["claimed", "delivered", "answered", "outcome"]
    [turn] = model.turns("nightly check")
    assert turn.prompt.startswith("[pactive]")
    assert set(turn.tools) >= TOOLS
    made = {(task.prompt, task.assistant, task.proposed) for task in p.tasks.list()}
    assert made == {("once more", "ops", False), ("for ever", "ops", True)}
    shell = model.results("nightly check")[2]
    assert shell.startswith(str((cli.folder / "project").resolve()))
    assert "need_human_confirmation" in shell
    assert not [event for event in events(root) if "session" in event["type"]]


def test_a_turn_is_judged_by_its_events_although_pi_exits_0(model, bind, cron):
    model.on("bad request", error(400, f"the key {hosts.KEY} is wrong"))
    model.on("too long", say("It began well", cut_off=True))
    bind()

    refused, cut = cron("bad request"), cron("too long")

    assert (refused.status, refused.reason) == ("failed", "model-error")
    assert "is wrong" in refused.detail
    assert (cut.status, cut.reason, cut.usage.total_tokens) == ("failed", "cut-off", 110)
    assert [request.marker for request in model.requests] == ["bad request", "too long"]


def test_a_key_from_pis_own_login_is_not_stored_either(cli, model, bind, cron):
    store_key(cli, hosts.KEY)
    model.on("bad request", error(400, f"the key {hosts.KEY} is wrong"))
    bind(env={"PI_OFFLINE": "1"})

    assert "the key [key] is wrong" in cron("bad request").detail


def test_a_retry_that_succeeds_is_one_good_run(cli, model, bind, cron):
    change_settings(cli, retry={"enabled": True, "baseDelayMs": 50})
    replies = iter([error(500), say("Second time lucky")])
    model.on("flaky", lambda request: next(replies))
    bind()

    run = cron("flaky")

    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "Second time lucky", 110)


def test_a_timeout_stops_pi_and_its_bridge_and_keeps_the_usage(model, bind, cron):
    model.on("slow job", call("pactive_list"), say("never", gate=threading.Event()))
    bind()
    started = []

    def note_processes(ticking):
        wait_for(lambda: model.results("slow job") or has_ended(ticking))
        started[:] = family_of(ticking)[1:]

    def attempt(timeout):
        model.requests.clear()
        run = cron("slow job", note_processes, timeout=timeout)
        return model.results("slow job") and len(started) >= 2 and run

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason, run.usage.total_tokens) == ("failed", "timeout", 110)
    assert "delivered" in steps(run)
    wait_until_ended(started)
    assert len(model.turns("slow job")) == 1


def test_without_a_key_the_run_waits_and_says_so(root, model, bind, cron):
    bind(env={"PI_OFFLINE": "1"})

    run = cron("nightly check")

    assert (run.status, run.reason) == (None, "login")
    assert "API key" in events(root, "deferred")[0]["detail"]
    assert "delivered" not in steps(run)
    assert model.requests == []


def test_each_run_starts_afresh_with_the_hosts_arguments(cli, model, bind, cron):
    bind("--", "--append-system-prompt", "Speak like a pirate")

    assert [cron(prompt).status for prompt in ("first run", "second run")] == ["ok", "ok"]

    assert [len(request.texts) for request in model.requests] == [1, 1]
    assert "Speak like a pirate" in str(model.requests[1].body["messages"][0])
    assert {file.parent.name for file in agent_folder(cli).rglob("*.jsonl")} == {"pactive-sessions"}


def test_continue_keeps_one_conversation_apart_from_the_persons(cli, model, pi_env, bind, cron):
    bind("--continue")

    assert [cron(prompt).status for prompt in ("first run", "second run")] == ["ok", "ok"]
    cli("pi", "--continue", "-p", "my own talk", env=pi_env, cwd=cli.folder / "project")

    said = [[text.splitlines()[-1] for text in request.texts] for request in model.requests]
    assert said == [["first run"], ["first run", "second run"], ["my own talk"]]
