import re

import pytest

from model.scenes import add, at, drain, drain_at, last_run
from pactive_core import DuplicateName, UnknownAssistant


def test_an_assistant_starts_disabled_and_still_gets_a_persons_tasks(p):
    assistant = p.assistants.add("运维", confirm=True)
    assert re.fullmatch(r"运维#\w{6}", assistant.id)
    assert assistant.enabled is False
    p.tasks.schedule("x", "now", assistant="运维")
    assert drain(p) == ["x"]


def test_default_is_made_when_something_is_first_assigned_to_it(p):
    assert p.tasks.list("default") == p.assistants.list() == []
    p.tasks.schedule("x", "1h")
    assert [each.name for each in p.assistants.list()] == ["default"]


def test_a_name_is_unique_however_its_accents_are_composed(p):
    add(p, "cafe\u0301", "ops")
    assert p.assistants.get("caf\xe9").name == "caf\xe9"
    with pytest.raises(DuplicateName):
        add(p, "caf\xe9")
    with pytest.raises(DuplicateName):
        p.assistants.rename("ops", "cafe\u0301", confirm=True)


def test_an_id_is_kept_on_rename_and_never_reused(p):
    first = p.assistants.add("ops", confirm=True)
    p.tasks.schedule("x", "1h", assistant="ops")
    renamed = p.assistants.rename("ops", "sre", confirm=True)
    assert (renamed.id, renamed.tasks) == (first.id, 1)
    with pytest.raises(UnknownAssistant):
        p.assistants.get("ops")
    assert p.assistants.add("ops", confirm=True).id != first.id


def test_removing_an_assistant_cancels_its_tasks_and_records_the_run_in_flight(p, clock):
    add(p, "ops")
    flying, waiting = (p.tasks.schedule(text, "every 1h", assistant="ops") for text in "ab")
    clock.set(at("01:00"))
    delivery = p.outbox.take()
    p.assistants.remove("ops", confirm=True)
    add(p, "ops")
    assert drain(p) == []
    p.outbox.answer(delivery.id, "done")
    assert [last_run(p, task).status for task in (flying, waiting)] == ["ok", "cancelled"]
    assert p.tasks.list() == drain_at(p, clock, "02:00") == []
    assert p.assistants.get("ops").triggered == 0
