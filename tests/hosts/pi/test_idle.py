"""`policy.idleSeconds` has a floor, so several sessions share one wait on the real clock."""

import time
from contextlib import ExitStack

from pactive_core import Pactive
from support.agents import lift_limits
from support.drivers.model import say
from support.drivers.pi import Rpc, drain, open_pi
from support.ledger import wait_for

IDLE_SECONDS = 30


def prepare(p, name, *, enabled):
    p.config.set("policy.idleSeconds", IDLE_SECONDS, confirm=True)
    p.config.set("policy.idlePrompt", "Anything left?", confirm=True)
    p.assistants.add(name, confirm=True)
    if enabled:
        p.assistants.enable(name, confirm=True)
    return {"PACTIVE_ASSISTANT": name, "PACTIVE_STATE_DIR": str(p.state_dir)}


def test_idle_fires_once_an_epoch_and_never_while_a_switch_is_off(p, cli, model, terminal, pi_env):
    def check_ins(name):
        return [turn for turn in model.turns("Anything left?") if turn.texts[0] == f"I am {name}"]

    def reason(pactive, name):
        return pactive.sessions.list(name)[0].reason

    model.on("Anything left?", say("Nothing is left"))
    switched_off = Pactive(cli.folder / "other-state")
    lift_limits(switched_off)
    p.config.set("idle.enabled", True, confirm=True)
    environments = {
        "off": prepare(switched_off, "off", enabled=True),
        "disabled": prepare(p, "disabled", enabled=False),
        "returning": prepare(p, "returning", enabled=True),
    }
    with ExitStack() as stack:
        pis = {n: stack.enter_context(Rpc(cli, pi_env | env)) for n, env in environments.items()}
        away = open_pi(p, terminal, pi_env | prepare(p, "away", enabled=True))
        assert reason(p, "away") == "no-turn-yet"
        for name, pi in pis.items():
            pi.prompt(f"I am {name}")
        left_at = time.time()
        away.submit("I am away")

        wait_for(lambda: p.runs.list(assistant="returning", status="ok"))
        wait_for(lambda: len(pis["returning"].seen(type="agent_settled")) == 2)
        pis["returning"].prompt("I am back")
        [first] = wait_for(lambda: check_ins("away"))
        assert first.at - left_at >= IDLE_SECONDS
        away.wait_for("Nothing is left")

        wait_for(lambda: reason(p, "away") == "epoch-spent")
        wait_for(lambda: len(check_ins("returning")) == 2)
        assert check_ins("returning")[1].texts[2] == "I am back"
        drain(p, model, assistant="away")
        assert len(check_ins("away")) == 1
        assert [run.source for run in p.runs.list(assistant="away")] == ["task", "idle"]

        assert reason(switched_off, "off") == "disabled"
        assert reason(p, "disabled") == "assistant-disabled"
        assert check_ins("off") == check_ins("disabled") == []
        switched_off.config.set("idle.enabled", True, confirm=True)
        p.assistants.enable("disabled", confirm=True)
        wait_for(lambda: check_ins("off") and check_ins("disabled"))
