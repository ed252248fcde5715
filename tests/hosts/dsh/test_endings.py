"""However a turn of ours ends in a real DSH, it has the right outcome and is not sent again."""

import threading

import pytest

from support import hosts
from support.drivers.dsh import converse, outcome, steps, with_plugin
from support.drivers.model import error, say
from support.ledger import events, wait_for

PROMPT = "Check the deploy"

# No crash can be timed to fall between our prompt's queueing and its turn, so this queues one.
STRANDER = """
export const inject = ["commands", "sessions"];
export function apply(ctx) {
  ctx.commands.register({
    name: "strand",
    description: "Queue a prompt as pactive does",
    async handler({ agent }) {
      const content = [{ type: "text", text: "A stranded prompt" }];
      agent.followup({ id: "r-stranded", role: "user", content, source: { kind: "pactive" } });
      return { kind: "success", text: String(await ctx.sessions.flush(agent.session)) };
    },
  });
}
"""


@pytest.fixture
def web(dsh):
    return dsh()


@pytest.fixture
def session(web, root):
    converse(web, root, opened := web.open(), "hello")
    return opened


@pytest.fixture
def gate(model):
    """Our turn hangs in the model until this is set."""
    model.on(PROMPT, say("Fine", gate=(event := threading.Event())))
    return event


def in_flight(p, root, model):
    task = p.tasks.schedule(PROMPT, when="now")
    wait_for(lambda: model.turns(PROMPT) and events(root, "delivered"))
    return task


def assert_sent_once(p, root, model, run):
    """Runs go oldest first, so a second copy would have come before a later task."""
    model.on("A later task", say("Later"))
    assert outcome(p, p.tasks.schedule("A later task", when="now")).answer == "Later"
    [request] = model.turns("A later task")
    assert sum(PROMPT in text for text in request.texts) <= 1
    assert len(model.turns(PROMPT)) == 1
    assert [steps(root, run).count(step) for step in ("delivered", "outcome")] == [1, 1]


def test_a_turn_that_the_person_cancels_is_interrupted(p, root, model, web, session, gate):
    task = in_flight(p, root, model)

    web.cancel(session)

    run = outcome(p, task)
    assert (run.status, run.reason) == ("interrupted", "aborted")
    assert_sent_once(p, root, model, run)


def test_a_model_error_fails_the_run_and_its_key_is_not_stored(p, root, model, session):
    model.on(PROMPT, error(400, f"no such key as {hosts.KEY}"))

    run = outcome(p, p.tasks.schedule(PROMPT, when="now"))

    assert (run.status, run.reason) == ("failed", "model-error")
    assert "no such key as" in run.detail
    assert_sent_once(p, root, model, run)


def test_a_turn_that_hits_the_token_limit_is_cut_off(p, root, model, session):
    model.on(PROMPT, say("Half an ans", cut_off=True))

    run = outcome(p, p.tasks.schedule(PROMPT, when="now"))

    assert (run.status, run.reason, run.usage.total_tokens) == ("failed", "cut-off", 110)
    assert_sent_once(p, root, model, run)


@pytest.mark.parametrize(
    ("mode", "ending"),
    [("steer", ("interrupted", "typed-into", None)), ("queue", ("ok", None, "Fine"))],
)
def test_the_answer_to_a_person_who_speaks_during_our_turn_is_not_ours(
    p, root, model, web, session, gate, mode, ending
):
    model.on("my own question", say("A private answer"))
    task = in_flight(p, root, model)

    web.prompt(session, "my own question", mode)
    gate.set()

    run = outcome(p, task)
    assert (run.status, run.reason, run.answer) == ending
    assert_sent_once(p, root, model, run)
    assert len(model.turns("my own question")) == 1
    assert b"A private answer" not in (root / "ledger.jsonl").read_bytes()


def test_stopping_our_turn_does_not_strand_what_the_person_queued(
    p, root, model, web, session, gate
):
    model.on("my own question", say("A private answer"))
    task = in_flight(p, root, model)
    web.prompt(session, "my own question")

    p.runs.cancel(p.runs.list()[0].id)

    run = outcome(p, task)
    assert run.status == "cancelled"
    [request] = wait_for(lambda: model.turns("my own question"))
    assert sum("[pactive]" in text for text in request.texts) == 1
    assert_sent_once(p, root, model, run)


def test_a_run_is_unknown_when_dsh_is_killed_in_its_turn(p, root, model, dsh, web, session, gate):
    task = in_flight(p, root, model)

    web.kill()

    run = outcome(p, task)
    assert (run.status, p.sessions.list()) == ("unknown", [])
    model.on("I am back", say("Welcome"))
    converse(dsh(), root, session, "I am back")
    assert model.turns("I am back")[0].texts[0] == "hello"
    assert_sent_once(p, root, model, run)


def test_a_prompt_that_a_crash_stranded_does_not_go_out_after_the_resume(root, cli, model, dsh):
    model.on("think hard", say("Thought", gate=threading.Event()))
    model.on("I am back", say("Welcome"))
    web = dsh(*with_plugin(cli.folder, STRANDER))
    web.prompt(session := web.open(), "think hard")
    wait_for(lambda: model.turns("think hard"))
    assert web.command(session, "/strand")["text"] == "true"
    web.kill()
    model.on("A stranded prompt", say("Too late"))

    converse(dsh(), root, session, "I am back")

    assert [request.marker for request in model.requests] == ["think hard", "I am back"]
    assert "A stranded prompt" not in str(model.requests[-1].texts)


def test_a_killed_bridge_is_replaced_and_its_run_is_unknown(p, root, model, web, session, gate):
    task = in_flight(p, root, model)
    [bridge] = web.bridges()

    bridge.kill()

    run = outcome(p, task)
    assert run.status == "unknown"
    gate.set()
    assert_sent_once(p, root, model, run)
