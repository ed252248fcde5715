"""Prompts reach the right conversation in a real DSH, and only when it is free."""

import threading
from datetime import datetime, timedelta

import pytest

from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support.drivers.dsh import converse, outcome, steps, with_plugin
from support.drivers.model import call, say
from support.hosts import assert_held
from support.ledger import events, wait_for

# Without a browser nothing else shows that DSH is waiting for the person.
WITNESS = """
export function apply(ctx) {
  const tell = () => process.stderr.write("The person is asked\\n");
  ctx.on("session/event", (_, { type }) => void (type === "approval/asked" && tell()));
  ctx.on("user-questions/request", (_, next) => (tell(), next()), { prepend: true });
}
"""


def held(p, prompt):
    """A task that is due, once the bridge has looked at it and found the session busy."""
    task = p.tasks.schedule(prompt, when="now")
    assert_held(p, task, "busy")
    return task


def test_a_reminder_comes_back_in_the_same_conversation(p, root, model, dsh):
    model.on("remind me", call("pactive_schedule", prompt="Check the deploy", when="1s"))
    model.on("Check the deploy", call("pactive_list"), say("The deploy is fine"))
    web = dsh()

    web.prompt(web.open(), "remind me")

    [run] = wait_for(lambda: p.runs.list(status="ok"))
    assert run.answer == "The deploy is fine"
    assert (run.usage.input_tokens, run.usage.output_tokens) == (200, 20)
    assert steps(root, run)[-4:] == ["claimed", "delivered", "answered", "outcome"]
    [request] = model.turns("Check the deploy")
    assert request.texts[0] == "remind me"
    assert request.prompt.startswith("[pactive]")
    assert model.results("remind me")[0].startswith(f"Scheduled {run.task_id}")
    assert b"remind me" not in (root / "ledger.jsonl").read_bytes()


def test_two_sessions_in_one_process_each_get_their_own_reminder(p, root, model, dsh):
    web = dsh()
    sessions = {name: web.open(name) for name in ("north", "south")}
    for name, session in sessions.items():
        model.on(f"I am {name}", call("pactive_schedule", prompt=f"Look {name}", when="2s"))
        model.on(f"Look {name}", say(f"Saw {name}"))
        web.prompt(session, f"I am {name}")

    wait_for(lambda: len(p.runs.list(status="ok")) == 2)

    for name, session in sessions.items():
        [request] = model.turns(f"Look {name}")
        assert [text for text in request.texts if text.startswith("I am")] == [f"I am {name}"]
        [opened] = [each for each in p.sessions.list() if each.id == session]
        assert (opened.host, opened.folder) == ("dsh", str(root.parent / name))


def test_a_poll_ends_when_its_own_turn_cancels_it(p, root, model, dsh):
    def look(request):
        green = len(model.turns("Is it green?")) == 2
        return call("pactive_cancel", task="poll") if green else say("NO_REPLY")

    model.on("watch", call("pactive_schedule", prompt="Is it green?", when="every 1m", name="poll"))
    model.on("Is it green?", look, say("Green"))
    web = dsh()
    converse(web, root, web.open(), "watch")

    def poll_now():
        run = p.tasks.run("poll")
        wait_for(lambda: p.runs.get(run.id).status)
        return p.runs.get(run.id)

    first, second = poll_now(), poll_now()

    assert (first.status, second.status, second.answer) == ("noop", "ok", "Green")
    assert p.tasks.list() == []


def test_nothing_is_delivered_during_a_turn_or_the_one_queued_behind_it(p, root, model, dsh):
    gate = threading.Event()
    model.on("think hard", say("Thought", gate=gate))
    model.on("and then", say("Then"))
    model.on("Check the deploy", say("Fine"))
    web = dsh()
    web.prompt(session := web.open(), "think hard")
    wait_for(lambda: model.turns("think hard"))
    web.prompt(session, "and then")
    task = held(p, "Check the deploy")

    gate.set()

    assert outcome(p, task).answer == "Fine"
    assert [r.marker for r in model.requests] == ["think hard", "and then", "Check the deploy"]


@pytest.mark.parametrize(
    "asking",
    [
        call(
            "bash",
            command="true",
            description="Do nothing",
            sandbox_permissions="danger-full-access",
            justification="To be asked",
        ),
        call("ask_user_question", questions=[{"id": "q", "question": "Which one?"}]),
    ],
    ids=["approval", "question"],
)
def test_nothing_is_delivered_while_the_person_is_being_asked(p, root, cli, model, dsh, asking):
    model.on("ask me", asking)
    model.on("Check the deploy", say("Fine"))
    web = dsh(*with_plugin(cli.folder, WITNESS))
    web.prompt(session := web.open(), "ask me")
    wait_for(lambda: "The person is asked" in web.output)
    task = held(p, "Check the deploy")
    assert len(model.requests) == 1

    web.cancel(session)

    assert outcome(p, task).answer == "Fine"
    assert [r.marker for r in model.requests] == ["ask me", "Check the deploy"]


def test_nothing_is_delivered_during_compaction(p, root, model, dsh):
    gate = threading.Event()
    model.on("hello", say("A long story. " * 500))
    model.on("Check the deploy", say("Fine"))
    web = dsh()
    converse(web, root, session := web.open(), "hello")
    converse(web, root, session, "go on")
    for marker in ("hello", "no tools"):
        model.on(marker, say("A summary", gate=gate))
    before = len(model.requests)
    compacting = threading.Thread(target=web.command, args=(session, "/compact"))
    compacting.start()
    try:
        wait_for(lambda: model.requests[before:])
        task = held(p, "Check the deploy")
    finally:
        gate.set()
        compacting.join()

    assert outcome(p, task).answer == "Fine"
    [request] = model.turns("Check the deploy")
    assert "A summary" in request.texts


def test_a_background_sub_agent_keeps_its_parent_busy_and_is_no_session(p, root, model, dsh):
    gate = threading.Event()
    model.on("hand it off", call("subagent", description="Dig", prompt="Dig deep"), say("Started"))
    model.on("Dig deep", say("Dug", gate=gate))
    model.on("Check the deploy", say("Fine"))
    web = dsh()
    converse(web, root, session := web.open(), "hand it off")
    wait_for(lambda: model.turns("Dig deep"))
    task = held(p, "Check the deploy")
    assert [(each.id, each.epoch) for each in p.sessions.list()] == [(session, 1)]

    gate.set()

    assert outcome(p, task).answer == "Fine"
    [request] = model.turns("Check the deploy")
    assert request.texts[0] == "hand it off"
    assert "Dug" in str(request.texts[: request.texts.index(request.prompt)])


def test_a_note_that_dsh_keeps_for_the_next_turn_holds_nothing_back(p, root, model, dsh):
    model.on("Check the deploy", say("Fine"))
    web = dsh()
    converse(web, root, session := web.open(), "hello")
    assert web.command(session, "/plan")["kind"] == "success"

    task = p.tasks.schedule("Check the deploy", when="now")

    assert outcome(p, task).answer == "Fine"


def test_idle_fires_once_and_its_own_turn_starts_no_other(p, root, model, dsh):
    p.config.set("idle.enabled", True, confirm=True)
    p.config.set("policy.idleSeconds", 30, confirm=True)
    p.config.set("policy.idlePrompt", "Anything left?", confirm=True)
    for name in ("on", "off"):
        p.assistants.add(name, scope=str(root.parent / name), confirm=True)
    p.assistants.enable("on", confirm=True)
    model.on("Anything left?", say("One test is red"))
    web = dsh()
    off, on = web.open("off"), web.open("on")
    assert "reason=no-turn-yet\n" in web.command(on, "/pactive status")["text"]
    converse(web, root, off, "I am off")
    converse(web, root, on, "I am on")
    quiet_since = datetime.fromisoformat(events(root, "settled")[-1]["at"]).timestamp()

    [run] = wait_for(lambda: p.runs.list(status="ok"))

    assert (run.source, run.answer) == ("idle", "One test is red")
    [request] = model.turns("Anything left?")
    assert request.texts[0] == "I am on"
    assert request.at - quiet_since >= 30
    assert "reason=assistant-disabled\n" in web.command(off, "/pactive status")["text"]
    wait_for(lambda: p.sessions.idleness(on).reason == "too-soon")
    later = ManualClock(p.sessions.idleness(on).idle_at + timedelta(hours=1))
    assert Pactive(root, clock=later).sessions.idleness(on).reason == "epoch-spent"
    assert len(p.runs.list()) == 1
