"""`ledger erase`, judged by the bytes of the whole state root and by what agents are then sent."""

import json
import os
import sys
from contextlib import chdir
from datetime import timedelta

import pytest

from faults.kept import Obliging, all_kept, opened
from pactive_core import (
    Answer,
    Ended,
    InvalidValue,
    LedgerDamaged,
    NotFound,
    NotSent,
    Pactive,
    PersonRequired,
    WrongState,
)
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.root import Root
from pactive_core.ledger.store import Store
from pactive_core.model.runs.by_hand import fire_by_hand
from pactive_core.testing import ManualClock
from support.agents import lift_limits, with_recorder
from support.histories import append, files_in, holding, lay_out, state_of
from support.ledger import events
from support.turns import lines

pytestmark = pytest.mark.usefixtures("unsynced", "eager_snapshots")

MARKER = "plum-orchard-lantern"
HERE = {"cwd": "/", "confirm": True}
FREE_TEXT = {"prompt", "text", "detail", "output", "stderr", "title", "role", "source", "memo"}
FREE_TEXT |= {"tool", "parameters", "values", "footer"}
MADE_FROM_IT = {"slug", "supersedes", "tags", "file", "kind", "mime", "argv", "value"}


def facts(value):
    """Events without their free text."""
    if isinstance(value, dict):
        return {k: facts(v) for k, v in value.items() if k not in FREE_TEXT | MADE_FROM_IT}
    return [facts(each) for each in value] if isinstance(value, list) else value


def erase(p, root, **what):
    """Erase, and check all that must hold of any erasure."""
    before, usage, files = events(root), p.usage(), files_in(root)
    preview = p.ledger.erase(**what)
    assert files_in(root) == files
    result = p.ledger.erase(**what, confirm=True)
    after = events(root)
    assert (preview.erased, result.erased) == (False, True)
    assert (preview.paused_tasks, preview.dropped) == (result.paused_tasks, result.dropped)
    assert facts(after[: len(before)]) == facts(before)
    assert sum(old != new for old, new in zip(before, after, strict=False)) == result.events
    assert preview.events == result.events
    assert after[-1]["type"] == "erased"
    assert p.ledger.verify().findings == ()
    assert p.usage() == usage
    again = p.ledger.erase(**what)
    assert (again.events, again.changed_files, again.deleted_files) == (0, (), ())
    return result


def spread_the_marker(root, clock, folder):
    """Send the marker through each way in that an assistant has. Nothing is left live."""

    def reply(handover):
        if "fail" in handover.prompt.splitlines()[-1]:
            return [Ended("failed", "exit-1", f"it broke on {MARKER}")]
        long = "long" in handover.prompt.splitlines()[-1]
        return [Answer(f"{MARKER} " * (4000 if long else 1), {"inputTokens": 3}, memo=next(memos))]

    memos = iter([MARKER, *["plain"] * 20])
    p, _ = with_recorder(root, clock, "ops", reply=reply)
    lift_limits(p)
    p.assistants.enable("ops", confirm=True)
    p.notify.set("true", **HERE)
    (folder / "found").write_text(MARKER)
    say = ["sh", "-c", f"cat {folder}/found; cat {folder}/found >&2"]
    for prompt in (MARKER, f"{MARKER} long", f"{MARKER} fail"):
        p.tasks.schedule(prompt, "now", assistant="ops", check=say, **HERE)
    p.send("ops", f"Is it {MARKER}?", from_="default", check_every="1h")
    p.sources.add("chat", assistant="ops", policy="append", decider="echo note 1", **HERE)
    p.sources.room("chat", "lobby", route="decision", confirm=True)
    for number, room in enumerate(["main", "main", "lobby"]):
        p.inbox.put("chat", f"{MARKER} again", id=str(number), room=room)
    p.tick()
    p.tasks.schedule("Take the notes.", "now", assistant="ops")
    p.tasks.schedule("Take the answer.", "now")
    p.tick()
    p.outbox.answer(p.outbox.take().id, "Thanks.")
    first = p.memory.note(f"{MARKER} is it", tags=[MARKER], source=MARKER, assistant="ops")
    second = p.memory.note(f"Not {MARKER}", supersedes=[first.slug], assistant="ops")
    p.memory.forget(second.slug, assistant="ops")
    p.memory.nothing_to_save(MARKER, assistant="ops")
    for text in (MARKER, "Nothing new."):
        p.summaries.set(text, title=text, assistant="ops")
        p.focus.set(text, assistant="ops")
    p.assistants.unbind("ops", confirm=True)
    p.tasks.schedule("Make a file.", "now", assistant="ops", timeout="30s")
    taken = p.outbox.take("ops")
    with chdir(folder):
        p.artifacts.add("found", run=taken)
    (root / "prompts").mkdir()
    (root / "prompts" / f"{taken.id}.txt").write_text(MARKER)
    (root / "transcripts").mkdir()
    (root / "transcripts" / f"{taken.id}.jsonl").write_text(json.dumps({"said": MARKER}))
    (root / "daemon.log").write_text(f"started\n{taken.id} answered: {MARKER}\nstopped\n")
    clock.advance("1m")
    p.tick()
    p.outbox.answer(taken.id, f"Late: {MARKER}")
    p.tick()
    append(root, b"garbled " + MARKER.encode() + b"\n")
    p.ledger.repair(confirm=True)
    append(root, b'{"type":"scheduled","task":{"prompt":"' + MARKER[:12].encode())
    p.resume()
    for draft in ("ledger.new", "cache/snapshot.new", "artifacts/0123456789.new"):
        (root / draft).write_text(MARKER)
    clock.advance("100d")
    return p


@pytest.mark.parametrize("how", ["text", "assistant", "removed", "before", "run"])
def test_a_marker_is_in_no_file_after_each_kind_of_erasure(root, clock, tmp_path, how):
    p = spread_the_marker(root, clock, tmp_path)
    assert len(holding(root, MARKER)) >= 10
    if how == "run":
        p.notify.unset(confirm=True)
        for run in p.runs.list(assistant="ops", limit=None):
            p.ledger.erase(run=run, confirm=True)
        left = {event["type"] for event in events(root) if MARKER in json.dumps(event)}
        assert left == {"memoryNoted", "memoryForgotten", "nothingToSave"} | {
            *("summarySet", "focusSet", "remembered")
        }
        assert {name.partition("-")[0] for name in holding(root, MARKER)} == {
            "ledger",
            "ledger.jsonl",
        }
        return
    if how == "removed":
        p.assistants.remove("ops", confirm=True)
    what = {"text": {"text": MARKER}, "before": {"before": "90d"}}.get(how, {"assistant": "ops"})
    assert erase(p, root, **what).left == ()
    assert holding(root, MARKER[:12]) == []
    assert (root / "daemon.log").read_text().startswith("started\n")
    assert (root / "daemon.log").read_text().endswith("\nstopped\n")


@pytest.mark.parametrize(
    "what", [{"text": "word-e"}, {"assistant": "ops"}, {"assistant": "gone"}, {"before": "1s"}]
)
def test_a_ledger_with_every_type_of_event_keeps_its_facts(root, what):
    kept = all_kept()[-1]
    lay_out(root, kept.ledger, kept.mark)
    p = opened(root, ManualClock(kept.end + timedelta(seconds=5)), Obliging())
    p.config.set("idle.enabled", False, confirm=True)
    assert erase(p, root, **what).events


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("hunter22\n", "It is hunter22."),
        (b"\xef\xbb\xbfhunter22\r\n", "It is hunter22."),
        ("first line\r\nsecond line\r\n", "It is first line\nsecond line."),
        ("first line\nsecond line", "It is first line\r\nsecond line."),
        ("口令甲乙", "It is 口令甲乙."),
        ("cafe\u0301 noir", "It is caf\u00e9 noir."),
        ('a"b\\c\td.*', 'It is a"b\\c\td.*.'),
        ('pä"ss\nword', 'It is p\\u00e4\\"ss\\nword.'),
    ],
)
def test_a_text_is_found_however_it_was_given_and_stored(p, root, given, stored):
    p.tasks.schedule(stored, "1h")
    erase(p, root, text=given)
    assert p.tasks.list()[0].prompt == "It is [erased]."


@pytest.mark.parametrize("text", ["", " \n", "12345", "a b c d e", "erased", "my [erased] key"])
def test_a_text_that_would_shred_the_ledger_is_refused(p, text):
    with pytest.raises(InvalidValue):
        p.ledger.erase(text=text, confirm=True)


def test_what_a_cut_has_left_of_the_text_goes_too(root, clock):
    replies = [Answer("x" * 1990 + MARKER + "y" * 70_000), Ended("failed", "", MARKER + "z" * 3990)]
    p, _ = with_recorder(root, clock, reply=lambda _: [replies.pop(0)])
    lift_limits(p)
    p.notify.set("true", **HERE)
    sent = p.send("default", "w" * 490 + MARKER, from_="default", check_every="1h")
    p.tasks.schedule("Fail.", "now")
    p.tick()
    p.memory.note(f"One two three four {MARKER}")
    assert holding(root, "four-plum-orchard")
    erase(p, root, text=MARKER)
    assert holding(root, "plum-or") == holding(root, "lantern") == []
    assert p.runs.get(sent).answer == "x" * 1990 + "[erased]" + "y" * 70_000


def test_slugs_stay_apart_and_usable(p, root):
    for text in (f"{MARKER} one", f"{MARKER} two", "Something else"):
        p.memory.note(text)
    erase(p, root, text=MARKER)
    slugs = {note.text: note.slug for note in p.memory.list()}
    assert len(set(slugs.values())) == 3
    assert slugs["Something else"] == "something-else"
    p.memory.forget(slugs["[erased] one"])
    assert {note.text for note in p.memory.list()} == {"[erased] two", "Something else"}


def test_what_waits_with_the_text_is_stopped_and_named_and_the_rest_is_sent(root, clock, tmp_path):
    p, agent = with_recorder(root, clock, reply=lambda _: [Answer(f"Use {MARKER}.")])
    lift_limits(p)
    p.assistants.enable("default", confirm=True)
    post = ["sh", "-c", f"test -e {tmp_path}/up && cat >>{tmp_path}/posted"]
    p.notify.set(post, **HERE)
    p.sources.add("chat", assistant="default", reply=post, decider="echo wake 1", **HERE)
    p.sources.room("chat", "lobby", route="decision", confirm=True)
    p.inbox.put("chat", "Which is it?", id="asked")
    p.tasks.schedule("Report.", "now")
    p.tick()
    p.send("default", "And for me?", from_="default")
    p.tick()
    task = p.tasks.schedule(f"Log in with {MARKER}", "now")
    message = p.send("default", f"It is {MARKER}")
    p.inbox.put("chat", MARKER, id="undecided", room="lobby")
    p.tasks.schedule("Untouched.", "now")

    result = erase(p, root, text=MARKER)
    assert (result.paused_tasks, result.cancelled_runs) == ((task.id,), (message.id,))
    assert [each.split()[0] for each in result.dropped] == ["note", "reply", "event", "notice"]
    agent.received.clear()
    agent.reply = lambda _: [Answer("NO_REPLY")]
    (tmp_path / "up").touch()
    clock.advance("1h")
    p.tick()
    p.tick()
    assert agent.texts == ["Untouched."]
    assert "erased]" not in agent.received[0].prompt + "".join(lines(tmp_path / "posted"))
    with pytest.raises(WrongState, match="was erased"):
        p.runs.retry(message)
    assert p.runs.get(message).reason == "erased"


def test_a_message_that_comes_back_unsent_after_the_erasure_is_cancelled(root, clock):
    def erases_and_refuses(handover):
        result = Pactive(root, clock=clock).ledger.erase(text=MARKER, confirm=True)
        assert result.in_flight_runs == (handover.id,)
        return [NotSent("busy")]

    p, _ = with_recorder(root, clock, reply=erases_and_refuses)
    message = p.send("default", MARKER)
    p.tick()
    assert (p.runs.get(message).status, p.runs.get(message).reason) == ("cancelled", "erased")


def test_a_notice_that_is_given_up_while_its_job_runs_is_not_sent(root, clock, tmp_path):
    p, _ = with_recorder(root, clock, reply=lambda handover: [Answer(handover.prompt[-20:])])
    lift_limits(p)
    p.notify.set("false", **HERE)
    for prompt in ("first", MARKER):
        p.tasks.schedule(prompt, "now")
        p.tick()
    script = f"""
        import sys, pactive_core, pactive_core.testing as t
        open({str(tmp_path / "posted")!r}, "a").write(sys.stdin.read()[-6:])
        p = pactive_core.Pactive({str(root)!r}, clock=t.ManualClock({clock.now.isoformat()!r}))
        p.ledger.erase(text={MARKER!r}, confirm=True)
    """
    (tmp_path / "notify.py").write_text("if True:" + script)
    p.notify.set([sys.executable, str(tmp_path / "notify.py")], **HERE)
    p.tick()
    assert lines(tmp_path / "posted") == ["first"], events(root, "notifyFailed")


def test_a_run_goes_with_its_definition_and_its_retries_and_other_runs_stay(root, clock):
    p, _ = with_recorder(root, clock)
    lift_limits(p)
    task = p.tasks.schedule(MARKER, "every 1h")
    once = p.tasks.schedule("pear-harbour", "now")
    clock.advance("1h")
    p.tick()
    [run], [other] = p.runs.list(task=task), p.runs.list(task=once)
    p.tasks.edit(task, prompt="A new prompt.")
    p.runs.retry(other)
    p.tick()

    assert erase(p, root, run=run).paused_tasks == ()
    assert holding(root, MARKER) == []
    assert (p.runs.get(run).answer, p.runs.get(other).answer) == ("[erased]", "done")
    erase(p, root, run=other)
    assert holding(root, "pear-harbour") == []
    with pytest.raises(WrongState, match="was erased"):
        p.runs.retry(other)
    assert erase(p, root, run=p.tasks.run(task)).paused_tasks == (task.id,)


def test_before_spares_all_that_is_live_and_the_prompts_of_later_runs(root, clock):
    p, _ = with_recorder(root, clock, "ops", reply=lambda _: [Answer("live answer")])
    lift_limits(p)
    p.assistants.enable("ops", confirm=True)
    p.sources.add("chat", assistant="ops", reply="false", **HERE)
    p.inbox.put("chat", "asked", id="1")
    p.send("ops", "question", from_="default")
    p.tick()
    p.sources.pause("chat", confirm=True)
    p.tasks.cancel(p.tasks.schedule(MARKER, "1h"))
    p.tasks.schedule("live task", "400d")
    p.tasks.schedule("recent run", "99d", assistant="ops")
    p.send("default", "open run")
    p.memory.note(f"Once {MARKER}", slug="fact")
    p.memory.note("live note", slug="fact")
    p.summaries.set("live summary")
    clock.advance("100d")
    p.tick()
    before = state_of(root)

    result = erase(p, root, before="90d")
    after = state_of(root)
    assert (result.paused_tasks, result.cancelled_runs, result.dropped) == ((), (), ())
    for part in ("tasks", "runs", "notes", "memories", "sources"):
        assert getattr(after, part) == getattr(before, part)
    assert {event["text"] for event in events(root, "answered")} == {"live answer"}
    assert holding(root, MARKER) == []
    assert "ledger.jsonl" in holding(root, "recent run")


def test_an_artifact_that_two_runs_share_goes_with_the_second(p, root, tmp_path):
    lift_limits(p)
    (tmp_path / "report").write_text(MARKER, encoding="utf-16")
    runs = []
    for _ in range(2):
        p.tasks.schedule("Report.", "now")
        runs.append(p.outbox.take())
        with chdir(tmp_path):
            kept = p.artifacts.add("report", run=runs[-1])
        p.outbox.answer(runs[-1].id, "Done.")
    name = f"artifacts/{kept.sha256}"
    assert p.ledger.erase(text=MARKER).deleted_files == (name,)
    assert erase(p, root, run=runs[0]).left == (f"{name}, which another run has too",)
    assert os.path.exists(kept.path)
    assert erase(p, root, run=runs[1]).deleted_files == (name,)


def test_what_is_needed_is_reported_and_a_command_goes_once_it_is_replaced(p, root, tmp_path):
    task = p.tasks.schedule("Look.", "1h", check=["echo", MARKER], **HERE)
    p.config.set("policy.idlePrompt", f"Say {MARKER}", confirm=True)
    result = erase(p, root, text=MARKER)
    assert result.left == ("scheduled.task.tests.check.argv in 1 line, from line 3",)
    assert result.paused_tasks == ()
    p.tasks.edit(task, check="true", **HERE)
    assert erase(p, root, text=MARKER).left == ()
    assert holding(root, MARKER) == []

    p.tasks.schedule("Look.", "1h", name=MARKER)
    (root / "elsewhere").symlink_to(tmp_path)
    result = p.ledger.erase(text=MARKER, confirm=True)
    assert [each.split()[0] for each in result.left] == ["scheduled.task.name", "what"]
    assert MARKER not in repr(result)


def test_a_file_that_would_bring_the_text_back_is_named(p, root, tmp_path):
    file = tmp_path / "pactive.toml"
    file.write_text(f'[assistants.ops.tasks.a]\nprompt = "Use {MARKER}"\nwhen = "every 1h"\n')
    p.apply(file, confirm=True)
    assert erase(p, root, text=MARKER).declaring_files == (str(file),)


def test_a_damaged_ledger_is_left_as_it_is(p, root):
    p.tasks.schedule(f"Older than 90 days: {MARKER}", "1h")
    p.pause()
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b"90 days", b"10 days"))
    before = files_in(root)
    with pytest.raises(LedgerDamaged, match="line 3"):
        p.ledger.erase(text=MARKER, confirm=True)
    assert files_in(root) == before


def test_mistakes_and_agents_are_refused(p, root, monkeypatch):
    with pytest.raises(NotFound, match="there is no ledger"):
        p.ledger.erase(before="90d", confirm=True)
    assert not root.exists()
    p.tasks.schedule("Hello", "1h")
    for what in ({}, {"text": MARKER, "before": "1d"}, {"before": "soon"}):
        with pytest.raises(InvalidValue, match="--before"):
            p.ledger.erase(**what, confirm=True)
    with pytest.raises(NotFound):
        p.ledger.erase(run="r-0000000000", confirm=True)
    monkeypatch.setenv("PACTIVE_RUN_ID", "r-0000000000")
    for confirm in (False, True):
        with pytest.raises(PersonRequired):
            p.ledger.erase(text=MARKER, confirm=confirm)


def test_a_task_whose_whole_prompt_was_erased_needs_a_new_one(p):
    task = p.tasks.schedule(MARKER, "every 1h")
    p.ledger.erase(text=MARKER, confirm=True)

    assert p.why(task.id).next_action == f"pactive edit {task.id} --prompt TEXT"
    with pytest.raises(InvalidValue, match="prompt was erased"):
        p.tasks.resume(task.id)
    p.tasks.edit(task.id, prompt="Something else")
    p.tasks.resume(task.id)
    assert p.why(task.id).reason != "paused"


def test_a_run_that_a_person_waits_for_does_not_pass_the_pause(root, clock):
    p, agent = with_recorder(root, clock)
    task = p.tasks.schedule(f"Use {MARKER}", "every 1h")
    store = Store(FileStorage(Root(root)), SCHEMA, clock, None)
    store.change(lambda change: fire_by_hand(change, change.state.tasks[task.id]))
    erase(p, root, text=MARKER)
    p.tick()
    assert agent.texts == []
    p.tasks.edit(task, prompt="Use the new key")
    p.tasks.resume(task)
    p.tick()
    assert agent.texts == ["Use the new key"]


def test_an_env_file_in_the_root_is_named_and_not_changed(p, root):
    p.pause()
    for name in ("keys.env", "keys.new"):
        (root / name).write_text(f"KEY={MARKER}\n")
        (root / name).chmod(0o600)
    p.notify.set("true", env_file=root / "keys.env", **HERE)
    result = erase(p, root, text=MARKER)
    assert result.left == ("the file keys.env, which is needed",)
    assert (result.changed_files, holding(root, MARKER)) == (("keys.new",), ["keys.env"])
