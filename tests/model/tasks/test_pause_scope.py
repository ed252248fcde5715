"""Whose tasks a pause or a resume touches, and which an agent may pause."""

import pytest

from model.scenes import add, drain
from pactive_core import PersonRequired


def test_resuming_one_assistant_skips_no_occurrence_of_anothers(p, clock):
    add(p, "ops", "dev")
    for name in ("ops", "dev"):
        p.tasks.schedule(name, "every 1h", assistant=name)
    p.assistants.pause("ops")
    clock.advance("90m")
    p.assistants.resume("ops")

    assert drain(p) == ["dev"]


def test_in_its_own_turn_an_agent_pauses_only_what_agents_made(p):
    persons = p.tasks.schedule("report", "1d")
    p.tasks.schedule("start", "now")
    agent = p.as_agent(run_id=p.outbox.take().id)

    assert agent.tasks.pause(agent.tasks.schedule("follow up", "1h").id).paused
    with pytest.raises(PersonRequired):
        agent.tasks.pause(persons.id)


def test_an_agent_cannot_pause_a_declared_task_through_its_assistant(p, tmp_path):
    file = tmp_path / "pactive.toml"
    file.write_text('assistants.ops.tasks.report = { prompt = "Report.", when = "@daily" }')
    p.apply(file, confirm=True)
    p.tasks.edit("report", prompt="Edited, and still the file's.")
    agent = p.as_agent(assistant="ops")

    with pytest.raises(PersonRequired, match="what a file declares"):
        agent.assistants.pause("ops")
    assert agent.tasks.pause(agent.tasks.schedule("its own", "1h").id).paused
