"""What a person sees and hears of pactive in Claude Code, and what its model is told."""

import json
import threading

from pactive_adapters.hooks.variants import TOOL_PREFIX
from support.drivers.model import call, say
from support.ledger import wait_for

MOST_ADDED_CHARACTERS = 2000


def poll(p, model, host, prompt, *steps):
    model.on(prompt, *steps)
    p.tasks.run(task := p.tasks.schedule(prompt, "every 1h"))
    host.outcome(task)


def test_a_reminder_is_noticed_at_the_start_rings_and_shows_its_text(p, root, cli, model, claude):
    (cli.folder / "home/.claude/settings.json").write_text(
        json.dumps({"statusLine": {"type": "command", "command": "echo my own line"}})
    )
    p.tasks.pause(p.tasks.schedule("Water the plants", "1h"))
    host = claude()
    host.terminal.wait_for("Overdue or held:")
    host.terminal.wait_for("pactive: 1 task · 1 paused")
    host.terminal.wait_for("my own line")
    assert not host.has_rung()

    host.outcome(host.start("call-the-dentist", say("It is time")))

    host.terminal.wait_for("● pactive: call-the-dentist")
    wait_for(host.has_rung)
    assert "Monitor event" not in host.terminal.screen()
    assert "NO_REPLY" not in json.dumps(model.turns("call-the-dentist")[0].body)


def test_quiet_polls_fold_to_one_line_also_after_a_resume(p, model, claude):
    host = claude("pactive", "claude", "--allowedTools", "Bash")
    host.chat("persons-turn", say("hello"))
    for name in "first-poll", "second-poll":
        poll(p, model, host, name, call("Bash", command="touch polled"), say("NO_REPLY"))

    def shows_none_of(*words):
        return host.until(lambda: not any(word in host.terminal.screen() for word in words))

    host.terminal.wait_for("nothing to say · second-poll")
    shows_none_of(
        "· first-poll", ": first-poll", "NO_REPLY", "Monitor event", "touch", "shell command"
    )
    assert host.terminal.screen().count("· done") == 1
    assert not host.has_rung()

    poll(p, model, host, "third-poll", say("It is green"))
    host.terminal.wait_for("∷ pactive: third-poll")
    wait_for(host.has_rung)

    host.terminal.close()
    host = claude("pactive", "claude", "--continue")
    host.terminal.wait_for("It is green")
    shows_none_of("NO_REPLY", "Monitor event")


def test_a_turn_that_the_person_quit_keeps_its_heading_after_a_resume(claude):
    host = claude()
    host.chat("persons-turn", say("hello"))
    host.start("call-the-dentist", say("It is time", gate=(gate := threading.Event())))
    host.terminal.wait_for("● pactive: call-the-dentist")
    host.terminal.close()
    gate.set()

    host = claude("pactive", "claude", "--continue")

    host.terminal.wait_for("● pactive: call-the-dentist")
    assert "Monitor event" not in host.terminal.screen()


def test_a_search_finds_us_and_little_is_added_to_a_request(model, claude, claude_env, terminal):
    words = ("remind", "reminder", "schedule")
    plain = terminal("claude", "--permission-mode", "default", env=claude_env)
    plain.wait_for("❯")
    model.on("question-1")
    plain.submit("question-1")
    [without] = wait_for(lambda: model.turns("question-1"))
    plain.close()

    host = claude()
    host.chat("question-2", *(call("ToolSearch", query=word) for word in words))

    last = [request for request in model.requests if request.marker == "question-2"][-1]
    parts = [p for m in last.body["messages"] if m["role"] == "user" for p in m["content"]]
    found = [json.dumps(p) for p in parts if isinstance(p, dict) and p["type"] == "tool_result"]
    assert [f"{TOOL_PREFIX}pactive_schedule" in each for each in found] == [True] * len(words)
    first = json.dumps(model.turns("question-2")[0].body)
    assert "prefer pactive_schedule" in first
    assert "pactive:scheduling" in first
    added = len(first) - len(json.dumps(without.body))
    print(f"pactive adds {added} characters of JSON to a request")
    assert added < MOST_ADDED_CHARACTERS
