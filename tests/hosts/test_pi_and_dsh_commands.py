"""A person's `/pactive` commands in a real Pi and DSH."""

import re

from support.drivers.dsh import converse
from support.drivers.model import say
from support.drivers.pi import FRESH_STATUS, change_settings, drain, open_pi
from support.drivers.proposals import propose
from support.ledger import wait_for


def try_each_command(p, model, proposal, enter):
    """`enter(line, reply)` types a line, and expects a reply with that text in it."""
    model.on("stretch", say("Time to stretch"))
    enter("/pactive status", FRESH_STATUS)
    enter("/pactive approve", "Approved")
    assert not p.tasks.get(proposal.id).proposed
    enter("/pactive cancel queue", "Cancelled")
    enter("/pactive remind 1h water the fern", "Will remind you")
    [fern] = p.tasks.list()
    enter("/pactive list", "1 task:")
    enter("/pactive pause fern", "Paused")
    assert p.tasks.get(fern.id).paused
    enter("/pactive resume fern", "Resumed")
    assert not p.tasks.get(fern.id).paused
    enter("/pactive nonsense", "there is no command")
    assert model.requests == []

    enter("/pactive remind 1s stretch", "Will remind you")
    wait_for(lambda: [run for run in p.runs.list() if run.answer == "Time to stretch"])
    enter("/pactive retry", "will come again")
    wait_for(lambda: len([run for run in p.runs.list() if run.answer == "Time to stretch"]) == 2)
    enter("/pactive snooze 20m", "Snoozed")
    assert [task.prompt for task in p.tasks.list() if task.id != fern.id] == ["Remind me: stretch"]
    for word, is_on in (("on", True), ("off", False)):
        enter(f"/pactive idle {word}", f"Check-ins are {word}")
        assert (p.sessions.idleness(p.sessions.list()[0].id).reason != "disabled") == is_on
    assert len(model.requests) == 2


def test_each_command_works_in_pi(p, model, terminal, pi_env):
    proposal = propose(p)
    pi = open_pi(p, terminal, pi_env)

    def enter(line, reply):
        pi.submit(line)
        pi.wait_for(reply)

    try_each_command(p, model, proposal, enter)

    assert " /pactive idle on\n [pactive] Check-ins are on" in re.sub(" +\n", "\n", pi.screen())
    assert "Will remind you" not in str(model.requests)


def test_each_command_works_in_dsh(p, model, dsh):
    proposal = propose(p)
    web = dsh()
    session = web.open()
    wait_for(p.sessions.list)

    def enter(line, reply):
        assert reply in web.command(session, line)["text"]

    try_each_command(p, model, proposal, enter)

    listed = web.call("commands/list", agentId=session)
    assert "snooze" in next(each for each in listed if each["name"] == "pactive")["input"]["hint"]


def test_pi_completes_a_command_and_its_task(p, terminal, pi_env):
    p.tasks.schedule("Water the fern", "1h")
    pi = open_pi(p, terminal, pi_env)

    pi.type("/pactive ca")
    pi.wait_for("cancel [TASK]")
    pi.press("Tab")
    pi.wait_for("/pactive cancel")
    pi.press("BSpace", "Space")
    pi.wait_for("→ t-")
    pi.press("Tab")
    pi.wait_for("/pactive cancel t-")
    pi.press("Enter")

    pi.wait_for('Cancelled "Water the fern"')


def times_memory_was_sent(model):
    return ["8443" in turn.prompt for turn in model.turns("the last in line")]


def test_memory_is_sent_again_once_pi_has_dropped_it(p, cli, root, model, terminal, pi_env):
    p.memory.note("The port is 8443")
    change_settings(cli, compaction={"keepRecentTokens": 1}, branchSummary={"skipPrompt": True})
    pi = open_pi(p, terminal, pi_env)
    drain(p, model)
    drain(p, model)

    pi.submit("/compact")
    pi.wait_for("Compacted from")
    drain(p, model)
    pi.submit("/tree")
    pi.wait_for("Session Tree")
    pi.press("Up", "Up", "Enter")
    pi.wait_for("Navigated")
    pi.press("C-c")
    drain(p, model)

    assert times_memory_was_sent(model) == [True, False, True, True]


def test_memory_is_sent_again_once_dsh_has_compacted(p, root, model, dsh):
    p.memory.note("The port is 8443")
    web = dsh()
    converse(web, root, session := web.open(), "hello " * 2000)
    drain(p, model)
    drain(p, model)

    assert web.command(session, "/compact")["kind"] == "success"

    assert "8443" in drain(p, model).prompt
    assert times_memory_was_sent(model)[:2] == [True, False]
