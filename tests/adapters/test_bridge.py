"""`pactive bridge` as a real process, with the test as its host."""

import json
import select
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pactive_core import Pactive, Usage
from support.agents import lift_limits
from support.drivers.proposals import propose
from support.histories import append
from support.ledger import PATIENCE, events, wait_for
from support.sessions import outcome

PROTOCOL = "pactive-bridge/1"


class Host:
    def __init__(self, cli, env=None, protocol=PROTOCOL, shows=(), **hello):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = cli.start("bridge", env=env, bufsize=0, **pipes)
        self.say("hello", protocol=protocol, host="test", id="first", **hello)
        self.say("open", cwd=str(cli.folder), shows=shows)

    def say(self, type, session="chat", **fields):
        line = json.dumps({"type": type, "session": session, **fields})
        self.process.stdin.write(f"{line}\n".encode())

    def hear(self, type):
        assert select.select([self.process.stdout], [], [], 30)[0], "the bridge says nothing"
        message = json.loads(self.process.stdout.readline())
        assert message["type"] == type, message
        return message

    def ask(self, type="command", **fields):
        """The reply also shows that all before it was read, and that nothing else was said."""
        self.say(type, id=7, **fields)
        reply = self.hear("result")
        assert reply["id"] == 7
        return reply["text"], reply["isError"]

    def begin_turn(self):
        run = self.hear("deliver")["run"]
        self.say("sent", run=run)
        self.say("delivered", run=run)
        self.ask()
        return run

    def end(self):
        self.process.stdin.close()
        assert (self.process.wait(PATIENCE), self.process.stderr.read()) == (0, b"")


@pytest.fixture
def p(root):
    """On the real clock."""
    return Pactive(root)


@pytest.fixture
def host(cli):
    host = Host(cli)
    host.hear("hello")
    host.ask()
    return host


def test_a_reminder_goes_from_the_tool_call_to_its_outcome(p, cli):
    host = Host(cli)
    hello = host.hear("hello")
    assert (hello["id"], hello["protocol"]) == ("first", PROTOCOL)
    assert [tool["name"] for tool in hello["tools"]] == [tool.name for tool in p.tools.list()]
    assert host.ask(text="status")[0].startswith("[pactive] idle=false reason=disabled\n")
    host.say("prompted")
    text, _ = host.ask("tool", name="pactive_schedule", arguments={"prompt": "Look", "when": "1s"})
    assert text.startswith("Scheduled ")
    assert "Look" in host.ask(text="tasks")[0]
    host.say("settled")
    delivery = host.hear("deliver")
    assert (delivery["session"], delivery["text"].splitlines()[-1]) == ("chat", "Look")
    host.say("sent", run=delivery["run"])
    host.say("delivered", run=delivery["run"])
    host.say("replied", text="Green\u2028✓", usage={"inputTokens": 9, "outputTokens": 1})
    host.say("settled")
    host.say("close")
    host.ask()
    assert p.sessions.list() == []
    run = p.runs.get(delivery["run"])
    assert (run.status, run.answer, run.usage) == ("ok", "Green\u2028✓", Usage(9, 1, 10))
    host.end()


def test_a_run_waits_for_its_host_and_comes_again_after_a_refusal(p, root, host):
    host.say("state", inputPending=True)
    host.ask()
    p.tasks.schedule("Check", "now")
    wait_for(lambda: events(root, "queued"))
    host.ask()
    host.say("state")
    run = host.hear("deliver")["run"]
    host.say("refused", run=run, reason="input-pending")
    assert host.hear("deliver")["run"] == run


def test_one_bridge_serves_many_sessions(p, cli, host):
    lift_limits(p)
    host.say("open", "other", cwd=str(cli.folder / "other"))
    for session in ("chat", "other"):
        host.say("prompted", session)
        arguments = {"prompt": f"for {session}", "when": "now"}
        host.ask("tool", session=session, name="pactive_schedule", arguments=arguments)
    for session in ("other", "chat"):
        host.say("settled", session)
        delivery = host.hear("deliver")
        assert (delivery["session"], delivery["text"].split()[-1]) == (session, session)


def test_the_host_is_told_to_stop_a_turn_that_is_cancelled_or_overdue(p, host):
    lift_limits(p)
    p.tasks.schedule("Check", "now")
    p.runs.cancel(run := host.begin_turn())
    assert host.hear("stop") == {"type": "stop", "session": "chat", "run": run}
    host.say("settled", stop="aborted")
    host.ask()
    p.tasks.schedule("Check", "now", timeout="1s")
    run = host.hear("deliver")["run"]
    assert host.hear("stop")["run"] == run
    assert outcome(p, run) == ("unknown", "timeout")


def test_a_bad_line_is_answered_and_harms_nothing(p, host):
    for line in (b"junk", b"[]", b"\xff", b"[" * 10_000, b'{"type":"dance"}', b'{"type":"open"}'):
        host.process.stdin.write(b"\n" + line + b"\n")
        assert host.hear("error")["message"].startswith("bad line: ")
    for session, cwd in ("", "/"), ("other", "/a\0b"):
        host.say("open", session, cwd=cwd)
        host.hear("notice")
    host.say("delivered", run="r-0000000000")
    host.say("prompted", "never-opened")
    host.say("state", unknownKey=1)
    assert host.ask("tool", name="pactive_list", arguments=[1])[1] is True
    assert host.ask(text="dance")[1] is True
    assert [each.id for each in p.sessions.list()] == ["chat"]
    host.end()


def test_a_plugin_of_another_version_gets_no_tools_and_a_notice(cli):
    host = Host(cli, protocol="pactive-bridge/0")
    assert "pactive install test" in host.hear("notice")["text"]
    assert host.hear("hello")["tools"] == []


@pytest.mark.parametrize("how", ["stdin ends", "SIGTERM"])
def test_at_its_end_it_closes_its_sessions_and_their_turns(p, root, host, how):
    p.tasks.schedule("Check", "now")
    run = host.begin_turn()
    if how == "SIGTERM":
        host.process.terminate()
        host.process.wait(PATIENCE)
    host.end()
    assert outcome(p, run) == ("unknown", "session-closed")
    assert [each["reason"] for each in events(root, "sessionClosed")] == ["closed"]


def test_the_last_words_of_a_host_that_has_gone_are_recorded(p, host):
    p.tasks.schedule("Check", "now")
    run = host.begin_turn()
    host.process.stdout.close()
    host.process.send_signal(signal.SIGINT)
    host.say("command", id=1)
    host.say("replied", text="Green" * 100_000)
    host.say("settled")
    host.end()
    assert p.runs.get(run).answer == "Green" * 100_000


def test_it_outlives_a_damaged_ledger_and_goes_on_after_the_repair(p, root, host):
    append(root, b"garbage\n")
    assert "nothing is sent for now" in host.hear("notice")["text"]
    host.say("prompted")
    host.say("settled")
    text, is_error = host.ask("tool", name="pactive_list")
    assert (text.partition(":")[0], is_error) == ("ledger_damaged", True)
    p.ledger.repair(confirm=True)
    p.resume()
    p.tasks.schedule("After", "now")
    assert host.hear("deliver")["text"].endswith("After")
    assert p.sessions.list()[0].epoch == 1


def test_it_says_so_when_the_sessions_assistant_is_gone(p, cli):
    p.assistants.add("ops", confirm=True)
    host = Host(cli, env={"PACTIVE_ASSISTANT": "ops"})
    host.hear("hello")
    wait_for(p.sessions.list)
    p.assistants.remove("ops", confirm=True)
    assert "gets no more prompts" in host.hear("notice")["text"]
    host.end()


def test_a_host_that_was_started_for_a_run_has_that_runs_tools_and_no_session(p, root, cli):
    p.tasks.schedule("Check", "now")
    host = Host(cli, env={"PACTIVE_RUN_ID": p.outbox.take().id})
    host.hear("hello")
    host.say("prompted")
    arguments = {"prompt": "Poll", "when": "every 5m"}
    assert host.ask("tool", name="pactive_schedule", arguments=arguments)[0].startswith("Proposed")
    assert events(root, "sessionOpened", "prompted") == []


@pytest.mark.skipif(sys.platform != "linux", reason="with no inotify, it polls the ledger")
def test_with_a_run_held_it_goes_to_sleep(p, root, host):
    host.say("state", busy=True)
    host.ask()
    p.tasks.schedule("Check", "now")
    wait_for(lambda: events(root, "queued"))
    bridge, seen = psutil.Process(host.process.pid), {}

    def has_slept_for_a_while():
        now = bridge.num_ctx_switches(), bridge.status()
        return now[1] == psutil.STATUS_SLEEPING and (
            time.monotonic() - seen.setdefault(now, time.monotonic()) > 0.3
        )

    wait_for(has_slept_for_a_while)


def test_a_compact_host_is_offered_few_tools_and_the_others_hidden(p, cli):
    hello = Host(cli, compact=True).hear("hello")
    offered = [tool["name"] for tool in hello["tools"] if not tool["hidden"]]
    assert offered == [tool.name for tool in p.tools.list(compact=True)]
    assert {tool["name"] for tool in hello["tools"]} > {tool.name for tool in p.tools.list()}
    assert "snooze" in [command["name"] for command in hello["commands"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inherited", "by_person", "approves"),
    [
        (None, True, True),
        (None, False, False),
        ("another-agent", True, False),
        ("test-launched-by-a-person", True, True),
        ("pi-launched-by-a-person", True, False),
    ],
)
def test_a_command_is_a_persons_only_if_its_host_is_and_says_so(
    p, cli, inherited, by_person, approves
):
    task = propose(p)
    host = Host(cli, env={"PACTIVE_SESSION_ID": inherited})
    host.hear("hello")
    assert host.ask("tool", name=f"/pactive approve {task.id}", byPerson=True)[1] is True
    assert host.ask(text=f"approve {task.id}", byPerson=by_person)[1] is not approves
    assert p.tasks.get(task.id).proposed is not approves


def test_completions_give_commands_then_their_tasks_and_never_a_whole_line_again(p, host):
    def values(text):
        host.say("complete", id=1, text=text)
        return [item["value"] for item in host.hear("completions")["items"]]

    p.tasks.schedule("Running", "1h")
    paused = p.tasks.pause(p.tasks.schedule("Paused", "1h"))
    assert values("re") == ["remind ", "resume ", "retry "]
    assert values("resume ") == [f"resume {paused.id}", "resume all"]
    assert values("idle ") == ["idle on", "idle off"]
    assert values("list") == values("idle on") == values("remind ") == values("dance ") == []


def test_the_footer_is_sent_only_when_it_changes(p, cli):
    host = Host(cli, shows=["footer"])
    host.hear("hello")
    task = p.tasks.schedule("Check", "1h")
    assert host.hear("footer")["text"].startswith("pactive: 1 task · next ")
    host.say("prompted")
    host.say("settled")
    host.ask()
    host.ask()
    p.tasks.cancel(task)
    assert host.hear("footer")["text"] is None


@pytest.mark.parametrize(
    ("answer", "ending", "shown"),
    [
        ("It is red", [{"type": "settled"}], "bell"),
        ("<think>Is it?</think>**NO_REPLY**", [{"type": "settled"}], "fold"),
        ("", [{"type": "settled", "stop": "error"}], None),
        ("Let me see", [{"type": "prompted"}, {"type": "settled"}], None),
    ],
)
@pytest.mark.slow
def test_a_poll_rings_or_is_folded_only_by_its_own_whole_answer(p, cli, answer, ending, shown):
    host = Host(cli, shows=["bell", "fold"])
    host.hear("hello")
    host.ask()
    lift_limits(p)
    p.tasks.schedule("Check", "every 1s", times=1)
    host.begin_turn()
    host.say("replied", text=answer)
    for message in ending:
        host.say(**message)
    if shown:
        host.hear(shown)
    host.ask()


@pytest.mark.slow
def test_a_turn_is_counted_to_its_end_after_its_assistant_was_removed(p, cli):
    p.assistants.add("ops", confirm=True)
    host = Host(cli, env={"PACTIVE_ASSISTANT": "ops"})
    host.hear("hello")
    p.tasks.schedule("Look", "now", assistant="ops")
    run = host.begin_turn()
    p.assistants.remove("ops", confirm=True)
    host.ask()
    host.ask()  # A round lies between the two.
    host.say("replied", text="Green", usage={"totalTokens": 7})
    host.say("settled")
    assert "no more prompts" in host.hear("notice")["text"]
    assert (p.runs.get(run).status, p.usage().total_tokens) == ("ok", 7)
    host.end()


@pytest.mark.slow
def test_a_conversation_is_resumed_under_another_assistant(p, cli, host):
    p.assistants.add("ops", confirm=True)
    second = Host(cli, env={"PACTIVE_ASSISTANT": "ops"})
    second.hear("hello")
    second.ask()
    assert [each.assistant for each in p.sessions.list()] == ["ops"]
