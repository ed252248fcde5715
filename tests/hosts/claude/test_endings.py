"""However a turn of ours ends in Claude Code, it has one outcome and is not sent again."""

import threading

import pytest

from support.drivers.claude import closed_run, history
from support.drivers.model import Step, error, say
from support.drivers.terminal import wait_until_ended
from support.ledger import events, wait_for


def never():
    return say("too late", gate=threading.Event())


def test_esc_frees_the_session_in_the_persons_turn_and_interrupts_ours(root, model, claude):
    model.on("stalled-person", never())
    host = claude()
    host.ask("stalled-person")
    host.interrupt()
    task = host.start("stalled-task", never())
    host.interrupt()

    run = host.outcome(task)

    assert (run.status, run.reason, run.answer) == ("interrupted", "aborted", None)
    assert history(root, run) == ["claimed", "delivered", "outcome"]
    host.assert_sent_once("stalled-task")


def test_a_model_error_fails_the_run(claude):
    host = claude()

    # After a 400, the host itself tries other forms of its request.
    run = host.outcome(host.start("failing-task", error(409, "scripted failure")))

    assert (run.status, run.reason, run.answer) == ("failed", "model-error", None)
    assert "scripted failure" in run.detail
    host.assert_sent_once("failing-task")


def test_typing_into_our_turn_interrupts_it_and_stores_no_answer(root, model, claude):
    gate = threading.Event()
    model.on("persons-words", say("private answer"))
    host = claude()
    task = host.start("busy-task", Step(tool="Bash", arguments={"command": "pwd"}, gate=gate))
    host.terminal.submit("persons-words")
    host.terminal.wait_for("queued")
    gate.set()

    run = host.outcome(task)

    assert (run.status, run.reason) == ("interrupted", "typed-into")
    host.terminal.wait_for("private answer")
    host.assert_sent_once("busy-task")
    assert "private answer" not in str(events(root))


def test_clear_opens_a_new_session_that_gets_the_next_run(p, root, model, claude):
    host = claude()
    [before] = p.sessions.list()
    task = host.start("stalled-task", never())
    host.interrupt()
    host.terminal.submit("/clear")

    run = host.outcome(task)

    assert (run.status, run.reason) == ("interrupted", "aborted")
    [after] = wait_for(lambda: [each for each in p.sessions.list() if each.id != before.id])
    host.assert_sent_once("stalled-task")
    assert [each.id for each in p.sessions.list()] == [after.id]
    assert events(root, "claimed")[-1]["sessionId"] == after.id
    assert "stalled-task" not in str(model.requests[-1].texts)


@pytest.mark.parametrize(
    ("end", "outcome"),
    [
        (lambda host: host.terminal.submit("/exit"), ("interrupted", "aborted")),
        (lambda host: host.process.kill(), ("unknown", "session-closed")),
    ],
    ids=["exit", "kill"],
)
def test_a_host_that_ends_in_our_turn_leaves_no_process_and_no_open_run(p, claude, end, outcome):
    host = claude()
    task = host.start("stalled-task", never())
    family = host.family()
    assert host.monitors()[0] in family

    end(host)

    wait_until_ended(family)
    run = closed_run(p, task)
    assert (run.status, run.reason) == outcome
    assert p.sessions.list() == []
    claude().assert_sent_once("stalled-task")
