"""A person's conversation with Pi: what the model schedules, and where it comes back."""

import re

from pactive_core import Usage
from support.drivers.model import call, say
from support.drivers.pi import TOOLS, Rpc, closed, drain, open_pi, session_ids, steps
from support.hosts import assert_held
from support.ledger import events, wait_for


def test_a_reminder_comes_back_in_the_same_conversation(p, root, model, terminal, pi_env):
    model.on("remind me", call("pactive_schedule", prompt="Check the deploy", when="1s"))
    model.on("Check the deploy", call("pactive_list"), say("The deploy is fine"))
    pi = open_pi(p, terminal, pi_env)

    pi.submit("remind me, privately")

    pi.wait_for("The deploy is fine")
    [run] = wait_for(lambda: p.runs.list(status="ok"))
    assert (run.answer, run.usage) == ("The deploy is fine", Usage(200, 20, 220, 0.00024))
    assert steps(p.runs.get(run.id))[-4:] == ["claimed", "delivered", "answered", "outcome"]
    [turn] = model.turns("Check the deploy")
    assert turn.texts == ["remind me, privately", turn.prompt]
    assert turn.prompt.startswith("[pactive]")
    assert run.task_id in turn.prompt
    assert set(turn.tools) >= TOOLS
    assert model.results("remind me")[0].startswith(f"Scheduled {run.task_id}")
    assert [session.epoch for session in p.sessions.list()] == [1]
    assert "privately" not in str(events(root))


def test_each_reminder_returns_to_the_session_in_its_own_folder(p, cli, model, terminal, pi_env):
    pis = {name: open_pi(p, terminal, pi_env, folder=name) for name in ("north", "south")}
    for name, pi in pis.items():
        model.on(f"watch {name}", call("pactive_schedule", prompt=f"Look {name}", when="1h"))
        model.on(f"Look {name}", say(f"Quiet in the {name}"))
        pi.submit(f"watch {name}")
        wait_for(lambda name=name: model.results(f"watch {name}"))

    for task in p.tasks.list():
        p.tasks.edit(task.id, when="now")

    for name, pi in pis.items():
        pi.wait_for(f"Quiet in the {name}")
        [turn] = model.turns(f"Look {name}")
        assert turn.texts == [f"watch {name}", turn.prompt]


def test_checking_until_it_is_green_ends_by_itself(p, cli, model, pi_env):
    def check(request):
        if len(model.turns("Look at the build")) < 3:
            return say("NO_REPLY")
        return call("pactive_cancel", task=re.search(r"\bt-\w+", request.prompt)[0])

    model.on("until green", call("pactive_schedule", prompt="Look at the build", when="every 1s"))
    model.on("Look at the build", check, say("It is green"))
    with Rpc(cli, pi_env) as pi:
        pi.prompt("check until green")
        assert model.results("until green")[0].startswith("Scheduled")

        wait_for(lambda: p.runs.list(status="ok"))
        drain(p, model)

    assert p.tasks.list() == []
    assert len(model.turns("Look at the build")) == 3
    answers = [run.answer for run in reversed(p.runs.list())]
    assert answers == ["NO_REPLY", "NO_REPLY", "It is green", "all sent"]
    assert pi.process.wait() == 0


def test_the_models_shell_has_the_rights_of_an_agent(p, cli, model, terminal, pi_env):
    def shell(command):
        return call("bash", command=f"pactive {command}")

    model.on(
        "do as you like",
        shell("config set policy.hourlyLimit 7 --confirm"),
        shell("schedule 'asked for' --when 'every 2h'"),
        say("Tried both"),
    )
    model.on(
        "on your own",
        shell("schedule 'by shell' --when 'every 2h'"),
        call("pactive_schedule", prompt="by tool", when="every 2h"),
    )
    pi = open_pi(p, terminal, pi_env)

    pi.submit("do as you like")
    pi.wait_for("Tried both")
    closed(p, p.tasks.schedule("on your own", "now"))

    assert "need_human_confirmation" in model.results("do as you like")[0]
    assert p.config.get("policy.hourlyLimit").value is None
    tasks = {task.prompt: task for task in p.tasks.list()}
    proposed = {prompt: task.proposed for prompt, task in tasks.items() if task.by_agent}
    assert proposed == {"asked for": False, "by shell": True, "by tool": True}
    assert f"pactive approve {tasks['by tool'].id} --confirm" in model.results("on your own")[1]


def test_a_reminder_follows_its_conversation_through_reload_and_resume(p, model, terminal, pi_env):
    model.on("first talk", call("pactive_schedule", prompt="Ring", when="every 2h"), say("Noted"))
    model.on("Ring", call("pactive_list"), say("Rung"))
    pi = open_pi(p, terminal, pi_env)
    first = session_ids(p)
    pi.submit("first talk")
    pi.wait_for("Noted")
    [task] = p.tasks.list()

    pi.submit("/reload")
    pi.wait_for("Reloaded")
    assert drain(p, model).texts[0] == "first talk"
    assert session_ids(p) == first

    pi.submit("/new")
    wait_for(lambda: session_ids(p) - first)
    pi.wait_for("New session started")
    pi.submit("/resume")
    pi.wait_for("first talk")
    p.tasks.edit(task.id, when="now")
    assert_held(p, task, "input-pending")
    pi.press("Enter")

    assert closed(p, task).answer == "Rung"
    assert session_ids(p) == first
    [turn] = model.turns("Ring")
    assert turn.texts[0] == "first talk"
    assert task.id in model.results("Ring")[0]
