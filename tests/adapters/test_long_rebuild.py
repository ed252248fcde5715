"""A long rebuild of the ledger's state holds up no host, and no person is talked over."""

import json
import shutil
from contextlib import closing, contextmanager

import pytest

from pactive_adapters.bridge.serve import Bridge
from pactive_adapters.hooks import mod, wake_up
from pactive_adapters.hooks.events import reply_to
from pactive_adapters.hooks.monitor import Monitor
from pactive_adapters.hooks.variants import VARIANTS
from pactive_cli import launcher
from pactive_core import Pactive
from pactive_core.ledger import projection
from pactive_core.ledger.index.index import Index
from pactive_core.ledger.replay_lock import ReplayLock
from pactive_core.ledger.root import Root
from support.agents import lift_limits
from support.drivers.claude import StandIn, run_of
from support.histories import files_in
from support.ledger import events, unsealed, wait_for


@pytest.fixture
def p(root, monkeypatch):
    monkeypatch.setattr(projection, "LONG_BYTES", 32 * 1024)
    monkeypatch.setattr(projection, "_LEAST_BYTES_BETWEEN_SNAPSHOTS", 1)
    lift_limits(pactive := Pactive(root))
    for _ in range(10):
        pactive.tasks.cancel(pactive.tasks.schedule("x " * 4000, "1h"))
    return pactive


@pytest.fixture
def host(p, cli, monkeypatch):
    with StandIn(cli) as stand_in:
        for name in ("PACTIVE_STATE_DIR", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_ENTRYPOINT"):
            monkeypatch.setenv(name, stand_in.env[name])
        yield stand_in


@pytest.fixture
def monitor(host):
    hook(host, "SessionStart")
    yield (monitor := Monitor(VARIANTS["claude"], host.process.pid))
    monitor._monitor._heartbeat.release()


def hook(host, name, **fields):
    """Runs in this process, which has the small threshold."""
    stdin = host.event(name, **fields)
    return reply_to(VARIANTS["claude"], host.process.pid, stdin, lambda reply: None).decode()


def notify(host, run_id):
    line = wake_up.line_for(run_id)
    return hook(host, "UserPromptSubmit", prompt=f"<task-notification><event>{line}</event>")


@contextmanager
def rebuilding(root):
    """As while another process replays."""
    shutil.rmtree(root / "cache")
    with closing(ReplayLock(Root(root))) as lock:
        lock.wait(None)
        before = events(root)
        yield
        assert events(root) == before
    Pactive(root).prepare()


def test_a_hook_has_a_ledger_of_format_1_upgraded_in_the_background(root, host):
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(unsealed(ledger.read_bytes()).replace(b'"format":2', b'"format":1'))

    assert "being rebuilt in the background" in hook(host, "SessionStart")
    assert events(root, "sessionOpened") == []
    wait_for(lambda: Pactive(root).prepare(wait=False))
    hook(host, "UserPromptSubmit", prompt="hello")

    assert events(root)[0]["format"] == 2
    assert [event["type"] for event in events(root)[-2:]] == ["sessionOpened", "prompted"]


def test_nothing_is_sent_into_a_turn_whose_prompt_was_missed(p, root, host, monitor):
    task = p.tasks.schedule("Check the deploy", "now")
    with rebuilding(root):
        assert hook(host, "UserPromptSubmit", prompt="my own words") == ""
        assert not any(b"my own words" in content for content in files_in(root).values())

    monitor._step()
    assert (len(events(root, "prompted")), events(root, "claimed")) == (1, [])
    hook(host, "Stop")
    monitor._step()
    assert "Check the deploy" in notify(host, run_of(p, task).id)


def test_a_command_says_that_it_was_not_done_and_is_no_missed_prompt(p, root, host, monitor):
    p.tasks.schedule("Check the deploy", "1h", name="mine")
    command = mod.Command("cancel mine", "one", str(root), typed=True)
    with rebuilding(root):
        by_mod = mod.reply_to(Pactive(root), VARIANTS["claude"], host.process.pid, command)
        by_hook = json.loads(hook(host, "UserPromptSubmit", prompt="/pactive:list"))
    monitor._step()

    assert "Nothing was done" in by_mod
    assert (by_hook["decision"], "being rebuilt" in by_hook["reason"]) == ("block", True)
    assert (events(root, "prompted"), len(p.tasks.list())) == ([], 1)


def test_a_run_whose_wake_up_was_missed_waits_again(p, root, host, monitor):
    task = p.tasks.schedule("Check the deploy", "now")
    monitor._step()
    with rebuilding(root):
        assert "Check the deploy" not in notify(host, run_of(p, task).id)
    monitor._step()
    assert (len(events(root, "released")), events(root, "delivered", "outcome")) == (1, [])


def test_a_run_whose_answer_was_missed_is_no_success(p, root, host, monitor):
    task = p.tasks.schedule("Check the deploy", "now")
    monitor._step()
    notify(host, run_of(p, task).id)
    with rebuilding(root):
        hook(host, "Stop", last_assistant_message="done")
    monitor._step()
    assert run_of(p, task).status == "unknown"


def test_a_whole_turn_of_hooks_needs_no_index(p, root, host, monitor, monkeypatch):
    monitor._step()
    task = p.tasks.schedule("Check the deploy", "now")
    with monkeypatch.context() as patch:
        patch.delattr(Index, "read")
        hook(host, "UserPromptSubmit", prompt="my own words")
        hook(host, "Stop")
        monitor._step()
        [claim] = events(root, "claimed")
        notify(host, claim["runId"])
        hook(host, "Stop", last_assistant_message="done")
        hook(host, "SessionEnd")
    assert run_of(p, task).status == "ok"


def test_the_bridge_keeps_its_hosts_messages_until_the_rebuild_is_done(p, root):
    p.tasks.schedule("Check the deploy", "now")
    sent = []
    with rebuilding(root):
        bridge = Bridge(Pactive(root), sent.append)
        for kind in (b'"open","cwd":"."', b'"prompted"'):
            bridge.receive(b'{"session":"chat","type":%s}' % kind)
            bridge.step()
    bridge.step()

    assert [message["type"] for message in sent] == ["notice"]
    assert len(events(root, "prompted")) == 1
    bridge.close()


def test_a_host_is_launched_without_waiting_to_check_its_assistants_name(p, root, host):
    ops = p.assistants.add("ops", confirm=True)
    with rebuilding(root):
        assert launcher._id_of("ops") == "ops"
    assert launcher._id_of("ops") == ops.id
