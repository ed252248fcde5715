"""A wrong type is refused before anything is done, and an object stands for its id."""

import inspect
from functools import cached_property
from typing import Any

import pytest

from pactive_core import InvalidValue, Pactive, Session

PARTS = [name for name, part in vars(Pactive).items() if isinstance(part, cached_property)]
TAKE_ANYTHING = {"tools"}  # A model's mistake is a reply, and no error.


def methods_of(part):
    for name, member in vars(type(part)).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            yield getattr(part, name)


def refuses_each_argument(method):
    parameters = inspect.signature(method).parameters.values()
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    for each in (each for each in named if each.annotation is not Any):
        with pytest.raises(InvalidValue, match=f"`{each.name}` takes"):
            method(**{each.name: object()})


@pytest.mark.parametrize("name", ["", *sorted(set(PARTS) - TAKE_ANYTHING)])
def test_each_argument_of_each_call_is_checked(p, root, name):
    for method in methods_of(getattr(p, name, p)):
        refuses_each_argument(method)
    assert not root.exists()


def test_each_argument_of_a_session_and_of_the_constructor_is_checked(p):
    refuses_each_argument(Pactive)
    with p.sessions.open() as session:
        assert type(session) is Session
        for method in methods_of(session):
            refuses_each_argument(method)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda p: p.tasks.schedule("x", "1h", name=5), "`name` takes text or None, not 5"),
        (lambda p: p.tasks.schedule(b"x", "1h"), "`prompt` takes text or None, not b'x'"),
        (lambda p: p.tasks.schedule("x", 60), "`when` takes text or datetime or timedelta"),
        (lambda p: p.tasks.schedule("x", "1h", grace=True), "`grace` takes"),
        (lambda p: p.tasks.schedule("x", "1h", urgent="no"), "`urgent` takes bool"),
        (lambda p: p.tasks.edit("x", check=["sleep", 5]), "`check` takes"),
        (lambda p: p.tasks.cancel(None), "`task` takes text or TaskView, not None"),
        (lambda p: p.sources.add("chat", senders=5), "`senders` takes"),
    ],
)
def test_a_wrong_type_is_named_before_the_ledger_is_read(p, root, call, said):
    root.mkdir()
    (root / "ledger.jsonl").write_text("This is no ledger.\n")
    with pytest.raises(InvalidValue, match=said):
        call(p)


def test_a_list_is_checked_each_time(p):
    p.notify.set(["cat"], confirm=True)
    with pytest.raises(InvalidValue, match="`command` takes"):
        p.notify.set(["cat", 5], confirm=True)


def test_an_object_stands_for_its_id(p):
    ops = p.assistants.add("ops", confirm=True)
    task = p.tasks.schedule("x", "every 1h", assistant=ops)
    assert p.tasks.pause(task).paused
    assert p.why(task).reason == "paused"
    assert [each.id for each in p.tasks.list(ops)] == [task.id]

    p.assistants.enable(ops, confirm=True)
    sent = p.send(ops, "Hello")
    delivery = p.outbox.take(ops)
    assert p.as_agent(run_id=delivery).tasks.schedule("x", "every 1d").assistant == "ops"
    run = p.outbox.answer(delivery, "Hi")
    assert p.runs.get(run).answer == p.runs.get(sent).answer == "Hi"

    source = p.sources.add("chat", assistant=ops, confirm=True)
    assert p.inbox.put(source, "hi").accepted == 1


def test_an_object_of_another_kind_is_refused(p):
    with pytest.raises(InvalidValue, match="`task` takes text or TaskView or None, not Assistant"):
        p.runs.list(task=p.assistants.add("ops", confirm=True))
