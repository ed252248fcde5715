"""What `policy.reach` lets an agent see of other assistants, by every way that it can ask."""

from functools import partial

import msgspec
import pytest

from pactive_core import NotAllowed, Pactive, PactiveError, UnknownAssistant
from support.agents import lift_limits
from support.outbox import agent_in_turn, turn

PRIVATE = "Zebra"
"""In everything of the assistant `payroll` but its name."""
USAGE = {"totalTokens": 7777}


def set_reach(p, assistant, reach):
    p.config.set("policy.reach", reach, assistant=assistant, confirm=True)


@pytest.fixture
def payroll(p, tmp_path, monkeypatch):
    """The ids of a live task, an ended task and a closed run of the assistant `payroll`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{PRIVATE}.txt").write_text("figures")
    (tmp_path / PRIVATE).mkdir()
    p.assistants.add("payroll", role=f"{PRIVATE} role", confirm=True)
    p.config.set("policy.idlePrompt", PRIVATE, assistant="payroll", confirm=True)
    p.sources.add(f"{PRIVATE}-mail", assistant="payroll", confirm=True)
    ended = p.tasks.schedule(PRIVATE, "now", assistant="payroll", name="ended")
    run = p.outbox.take("payroll").id
    p.artifacts.add(f"{PRIVATE}.txt", run=run)
    p.outbox.answer(run, f"{PRIVATE} answer", usage=USAGE)
    live = p.tasks.schedule(PRIVATE, "every 1h", assistant="payroll", name=f"{PRIVATE}-task")
    p.tasks.schedule(PRIVATE, "now", assistant="payroll", name="waits")
    p.tick()
    with p.sessions.open("s-1", cwd=tmp_path / PRIVATE, assistant="payroll"):
        yield live.id, ended.id, run


def all_it_learns(agent, live, ended, run):
    """What each way of asking returns or raises, as text."""
    refs = "payroll", "payrol", "waits", "ended", live, ended, run
    calls = [
        agent.status,
        agent.doctor,
        agent.usage,
        agent.forecast,
        agent.assistants.list,
        agent.sessions.list,
        agent.outbox.list,
        agent.tasks.list,
        agent.runs.list,
        agent.artifacts.list,
        lambda: agent.artifacts.path("Zebra.txt"),
        lambda: agent.memory.list(scope="room:Zebr-mail/x"),
        *(lambda n=n: agent.tools.call(f"pactive_{n}") for n in ("peers", "status", "list")),
    ]
    asks = [
        agent.why,
        agent.tick,
        agent.assistants.get,
        agent.sessions.list,
        agent.outbox.list,
        agent.tasks.list,
        agent.tasks.get,
        agent.tasks.pause,
        agent.runs.get,
        lambda ref: agent.runs.list(assistant=ref),
        lambda ref: agent.runs.list(task=ref),
        lambda ref: agent.artifacts.list(run=ref),
        lambda ref: agent.artifacts.list(assistant=ref),
        lambda ref: agent.config.list(assistant=ref),
        lambda ref: agent.memory.list(assistant=ref),
        lambda ref: agent.memory.list(scope=f"peer:{ref}"),
        lambda ref: agent.tasks.schedule("x", "1h", assistant=ref),
        lambda ref: agent.tools.call("pactive_why", {"id": ref}),
        lambda ref: agent.tools.call("pactive_edit", {"task": ref, "when": "1h"}),
    ]
    for call in *calls, *(partial(ask, ref) for ask in asks for ref in refs):
        try:
            yield msgspec.json.encode(call()).decode()
        except PactiveError as refusal:
            yield str(refusal).replace("add payroll", "")


def leaks(texts, *words):
    # An error repeats what was asked for, and that tells nothing.
    texts = [text.replace("'Zebra.txt'", "").replace("'payroll'", "") for text in texts]
    return [text for text in texts if any(word in text for word in words)]


def test_by_default_an_agent_sees_only_the_names_of_others(p, payroll):
    learned = list(all_it_learns(p.as_agent(assistant="ops"), *payroll))
    assert leaks(learned, PRIVATE, "7777") == []
    assert leaks(learned, "assistant payroll")


@pytest.mark.parametrize(("whose", "callers"), [("ops", "own"), ("payroll", "all")])
def test_own_hides_all_others_from_an_assistant_and_it_from_them(p, payroll, whose, callers):
    set_reach(p, "ops", callers)
    set_reach(p, whose, "own")
    agent = p.as_agent(assistant="ops")
    assert leaks(all_it_learns(agent, *payroll), PRIVATE, "7777", "payroll") == []
    for to in "payroll", "payrol", "s-1":
        with pytest.raises(UnknownAssistant) as refusal:
            agent.send(to, "Hello")
        assert "Did you mean" not in str(refusal.value)


def test_with_all_an_agent_reads_the_others(p, payroll):
    set_reach(p, "ops", "all")
    agent, (live, _, run) = p.as_agent(assistant="ops"), payroll
    assert agent.tasks.get(live).prompt == PRIVATE
    assert agent.runs.get(run).answer == f"{PRIVATE} answer"
    assert agent.usage().total_tokens == 7777
    assert [each.id for each in agent.sessions.list()] == ["s-1"]


def test_an_agent_reads_the_runs_of_its_own_messages_and_no_others(p):
    p.tasks.schedule("GuardInput", "now", assistant="ops")
    agent, own = agent_in_turn(p)
    sent, anothers = agent.send("lead", "Well?"), p.send("lead", "Private")
    turn(p, "lead", "Since noon.")

    assert "Since noon." in agent.tools.call("pactive_why", {"id": sent.id}).text
    assert [run.id for run in agent.runs.list()] == [sent.id, own.id]
    with pytest.raises(NotAllowed, match=r"policy\.reach is send"):
        agent.why(anothers.id)


def test_the_command_in_an_agents_shell_has_the_same_reach(cli, root):
    lift_limits(p := Pactive(root))
    for name in "ops", "payroll":
        p.assistants.add(name, confirm=True)
    p.tasks.schedule(PRIVATE, "1h", assistant="payroll")
    p.tasks.schedule("Mine", "now", assistant="ops")
    shell = {"PACTIVE_RUN_ID": p.outbox.take("ops").id, "PACTIVE_ASSISTANT": "payroll"}

    assert [task["prompt"] for task in cli.json("tasks", env=shell)] == ["Mine"]
    assert "policy.reach" in cli("why", "payroll", env=shell, code=2).stderr
    assert "payroll" in cli("assistant", "ls", env=shell).stdout
