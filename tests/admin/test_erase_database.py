"""Artifacts and `ledger erase` with two machines on one database."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from pactive_core import NotFound, Pactive
from pactive_core.admin.erase.files import Files
from support.agents import lift_limits
from support.histories import holding
from support.ledger import wait_for
from support.turns import bind_shell

pytestmark = pytest.mark.slow

SECRET = "hushed-up"


@pytest.fixture
def machines(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    laptop, server = (Pactive(tmp_path / each, database=database) for each in ("laptop", "server"))
    lift_limits(laptop)
    return laptop, server


@pytest.fixture
def rows_with(postgres, database):
    def count(text):
        query = """
            SELECT count(*) FROM (
                SELECT string_agg(lines, '' ORDER BY start) FROM pactive_log GROUP BY generation
                UNION ALL SELECT content FROM pactive_files
            ) AS stored (content) WHERE position(%s IN content) > 0"""
        return postgres.sql(query, [text.encode()], database=database)[0][0]

    return count


def answer_with_a_file(p, name, text):
    Path(name).write_text(text)
    p.tasks.schedule("Write it down", "now")
    taken = p.outbox.take()
    added = p.artifacts.add(name, run=taken.id)
    assert Path(added.path).read_text() == text
    return p.outbox.answer(taken.id, "A long answer. " * 10_000 + text)


def test_each_machine_reads_an_artifact_from_a_local_copy(machines):
    laptop, server = machines
    answer_with_a_file(server, "report.md", "All green")

    path = Path(laptop.artifacts.path("report.md"))

    assert path.read_text() == "All green"
    assert path.is_relative_to(laptop.state_dir)
    assert laptop.artifacts.list()[0].path == str(path)


def test_a_text_goes_from_the_database_and_from_each_machine(machines, rows_with, tmp_path):
    laptop, server = machines
    kept = answer_with_a_file(server, "kept.md", "All green")
    leaked = answer_with_a_file(server, "leaked.md", f"It is {SECRET}")
    for name, p in zip(("near", "far"), machines, strict=True):
        bind_shell(p, tmp_path, "cat", assistant=name)
        p.tasks.run(p.tasks.schedule(f"Say {SECRET}", "1h", assistant=name))
        p.artifacts.path("leaked.md")
        assert len(holding(Path(p.state_dir), SECRET)) == 2
    assert laptop.ledger.erase(text=SECRET).deleted_files
    assert rows_with(SECRET) == 3

    result = laptop.ledger.erase(text=SECRET, confirm=True)

    assert (result.left, len(result.other_machines), rows_with(SECRET)) == ((), 1, 0)
    assert not holding(Path(laptop.state_dir), SECRET)
    assert holding(Path(laptop.state_dir, "transcripts"), "Say [erased]")
    assert holding(Path(server.state_dir), SECRET)
    assert server.runs.get(leaked.id).answer.endswith("It is [erased]")
    assert not holding(Path(server.state_dir), SECRET)
    with pytest.raises(NotFound, match="was erased"):
        server.artifacts.path("leaked.md")
    assert Path(server.artifacts.path("kept.md")).read_text() == "All green"
    assert server.runs.get(kept.id).answer == kept.answer
    assert server.ledger.verify().findings == ()

    later = server.tasks.run(server.tasks.schedule("Say more", "1h", assistant="far"))
    Pactive(server.state_dir).tick()
    assert holding(Path(server.state_dir), "Say more") == [f"transcripts/{later.id}.jsonl"]


def test_a_run_goes_with_its_stored_files(machines, rows_with):
    laptop, server = machines
    run = answer_with_a_file(server, "leaked.md", SECRET)

    result = laptop.ledger.erase(run=run.id, confirm=True)

    assert [name.partition("/")[0] for name in result.deleted_files] == ["answers", "artifacts"]
    assert rows_with(SECRET) == 0
    assert server.runs.get(run.id).answer == "[erased]"
    server.tick()
    assert not holding(Path(server.state_dir), SECRET)


def test_the_command_says_what_it_cannot_reach(cli, root, database, tmp_path):
    cli("schedule", f"Say {SECRET}", "--when", "1h")
    cli("ledger", "copy", "--to", database, "--confirm")
    Pactive(tmp_path / "server", database=database).tasks.schedule("Other", "1h")
    erase = "ledger", "erase", "--text", "-", "--confirm"

    said = cli(*erase, input=SECRET, env={"PACTIVE_DATABASE_URL": database}).stderr

    for words in ("write-ahead log", "Run this command there too", f"the old ledger in {root}"):
        assert words in said
    assert holding(root, SECRET) == ["ledger.jsonl"]
    cli(*erase, input=SECRET)
    assert not holding(root, SECRET)


@pytest.fixture
def far_runs(machines, tmp_path):
    """Three runs with a transcript on the server. The last two are those of `ops`."""
    _, server = machines
    for name in ("dev", "ops"):
        bind_shell(server, tmp_path, "cat", assistant=name)
    work = ("dev", "Say hello"), ("ops", f"Say {SECRET}"), ("ops", "Say more")
    tasks = (server.tasks.schedule(text, "now", assistant=name) for name, text in work)
    return [server.tasks.run(task).id for task in tasks]


def transcripts_of(p):
    return {path.stem: path.read_text() for path in Path(p.state_dir, "transcripts").iterdir()}


@pytest.mark.parametrize(
    ("selector", "gone"),
    [
        ({"before": "2020-01-01"}, []),
        ({"text": "nothing like this"}, []),
        ({"text": SECRET}, [1]),
        ({"run": 2}, [2]),
        ({"assistant": "ops"}, [1, 2]),
    ],
)
def test_another_machine_loses_only_what_was_announced(machines, far_runs, selector, gone):
    laptop, server = machines
    selector = {"run": far_runs[selector["run"]]} if "run" in selector else selector
    gone, before = [far_runs[each] for each in gone], transcripts_of(server)
    (log := Path(server.state_dir, "daemon.log")).write_text("\n".join(far_runs))
    assert laptop.ledger.erase(**selector).deleted_elsewhere == tuple(sorted(gone))

    laptop.ledger.erase(**selector, confirm=True)
    server.tasks.list()

    assert transcripts_of(server) == {run: before[run] for run in far_runs if run not in gone}
    assert [run for run in far_runs if run not in log.read_text()] == gone
    assert laptop.ledger.erase(**selector).deleted_elsewhere == ()


def test_a_read_waits_for_no_writer_and_the_next_follows(machines, far_runs):
    laptop, server = machines
    laptop.ledger.erase(text=SECRET, confirm=True)
    with laptop._context.store.lock():
        server.tasks.list()
    assert far_runs[1] in transcripts_of(server)
    wait_for(lambda: not server.runs.report(far_runs[1], transcript=True).transcript)
    assert not holding(Path(server.state_dir), SECRET)


def test_a_read_tries_again_if_it_could_not_follow(machines, far_runs, monkeypatch):
    laptop, server = machines
    laptop.ledger.erase(text=SECRET, confirm=True)
    with monkeypatch.context() as patch:
        patch.setattr(Files, "erase", Mock(side_effect=OSError("too many open files")))
        wait_for(lambda: (server.tasks.list(), Files.erase.called)[1])
    wait_for(lambda: (server.tasks.list(), far_runs[1] not in transcripts_of(server))[1])


def test_a_machine_follows_each_erasure_that_it_has_missed(machines, far_runs):
    laptop, server = machines
    for run in far_runs[:2]:
        laptop.ledger.erase(run=run, confirm=True)
    server.tick()
    assert [*transcripts_of(server)] == far_runs[2:]


def test_a_text_that_only_a_transcript_has_goes_when_its_own_machine_erases(machines, far_runs):
    laptop, server = machines
    path = Path(server.state_dir, "transcripts", f"{far_runs[0]}.jsonl")
    path.write_text(path.read_text().replace("hello", "tool output"))
    for p in (laptop, server):
        assert holding(Path(server.state_dir), "tool output")
        p.ledger.erase(text="tool output", confirm=True)
        server.tick()
    assert "Say [erased]" in path.read_text()


def test_a_prompt_that_quoted_an_erased_message_goes_on_another_machine(machines, tmp_path):
    laptop, server = machines
    bind_shell(server, tmp_path, "echo Done")
    server.assistants.enable("default", confirm=True)
    server.config.set("policy.debounceSeconds", 0, confirm=True)
    server.sources.add("chat", assistant="default", allow=["tools"], confirm=True)
    for text in (f"It is {SECRET}", "And then?"):
        server.inbox.put("chat", text, room="r", mention=True)
        server.tick()
    second, first = server.runs.list()
    assert len(holding(Path(server.state_dir, "transcripts"), SECRET)) == 2

    laptop.ledger.erase(run=first.id, confirm=True)
    server.tick()

    assert not holding(Path(server.state_dir), SECRET)
    assert "Done" in transcripts_of(server)[second.id]


def set_role(p, text):
    p.assistants.edit("ops", role=text, confirm=True)


def set_note(p, text):
    p.memory.note(text, slug="fact", assistant="ops")


def set_summary(p, text):
    rev = p.summaries.show(assistant="ops").rev
    p.summaries.set(text, if_rev=rev, assistant="ops")


@pytest.mark.parametrize("set_text", [set_role, set_note, set_summary])
def test_a_prompt_that_had_an_erased_role_or_memory_goes_elsewhere(machines, far_runs, set_text):
    laptop, server = machines

    def run(name):
        return server.tasks.run(server.tasks.schedule("Go on", "now", assistant=name)).id

    bind_shell(server, Path.cwd(), "echo Done", assistant="ops")
    set_text(server, "It is top-secret")
    given, _ = run("ops"), run("dev")
    set_text(server, "It is public")
    run("ops")
    before = transcripts_of(server)
    assert "top-secret" in before.pop(given)

    result = laptop.ledger.erase(text="top-secret", confirm=True)
    server.tick()

    assert (result.changed_elsewhere, result.deleted_elsewhere) == ((given,), ())
    assert not holding(Path(server.state_dir), "top-secret")
    after = transcripts_of(server)
    assert "Done" in after.pop(given)
    assert after == before
