import json
import re
from datetime import datetime

import pytest

from pactive_core import InvalidValue, LedgerDamaged, LedgerError, LedgerUnsupported, Pactive
from support.agents import program, with_recorder
from support.histories import append, files_in, lay_out, lines_of, prompts
from support.ledger import events, sealed

AWKWARD = "a\u2028b\u2029c\u0085d\r\ne\0f 🙂 [bold]g\x0b\x0c\x1ch"


def assert_all_refuse(root, clock, error, match):
    before = files_in(root)
    p = Pactive(root, clock=clock)
    for call in (
        p.tasks.list,
        p.runs.list,
        p.tick,
        p.outbox.take,
        p.ledger.events,
        lambda: p.tasks.schedule("x", "now"),
    ):
        with pytest.raises(error, match=match):
            call()
    assert files_in(root) == before


def keys_in(value):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield key
        yield from keys_in(inner) if key != "nextDueAt" else ()


def test_each_line_is_one_numbered_event_with_camel_case_keys_and_a_time_in_utc(rich):
    all_events = [json.loads(line.decode("utf-8")) for line in rich.lines]

    assert (all_events[0]["protocol"], all_events[0]["format"]) == ("pactive/1", 2)
    assert [event["seq"] for event in all_events] == list(range(1, len(all_events) + 1))
    assert all(re.fullmatch("[a-z][A-Za-z]*", key) for e in all_events for key in keys_in(e))
    assert all(event["at"].endswith("Z") for event in all_events)
    assert "提醒我 🙂".encode() in rich.ledger


def test_at_is_the_clock_as_read_and_seq_is_the_order(p, root, clock):
    readings = ["2027-01-01T09:00:30.120+08:00", "2027-01-01T09:00:00+08:00"]
    for reading in readings:
        clock.set(reading)
        p.tasks.schedule("x", "1h")

    assert [datetime.fromisoformat(event["at"]) for event in events(root, "scheduled")] == [
        datetime.fromisoformat(reading) for reading in readings
    ]


def test_awkward_text_comes_back_unchanged_and_reaches_the_agent(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule(AWKWARD, "now")

    assert prompts(Pactive(root, clock=clock)) == [AWKWARD]
    assert events(root, "scheduled")[0]["task"]["prompt"] == AWKWARD
    p.tick()
    assert agent.received[0].prompt.endswith(AWKWARD)
    assert p.ledger.verify().ok


def test_an_awkward_answer_comes_back_unchanged(p, root, clock):
    p.tasks.schedule("x", "now")
    p.outbox.answer(p.outbox.take().id, AWKWARD)

    assert Pactive(root, clock=clock).runs.list()[0].answer == AWKWARD


@pytest.mark.parametrize(
    "call",
    [
        lambda p, bad: p.tasks.schedule(bad, "now"),
        lambda p, bad: p.tasks.schedule("x", "now", name=bad),
        lambda p, bad: p.assistants.add(bad, confirm=True),
        lambda p, bad: p.assistants.add("ops", role=bad, confirm=True),
        lambda p, bad: p.assistants.add("ops", scope=bad, confirm=True),
        lambda p, bad: p.assistants.bind("default", command=["cat", bad], confirm=True),
        lambda p, bad: p.config.set("policy.idlePrompt", bad, confirm=True),
        lambda p, bad: p.as_agent(session_id=bad).tasks.schedule("x", "now"),
    ],
)
def test_text_that_is_not_utf8_is_refused_and_creates_nothing(p, root, call):
    with pytest.raises(InvalidValue, match="UTF-8"):
        call(p, b"caf\xe9".decode(errors="surrogateescape"))
    assert not root.exists()


def test_an_argument_that_is_not_utf8_is_refused_by_the_command(cli, root):
    assert "UTF-8" in cli("schedule", b"caf\xe9", "--when", "now", code=2).stderr
    assert not root.exists()


def test_bytes_that_are_not_utf8_in_an_agents_output_are_replaced(p, tmp_path):
    command = program(tmp_path, r"import sys; sys.stdout.buffer.write(b'caf\xe9 ok')")
    p.assistants.bind("default", command=command, confirm=True)

    assert p.tasks.run(p.tasks.schedule("x", "now").id).answer == "caf\ufffd ok"


@pytest.mark.parametrize(
    "content",
    [b"a shopping list\n", b"no line end", b'{"type":"created","seq":1}\n', b"[]\n", b"\n"],
)
def test_a_foreign_file_is_refused_by_name(root, clock, content):
    assert_all_refuse(lay_out(root, content), clock, LedgerError, r"ledger\.jsonl.*foreign")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [(b'"format":2', b'"format":3', "format 3"), (b"pactive/1", b"pactive/2", "pactive/2")],
)
def test_a_newer_format_is_refused_by_name(rich, root, clock, old, new, named):
    lay_out(root, sealed(rich.ledger.replace(old, new, 1)))

    assert_all_refuse(root, clock, LedgerUnsupported, named)


def test_an_unknown_event_type_is_refused_by_name_and_never_skipped(p, root, clock):
    p.tasks.schedule("x", "now")
    line = b'{"type":"teleported","seq":4,"at":"2027-01-01T00:00:00Z"}\n'
    append(root, sealed(line, b"".join(lines_of(root))))

    assert_all_refuse(root, clock, LedgerUnsupported, "line 4 .*'teleported'")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: b"\n",
        lambda line: b"null\n",
        lambda line: b"\0" * len(line) + b"\n",
        lambda line: b"[" * 100_000 + b"\n",
        lambda line: line[:-1] + b" ",
        lambda line: line[:40] + b"\n",
        lambda line: line.replace(b"first", b"f\xffrst"),
        lambda line: line.replace(b'"seq":3', b'"seq":4'),
        lambda line: line.replace(b'Z"', b'"', 1),
        lambda line: line.replace(b'"new"', b'"limit"'),
        lambda line: line.replace(b"default#", b"nobody#"),
    ],
)
def test_a_damaged_line_stops_every_command_with_its_number(p, root, clock, spoil):
    p.tasks.schedule("first", "now")
    p.tasks.schedule("second", "now")
    lines = lines_of(root)
    lines[2] = spoil(lines[2])

    for ledger in b"".join(lines), sealed(b"".join(lines)):
        assert_all_refuse(lay_out(root, ledger), clock, LedgerDamaged, "^line 3 of .*repair")


def test_damage_far_into_a_long_ledger_has_its_true_number(p, root, clock):
    for _ in range(5):
        p.tasks.schedule("长" * 40_000, "1h")
    lines = lines_of(root)
    lines[5] = lines[5][1:]

    assert_all_refuse(lay_out(root, b"".join(lines)), clock, LedgerDamaged, "^line 6 of")
