import threading
from datetime import timedelta
from itertools import islice

import pytest

from pactive_core import LedgerDamaged, Pactive
from pactive_core.ledger.index.lines import Lines
from support.agents import lift_limits
from support.histories import append, as_format_1, lay_out, lines_of, prompts
from support.ledger import events

pytestmark = pytest.mark.usefixtures("unsynced")


def answer_some(p, clock, answers):
    lift_limits(p)
    p.tasks.schedule("x", "every 1h")
    for answer in answers:
        clock.advance("1h")
        p.outbox.answer(p.outbox.take().id, answer)


def test_closed_runs_are_read_whole_across_blocks(p, clock):
    answers = [f"{number} " + "答" * (number * 700) for number in range(30)]
    answer_some(p, clock, answers)

    runs = p.runs.list(limit=None)

    assert [(run.status, run.answer) for run in runs] == [("ok", a) for a in reversed(answers)]
    steps = [step.type for step in p.runs.get(runs[-1].id).steps]
    assert steps == ["triggered", "claimed", "delivered", "answered", "outcome"]


def test_the_latest_runs_are_found_without_reading_the_rest(p, root, clock, monkeypatch):
    answer_some(p, clock, ["x" * 3000] * 40)
    p.runs.list(limit=1)
    decoded, decode_at = [], Lines.event_at
    monkeypatch.setattr(Lines, "event_at", lambda *at: decoded.append(at) or decode_at(*at))

    assert len(p.runs.list(limit=2)) == 2
    assert len(decoded) <= 20 + 2 * 5


def test_an_answer_that_quotes_the_ledger_is_only_text(p, root, clock):
    answer_some(p, clock, ["first"])
    [first] = p.runs.list()
    for text in (first.id, b"".join(lines_of(root)).decode()):
        clock.advance("1h")
        p.outbox.answer(p.outbox.take().id, text)

    assert p.runs.get(first.id).answer == "first"
    assert len(p.runs.list()) == 3


@pytest.mark.usefixtures("eager_snapshots")
def test_old_damage_stops_just_the_commands_that_read_its_line(p, root, clock):
    answer_some(p, clock, ["x" * 30_000] * 5)
    lines, seq = lines_of(root), events(root, "answered")[0]["seq"]
    lines[seq - 1] = lines[seq - 1].replace(b"xxx", b'x"x', 1)
    (root / "ledger.jsonl").write_bytes(b"".join(lines))
    p = Pactive(root, clock=clock)

    assert (prompts(p), len(p.runs.list(limit=2))) == (["x"], 2)
    for read in (p.runs.list, lambda: list(p.ledger.events())):
        with pytest.raises(LedgerDamaged, match=f"^line {seq} of"):
            read()
    assert p.ledger.verify().findings[0].line == seq
    assert not p.doctor().infrastructure_healthy


def test_a_run_whose_outcome_was_wiped_out_is_not_shown_as_if_it_had_none(p, root, clock):
    answer_some(p, clock, ["x" * 30_000] * 5)
    lines, seq = lines_of(root), events(root, "outcome")[0]["seq"]
    lines[seq - 1] = b"\0" * (len(lines[seq - 1]) - 1) + b"\n"
    (root / "ledger.jsonl").write_bytes(b"".join(lines))

    with pytest.raises(LedgerDamaged, match=f"^line {seq} of"):
        Pactive(root, clock=clock).runs.list()


@pytest.mark.parametrize(("extra", "in_a_file"), [("", False), ("!", True)])
def test_an_answer_over_64_kib_is_kept_whole_in_a_file(p, root, clock, extra, in_a_file):
    answer = "é" * (32 * 1024) + extra
    answer_some(p, clock, [answer])

    [run], [event] = Pactive(root, clock=clock).runs.list(), events(root, "answered")

    assert (run.answer, "file" in event) == (answer, in_a_file)
    if in_a_file:
        assert (root / event["file"]).read_text(encoding="utf-8") == answer
        assert len(event["text"]) < 10_000


def test_a_ledger_copied_without_its_long_answers_shows_how_they_began(p, root, clock):
    answer_some(p, clock, ["It began so. " + "x" * 100_000])
    lay_out(root, b"".join(lines_of(root)))

    [run] = Pactive(root, clock=clock).runs.list()

    assert (run.status, run.answer[:13]) == ("ok", "It began so. ")


def test_the_log_can_begin_at_a_time_and_keep_to_an_assistant(p, clock):
    p.assistants.add("ops", confirm=True)
    for text, assistant in [("a", "ops"), ("b" * 40_000, "ops"), ("c", "default"), ("d", "ops")]:
        clock.advance("1h")
        p.tasks.schedule(text, "1d", assistant=assistant)

    def scheduled(**filters):
        return [e.task.prompt[0] for e in p.ledger.events(**filters) if e.type == "scheduled"]

    assert scheduled() == scheduled(since="1w") == ["a", "b", "c", "d"]
    assert scheduled(since="2h") == ["b", "c", "d"]
    assert scheduled(since=clock.now - timedelta(hours=1), assistant="ops") == ["d"]


def test_following_the_log_yields_what_others_append_from_before_there_is_a_ledger(p, root, clock):
    followed = p.ledger.events(follow=True)
    other = Pactive(root, clock=clock)

    other.tasks.schedule("x", "1h")
    assert [event.seq for event in islice(followed, 3)] == [1, 2, 3]
    other.pause()
    assert next(followed).type == "paused"


@pytest.mark.parametrize("since", [None, "90m"])
@pytest.mark.parametrize("text", ["shorter than the mark", "longer"])
def test_the_log_that_was_asked_for_is_read_whole_after_an_erasure(p, root, clock, text, since):
    answer_some(p, clock, [f"{text} " * 500] * 3)
    wanted = [event.seq for event in p.ledger.events(since=since)]
    asked = p.ledger.events(since=since)

    Pactive(root, clock=clock).ledger.erase(text=text, confirm=True)

    assert [event.seq for event in asked] == wanted


@pytest.mark.parametrize("rewrite", ["erasure", "upgrade"])
def test_following_the_log_misses_nothing_when_it_is_rewritten(p, root, clock, rewrite):
    p.tasks.schedule("a text to erase", "1h")
    if rewrite == "upgrade":
        as_format_1(root)
    followed, other = p.ledger.events(follow=True), Pactive(root, clock=clock)
    assert [event.seq for event in islice(followed, 3)] == [1, 2, 3]

    if rewrite == "erasure":
        other.ledger.erase(text="a text to erase", confirm=True)
    other.pause()
    append(root, b'{"type":"resu')
    later = threading.Timer(5, other.resume)  # Or a failure would wait for ever.
    later.start()

    assert next(followed).seq == 4
    later.cancel()
