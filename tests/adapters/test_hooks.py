"""The plugin's hooks, run as a host runs them."""

import shutil
import sys

import pytest

from pactive_adapters.hooks import wake_up
from pactive_adapters.hooks.variants import TOOL_PREFIX
from pactive_core import Pactive
from pactive_core.ledger import posix
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.liveness import Liveness
from pactive_core.ledger.root import Root
from support.agents import lift_limits
from support.drivers.claude import StandIn, history, run_of
from support.ledger import events
from support.secrets import all_bytes

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd")


@pytest.fixture
def p(root):
    lift_limits(pactive := Pactive(root))
    return pactive


@pytest.fixture
def host(cli):
    with StandIn(cli) as stand_in:
        yield stand_in


@pytest.fixture
def session(p, host, tmp_path):
    return p.sessions.open_for_process(host.process.pid, "one", host="claude", cwd=str(tmp_path))


@pytest.fixture
def woken(p, root, session):
    """A task, and the line that a monitor has printed for it."""
    heartbeat = Liveness(FileStorage(Root(str(root)))).hold(("session", session.holder))
    task = p.tasks.schedule("Check the deploy", "now")
    yield task, wake_up.line_for(wake_up.take(str(root), session).id)
    heartbeat.release()


def context(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def replies(host, **env):
    return [host.hook(name, env, prompt="hello") for name in EVENTS]


@pytest.mark.slow
def test_a_damaged_ledger_is_told_once_and_stops_only_a_wake_up(root, host, woken):
    with open(root / "ledger.jsonl", "ab") as ledger:
        ledger.write(b"garbage\n")
    before = (root / "ledger.jsonl").read_bytes()

    start, *rest = replies(host)

    assert list(start) == ["systemMessage"]
    assert "nothing is sent for now" in start["systemMessage"]
    assert rest == [None] * 4
    assert host.notify(woken[1])["decision"] == "block"
    assert (root / "ledger.jsonl").read_bytes() == before


def test_a_frozen_lock_holder_stalls_no_hook_and_loses_no_prompt(root, host, woken):
    notification = f"<task-notification><event>{woken[1]}</event>"
    stdins = [host.event("UserPromptSubmit", prompt=text) for text in ("hello", notification)]
    before, lock = events(root), posix.Lock(str(root))
    assert lock.try_acquire()
    try:
        hooks = [host.start("hook") for _ in stdins]
        for hook, stdin in zip(hooks, stdins, strict=True):
            hook.stdin.write(stdin)
            hook.stdin.close()
            hook.stdin = None
        still_reading = host.start("hook")
        persons, ours = map(host.reply_of, hooks)
        assert still_reading.wait(5) == 0
    finally:
        lock.close()

    assert persons is None
    assert context(ours).endswith("Check the deploy")
    assert events(root) == before


def test_a_state_root_that_cannot_be_made_blocks_nothing(host):
    start, *rest = replies(host, PACTIVE_STATE_DIR=str(host.script / "state"))
    assert (list(start), rest) == (["systemMessage"], [None] * 4)


def test_a_state_root_that_cannot_be_written_blocks_nothing(root, host, session):
    """A limit on file size holds for the superuser too, unlike a file's mode."""
    host.script.write_text(f"ulimit -f 0\n{host.script.read_text()}")
    before = events(root)
    assert replies(host) == [None] * 5
    assert events(root) == before


def test_a_state_root_that_was_deleted_is_made_again_at_the_next_prompt(root, host, session):
    shutil.rmtree(root)
    assert host.hook("Stop") is None
    assert not root.exists()
    assert host.hook("UserPromptSubmit", prompt="hello") is None
    assert [event["sessionId"] for event in events(root, "prompted")] == ["one"]


def test_hooks_are_silent_when_python_has_gone(host):
    host.script.write_text(host.script.read_text().replace(sys.executable, "/no/such/python"))
    assert replies(host) == [None] * 5


@pytest.mark.parametrize(
    "stdin", [b"", b"\xff{", b"[]", b'{"hook_event_name": "fault", "session_id": "one"}']
)
def test_input_that_is_no_known_event_is_ignored(root, host, stdin):
    assert host.reply_of(host.start("hook"), stdin) is None
    assert not root.exists()


def test_an_unknown_assistant_is_named_and_blocks_no_prompt(root, host):
    start, *rest = replies(host, PACTIVE_ASSISTANT="nobody")
    assert "nobody" in start["systemMessage"]
    assert rest == [None] * 4
    assert not root.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "env", [{"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}, {"PACTIVE_RUN_ID": "r-0123456789"}]
)
def test_a_host_with_nobody_at_it_is_no_session(root, host, env):
    assert replies(host, **env) == [None] * 5
    assert not root.exists()


def test_a_wake_up_gets_its_prompt_once(p, root, host, woken):
    task, line = woken

    assert context(host.notify(line)).endswith("\n\nCheck the deploy")
    assert "Check the deploy" not in str(host.notify(line))
    host.hook("Stop", last_assistant_message="fine \ud83d")
    assert host.notify(line)["decision"] == "block"

    run = run_of(p, task)
    assert (run.status, run.answer[:5]) == ("ok", "fine ")
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    assert not events(root, "prompted")


def test_a_marker_that_is_not_ours_delivers_nothing(root, host, woken):
    assert host.notify(wake_up.line_for("r-0123456789"))["decision"] == "block"
    assert host.notify("the build has finished") is None
    assert not events(root, "prompted")
    assert host.hook("UserPromptSubmit", prompt=f"what is <event>{woken[1]}") is None
    assert len(events(root, "prompted")) == 1
    assert not events(root, "delivered")


def test_a_run_that_is_cancelled_before_its_wake_up_arrives_is_not_sent(p, cli, root, host, woken):
    task, line = woken
    cli("cancel", run_of(p, task).id)

    assert host.notify(line)["decision"] == "block"

    assert run_of(p, task).status == "cancelled"
    assert not events(root, "delivered")


def test_a_wake_up_whose_prompt_file_is_gone_costs_no_turn_and_waits_again(p, root, host, woken):
    shutil.rmtree(root / "prompts")
    assert host.notify(woken[1])["decision"] == "block"
    assert history(root, run_of(p, woken[0])) == ["claimed", "released"]


def test_a_wake_up_that_joins_a_persons_turn_is_released_and_nothing_of_theirs_is_kept(
    p, root, host, woken
):
    task, line = woken
    host.hook("UserPromptSubmit", prompt="private question")

    reply = host.notify(line)
    host.hook("Stop", last_assistant_message="private answer")

    assert "decision" not in reply
    assert "Check the deploy" not in str(reply)
    assert history(root, run_of(p, task)) == ["claimed", "released"]
    assert b"private" not in all_bytes(root)


def test_a_wake_up_that_waits_behind_a_persons_turn_gets_its_own_answer(p, host, woken):
    host.hook("UserPromptSubmit", prompt="private question")
    host.hook("Stop", last_assistant_message="private answer")
    host.notify(woken[1])
    host.hook("Stop", {"MY_TOKEN": "made-up-value"}, last_assistant_message="ours made-up-value")

    answer = run_of(p, woken[0]).answer
    assert answer.startswith("ours")
    assert "made-up-value" not in answer


@pytest.mark.parametrize("reason", ["clear", "prompt_input_exit"])
def test_a_person_who_ends_the_session_in_our_turn_interrupts_it(p, host, woken, reason):
    host.notify(woken[1])
    host.hook("SessionEnd", reason=reason)
    assert (run_of(p, woken[0]).status, p.sessions.list()) == ("interrupted", [])


def test_a_run_that_is_cancelled_in_its_turn_keeps_no_answer(p, cli, root, host, woken):
    host.notify(woken[1])
    cli("cancel", run_of(p, woken[0]).id)
    assert host.hook("Stop", last_assistant_message="too late") is None
    assert run_of(p, woken[0]).status == "cancelled"
    assert not events(root, "answered")


def test_only_our_own_tools_and_our_own_prompt_file_are_allowed(p, root, host, woken):
    """A host may not honour the matchers."""
    ours = {"file_path": wake_up.path_of(str(root), run_of(p, woken[0]).id)}
    other = {"file_path": str(root / "ledger.jsonl")}

    assert "allow" in str(host.hook("PreToolUse", tool_name=f"{TOOL_PREFIX}pactive_list"))
    assert host.hook("PreToolUse", tool_name="Bash") is None
    assert "allow" in str(host.hook("PermissionRequest", tool_name="Read", tool_input=ours))
    assert host.hook("PermissionRequest", tool_name="Write", tool_input=ours) is None
    assert host.hook("PermissionRequest", tool_name="Read", tool_input=other) is None


def test_a_prompt_that_the_stop_hook_cannot_keep_waits_again(p, root, host, session):
    (root / "prompts").write_text("in the way")
    task = p.tasks.schedule("Check the deploy", "now")
    session.prompted()

    assert host.hook("Stop") is None

    assert history(root, run_of(p, task)) == ["claimed", "released"]


def test_a_later_process_with_the_hosts_pid_is_not_the_host(p, host, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(posix, "started_at", lambda pid: "1")
        p.sessions.open_for_process(host.process.pid, "old", host="claude", cwd=str(tmp_path))
        assert [each.id for each in p.sessions.list()] == ["old"]

    assert Pactive(p.state_dir).sessions.list() == []
    assert p.sessions.of_process(host.process.pid) is None


def test_the_hosts_own_timer_is_not_a_person(root, host, session):
    host.hook("Stop", session_crons=[{"id": "a5a51595", "prompt": "self-wake"}])

    host.hook("UserPromptSubmit", prompt="self-wake")
    assert events(root, "prompted") == []
    host.hook("UserPromptSubmit", prompt="hello")
    assert len(events(root, "prompted")) == 1
    host.hook("SessionEnd")
    assert list((root / "timers").iterdir()) == []


def report(host, task_id):
    prompt = f"<task-notification>\n<task-id>{task_id}</task-id>\n</task-notification>"
    host.hook("UserPromptSubmit", prompt=prompt)


@pytest.mark.slow
def test_a_turn_about_the_persons_background_work_is_not_our_answer(p, root, host, woken):
    task, line = woken
    ours, theirs = {"id": "ours"}, {"id": "theirs"}
    host.notify(line)
    result = {"tool_name": "Bash", "tool_response": {"backgroundTaskId": "ours"}}
    host.reply_of(host.start("after-tool"), host.event("PostToolUse", **result))
    host.hook("Stop", last_assistant_message="Started", background_tasks=[ours, theirs])
    report(host, "theirs")
    host.hook("Stop", last_assistant_message="private answer", background_tasks=[ours])
    assert run_of(p, task).state == "in-flight"
    assert not any("private" in file.read_text() for file in (root / "prompts").iterdir())

    report(host, "ours")
    host.hook("Stop", last_assistant_message="They pass")

    assert (run_of(p, task).status, run_of(p, task).answer) == ("ok", "They pass")


def test_scheduling_in_a_session_with_no_monitor_warns_the_person_and_the_model(host, session):
    reply = host.hook("PreToolUse", tool_name=f"{TOOL_PREFIX}pactive_schedule")

    assert reply["hookSpecificOutput"]["permissionDecision"] == "allow"
    for text in reply["systemMessage"], context(reply):
        assert "no idle wake-up" in text
        assert "2.1.310" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "env", "warned"),
    [
        ("2.1.309", {"CLAUDE_CODE_USE_BEDROCK": "1"}, True),
        ("2.0.999", {"DISABLE_TELEMETRY": "1"}, True),
        ("2.1.310", {"DISABLE_TELEMETRY": "1"}, False),
        ("2.1.309", {}, False),
    ],
)
def test_a_claude_code_that_will_start_no_monitor_is_named(cli, version, env, warned):
    (program := cli.folder / "old-claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'")
    program.chmod(0o755)
    env = env | {"PACTIVE_CLAUDE_BIN": str(program)}

    shown = [cli(*words, env=env).stderr for words in (["claude"], ["install", "claude"])]
    shown.append(cli("doctor", env=env).stdout)

    assert ["Update claude to 2.1.310" in each for each in shown] == [warned] * 3


def test_an_answer_that_is_kept_during_background_work_holds_no_secret(root, host, woken):
    secret = {"DEPLOY_TOKEN": "made-up-0123456789-token"}
    host.notify(woken[1])
    host.hook("PostToolUse", tool_name="Bash", tool_response={"backgroundTaskId": "b1"})

    said = f"Deploying with {secret['DEPLOY_TOKEN']}"
    host.hook("Stop", secret, last_assistant_message=said, background_tasks=[{"id": "b1"}])

    [kept] = root.glob("prompts/*.background")
    assert "Deploying with [DEPLOY_TOKEN]" in kept.read_text()
