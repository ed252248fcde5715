"""A turn that ends without the database is recorded, even if its process does not live to do so."""

from pathlib import Path

import pytest

from pactive_core import Answer
from pactive_core.runtime.dispatch import kept_reports
from support.histories import holding
from support.ledger import wait_for
from support.machines import types_of
from support.turns import RECORDS, bind_shell, lines

pytestmark = pytest.mark.slow

WHOLE = ["triggered", "claimed", "delivered", "answered", "outcome"]
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def kept(machine):
    return [path for path in Path(machine.p.state_dir).glob("reports/*") if path.stat().st_size]


@pytest.fixture
def killed_tick(server, cli):
    """Returns a function that sends a task, and kills the tick once the turn has ended offline."""

    def run(script, go_offline=server.line.cut, **options):
        bind_shell(server.p, server.home, script, env_file=options.pop("env_file", None))
        server.p.tasks.schedule("Work", "now", confirm=True, **options)
        with cli.start("tick", env={"PACTIVE_STATE_DIR": server.p.state_dir}) as tick:
            try:
                wait_for(lambda: lines(server.home / "received"))
                go_offline()
                (server.home / "go").touch()
                wait_for(lambda: kept(server))
            finally:
                tick.kill()
        server.line.is_up = True

    return run


def test_the_next_tick_records_the_answer_and_runs_its_done_test(server, laptop, killed_tick):
    (env := server.home / "env").write_text("API_TOKEN=made-up-0123456789\n")
    script = f"{RECORDS}; {UNTIL_GO}; echo $API_TOKEN"
    killed_tick(script, env_file=env, done=["test", "-e", str(server.home / "go")])
    assert not holding(Path(server.p.state_dir), "made-up-0123456789")
    assert "carrier-died" not in [each.reason for each in server.p.status().findings]

    server.p.tick()

    run = laptop.p.runs.get("last")
    assert (run.status, run.answer, kept(server)) == ("ok", "finished\n[API_TOKEN]", [])
    assert lines(server.home / "received") == ["Work"]


def test_an_answer_that_was_stored_after_all_is_not_recorded_again(server, laptop, killed_tick):
    killed_tick(f"{RECORDS}; {UNTIL_GO}", lambda: server.line.lose_the_answer_to("answered"))
    server.p.tick()
    assert (types_of(laptop.p, "last"), kept(server)) == (WHOLE, [])


def test_the_answer_of_a_run_that_was_given_up_is_kept_as_late(server, laptop, killed_tick):
    killed_tick(f"{RECORDS}; {UNTIL_GO}")
    server.go_away()
    for _ in range(2):
        laptop.p.runs.cancel("last")
    server.p.tick()
    run = laptop.p.runs.get("last")
    assert (run.status, run.steps[-1].type, run.steps[-1].text.strip()) == (
        ("unknown", "late", "finished")
    )


def test_a_turn_that_was_stopped_fails_for_that_and_its_usage_counts(server, laptop, killed_tick):
    killed_tick(f"{RECORDS}; {UNTIL_GO}")
    store, claim = server.p._context.store, server.p.runs.get("last").steps[1]
    half = [Answer("half", {"totalTokens": 7, "cost": 0.5})]
    kept_reports.keep(store, claim, half, ("failed", "budget"), False)
    server.p.tick()
    run = laptop.p.runs.get("last")
    assert (run.status, run.reason, run.usage.total_tokens) == ("failed", "budget", 7)


def test_an_erasure_reaches_a_report_and_the_rest_is_recorded(server, laptop, killed_tick):
    killed_tick(f"{RECORDS}; {UNTIL_GO}; printf 'It is hushed%s.' -up")
    server.p.ledger.erase(text="hushed-up", confirm=True)
    assert not holding(Path(server.p.state_dir), "hushed-up")
    server.p.tick()
    assert "It is [erased]" in laptop.p.runs.get("last").answer


def test_a_damaged_report_leaves_its_run_unknown(server, laptop, killed_tick):
    killed_tick(f"{RECORDS}; {UNTIL_GO}")
    [path] = kept(server)
    path.write_bytes(path.read_bytes()[:-9])
    server.p.tick()
    assert (laptop.p.runs.get("last").status, kept(server)) == ("unknown", [])


def test_a_turn_that_a_daemon_stops_without_the_database_is_no_success(
    server, laptop, start_daemon, monkeypatch
):
    monkeypatch.setattr("pactive_core.runtime.daemon.STOP_SECONDS", 0.1)
    exits_well = f"trap 'echo half; exit 0' TERM; echo started >received; {UNTIL_GO}"
    bind_shell(server.p, server.home, exits_well)
    server.p.tasks.schedule("Work", "now")
    daemon = start_daemon(server.p)
    wait_for(lambda: lines(server.home / "received"))
    with server.line.down():
        daemon.stop()
    assert wait_for(lambda: laptop.p.runs.get("last").status) == "interrupted"
    wait_for(lambda: not kept(server))
