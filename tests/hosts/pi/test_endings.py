"""However a turn of ours ends, its run gets the right outcome and is not sent again."""

import os
import signal
import threading

import pytest

from support import hosts
from support.drivers.model import Step, error, say
from support.drivers.pi import (
    Rpc,
    bridge_of,
    change_settings,
    closed,
    drain,
    open_pi,
    run_of,
    session_ids,
    start_our_turn,
    steps,
    store_key,
)
from support.drivers.terminal import wait_until_ended
from support.hosts import assert_held
from support.ledger import wait_for

SLOW_START = """
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
export default (pi) => pi.on("agent_start", async () => {
  writeFileSync("starting", "");
  while (!existsSync("go")) await setTimeout(20);
});
"""


@pytest.fixture
def pi(p, terminal, pi_env):
    return open_pi(p, terminal, pi_env)


@pytest.fixture
def ending(p, model):
    """The status and reason of a task's run, which the model must have received just once."""

    def of(task):
        run = closed(p, task)
        last = drain(p, model)
        assert len(model.turns(task.prompt)) == 1
        assert sum(task.prompt in text for text in last.texts) <= 1
        assert steps(run).count("claimed") == steps(run).count("delivered") == 1
        return run.status, run.reason

    return of


def test_escape_interrupts_our_turn(p, model, pi, ending):
    task, _ = start_our_turn(p, model, "long job")

    pi.press("Escape")

    assert ending(task) == ("interrupted", "aborted")


def test_a_model_error_or_a_cut_off_answer_fails_the_run(p, model, pi, ending):
    model.on("bad request", error(400, f"the key {hosts.KEY} is wrong"))
    model.on("too long", say("It began well", cut_off=True))

    refused = p.tasks.schedule("bad request", "now")
    assert ending(refused) == ("failed", "model-error")
    assert "the key [SCRIPTED_API_KEY] is wrong" in run_of(p, refused).detail

    cut = p.tasks.schedule("too long", "now")
    assert ending(cut) == ("failed", "cut-off")
    assert run_of(p, cut).usage.total_tokens == 110


def test_a_key_from_pis_own_login_is_not_stored_either(p, cli, model, terminal, pi_env):
    store_key(cli, hosts.KEY)
    model.on("bad request", error(400, f"the key {hosts.KEY} is wrong"))
    open_pi(p, terminal, {**pi_env, "SCRIPTED_API_KEY": "another-made-up-key"})

    run = closed(p, p.tasks.schedule("bad request", "now"))

    assert "the key [key] is wrong" in run.detail


def test_without_a_key_the_run_fails_and_says_so(p, model, terminal, pi_env):
    open_pi(p, terminal, {"PI_OFFLINE": "1"}, "--model", "scripted/m")

    run = closed(p, p.tasks.schedule("no key", "now"))

    assert (run.status, run.reason) == ("failed", "model-error")
    assert "scripted" in run.detail
    assert model.requests == []


def test_a_retry_that_succeeds_is_one_good_run(p, cli, model, terminal, pi_env):
    change_settings(cli, retry={"enabled": True, "baseDelayMs": 50})
    replies = iter([error(500), error(500), say("Third time lucky")])
    model.on("flaky", lambda request: next(replies))
    open_pi(p, terminal, pi_env)

    run = closed(p, p.tasks.schedule("flaky", "now"))

    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "Third time lucky", 110)
    assert [len(turn.texts) for turn in model.turns("flaky")] == [1, 1, 1]


def test_typing_into_our_turn_interrupts_it_and_keeps_the_reply_private(p, root, model, pi, ending):
    model.on("my own question", say("For your eyes only"))
    task, gate = start_our_turn(p, model, "long job")

    pi.submit("my own question")
    pi.wait_for("Steering: my own question")
    gate.set()

    pi.wait_for("For your eyes only")
    assert ending(task) == ("interrupted", "typed-into")
    assert [session.epoch for session in p.sessions.list()] == [1]
    assert "your eyes" not in (root / "ledger.jsonl").read_text()


def test_a_new_conversation_interrupts_our_turn(p, model, pi, ending):
    old, bridge = session_ids(p), bridge_of(pi)
    task, _ = start_our_turn(p, model, "long job")

    pi.submit("/new")

    assert ending(task) == ("interrupted", "aborted")
    assert len(model.requests[-1].texts) == 1
    assert len(session_ids(p)) == 1
    assert session_ids(p) != old
    wait_until_ended([bridge])


def test_reload_leaves_our_turn_to_finish(p, model, pi, ending):
    task, gate = start_our_turn(p, model, "long job")

    pi.submit("/reload")
    pi.wait_for("before reloading")
    gate.set()

    assert ending(task) == ("ok", None)


def test_a_cancel_stops_our_turn_in_pi(p, cli, model, pi, ending):
    """The model never ends this turn, so Pi takes the next run only if it was stopped."""
    obsolete_reason, _ = start_our_turn(p, model, "unwanted job")
    cli("cancel", run_of(p, obsolete_reason).id)
    assert ending(obsolete_reason) == ("cancelled", "stopped")


def test_a_cancel_that_comes_before_our_turn_has_begun_still_stops_it(p, cli, model, pi_env):
    (slow := cli.folder / "slow.mjs").write_text(SLOW_START)
    model.on("unwanted job", say("never", gate=threading.Event()))
    with Rpc(cli, pi_env, "-e", str(slow)) as pi:
        task = p.tasks.schedule("unwanted job", "now")
        wait_for((cli.folder / "starting").exists)

        p.runs.cancel(run_of(p, task).id)
        pi.send("prompt", message="/pactive status")  # Its reply comes after the bridge's stop.
        wait_for(lambda: pi.seen(method="notify"))
        (cli.folder / "go").touch()

        drain(p, model)
        assert run_of(p, task).status == "cancelled"


@pytest.mark.parametrize(
    ("leave", "outcome"),
    [
        (lambda pi: pi.close(), ("interrupted", "aborted")),
        (lambda pi: os.kill(pi.pid, signal.SIGKILL), ("unknown", "session-closed")),
    ],
    ids=["closed terminal", "kill -9"],
)
def test_when_pi_goes_its_run_closes_and_its_bridge_ends(
    p, model, terminal, pi_env, pi, ending, leave, outcome
):
    task, _ = start_our_turn(p, model, "long job")
    model.on("next in line")
    bridge, behind = bridge_of(pi), p.tasks.schedule("next in line", "now")
    assert_held(p, behind, "busy")

    leave(pi)

    wait_until_ended([bridge])
    assert (run_of(p, task).state, p.sessions.list()) == ("closed", [])
    open_pi(p, terminal, pi_env, "--continue")
    assert ending(task) == outcome
    assert closed(p, behind).status == "ok"


def test_a_killed_bridge_comes_back_and_our_turn_gains_no_rights(p, model, pi, ending):
    gate = threading.Event()
    recurring = {"prompt": "for ever", "when": "every 2h"}
    model.on("long job", Step(tool="pactive_schedule", arguments=recurring, gate=gate))
    task = p.tasks.schedule("long job", "now")
    wait_for(lambda: model.requests and "delivered" in steps(run_of(p, task)))

    bridge_of(pi).kill()

    closed(p, task)
    wait_for(p.sessions.list)
    gate.set()
    assert ending(task) == ("unknown", "carrier-died")
    assert [made.proposed for made in p.tasks.list()] == [True]


def test_a_run_handed_to_a_conversation_that_is_ending_goes_to_the_next(
    p, cli, model, pi_env, ending
):
    with Rpc(cli, pi_env) as pi:
        task, _ = start_our_turn(p, model, "long job")
        model.on("next in line")
        behind = p.tasks.schedule("next in line", "now")
        assert_held(p, behind, "busy")

        pi.send("new_session")

        assert ending(task) == ("interrupted", "aborted")
        assert closed(p, behind).status == "ok"
        assert len(model.turns("next in line")) == 1
