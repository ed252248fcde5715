"""With no session open, a tick starts Claude Code for each run."""

import shutil
import threading

import psutil
import pytest

from support import hosts
from support.claude import history, run_of, tool_results, use
from support.ledger import PATIENCE, events, wait_for
from support.model import call, error, say
from support.terminal import family_of, has_ended, wait_until_ended


@pytest.fixture
def bind(cli, claude_env):
    def to_claude(*args):
        keys = ("--env-file", hosts.env_file(cli.folder, claude_env))
        cli("assistant", "bind", "default", "--host", "claude", *keys, "--confirm", *args)

    return to_claude


@pytest.fixture
def tick(p, cli, model):
    def run(prompt, *steps):
        model.on(prompt, *steps)
        task = p.tasks.schedule(prompt, "now")
        cli("tick", env={"PATH": "/usr/bin:/bin"})
        return run_of(p, task)

    return run


def test_a_run_has_an_agents_tools_and_is_no_session_even_with_the_plugin_installed(
    p, cli, root, model, bind, tick, claude_env
):
    cli("install", "claude", env=claude_env)
    bind("--", "--permission-mode", "default", "--allowedTools", "Bash")

    run = tick(
        "nightly-check",
        *use("pactive_schedule", "mcp__pactive__", prompt="for ever", when="every 2h"),
        call("Bash", command="pactive config set idle.enabled true --confirm"),
        say("All is\u2028well"),
    )

    assert (run.status, run.answer) == ("ok", "All is\u2028well")
    assert (run.usage.input_tokens, run.usage.output_tokens) == (400, 40)
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    assert len(model.turns("nightly-check")) == 1
    assert [(task.prompt, task.proposed) for task in p.tasks.list()] == [("for ever", True)]
    assert "need_human_confirmation" in tool_results(model, "nightly-check")[2]
    assert not [event for event in events(root) if "session" in event["type"]]
    assert not list((cli.folder / "home/.claude").glob("projects/*/*.jsonl"))


def test_a_continued_run_has_its_own_cost_and_a_lost_conversation_is_given_up(
    cli, model, bind, tick
):
    bind("--continue")

    first, second = tick("first-run", say("one")), tick("second-run", say("two"))

    assert (first.answer, second.answer) == ("one", "two")
    assert first.usage.cost > 0
    assert second.usage == first.usage
    assert "first-run" in str(model.turns("second-run")[0].texts)

    shutil.rmtree(cli.folder / "home/.claude/projects")
    lost, fresh = tick("third-run"), tick("fourth-run", say("four"))

    assert lost.status == "failed"
    assert "No conversation found" in lost.detail
    assert not model.turns("third-run")
    assert (fresh.answer, fresh.usage) == ("four", first.usage)
    assert "first-run" not in str(model.turns("fourth-run")[0].texts)


def test_a_model_error_fails_the_run(model, bind, tick):
    bind()

    run = tick("failing-run", error(400, "scripted failure"))

    assert (run.status, run.reason, run.answer) == ("failed", "model-error", None)
    assert "scripted failure" in run.detail


def test_the_answer_is_found_in_verbose_output(bind, tick):
    bind("--", "--verbose")

    run = tick("verbose-run", say("the answer"))

    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "the answer", 110)


def test_a_run_is_stopped_at_its_timeout_with_all_its_processes(p, cli, model, bind):
    model.on("stalled-run", say("too late", gate=threading.Event()))
    bind()

    def attempt(timeout):
        model.requests.clear()
        task = p.tasks.schedule("stalled-run", "now", timeout=timeout)
        process = psutil.Process((ticking := cli.start("tick")).pid)
        wait_for(lambda: model.turns("stalled-run") or has_ended(process))
        family = family_of(process)
        assert ticking.wait(PATIENCE) == 0
        wait_until_ended(family)
        return model.turns("stalled-run") and family[1:] and run_of(p, task)

    run = hosts.with_growing_timeout(attempt)

    assert (run.status, run.reason) == ("failed", "timeout")
    assert len(model.turns("stalled-run")) == 1
