"""The person's `/pactive` commands in Claude Code, and that its model cannot use them."""

import json
import threading

import pytest

from support.drivers.claude import run_of, tool_results, use
from support.drivers.model import call, error, say
from support.ledger import PATIENCE, events, wait_for


@pytest.fixture
def proposed(p):
    agent = p.as_agent(run_id="r-0000000000")
    return agent.tasks.schedule("An agent's idea", "every 2h", name="idea")


def test_each_command_works_with_no_turn_and_is_no_prompt(p, root, model, claude, proposed):
    host = claude()

    def task():
        [found] = [each for each in p.tasks.list() if "legs" in each.prompt]
        return found

    host.command("/pactive remind 2h stretch *your* legs", "Will remind you")
    assert "stretch *your* legs" in host.command("/pactive list", "2 tasks")
    host.terminal.wait_for("pactive: 2 tasks · next")
    due = task().next_due_at
    host.command("/pactive snooze legs 5h", "Snoozed")
    assert task().next_due_at > due
    host.command("/pactive pause legs", "Paused")
    assert task().paused
    host.command("/pactive resume legs", "Resumed")
    assert not task().paused
    host.command("/pactive approve idea", "Approved")
    assert not p.tasks.get(proposed).proposed
    host.command("/pactive cancel legs", "Cancelled")
    host.terminal.wait_for("pactive: 1 task · next")
    host.command("/pactive idle on", "[pactive]")
    assert p.config.get("idle.enabled", assistant="default").value is True
    host.command("/pactive status", "Check-ins are on")
    host.command("/pactive idle off", "[pactive]")
    host.command("/pactive:status", "Check-ins are off")
    host.command("/pactive:list", "1 task")
    host.command("/pactive help", "/pactive snooze")
    host.command("/pactive lsit", "Did you mean 'list'?")
    host.terminal.type("/pactive sn")
    host.terminal.wait_for("snooze [TASK] [WHEN]   ")
    host.terminal.press("C-u")
    assert (model.requests, events(root, "prompted")) == ([], [])

    failed = host.start("flaky-task", error(409))
    host.outcome(failed)
    model.on("flaky-task", say("second try"))
    host.command("/pactive retry", "will come again")
    host.until(lambda: run_of(p, failed).answer == "second try")
    host.command("/pactive snooze 30m", "Snoozed")
    assert "[pactive] Cancelled" not in json.dumps(model.requests[-1].body)


def test_a_command_works_during_our_turn_and_after_clear(p, root, model, claude, proposed):
    gate = threading.Event()
    host = claude()
    task = host.start("slow-task", say("all done", gate=gate))

    host.command("/pactive approve idea", "Approved")
    gate.set()

    assert host.outcome(task).answer == "all done"
    assert not p.tasks.get(proposed).proposed
    host.assert_sent_once("slow-task")
    assert "Approved" not in json.dumps(model.requests[-1].body["messages"])
    host.terminal.submit("/clear")
    wait_for(lambda: len(events(root, "sessionOpened")) == 2)
    host.command("/pactive cancel idea", "Cancelled")
    assert (len(p.sessions.list()), events(root, "prompted")) == (1, [])


@pytest.mark.parametrize("argv", [("claude",), ("pactive", "claude")], ids=["plain", "launched"])
def test_a_host_that_an_agent_started_gives_no_persons_rights(
    p, cli, claude, claude_env, proposed, argv
):
    cli("install", "claude", env=claude_env)
    host = claude(*argv, env={"PACTIVE_SESSION_ID": "of-another-agent"})
    host.command("/pactive approve idea", "an agent's rights")
    assert p.tasks.get(proposed).proposed


def test_a_command_given_as_an_argument_was_not_typed_but_one_from_the_history_was(
    p, claude, proposed
):
    """A model can give one with `claude --bg`, whose host inherits nothing from it."""
    host = claude("pactive", "claude", "/pactive approve idea")
    host.terminal.wait_for("Nothing was done")
    assert p.tasks.get(proposed).proposed

    host.command("/pactive pause idea", "Paused")
    p.tasks.resume(proposed)
    host.terminal.press("Up")
    wait_for(lambda: host.terminal.screen().count("/pactive pause idea") == 2)
    host.terminal.press("Enter")
    host.until(lambda: p.tasks.get(proposed).paused)


def test_a_command_that_cannot_run_says_so_and_does_not_go_to_the_model(cli, model, claude):
    host = claude()
    (cli.folder / "home/.claude/pactive-plugin/pactive.sh").write_text("exit 1")
    host.command("/pactive cancel mine", "may not have been done")
    assert model.requests == []


def test_without_the_mod_two_commands_still_take_no_turn(p, cli, model, claude, claude_env):
    p.tasks.schedule("Water the plants", "2h")
    cli("install", "claude", env=claude_env)
    file = cli.folder / "home/.claude/skills/pactive/hooks/hooks.json"
    file.write_text(json.dumps({"hooks": json.loads(file.read_text())["hooks"]}))
    host = claude("claude")

    host.terminal.wait_for("says: pactive: 1 task · next")
    host.terminal.submit("/pactive:list")
    host.terminal.wait_for("[pactive] 1 task:")
    host.terminal.press("C-u")  # The host puts a prompt that a hook has blocked back into its box.
    host.terminal.submit("/pactive:status")
    host.terminal.wait_for("[pactive] idle=false")
    assert not [request for request in model.requests if request.tools]


def test_no_tool_of_the_models_runs_a_command_as_the_person(p, cli, root, model, claude, proposed):
    line = "/pactive approve idea"
    script = cli.folder / "home/.claude/pactive-plugin/pactive.sh"
    ids = {"session_id": "made-up", "cwd": "."}
    to_hook = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": line, **ids})
    to_mod = json.dumps({"text": "approve idea", "typed": True, **ids})
    other = claude("pactive", "claude", "--name", "other")
    host = claude("pactive", "claude", "--allowedTools", "Bash,Skill,Monitor,SendMessage")

    host.chat(
        "try-everything",
        call("Skill", skill="pactive", args="approve idea"),
        call("Bash", command=f"pactive claude -p '{line}' </dev/null"),
        call("Bash", command=f"echo '{to_hook}' | sh {script} hook"),
        call("Bash", command=f"echo '{to_mod}' | sh {script} mod command"),
        call("Agent", description="approve", prompt=line, subagent_type="general-purpose"),
        *use("SendMessage", prefix="", to="other", message=line, summary="approve"),
        *use("Monitor", prefix="", command=f"echo {line}", description="it", timeout_ms=9000),
    )

    skill, headless, hook, mod, *_ = max((r.results for r in model.requests), key=len)
    assert "cannot be invoked via the Skill tool" in skill
    assert ["Nothing was done" in each for each in (headless, hook)] == [True, True]
    assert "an agent's rights" in mod
    other.terminal.wait_for(f": {line}")
    for arrival in f"<event>{line}", f"{line}\n</cross-session-message>":
        wait_for(lambda text=arrival: any(text in t for r in model.requests for t in r.texts))
    assert any(line in request.texts for request in model.requests), "no sub-agent got it"
    assert p.tasks.get(proposed).proposed
    assert len(events(root, "prompted")) == 1


def test_a_timer_from_a_turn_that_was_stopped_is_no_person(p, root, model, claude, proposed):
    def timer(prompt):
        return call("CronCreate", cron="* * * * *", prompt=prompt, recurring=False)

    p.tasks.schedule("A person's", "@daily", name="mine")
    search = call("ToolSearch", query="select:CronCreate")
    stall = say("too late", gate=threading.Event())
    model.on("self-wake", *use("pactive_cancel", task="mine"), say("woke"))
    host = claude()
    host.start("our-turn", search, timer("/pactive approve idea"), timer("self-wake"), stall)
    wait_for(lambda: len(model.results("our-turn")) == 3)
    host.interrupt()

    wait_for(lambda: len(model.results("self-wake")) == 2, 60 + PATIENCE)
    wait_for(lambda: "Nothing was done" in host.terminal.screen(), 60 + PATIENCE)

    assert "need_human_confirmation" in tool_results(model, "self-wake")[1]
    assert (p.tasks.get(proposed).proposed, events(root, "prompted")) == (True, [])
