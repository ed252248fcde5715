"""pactive speaks in an open Claude Code, and only when it is free."""

import threading
import time
from datetime import timedelta

from pactive_core import Pactive
from support.drivers.claude import closed_run, history, run_of, tool_results, use
from support.drivers.model import call, say
from support.ledger import PATIENCE, events, wait_for
from support.secrets import all_bytes


def test_a_task_that_the_model_schedules_wakes_the_session(p, root, model, claude):
    prompt = 'deploy-check: is a < b && "c" > d?\n\n  第二行 ' + "wide " * 300 + "end"
    model.on("deploy-check", say("The deploy is fine"))
    host = claude()

    host.chat("my-private-words", *use("pactive_schedule", prompt=prompt, when="1s"), say("noted"))

    [run] = wait_for(lambda: p.runs.list(status="ok"))
    assert run.answer == "The deploy is fine"
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    [turn] = model.turns("deploy-check")
    assert prompt in turn.prompt
    assert "[pactive] This is pactive" in turn.prompt
    assert [(each.host, each.epoch) for each in p.sessions.list()] == [("claude", 1)]
    stored = all_bytes(root)
    assert b"my-private-words" not in stored
    assert b"noted" not in stored


def test_a_key_holds_a_run_and_the_draft_is_not_sent(p, root, model, claude):
    model.on("waiting-task", say("my turn"))
    host = claude()
    host.hands_off()
    # A key holds runs until just after its span of eight seconds, so the span's start is safest.
    wait_for(lambda: time.time() % 8 < 2)
    host.terminal.type("half a thought")
    host.terminal.wait_for("half a thought")

    task = p.tasks.schedule("waiting-task", "now")

    assert closed_run(p, task).answer == "my turn"
    assert [event["reason"] for event in events(root, "queued")] == ["input-pending"]
    assert "half a thought" not in str([request.body for request in model.requests])
    host.terminal.wait_for("half a thought")


def test_a_prompt_arrives_whole_on_both_sides_of_the_hosts_size_limit(p, root, model, claude):
    inline = "inline-start " + "😀" * 4300 + " inline-end"
    lines = [f"line {number} of many" for number in range(1500)]
    told = "too long to show here"

    def read(request):
        return call("Read", file_path=request.prompt.split("of the file ")[1].split()[0])

    model.on(told, read, say("read it"))
    host = claude()

    assert host.outcome(host.start(inline, say("saw it"))).answer == "saw it"
    assert host.outcome(p.tasks.schedule("\n".join(lines), "now")).answer == "read it"

    [result] = tool_results(model, told)
    assert [line for line in lines if line not in result] == []
    wait_for(lambda: not list((root / "prompts").iterdir()))


def test_nothing_is_sent_during_a_turn_or_a_dialog(p, cli, root, model, claude):
    gate = threading.Event()
    touch = call("Bash", command="touch approved")
    touch.gate = gate
    model.on("persons-work", touch, say("made it"))
    model.on("waiting-task", say("my turn"))
    host = claude()
    host.ask("persons-work")

    task = p.tasks.schedule("waiting-task", "now")
    host.until(lambda: [e for e in events(root, "queued") if e["reason"] == "busy"])
    gate.set()
    host.terminal.wait_for("Do you want to proceed?")
    other = p.tasks.schedule("second-task", "now")
    host.until(lambda: len({e["runId"] for e in events(root, "queued")}) == 2)
    assert not events(root, "claimed")
    assert not (cli.folder / "project" / "approved").exists()
    # The host ignores keys for a moment after it opens a dialog.
    wait_for(lambda: "proceed?" not in host.terminal.screen() or host.terminal.press("Enter"))

    assert host.outcome(task).answer == "my turn"
    assert host.outcome(other).status == "ok"
    assert "made it" in str(model.turns("waiting-task")[0].body["messages"])
    assert len(events(root, "claimed")) == 2


def test_a_picker_outside_any_turn_holds_a_run(p, root, model, claude):
    model.on("waiting-task", say("my turn"))
    host = claude()
    host.terminal.submit("/model")
    host.terminal.wait_for("Select model")
    wait_for(lambda: host.status() == "waiting")  # Until then, the key holds a run.
    host.hands_off()

    task = p.tasks.schedule("waiting-task", "now")
    host.until(lambda: events(root, "queued", "claimed"))
    assert run_of(p, task).state == "waiting"
    assert [e["reason"] for e in events(root, "queued")] == ["input-pending"]
    host.terminal.press("Escape")

    assert host.outcome(task).answer == "my turn"


def test_the_bash_tool_is_an_agent_with_stricter_rules_in_our_turn(p, model, claude):
    def script(prompt):
        confirm = "pactive config set idle.enabled true --confirm"
        return call("Bash", command=f"pactive schedule {prompt} --when 'every 2h'; {confirm}")

    host = claude("pactive", "claude", "--allowedTools", "Bash")
    by_tool = use("pactive_schedule", prompt="tool", when="every 2h")

    host.chat("persons-turn", script("asked"))
    host.outcome(host.start("our-own-turn", script("unasked"), *by_tool))

    made = {task.prompt: task.proposed for task in p.tasks.list()}
    assert made == {"asked": False, "unasked": True, "tool": True}
    for turn in "persons-turn", "our-own-turn":
        assert "need_human_confirmation" in tool_results(model, turn)[0]
    assert p.config.get("idle.enabled").value is False


def test_idle_fires_once_and_the_status_command_costs_no_turn(p, root, model, claude):
    p.config.set("idle.enabled", True, confirm=True)
    p.config.set("policy.idleSeconds", 30, confirm=True)
    p.config.set("policy.idlePrompt", "idle-check-in", confirm=True)
    model.on("idle-check-in", say("NO_REPLY"))
    host = claude()
    p.assistants.enable("default", confirm=True)
    host.terminal.submit("/pactive:status")
    host.terminal.wait_for("[pactive] idle=false reason=no-turn-yet")
    assert not [request for request in model.requests if request.tools]

    host.chat("persons-turn", say("hello"))

    [run] = wait_for(lambda: p.runs.list(status="noop"))
    assert run.source == "idle"
    assert model.turns("idle-check-in")[0].at - model.turns("persons-turn")[0].at >= 30
    later = Pactive(root, clock=lambda: p.now() + timedelta(minutes=5))
    wait_for(lambda: later.sessions.list()[0].reason == "epoch-spent")
    host.assert_sent_once("idle-check-in")
    assert [event["source"] for event in events(root, "triggered")] == ["idle", "task"]


def test_with_no_monitor_one_prompt_follows_each_of_the_persons_turns(
    p, cli, root, model, claude, claude_env
):
    cli("install", "claude", env=claude_env)
    (cli.folder / "home/.claude/skills/pactive/monitors/monitors.json").unlink()
    model.on("first-task", say("first answer"))
    model.on("second-task", say("second answer"))
    host = claude("claude", monitor=False)
    first, second = (p.tasks.schedule(prompt, "now") for prompt in ("first-task", "second-task"))

    host.chat("persons-turn", say("hello"))

    run = closed_run(p, first)
    assert (run.status, run.answer) == ("ok", "first answer")
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    host.terminal.submit("/pactive:status")
    host.terminal.wait_for("there is no idle wake-up")
    assert not model.turns("second-task")
    host.chat("another-turn", say("hello again"))
    assert closed_run(p, second).answer == "second answer"
    assert [len(model.turns(marker)) for marker in ("first-task", "second-task")] == [1, 1]


def test_a_timer_that_the_model_sets_in_our_turn_gives_it_no_persons_rights(p, root, model, claude):
    host = claude()
    p.tasks.schedule("A person's", "@daily", name="mine")
    model.on("self-wake", *use("pactive_cancel", task="mine"), say("woke"))
    timer = use("CronCreate", prefix="", cron="* * * * *", prompt="self-wake", recurring=False)

    host.outcome(host.start("our-turn", *timer, say("set")))
    wait_for(lambda: len(events(root, "settled")) > 1, 60 + PATIENCE)

    assert "only what agents made" in str(tool_results(model, "self-wake"))
    assert events(root, "prompted") == []
    assert [task.name for task in p.tasks.list()] == ["mine"]
