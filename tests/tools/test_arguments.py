"""The tools take what models really send, and five of them reach all the others."""

import json

import pytest

from pactive_core.adapter import COMPACT_TOOLS, TOOLS


@pytest.fixture
def call(session):
    session.prompted()

    def call(tool, arguments):
        reply = session.tools.call(f"pactive_{tool}", arguments)
        assert not reply.is_error, reply.text
        return reply.text

    return call


@pytest.mark.parametrize(
    ("sent", "field", "value"),
    [
        ({"when": "every 2h", "times": 3.0}, "times", 3),
        ({"when": "every 2h", "times": "3.0"}, "times", 3),
        ({"when": "10m", "times": 1}, "times", None),
        ({"when": "9am", "timezone": "Asia/Tokyo"}, "timezone", "Asia/Tokyo"),
        ({"when": "9am", "timeZone": "Asia/Tokyo"}, "timezone", "Asia/Tokyo"),
        ({"when": "9am", "tz": "Asia/Tokyo"}, "timezone", "Asia/Tokyo"),
        ({"when": "10m", "grace": "1h"}, "grace_seconds", 3600),
        ({"when": "10m", "grace": 300}, "grace_seconds", 300),
        ({"when": "every 2h", "until": "none"}, "until", None),
    ],
)
def test_schedule_takes_a_value_as_it_was_meant(p, call, sent, field, value):
    call("schedule", {"prompt": "Check", **sent})
    [task] = p.tasks.list()
    assert getattr(task, field) == value


@pytest.mark.parametrize("key", ["task", "id", "task_id", "taskId", "name"])
def test_a_task_is_named_under_any_likely_key(p, call, key):
    p.tasks.schedule("Check", "1h", name="build")
    assert "not-due" in call("why", {key: "build"})
    call("cancel", {key: "build"})
    assert p.tasks.list() == []


def test_edit_takes_an_id_beside_a_new_name_and_clears_an_end(p, call):
    task = p.tasks.schedule("Check", "every 2h", times=4)
    call("edit", {"id": task.id, "name": "build", "times": "none"})
    assert (p.tasks.get("build").id, p.tasks.get("build").times) == (task.id, None)


@pytest.mark.parametrize(
    "sent",
    [
        {"tool": "memory", "arguments": {"action": "note", "text": "VPN", "tags": ["a", "b"]}},
        {"tool": "pactive_memory", "arguments": '{"action": "note", "text": "VPN", "tags": "a,b"}'},
        {"name": "memory", "args": {"action": "note", "content": "VPN", "tags": "a, b"}},
        {"tool": "memory", "action": "note", "text": "VPN", "tags": "a,b", "confidence": "1.0"},
    ],
)
def test_call_reaches_another_tool_however_its_arguments_are_wrapped(p, call, sent):
    call("call", sent)
    assert [(note.text, note.tags) for note in p.memory.list()] == [("VPN", ("a", "b"))]


def test_the_compact_tools_name_and_describe_all_the_others(call):
    *everyday, reaching = COMPACT_TOOLS
    described = call("call", {"tool": "help"})
    for tool in TOOLS[len(everyday) :]:
        assert tool.name.removeprefix("pactive_") in reaching.description
        assert all(word in described for word in (tool.description, *tool.parameters["properties"]))


def test_the_compact_tools_leave_a_host_room_within_3300_characters(p):
    listed = [{"type": "function", "function": tool._asdict()} for tool in COMPACT_TOOLS]
    assert len(json.dumps(listed, separators=(",", ":"))) < 2400
    assert [tool.name for tool in p.tools.list(compact=True)] == [t.name for t in COMPACT_TOOLS]
