"""What a turn of ours uses in a Claude Code session is counted, however it ends, and no more."""

import threading
from dataclasses import replace

import pytest

from support.drivers.claude import closed_run, run_of
from support.drivers.model import call, error, say
from support.ledger import events, wait_for

LOOK = call("Bash", command="pwd")


def tokens_of(p, task):
    return wait_for(lambda: run_of(p, task).usage).total_tokens


def test_each_request_counts_once_and_a_spent_budget_holds_the_next_run(p, root, model, claude):
    def help_late(request):
        host.terminal.wait_for("Delegated")
        return say("helped")

    model.on("helper-job", LOOK, help_late)
    model.on("<result>helped", say("All done", thinking="A reply of two blocks."))
    host = claude()
    p.config.set("policy.dailyTokenLimit", 500, confirm=True)
    host.chat("persons-turn", LOOK, say("hello"))
    delegate = call("Agent", description="Help", prompt="helper-job")

    task = host.start("test-task", delegate, say("Delegated"))
    held = p.tasks.schedule("held-task", "now")

    assert (host.outcome(task).answer, tokens_of(p, task)) == ("All done", 550)
    assert run_of(p, task).usage.cost_estimated
    [blocked] = host.until(lambda: events(root, "blocked"))
    assert (blocked["taskId"], blocked["reason"]) == (held.id, "token-limit")
    assert "budget-not-enforced" not in p.status().reasons


def test_a_turn_that_fails_or_is_stopped_is_counted(p, claude):
    host = claude()
    failed = host.start("failing-task", LOOK, error(409))
    assert tokens_of(p, failed) == 110

    stopped = host.start("stalled-task", LOOK, say("First words\n\nmore\n", stalls=True))
    host.terminal.wait_for("First words")
    host.interrupt()
    assert tokens_of(p, stopped) == 210


@pytest.mark.parametrize("step", [LOOK, say("fine")], ids=["joins the turn", "follows it"])
def test_a_turn_that_is_typed_into_is_counted_until_the_model_gets_that(p, model, claude, step):
    gate, host = threading.Event(), claude()
    model.on("persons-words", LOOK, say("private answer"))
    cut = host.start("busy-task", replace(step, gate=gate))
    host.terminal.submit("persons-words")
    assert host.outcome(cut).reason == "typed-into"

    gate.set()

    assert tokens_of(p, cut) == 110


def test_a_turn_that_goes_on_after_its_run_has_timed_out_is_counted(p, model, claude):
    gate = threading.Event()
    model.on("slow-task", LOOK, say("too late", gate=gate))
    host = claude()
    task = p.tasks.schedule("slow-task", "now", timeout=5)
    assert host.outcome(task).reason == "deadline"

    gate.set()

    assert tokens_of(p, task) == 220


@pytest.mark.parametrize(
    "end",
    [lambda host: host.terminal.submit("/exit"), lambda host: host.process.kill()],
    ids=["exit", "kill"],
)
def test_a_turn_in_which_the_host_ends_is_counted(p, cli, claude, end):
    host = claude()
    task = host.start("stalled-task", LOOK, say("too late", gate=threading.Event()))
    saved = cli.folder / "home/.claude/projects"
    wait_for(lambda: any("tool_result" in f.read_text() for f in saved.glob("*/*.jsonl")))

    end(host)

    assert tokens_of(p, task) == 110


def test_with_no_monitor_a_turn_is_counted_too(p, cli, model, claude, claude_env):
    cli("install", "claude", env=claude_env)
    (cli.folder / "home/.claude/skills/pactive/monitors/monitors.json").unlink()
    model.on("test-task", LOOK, say("fine"))
    host = claude("claude", monitor=False)
    task = p.tasks.schedule("test-task", "now")

    host.chat("persons-turn", say("hello"))

    assert (closed_run(p, task).answer, tokens_of(p, task)) == ("fine", 220)
